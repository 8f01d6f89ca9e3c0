"""Validation of the rows that a caller reports to an `Agent`."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from infodirected.core.belief import Belief, require_regression
from infodirected.runners.online_session import MAX_SLICE_LENGTH
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import (
    broadcast_to_length,
    check_argument,
    check_label_order,
    check_limit,
    get_shape,
    validate_float_array,
    validate_indices,
)

MAX_REPEAT_COUNT = 10**10
MAX_EXPANDED_ROWS = 10**8
_MAX_UNMIXED_ROWS = 16
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class OutcomeRows(NamedTuple):
    """Validated rows. Every field but `table` has shape (rows,).

    Attributes:
        arms: The action of each row.
        table: Feature vectors, shape (any, features).
        table_rows: The index into `table` of each row's features.
        outcomes: The outcome of each row.
        extra: Each row's repeat count, or its previous outcome.
    """

    arms: IntArray
    table: FloatMatrix
    table_rows: IntArray
    outcomes: FloatArray
    extra: FloatArray

    def select_rows(self, rows: Any) -> OutcomeRows:
        """Return the rows that the index `rows` selects."""
        return OutcomeRows(
            self.arms[rows],
            self.table,
            self.table_rows[rows],
            self.outcomes[rows],
            self.extra[rows],
        )

    def iterate_slices(self) -> Iterator[tuple[IntArray, FloatMatrix, FloatArray, FloatArray]]:
        """Yield the arms, their features, `outcomes` and `extra`, one kernel call at a time."""
        for start in range(0, len(self.arms), MAX_SLICE_LENGTH):
            rows = self.select_rows(slice(start, start + MAX_SLICE_LENGTH))
            yield rows.arms, self.table[rows.table_rows], rows.outcomes, rows.extra

    def expand_repeats(self) -> OutcomeRows:
        """Return each row as many times as its repeat count, evenly interleaved with the others."""
        counts = self.extra.astype(np.int64)
        check_limit(
            "the sum of repeat_count, for this belief or policy,",
            int(counts.sum()),
            MAX_EXPANDED_ROWS,
        )
        rows = np.repeat(np.arange(len(counts)), counts)
        repeat_indices = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        return self.select_rows(
            rows[np.argsort((repeat_indices + 0.5) / counts[rows], stable=True)]
        )

    def mix_order(self) -> OutcomeRows:
        """Return the rows with every long run spread evenly, as a sorted batch needs."""
        if len(self.arms) <= _MAX_UNMIXED_ROWS:
            return self
        return self.select_rows(np.argsort(np.arange(len(self.arms)) * _GOLDEN_RATIO % 1))


def validate_rows(
    belief: Belief,
    action: Any,
    features: Any,
    action_features: Any,
    row_counts: Collection[int],
    columns: dict[str, Any],
) -> tuple[IntArray, FloatMatrix, IntArray]:
    """Return the `arms`, `table` and `table_rows` of `OutcomeRows`.

    Args:
        belief: The agent's belief.
        action: An action, or one for each row.
        features: A table that `action` indexes, or None.
        action_features: The features of each row's own action, or None.
        row_counts: The numbers of rows of the tables that `act` has received.
        columns: The other arguments that have a value for each row, by name.

    Raises:
        ValueError: If an argument is invalid, or `features` could mean either form.
    """
    paired = {"action": action, "action_features": action_features, **columns}
    check_label_order(**{name: (value, 0) for name, value in paired.items() if np.ndim(action)})
    actions = np.atleast_1d(action) if np.ndim(action) == 0 else action
    if features is None and action_features is None:
        belief.check_has_actions()
        arms = validate_indices("action", actions, belief.action_count)
        return arms, belief.get_action_features(), arms
    check_argument(
        features is None or action_features is None, "pass features or action_features, not both"
    )
    regression = require_regression(belief)
    if belief.takes_context_vector:
        arms = validate_indices("action", actions, belief.action_count)
        name = "action_features" if features is None else "features"
        contexts = action_features if features is None else features
        if len(get_shape(name, contexts)) == 1:
            context = validate_float_array(name, contexts, belief.feature_count)
            return arms, context[None], np.zeros_like(arms)
        check_label_order(action=(action, 0), features=(contexts, 0))
        table = validate_float_array(name, contexts, len(arms), belief.feature_count)
        return arms, table, np.arange(len(arms))
    arms = validate_indices("action", actions)
    if action_features is not None:
        rows = (
            [action_features]
            if np.ndim(action) == 0 and len(get_shape("action_features", action_features)) == 1
            else action_features
        )
        table = validate_float_array("action_features", rows, len(arms), belief.feature_count)
        if not regression.has_one_noise_variance():
            validate_indices("action", arms, belief.action_count)
        return arms, table, np.arange(len(arms))
    regression.check_one_noise_variance()
    table = validate_float_array("features", features, None, belief.feature_count)
    is_known_shape = len(table) == belief.action_count or len(table) in row_counts
    if len(table) == len(arms) and not is_known_shape:
        check_argument(
            arms.max() < len(table) and (table[arms] == table).all(),
            f"features has one row for each of the {len(arms)} outcomes, which is ambiguous. Pass "
            "action_features= for a row per outcome; features= is the round's table, with a row "
            "per action",
        )
    return validate_indices("action", arms, len(table)), table, arms


def validate_outcomes(belief: Belief, name: str, value: Any, row_count: int) -> FloatArray:
    """Return the parameter `name` as `row_count` outcomes that `belief` can take, from `value`."""
    outcomes = validate_float_array(
        name, np.atleast_1d(value) if np.ndim(value) == 0 else value, row_count
    )
    belief.check_outcomes(outcomes)
    return outcomes


def validate_repeat_counts(value: Any, row_count: int) -> FloatArray:
    """Return `value`, one count for all rows or one for each, as `row_count` floats."""
    counts = broadcast_to_length("repeat_count", value, row_count)
    return validate_indices("repeat_count", counts, MAX_REPEAT_COUNT + 1).astype(np.float64)
