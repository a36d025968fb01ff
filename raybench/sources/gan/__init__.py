"""What the two GANs share."""
