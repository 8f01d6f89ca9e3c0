"""Numerical methods that do not depend on the bandit model."""
