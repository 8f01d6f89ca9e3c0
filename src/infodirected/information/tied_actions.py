"""Equal estimates for symmetric actions that tie for the maximum posterior mean."""

import math
from typing import NamedTuple

import numpy as np

from infodirected.core.assessment import Assessment
from infodirected.information.gaussian_rewards import (
    NEAR_DUPLICATE_TOLERANCE,
    GaussianRewards,
    compute_covariances_into,
    compute_distance,
)
from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import LANE_COUNT
from infodirected.numerics.sorting import sort_by_key
from infodirected.utils.array_types import FloatArray, IntArray

_MAX_PAIRWISE_TIE_COUNT = 256  # plus LANE_COUNT a feature; signatures from moments are then cheaper
_MAX_P_BEST_ERROR = 0.01  # estimates further from their average are evidence of asymmetry


class TieWorkspace(NamedTuple):
    """Buffers for grouping the actions that tie for the maximum posterior mean.

    Attributes:
        covariances: Covariance of one tied action with each action, shape (padded actions,).
        variance: Posterior variance of each tied action, shape (offered,).
        weight: Weight of each offered action in the moments of the loadings, shape (offered,).
        signature: A value that is equal for symmetric actions, shape (offered,).
        order: Indices of the tied offered actions, by increasing signature, shape (offered,).
    """

    covariances: FloatArray
    variance: FloatArray
    weight: FloatArray
    signature: FloatArray
    order: IntArray


def allocate_tie_workspace(max_offered_count: int, padded_action_count: int) -> TieWorkspace:
    """Return buffers for `max_offered_count` and `padded_action_count`."""
    return TieWorkspace(
        covariances=allocate_aligned(padded_action_count),
        variance=np.zeros(max_offered_count),
        weight=np.zeros(max_offered_count),
        signature=np.zeros(max_offered_count),
        order=np.zeros(max_offered_count, np.int64),
    )


@jit_kernel
def symmetrize_tied_actions(
    rewards: GaussianRewards,
    offered: IntArray,
    greedy_action: int,
    workspace: TieWorkspace,
    out: Assessment,
) -> None:
    """Average `gain` and `p_best` over symmetric actions that tie with `greedy_action`.

    Otherwise the error of the fixed points would always favor the same action. Two actions
    count as symmetric if they have equal variances and equal signatures.

    Args:
        rewards: Joint distribution of the mean rewards.
        offered: The available actions.
        greedy_action: One of them with the maximum mean.
        workspace: Buffers.
        out: The estimates, which are averaged in place.
    """
    variance = workspace.variance
    signature = workspace.signature
    tie_count = 0
    for i in range(len(offered)):
        arm = offered[i]
        if rewards.mean[arm] == rewards.mean[greedy_action] and rewards.variance[arm] > 0:
            variance[i] = rewards.variance[arm]
            workspace.order[tie_count] = i
            tie_count += 1
    order = workspace.order[:tie_count]
    is_pairwise = tie_count <= _MAX_PAIRWISE_TIE_COUNT + LANE_COUNT * len(rewards.loadings)
    if is_pairwise:
        _compute_pairwise_signatures(rewards, offered, order, workspace)
    else:
        _compute_moment_signatures(rewards, offered, order, workspace)
    sort_by_key(signature, order)
    start = 0
    while start < tie_count:
        stop = start
        total_gain = 0.0
        total_p_best = 0.0
        while stop < tie_count and _are_symmetric(signature, variance, order[start], order[stop]):
            total_gain += out.gain[offered[order[stop]]]
            total_p_best += out.p_best[offered[order[stop]]]
            stop += 1
        group = order[start:stop]
        p_best = total_p_best / len(group)
        if _can_average(rewards, offered, group, is_pairwise, p_best, out.p_best):
            for i in group:
                out.gain[offered[i]] = total_gain / len(group)
                out.p_best[offered[i]] = p_best
        start = stop


@jit_inline
def _can_average(
    rewards: GaussianRewards,
    offered: IntArray,
    group: IntArray,
    is_pairwise: bool,
    mean_p_best: float,
    p_best: FloatArray,
) -> bool:
    """Return False if the equal signatures of `group` are inconclusive and its estimates differ.

    Asymmetric actions can have equal moments, and no signature distinguishes near-duplicates.
    """
    outlier = offered[group[0]]
    for i in group:
        if abs(p_best[offered[i]] - mean_p_best) > abs(p_best[outlier] - mean_p_best):
            outlier = offered[i]
    if abs(p_best[outlier] - mean_p_best) <= _MAX_P_BEST_ERROR:
        return True
    std = math.sqrt(rewards.variance[outlier])
    for i in group:
        distance = compute_distance(rewards.loadings, outlier, offered[i])
        if 0 < distance <= NEAR_DUPLICATE_TOLERANCE * std:
            return False
    return is_pairwise


@jit_inline
def _compute_pairwise_signatures(
    rewards: GaussianRewards, offered: IntArray, tied: IntArray, workspace: TieWorkspace
) -> None:
    """Write each tied action's sum, over `offered`, of a function of the distance to each."""
    covariances = workspace.covariances
    for i in tied:
        arm = offered[i]
        variance = rewards.variance[arm]
        compute_covariances_into(rewards, arm, offered[0], offered[-1] + 1, covariances)
        signature = 0.0
        for other in offered:
            # Var(other − arm) / Var(arm) − 1
            distance = (rewards.variance[other] - 2 * covariances[other]) / variance
            gap = (rewards.mean[arm] - rewards.mean[other]) / math.sqrt(variance)
            signature += 1 / (1.5 + distance + gap)
        workspace.signature[i] = signature


@jit_inline
def _compute_moment_signatures(
    rewards: GaussianRewards, offered: IntArray, tied: IntArray, workspace: TieWorkspace
) -> None:
    """Write a signature of each tied action a, in time linear in the number of actions.

    It is Var(a) + Σ_b w_b (c + c²) plus a constant, for c = Cov(a, b) in units of the maximum
    variance and weights w_b that depend on the mean and variance of b. The sum is a polynomial in
    the loadings of a, whose coefficients are the first two weighted moments of all loadings.
    """
    loadings = rewards.loadings
    weight = workspace.weight
    signature = workspace.signature
    max_variance = 0.0
    for arm in offered:
        max_variance = max(max_variance, rewards.variance[arm])
    for i in range(len(offered)):
        gap = (rewards.mean[offered[tied[0]]] - rewards.mean[offered[i]]) / math.sqrt(max_variance)
        relative_variance = rewards.variance[offered[i]] / max_variance
        weight[i] = 1 / ((1.5 + relative_variance + gap) * len(offered) * max_variance)
        signature[i] = 1 + relative_variance
    for k in range(len(loadings)):
        moment = 0.0
        for i in range(len(offered)):
            moment += weight[i] * loadings[k, offered[i]]
        for i in tied:
            signature[i] += moment * loadings[k, offered[i]]
        for axis in range(k + 1):
            moment = 0.0
            for i in range(len(offered)):
                moment += weight[i] * loadings[k, offered[i]] * loadings[axis, offered[i]]
            coefficient = (1 if axis == k else 2) * moment / max_variance
            for i in tied:
                signature[i] += coefficient * loadings[k, offered[i]] * loadings[axis, offered[i]]


@jit_inline
def _are_symmetric(signature: FloatArray, variance: FloatArray, i: int, j: int) -> bool:
    signatures_match = abs(signature[i] - signature[j]) <= 1e-12 * signature[i]
    return i == j or (signatures_match and abs(variance[i] - variance[j]) <= 1e-12 * variance[i])
