"""Files, the store of finished tasks, and packed images."""
