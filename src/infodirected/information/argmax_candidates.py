"""The actions that may exceed the greedy one, under jointly Gaussian mean rewards."""

import math
from typing import NamedTuple

import numpy as np

from infodirected.core.assessment import AssessmentQuery
from infodirected.information.argmax_workspace import ArgmaxWorkspace
from infodirected.information.gaussian_rewards import (
    NEAR_DUPLICATE_TOLERANCE,
    GaussianRewards,
    compute_distance,
)
from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import LANE_COUNT, load_lanes, store_lanes, to_float64
from infodirected.numerics.normal import compute_upper_tail
from infodirected.numerics.sorting import sort_by_key
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray

_PRUNING_THRESHOLD = 3e-4  # relative to the maximum over the offered actions
_MAX_STANDARDIZED_GAP = 30.0  # an exceedance probability beyond it counts as 0
_DUPLICATE_TOLERANCE = 1e-15  # a relative distance that is rounding error in double precision
# Sentinel values of `candidate_index`.
GREEDY = -1
PRUNED = -2


class CandidateWorkspace(NamedTuple):
    """Buffers for selecting the candidates. A difference is a mean reward minus the greedy one.

    Attributes:
        difference_variance: Variance of each difference, shape (padded actions,).
        difference_std: Standard deviation of each difference, shape (offered,).
        standardized_gap: Minus the mean of each difference over `difference_std`, shape (offered,).
        exceedance_probability: P(difference > 0), shape (offered,).
        order: Indices of the unpruned offered actions, by `standardized_gap`, shape (offered,).
        candidate_index: The candidate for each offered action, or a sentinel, shape (offered,).
        candidate_actions: The action that represents each candidate, shape (offered,).
        differences: Loadings of each difference, shape (features, padded actions).
        key_weights: A fixed unit vector in general position, shape (features,).
        key: Projection of each action's loadings on `key_weights`, shape (offered,).
        key_order: Indices of offered actions with nearly equal gaps, by `key`, shape (offered,).
        representative: An offered action's duplicate that represents it, or its own index, shape
            (offered,).
    """

    difference_variance: FloatArray
    difference_std: FloatArray
    standardized_gap: FloatArray
    exceedance_probability: FloatArray
    order: IntArray
    candidate_index: IntArray
    candidate_actions: IntArray
    differences: FloatMatrix
    key_weights: FloatArray
    key: FloatArray
    key_order: IntArray
    representative: IntArray


def allocate_candidate_workspace(
    max_offered_count: int, feature_count: int, padded_action_count: int
) -> CandidateWorkspace:
    """Return buffers for `max_offered_count`, `feature_count` and `padded_action_count`."""
    key_weights = np.sin(np.arange(1.0, feature_count + 1) ** 2)
    return CandidateWorkspace(
        difference_variance=allocate_aligned(padded_action_count),
        difference_std=np.zeros(max_offered_count),
        standardized_gap=np.zeros(max_offered_count),
        exceedance_probability=np.zeros(max_offered_count),
        order=np.zeros(max_offered_count, np.int64),
        candidate_index=np.zeros(max_offered_count, np.int64),
        candidate_actions=np.zeros(max_offered_count, np.int64),
        differences=allocate_aligned(feature_count, padded_action_count),
        key_weights=key_weights / np.linalg.norm(key_weights),
        key=np.zeros(max_offered_count),
        key_order=np.zeros(max_offered_count, np.int64),
        representative=np.zeros(max_offered_count, np.int64),
    )


