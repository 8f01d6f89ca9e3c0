"""Contexts (the action set of a round) and feedback graphs (the arms that an action observes)."""

from collections.abc import Sequence, Set
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infodirected.jit.decorators import jit_inline
from infodirected.utils.array_types import FloatArray, IntArray
from infodirected.utils.validation import (
    ReadOnlyAttributes,
    check_argument,
    make_read_only,
    validate_distribution,
    validate_float_array,
    validate_indices,
    validate_sparse_matrix,
)

_UNKNOWN_COUNT = 2**53


class Contexts(ReadOnlyAttributes):
    """A distribution over action sets, from which each round samples one independently.

    Args:
        offers: For each context, the distinct indices of its available actions. They are stored
            in ascending order.
        weights: Probability of each context, shape (contexts,). Defaults to uniform.

    Raises:
        ValueError: If `offers` or one of its action sets is empty, an index is invalid or
            repeated, or `weights` is not a distribution over the contexts.
    """

    def __init__(self, offers: Sequence[ArrayLike], weights: ArrayLike | None = None) -> None:
        if not (hasattr(offers, "__len__") and len(offers)):
            raise ValueError(f"offers must be a non-empty sequence of action sets; got {offers!r}")
        self.offers = tuple(
            validate_action_set(f"offers[{context}]", actions)
            for context, actions in enumerate(offers)
        )
        if weights is None:
            weights = np.full(len(offers), 1 / len(offers))
        self.weights = make_read_only(validate_distribution("weights", weights, len(offers)))

    def __len__(self) -> int:
        return len(self.offers)

    def __repr__(self) -> str:
        sizes = np.array([len(actions) for actions in self.offers])
        return f"Contexts(sizes={sizes}, weights={self.weights.round(4)})"


def validate_action_set(name: str, actions: Any, action_count: float = _UNKNOWN_COUNT) -> IntArray:
    """Return `actions` as a read-only array in ascending order.

    Args:
        name: Parameter name, for error messages.
        actions: Action indices, or a Boolean mask of length `action_count` if that is given.
        action_count: Exclusive upper bound on an index.

    Raises:
        ValueError: If `actions` is empty, or an index is invalid or repeated.
    """
    if (
        isinstance(actions, range)
        and actions.step == 1
        and 0 <= actions.start < actions.stop <= action_count
    ):
        return make_read_only(np.arange(actions.start, actions.stop))
    return sort_action_set(name, list_action_indices(name, actions, action_count))


def sort_action_set(name: str, indices: IntArray) -> IntArray:
    """Return a sorted read-only copy of `indices`, the value of the parameter `name`.

    Raises:
        ValueError: If an index is repeated.
    """
    action_set = np.sort(indices)
    increments = action_set[1:] - action_set[:-1]
    if not increments.all():
        duplicate = action_set[increments.argmin()]
        raise ValueError(f"{name} must not contain duplicates; action {duplicate} is repeated")
    return make_read_only(action_set)


def list_action_indices(name: str, actions: Any, action_count: float) -> IntArray:
    """Return the indices below `action_count` that the parameter `name` lists or masks.

    Raises:
        ValueError: If `actions` is empty, or is a mask of another length, or has an invalid index.
    """
    values = validate_float_array(
        name, sorted(actions) if isinstance(actions, Set) else actions, None
    )
    if action_count == _UNKNOWN_COUNT or np.asarray(actions).dtype != bool:
        return validate_indices(name, actions, action_count)
    check_argument(
        len(values) == action_count,
        f"{name}, as a Boolean mask, must have length {action_count}; got {len(values)}",
    )
    check_argument(values.any(), f"{name} must not be empty; got a mask with no True entry")
    return np.flatnonzero(values)


def validate_graph(graph: Any, action_count: int | None = None) -> sparse.csr_array:
    """Return the feedback graph `graph` as a sparse adjacency matrix.

    Args:
        graph: Dense or sparse matrix. Entry (a, b) is 1 if action a observes arm b.
        action_count: Required number of rows and columns, or None for any.

    Raises:
        ValueError: If `graph` has the wrong shape, or an entry other than 0 and 1.
    """
    adjacency = validate_sparse_matrix("graph", graph, action_count, action_count)
    is_square = len(set(adjacency.shape)) == 1
    check_argument(is_square, f"graph must be square; got shape {adjacency.shape}")
    invalid_entries = adjacency.data[adjacency.data != 1]
    if len(invalid_entries):
        raise ValueError(f"graph must hold only 0 and 1; got {invalid_entries[0]}")
    return adjacency


