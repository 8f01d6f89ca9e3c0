"""Posterior distributions over mean rewards, one model per module."""
