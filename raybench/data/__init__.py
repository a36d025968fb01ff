"""From a folder of images to split, packed pixels."""
