"""albumentations, imported so that it does not go online to look for a newer version."""

import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations

__all__ = ["albumentations"]
