"""Online augmentation: transforms that are drawn anew each time an image is shown."""
