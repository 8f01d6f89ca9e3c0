"""The file format of saved agents."""
