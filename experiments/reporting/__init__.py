"""Text, files and tables generated from findings."""
