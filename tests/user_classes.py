"""Users' environments, beliefs and policies that several test modules share.

Each `compiled` class takes seconds to compile in every process, so there are few of them.
"""

from typing import NamedTuple

import numpy as np

import infodirected as ids

ACTIONS = np.array([[1.0, 0], [0, 1], [-0.6, -0.8]])


class TableEnvironment:
    """Serves the rows of fixed tables, so that a test knows every round."""

    def __init__(self, *fields, **named_fields):
        self.tables = ids.Rounds(*fields, **named_fields)

    def sample_rounds(self, rng, first_round, round_count):
        rows = slice(first_round - 1, first_round - 1 + round_count)
        return ids.Rounds(*(None if table is None else table[rows] for table in self.tables))


class RandomWalk:
    """Drifting means with Student's t noise. Both methods mutate the instance."""

    def __init__(self):
        self.means = np.zeros(3)

    def reset_trial(self, rng):
        self.means += rng.normal(size=3)

    def sample_rounds(self, rng, first_round, round_count):
        means = self.means + rng.normal(0, 0.05, (round_count, 3)).cumsum(axis=0)
        self.means[:] = means[-1]
        return ids.Rounds(means, means + rng.standard_t(2, means.shape))


def sample_normal_features(rng, round_count):
    return rng.normal(size=(round_count, 5, 2))


class EventLog(list):
    """A list that all deep copies of its owner share."""

    def __deepcopy__(self, memo):
        return self


class LoggingPolicy:
    """Cycles through the available actions, and logs its rounds and its outcomes."""

    def __init__(self):
        self.rounds = EventLog()
        self.updates = EventLog()
        self.t = 0

    def choose(self, belief, turn, rng, probabilities):
        self.t = turn.t
        self.rounds.append(
            {
                "context": turn.context,
                "offered": turn.offered.tolist(),
                "features": turn.features.copy(),
                "pulls": turn.desk.pulls.copy(),
            }
        )
        probabilities[turn.t % len(probabilities)] = 1

    def update(self, arm, outcome, action_features):
        self.updates.append((self.t, int(arm), float(outcome), action_features.tolist()))


class DiagonalRegression(NamedTuple):
    """Independent Gaussian coefficients. It is exact if each action has one nonzero feature."""

    actions: np.ndarray
    precision: np.ndarray
    response: np.ndarray
    draws: int

    def update(self, action_features, outcome):
        for i in range(len(action_features)):
            self.precision[i] += action_features[i] ** 2
            self.response[i] += action_features[i] * outcome

    def draw_parameters(self, rng, count):
        draws = np.empty((count, len(self.precision)))
        for row in range(count):
            for i in range(len(self.precision)):
                deviation = rng.standard_normal() * np.sqrt(self.precision[i])
                draws[row, i] = (self.response[i] + deviation) / self.precision[i]
        return draws

    def outcome(self, arm, mean, rng):
        return mean + rng.standard_normal()

    def compute_upper_bounds(self, deviations, features):
        bounds = np.empty(len(features))
        for action in range(len(features)):
            mean = variance = 0.0
            for i in range(len(self.precision)):
                mean += features[action, i] * self.response[i] / self.precision[i]
                variance += features[action, i] ** 2 / self.precision[i]
            bounds[action] = mean + deviations * np.sqrt(variance)
        return bounds


@ids.compiled
class CompiledRegression(NamedTuple):
    actions: np.ndarray
    precision: np.ndarray
    response: np.ndarray
    draws: int

    update = DiagonalRegression.update
    draw_parameters = DiagonalRegression.draw_parameters
    outcome = DiagonalRegression.outcome
    compute_upper_bounds = DiagonalRegression.compute_upper_bounds


def build_regression(cls, actions=ACTIONS, draws=200):
    return cls(actions, np.ones(2), np.zeros(2), draws)


REGRESSIONS = {
    "linear": ids.LinearGaussian(ACTIONS, [0, 0], np.eye(2), noise_variance=1.0),
    "sparse": ids.SparseLinear(ACTIONS, 0.5, noise_variance=1.0, sweeps=10),
    "user_plain": build_regression(DiagonalRegression),
    "user_compiled": build_regression(CompiledRegression),
}

_RATES = [[0.9, 0.1, 0.2], [0.1, 0.9, 0.2], [0.1, 0.2, 0.9]]
# Each has three actions, and accepts the outcomes 0 and 1.
ALL_BELIEFS = {
    "beta": ids.BetaBernoulli([1, 1, 1], [1, 1, 1]),
    "gaussian": ids.Gaussian([0, 0, 0], 1.0, noise_variance=1.0),
    "finite": ids.problems.bandit([1 / 3] * 3, _RATES),
    "finite_linear": ids.FiniteLinear([1 / 3] * 3, ACTIONS, ACTIONS, noise_variance=1.0),
    **REGRESSIONS,
}


def assert_results_equal(actual, expected):
    np.testing.assert_array_equal(actual.curves, expected.curves)
    np.testing.assert_array_equal(actual.pull_counts, expected.pull_counts)
    np.testing.assert_array_equal(actual.simple_regret, expected.simple_regret)
