"""What the generative models share."""
