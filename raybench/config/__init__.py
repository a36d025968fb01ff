"""The base classes of all settings in a study file."""
