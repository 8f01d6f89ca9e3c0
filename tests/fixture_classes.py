"""User-defined beliefs and policies. The saved agents in fixtures/ refer to them by name."""

from typing import NamedTuple

import numpy as np

import infodirected as ids


class CountingBeta:
    draws = 4000

    def __init__(self, arm_count):
        self.counts = np.ones((2, arm_count))

    def update(self, arm, outcome):
        self.counts[0 if outcome else 1, arm] += 1

    def draw(self, rng, count):
        return rng.beta(*self.counts, (count, self.counts.shape[1]))

    def outcome(self, arm, mean, rng):
        return rng.random() < mean


class RoundRobin:
    def __init__(self):
        self.call_count = 1

    def choose(self, belief, turn, rng, probabilities):
        probabilities[self.call_count % len(turn.offered)] = 1
        self.call_count += 1


@ids.compiled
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


@ids.compiled
class EpsilonGreedy(NamedTuple):
    epsilon: float

    def choose(self, belief, turn, rng, probabilities):
        belief.means_into(rng, turn.desk.scores)
        ids.favour_best(turn.desk.scores, turn.offered, probabilities)
        probabilities[:] = (1 - self.epsilon) * probabilities + self.epsilon / len(turn.offered)
