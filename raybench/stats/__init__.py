"""Metrics and significance tests. They read predictions, and need neither torch nor Ray."""
