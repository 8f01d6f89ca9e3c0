"""Regret, information gain, and the minimizer of the information ratio."""
