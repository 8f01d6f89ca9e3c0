"""Sources of rounds for `simulate(environment=...)`."""

from infodirected.environments.dataset import Dataset
from infodirected.environments.random_features import RandomFeatures

__all__ = ["Dataset", "RandomFeatures"]
