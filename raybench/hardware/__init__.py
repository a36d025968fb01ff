"""What a machine offers, and the device that tensors live on."""
