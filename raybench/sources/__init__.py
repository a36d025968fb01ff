"""Sources of further training images."""
