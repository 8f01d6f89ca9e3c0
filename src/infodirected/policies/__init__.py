"""Action selection policies, one family per module."""
