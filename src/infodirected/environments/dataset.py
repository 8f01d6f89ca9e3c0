"""A data set with a reward for every action, played as a bandit."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from infodirected.core.belief import Belief, require_regression
from infodirected.core.environment import Rounds
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import (
    check_argument,
    check_label_order,
    make_read_only,
    validate_float_array,
)


class Dataset:
    """An environment that presents the rows of a data set, in a random order for each trial.

    A horizon beyond the number of rows takes further passes, each in a new order.

    Args:
        features: Each action's features in each row, shape (rows, actions, features), or each
            row's context, shape (rows, features), for a disjoint or neural belief. None gives the
            belief no features, as a context-free baseline.
        rewards: `rewards[row, action]` is the outcome of that action, shape (rows, actions).
        mean_rewards: The true means, against which regret is scored, with the shape of `rewards`.
            Defaults to `rewards`.

    Raises:
        ValueError: If the shapes disagree, or a value is not finite.
    """

    def __init__(
        self, features: ArrayLike | None, rewards: ArrayLike, mean_rewards: ArrayLike | None = None
    ) -> None:
        check_label_order(
            features=(features, 0), rewards=(rewards, 0), mean_rewards=(mean_rewards, 0)
        )
        check_label_order(rewards=(rewards, 1), mean_rewards=(mean_rewards, 1))
        # Read-only arrays are shared between trials.
        self.rewards = make_read_only(validate_float_array("rewards", rewards, None, None))
        shape = self.rewards.shape
        self.mean_rewards = self.rewards
        if mean_rewards is not None:
            self.mean_rewards = make_read_only(
                validate_float_array("mean_rewards", mean_rewards, *shape)
            )
        self.features = None if features is None else _validate_features(features, *shape)
        self._remaining_rows = np.zeros(0, np.int64)

    def check_belief(self, belief: Belief) -> None:
        """Raise ValueError unless `belief` can take this data set's features and rewards."""
        row_count, action_count = self.rewards.shape
        if self.features is None:
            belief.check_has_actions()
        else:
            action_axis = () if belief.takes_context_vector else (action_count,)
            expected = row_count, *action_axis, require_regression(belief).feature_count
            axes = "(rows, actions, features)" if action_axis else "(rows, features)"
            check_argument(
                self.features.shape == expected,
                f"the Dataset's features must have shape {axes} = {expected} for {belief.name}; "
                f"got {self.features.shape}",
            )
        if self.features is None or belief.takes_context_vector:
            check_argument(
                action_count == belief.action_count,
                f"the Dataset's rewards must have a column for each of the {belief.action_count} "
                f"actions of {belief.name}; got shape {self.rewards.shape}",
            )
        try:
            belief.check_outcomes(self.rewards)
        except ValueError as error:
            raise ValueError(f"the Dataset's rewards: {error}") from None

    def reset_trial(self, rng: Generator) -> None:
        """Start a new pass, in an order drawn with `rng`."""
        self._remaining_rows = rng.permutation(len(self.rewards))

    def sample_rounds(self, rng: Generator, first_round: int, round_count: int) -> Rounds:
        """Return the next `round_count` rows, after `first_round` − 1. `rng` orders new passes."""
        rows = self._remaining_rows
        if len(rows) < round_count:
            pass_count = -((len(rows) - round_count) // len(self.rewards))
            passes = np.tile(np.arange(len(self.rewards)), (pass_count, 1))
            rows = np.append(rows, rng.permuted(passes, axis=1))
        rows, self._remaining_rows = rows[:round_count], rows[round_count:]
        features = None if self.features is None else self.features[rows]
        return Rounds(self.mean_rewards[rows], self.rewards[rows], features)

    def __repr__(self) -> str:
        return "Dataset(rows={}, actions={})".format(*self.rewards.shape)


def _validate_features(features: ArrayLike, row_count: int, action_count: int) -> FloatArray:
    """Return `features` as a read-only array, in either of its two shapes."""
    try:
        shape = np.shape(features)
    except ValueError:
        raise ValueError("features must have rows of equal length") from None
    check_argument(
        shape[:-1] in ((row_count, action_count), (row_count,)),
        f"features must have shape ({row_count}, {action_count}, any) or ({row_count}, any), to "
        f"match rewards; got {shape}",
    )
    return make_read_only(validate_float_array("features", features, *shape))
