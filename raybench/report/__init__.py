"""The results as a page and as a summary in the terminal. Both read tables, never models."""
