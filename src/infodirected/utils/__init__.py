"""Input validation, array type aliases and file-system helpers."""
