"""Carrying out work: where it runs, getting each unit from the store or the engine, and showing how far it is."""
