"""Masks for images that come without them, from a U-Net trained on pairs of image and mask."""
