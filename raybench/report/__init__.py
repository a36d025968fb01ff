"""The results as a page with figures and tables, and as a summary in the terminal. Both read tables, never models."""
