"""Classifiers: their networks, and how they are trained and applied."""