@jit_kernel
def select_candidates(
    rewards: GaussianRewards,
    query: AssessmentQuery,
    greedy_action: int,
    workspace: CandidateWorkspace,
    argmax: ArgmaxWorkspace,
) -> tuple[int, bool]:
    """Write the actions that may exceed `greedy_action` to `argmax`.

    They are ordered by decreasing probability, and duplicate actions form one candidate.

    Args:
        rewards: Joint distribution of the mean rewards.
        query: Gives the offered actions, and the range of arms whose differences to compute.
        greedy_action: The offered action with the maximum mean.
        workspace: Receives the differences, and each action's candidate.
        argmax: Receives the candidates' inputs, apart from their loadings.

    Returns:
        The number of candidates, and whether any two of them are near-duplicates.
    """
    loadings = rewards.loadings
    offered = query.offered
    for arm in range(query.first_arm, query.stop_arm, LANE_COUNT):
        variances = to_float64(0.0)
        for k in range(len(loadings)):
            difference = load_lanes(loadings, (k, arm)) - loadings[k, greedy_action]
            store_lanes(workspace.differences, (k, arm), difference)
            variances += difference * difference
        store_lanes(workspace.difference_variance, arm, variances)
    max_variance = 0.0
    min_gap = math.inf
    variance_at_min_gap = 0.0
    for i in range(len(offered)):
        variance = workspace.difference_variance[offered[i]]
        gap = rewards.mean[greedy_action] - rewards.mean[offered[i]]
        workspace.candidate_index[i] = GREEDY if variance == 0 and gap == 0 else PRUNED
        workspace.difference_std[i] = math.sqrt(variance)
        workspace.standardized_gap[i] = gap / workspace.difference_std[i]
        max_variance = max(max_variance, variance)
        if workspace.standardized_gap[i] < min_gap:
            min_gap = workspace.standardized_gap[i]
            variance_at_min_gap = variance
    # For t ≥ s, the ratio of the upper tails is at most exp((s² − t²)/2). An action beyond
    # `max_gap` is therefore pruned, and its tail need not be evaluated.
    log_ratio = math.log(max_variance / variance_at_min_gap / _PRUNING_THRESHOLD)
    max_gap = min(math.sqrt(min_gap**2 + 2 * log_ratio), _MAX_STANDARDIZED_GAP)
    max_probability = 0.0
    max_weighted_variance = 0.0
    for i in range(len(offered)):
        standardized_gap = workspace.standardized_gap[i]
        probability = compute_upper_tail(standardized_gap) if standardized_gap < max_gap else 0.0
        workspace.exceedance_probability[i] = probability
        max_probability = max(max_probability, probability)
        weighted_variance = probability * workspace.difference_std[i] ** 2
        max_weighted_variance = max(max_weighted_variance, weighted_variance)
    unpruned_count = 0
    for i in range(len(offered)):
        # An improbable action still affects the gain if its variance is comparatively large.
        probability = workspace.exceedance_probability[i]
        weighted_variance = probability * workspace.difference_std[i] ** 2
        if (
            probability > _PRUNING_THRESHOLD * max_probability
            or weighted_variance > _PRUNING_THRESHOLD * max_weighted_variance
        ):
            workspace.order[unpruned_count] = i
            unpruned_count += 1
    order = workspace.order[:unpruned_count]
    sort_by_key(workspace.standardized_gap, order)
    has_near_duplicates = _find_duplicates(loadings, offered, greedy_action, order, workspace)

    candidate_count = 0
    for i in order:
        representative = workspace.representative[i]
        if workspace.candidate_index[representative] == PRUNED:
            workspace.candidate_index[representative] = candidate_count
            workspace.candidate_actions[candidate_count] = offered[i]
            argmax.standardized_gap[candidate_count] = workspace.standardized_gap[i]
            argmax.exceedance_probability[candidate_count] = workspace.exceedance_probability[i]
            argmax.std[candidate_count] = workspace.difference_std[i]
            candidate_count += 1
        workspace.candidate_index[i] = workspace.candidate_index[representative]
    return candidate_count, has_near_duplicates


@jit_inline
def _find_duplicates(
    loadings: FloatArray,
    offered: IntArray,
    greedy_action: int,
    order: IntArray,
    workspace: CandidateWorkspace,
) -> bool:
    """Write `representative` for the actions in `order`; return whether any are near-duplicates.

    Only actions with nearly equal standardized gaps and nearly equal keys are compared.
    """
    gap = workspace.standardized_gap
    has_near_duplicates = False
    start = 0
    for stop in range(1, len(order) + 1):
        last = order[stop - 1]
        workspace.representative[last] = last
        max_gap = gap[last] + NEAR_DUPLICATE_TOLERANCE * (1 + gap[last])
        if stop < len(order) and gap[order[stop]] <= max_gap:
            continue
        if stop - start > 1:
            key_order = workspace.key_order[: stop - start]
            for index in range(stop - start):
                i = key_order[index] = order[start + index]
                key = gap[i] * workspace.difference_std[i]
                for k in range(len(loadings)):
                    difference = loadings[k, offered[i]] - loadings[k, greedy_action]
                    key += workspace.key_weights[k] * difference
                workspace.key[i] = key
            sort_by_key(workspace.key, key_order)
            has_near_duplicates = _compare_neighbors(
                loadings, offered, key_order, has_near_duplicates, workspace
            )
        start = stop
    return has_near_duplicates


@jit_inline
def _compare_neighbors(
    loadings: FloatArray,
    offered: IntArray,
    key_order: IntArray,
    has_near_duplicates: bool,
    workspace: CandidateWorkspace,
) -> bool:
    """Link the duplicates in `key_order`, and return the updated `has_near_duplicates`."""
    for index in range(1, len(key_order)):
        i = key_order[index]
        std = workspace.difference_std[i]
        for previous_index in range(index - 1, -1, -1):
            j = key_order[previous_index]
            # One near-duplicate suffices, so a large cluster is not searched in quadratic time.
            tolerance = _DUPLICATE_TOLERANCE if has_near_duplicates else NEAR_DUPLICATE_TOLERANCE
            if workspace.key[i] - workspace.key[j] > 2 * tolerance * std:
                break
            gap_difference = (
                workspace.standardized_gap[i] * std
                - workspace.standardized_gap[j] * workspace.difference_std[j]
            )
            difference_std = compute_distance(loadings, offered[i], offered[j])
            distance = math.hypot(gap_difference, difference_std)
            if distance <= _DUPLICATE_TOLERANCE * std:
                workspace.representative[i] = workspace.representative[j]
                break
            has_near_duplicates |= distance <= tolerance * std
    return has_near_duplicates