class FeedbackStructure(NamedTuple):
    """Contexts and a feedback graph, as flat arrays for compiled code.

    Ragged arrays use the CSR layout: row i is `values[starts[i]:starts[i + 1]]`.

    Attributes:
        offered_actions: The concatenated action sets of all contexts.
        offer_starts: Row offsets of `offered_actions`, shape (contexts + 1,).
        weights: Probability of each context, shape (contexts,).
        observed_arms: For each action, the arms whose outcomes it observes.
        observed_arm_starts: Row offsets of `observed_arms`, shape (actions + 1,).
        first_arms: Minimum available or observable arm of each context, shape (contexts,).
        stop_arms: One more than the maximum such arm, shape (contexts,).
        side_observations: For each context, the indices into its action set of the actions
            whose observed arms are not exactly their own arm.
        side_observation_starts: Row offsets of `side_observations`, shape (contexts + 1,).
    """

    offered_actions: IntArray
    offer_starts: IntArray
    weights: FloatArray
    observed_arms: IntArray
    observed_arm_starts: IntArray
    first_arms: IntArray
    stop_arms: IntArray
    side_observations: IntArray
    side_observation_starts: IntArray

    def has_graph(self) -> bool:
        """Return whether the feedback of any available action differs from bandit feedback."""
        return len(self.side_observations) > 0

    def split_action_sets(self) -> list[IntArray]:
        """Return the action set of each context."""
        return np.split(self.offered_actions, self.offer_starts[1:-1])


@jit_inline
def get_action_set(structure: FeedbackStructure, context: int) -> IntArray:
    """Return a view of the available actions of `context` in `structure`, in ascending order."""
    starts = structure.offer_starts
    return structure.offered_actions[starts[context] : starts[context + 1]]


@jit_inline
def get_observed_arms(structure: FeedbackStructure, action: int) -> IntArray:
    """Return a view of the arms whose outcomes `action` observes in `structure`."""
    starts = structure.observed_arm_starts
    return structure.observed_arms[starts[action] : starts[action + 1]]


def build_feedback_structure(
    action_count: int, contexts: Contexts | None = None, graph: Any = None
) -> FeedbackStructure:
    """Flatten `contexts` and `graph` for compiled code.

    Args:
        action_count: Number of actions of the belief.
        contexts: Distribution over action sets. Defaults to one context with all actions.
        graph: Adjacency matrix, shape (actions, actions). Defaults to the identity.

    Raises:
        ValueError: If `contexts` or `graph` is invalid, or does not match `action_count`.
    """
    action_sets: Sequence[IntArray] = [np.arange(action_count)]
    weights = np.ones(1)
    if contexts is not None:
        check_argument(
            isinstance(contexts, Contexts),
            f"contexts must be a Contexts object; got {type(contexts).__name__}",
        )
        action_sets = contexts.offers
        weights = contexts.weights.copy()
        max_action = max(actions[-1] for actions in action_sets)
        check_argument(
            max_action < action_count,
            f"contexts offer action {max_action}, but the maximum index is {action_count - 1}",
        )

    if graph is None:
        observed_arms = np.arange(action_count)
        observed_arm_starts = np.arange(action_count + 1)
        arm_sets = action_sets
        side_observation_rows = [np.zeros(0, np.int64)] * len(action_sets)
    else:
        adjacency = validate_graph(graph, action_count)
        observed_arms = adjacency.indices.astype(np.int64)
        observed_arm_starts = adjacency.indptr.astype(np.int64)
        arm_sets = [np.union1d(actions, adjacency[actions].indices) for actions in action_sets]
        observes_only_self = (np.diff(observed_arm_starts) == 1) & (adjacency.diagonal() == 1)
        side_observation_rows = [
            np.flatnonzero(~observes_only_self[actions]) for actions in action_sets
        ]

    offered_actions, offer_starts = _flatten_rows(action_sets)
    side_observations, side_observation_starts = _flatten_rows(side_observation_rows)
    return FeedbackStructure(
        offered_actions=offered_actions,
        offer_starts=offer_starts,
        weights=weights,
        observed_arms=observed_arms,
        observed_arm_starts=observed_arm_starts,
        first_arms=np.array([arms[0] for arms in arm_sets]),
        stop_arms=np.array([arms[-1] + 1 for arms in arm_sets]),
        side_observations=side_observations,
        side_observation_starts=side_observation_starts,
    )


def _flatten_rows(rows: Sequence[IntArray]) -> tuple[IntArray, IntArray]:
    """Return the concatenation of `rows` and its CSR row offsets."""
    return np.concatenate(rows), np.array(list(accumulate(map(len, rows), initial=0)))
