"""Example of a user-defined belief: Poisson rewards, with a Gamma posterior on each rate."""

from typing import NamedTuple

import numpy as np

import infodirected as ids


@ids.compiled  # remove this decorator to run as plain Python
class GammaPoisson(NamedTuple):
    shape: np.ndarray
    rate: np.ndarray

    def update(self, arm, outcome):
        if outcome < 0 or outcome % 1:
            raise ValueError("outcome must be a count")
        self.shape[arm] += outcome
        self.rate[arm] += 1

    def draw(self, rng, count):
        means = np.empty((count, len(self.shape)))
        for arm in range(len(self.shape)):
            means[:, arm] = rng.gamma(self.shape[arm], 1 / self.rate[arm], count)
        return means

    def outcome(self, arm, mean, rng):
        return rng.poisson(mean)


if __name__ == "__main__":
    prior = GammaPoisson(shape=np.ones(5), rate=np.ones(5))
    for policy in ids.IDS(), ids.Thompson():
        print(policy.name, ids.simulate(prior, policy, horizon=200, trials=100))
