"""A results folder: its tables' schemas, loading them, and writing there safely."""
