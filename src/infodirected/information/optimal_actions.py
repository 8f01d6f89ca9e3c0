"""The optimal action and the optimal policy under each of finitely many hypotheses."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from infodirected.core.assessment import GainType
from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import pad_array
from infodirected.utils.array_types import FloatArray, IntArray

_INPUT_ROUNDING_COUNT = 16  # rounding errors allowed for in the user's own arithmetic


class ArgmaxSet(NamedTuple):
    """The (hypothesis, optimal action) pairs of one action set. Tied actions have a pair each.

    Attributes:
        max_means: Maximum mean reward under each hypothesis, shape (hypotheses,).
        hypothesis_indices: Hypothesis of each pair, ascending, shape (pairs,).
        argmax_indices: Action of each pair, as an index into the action set, shape (pairs,).
    """

    max_means: FloatArray
    hypothesis_indices: IntArray
    argmax_indices: IntArray


class OptimalActionGroups(NamedTuple):
    """Hypotheses, grouped by the value of each target of the information gain.

    Target c is the optimal action in context c, and the last two targets are the optimal policy
    and the hypothesis itself. A group is one value of a target, and has an entry for each
    hypothesis that gives that value. Tied actions divide a hypothesis's probability equally; the
    optimal policy mixes them.

    Attributes:
        max_means: Maximum mean reward, shape (contexts, hypotheses), padded.
        group_starts: Target c has the groups `group_starts[c]` to `group_starts[c + 1] - 1`.
        entry_starts: Group g has the entries `entry_starts[g]` to `entry_starts[g + 1] - 1`.
        target_values: Action of each group, or a label for the last two targets.
        hypothesis_indices: Hypothesis of each entry, shape (entries,).
        tie_fractions: Fraction of its hypothesis's probability in each entry, shape (entries,).
        identifies_hypothesis: For each target, whether its value determines the hypothesis.
    """

    max_means: FloatArray
    group_starts: IntArray
    entry_starts: IntArray
    target_values: IntArray
    hypothesis_indices: IntArray
    tie_fractions: FloatArray
    identifies_hypothesis: np.ndarray


class _TargetEntries(NamedTuple):
    """The entries of one target, with fields as in `OptimalActionGroups` but all by entry."""

    target_values: IntArray
    hypothesis_indices: IntArray
    tie_fractions: FloatArray


def compute_relative_error(term_count: int) -> float:
    """Bound the rounding error of a sum of `term_count` products, relative to Σ|product|."""
    return (term_count + _INPUT_ROUNDING_COUNT) * 2.0**-53


def find_argmax_set(
    means: FloatArray, max_error: float, compute_errors: Callable[[IntArray], FloatArray]
) -> ArgmaxSet:
    """Return the maxima of each row of `means`, with all ties.

    An action is optimal unless another exceeds it by more than the rounding errors of those two
    means. The magnitudes of the other actions therefore have no effect.

    Args:
        means: Mean rewards, shape (hypotheses, actions).
        max_error: An upper bound on every rounding error.
        compute_errors: Maps row indices to bounds on the rounding errors in those rows.
    """
    max_means = means.max(axis=1, keepdims=True)
    is_optimal = means >= max_means - 2 * max_error
    rows = np.flatnonzero(np.count_nonzero(is_optimal, axis=1) > 1)
    if len(rows):
        errors = compute_errors(rows)
        close_means = means[rows]
        is_optimal[rows] = close_means + errors >= (close_means - errors).max(axis=1, keepdims=True)
    return ArgmaxSet(max_means[:, 0], *np.nonzero(is_optimal))


def group_hypotheses(
    argmax_sets: Sequence[ArgmaxSet], action_sets: Sequence[IntArray]
) -> OptimalActionGroups:
    """Group the hypotheses by their optimal action in each context, and by their optimal policy.

    Args:
        argmax_sets: The optimal actions of each context.
        action_sets: The available actions of each context.
    """
    hypothesis_count = len(argmax_sets[0].max_means)
    targets = []
    policy_labels = np.zeros(hypothesis_count, np.int64)
    for argmax_set, action_set in zip(argmax_sets, action_sets, strict=True):
        _, hypothesis_indices, argmax_indices = argmax_set
        tie_counts = np.bincount(hypothesis_indices)
        tie_fractions = 1 / tie_counts[hypothesis_indices]
        targets.append(_sort_entries(action_set[argmax_indices], hypothesis_indices, tie_fractions))
        # Hash each set of optimal actions by summing a random 64-bit key for each of its actions.
        keys = np.random.PCG64(0).random_raw(len(action_set))
        hashes = np.add.reduceat(keys[argmax_indices], np.cumsum(tie_counts) - tie_counts)
        labels = _compute_dense_ranks(hashes)
        policy_labels = _compute_dense_ranks(policy_labels * hypothesis_count + labels)
    targets.append(
        _sort_entries(policy_labels, np.arange(hypothesis_count), np.ones(hypothesis_count))
    )
    hypotheses = np.arange(hypothesis_count)
    targets.append(_TargetEntries(hypotheses, hypotheses, np.ones(hypothesis_count)))

    start_masks = [np.append(True, np.diff(target.target_values) != 0) for target in targets]
    entry_starts = np.flatnonzero(np.concatenate([*start_masks, [True]]))
    entries = _TargetEntries(*map(np.concatenate, zip(*targets, strict=True)))
    return OptimalActionGroups(
        max_means=pad_array(np.array([argmax_set.max_means for argmax_set in argmax_sets])),
        group_starts=np.cumsum([0, *map(np.count_nonzero, start_masks)]),
        entry_starts=entry_starts,
        target_values=entries.target_values[entry_starts[:-1]],
        hypothesis_indices=entries.hypothesis_indices,
        tie_fractions=entries.tie_fractions,
        identifies_hypothesis=np.array(
            [len(mask) == hypothesis_count and mask.all() for mask in start_masks]
        ),
    )


def _sort_entries(
    target_values: IntArray, hypothesis_indices: IntArray, tie_fractions: FloatArray
) -> _TargetEntries:
    order = target_values.argsort(stable=True)
    return _TargetEntries(target_values[order], hypothesis_indices[order], tie_fractions[order])


def _compute_dense_ranks(values: np.ndarray) -> IntArray:
    return np.unique(values, return_inverse=True)[1]


@jit_inline
def get_policy_target(groups: OptimalActionGroups, gain_type: GainType) -> int:
    """Return the index in `groups` of the target of a `gain_type` that targets the policy."""
    return len(groups.max_means) + gain_type.targets_parameter


@jit_inline
def compute_p_best_into(
    groups: OptimalActionGroups,
    context: int,
    offered: IntArray,
    weights: FloatArray,
    total_weight: float,
    out: FloatArray,
) -> None:
    """Write the posterior probability that each available action is optimal.

    Args:
        groups: The hypotheses, grouped by optimal action.
        context: Index of the context in `groups`.
        offered: Its action set.
        weights: Unnormalized posterior probability of each hypothesis.
        total_weight: Sum of `weights`.
        out: Indexed by action. Entries of unavailable actions are unchanged.
    """
    for action in offered:
        out[action] = 0.0
    for group in range(groups.group_starts[context], groups.group_starts[context + 1]):
        for entry in range(groups.entry_starts[group], groups.entry_starts[group + 1]):
            weight = groups.tie_fractions[entry] * weights[groups.hypothesis_indices[entry]]
            out[groups.target_values[group]] += weight / total_weight
