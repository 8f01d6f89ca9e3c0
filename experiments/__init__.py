"""The experiments that replicate each claim, and the command line that runs them."""
