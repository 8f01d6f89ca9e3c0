"""The arrays of the compiled state of `FiniteLinear`. None is a hypotheses × actions table."""

from typing import Any, NamedTuple

import numpy as np

from infodirected.beliefs.finite_linear_model import FiniteLinearModel
from infodirected.information.mixture_information import (
    MixtureWorkspace,
    allocate_mixture_workspace,
)
from infodirected.information.optimal_actions import OptimalActionGroups
from infodirected.information.restricted_groups import RestrictedGroups
from infodirected.jit.memory import allocate_aligned, allocate_record
from infodirected.jit.simd import LANE_COUNT, get_padded_length
from infodirected.numerics.action_matrix import allocate_block_results
from infodirected.numerics.sparse_rows import Moments
from infodirected.utils.array_types import FloatArray, IntArray

# Cache levels: which values derived from `log_weights` are valid. Each implies the lower ones.
CACHE_EMPTY = 0
CACHED_WEIGHTS = 1
CACHED_TOTAL_WEIGHT = 2
CACHED_MEAN = 3
CACHED_SECOND_MOMENTS = 4


class FiniteLinearWorkspace(NamedTuple):
    """Cached and temporary arrays. The float arrays are padded, and θ and rewards are centered.

    Attributes:
        weights: Cached `exp(log_weights)`, by hypothesis.
        moments: Cached posterior moments of θ.
        predictions: Mean reward of the observed arm, by hypothesis.
        affected_indices: The hypotheses that share a feature with the observed arm.
        is_affected: Mask of `affected_indices`. All false between updates.
        arm_features: The observed arm's features as a dense vector.
        hypothesis_theta: One hypothesis as a dense vector.
        hypothesis_rewards: Its mean rewards, by action.
        group_theta: E[θ · 1{target = v}] for one value v of the target, by feature.
        group_rewards: a · `group_theta`, by action a.
        mean_rewards: E[a · θ], by action a.
        squared_rewards: E[(a · θ)²], by action a.
        output_rewards: Result of `draw_into` or `means_into` before the offsets, by action.
        reward_variances: Cached Var(a · θ), by action a.
        variance_cache: Record of the `version` of those, and the `start` and `stop` of their range.
        block_results: For the products of the action matrix.
        mixture: For the mutual information. Empty unless that is in use.
    """

    weights: FloatArray
    moments: Moments
    predictions: FloatArray
    affected_indices: IntArray
    is_affected: np.ndarray
    arm_features: FloatArray
    hypothesis_theta: FloatArray
    hypothesis_rewards: FloatArray
    group_theta: FloatArray
    group_rewards: FloatArray
    mean_rewards: FloatArray
    squared_rewards: FloatArray
    output_rewards: FloatArray
    reward_variances: FloatArray
    variance_cache: Any
    block_results: FloatArray
    mixture: MixtureWorkspace


class FiniteLinearArrays(NamedTuple):
    """The fields of a `FiniteLinearState`.

    Attributes:
        log_weights: Unnormalized log posterior, shared with the belief, shape (hypotheses,).
        prior_log_weights: This and the next three are as in `Evidence`. They are empty unless
            `refit_posterior` is in use.
        log_likelihoods: If the noise is estimated, these are at a noise variance of 1.
        conflict_weights: Empty unless the noise variance is 0.
        outcome_counts: Shape (actions,). Empty unless it forgets, or estimates the noise.
        nonzero_counts: Total weight of each arm's nonzero outcomes. This and the next two are empty
            unless the noise is estimated.
        sample_means: The weighted mean of each arm's outcomes.
        squared_deviations: The weighted sum of their squared deviations from that mean.
        noise_variance: Shape (actions,).
        estimates_noise: Whether `refit_posterior` estimates `noise_variance`.
        cache_level: Which cached values are valid, shape (1,).
        total_weight: Cached sum of `workspace.weights`, shape (1,).
        model: Constants.
        groups: The hypotheses, grouped by optimal action and by optimal policy.
        restricted: The groups of a restricted action set.
        workspace: Cached and temporary arrays.
    """

    log_weights: FloatArray
    prior_log_weights: FloatArray
    log_likelihoods: FloatArray
    conflict_weights: FloatArray
    outcome_counts: FloatArray
    nonzero_counts: FloatArray
    sample_means: FloatArray
    squared_deviations: FloatArray
    noise_variance: FloatArray
    estimates_noise: bool
    cache_level: IntArray
    total_weight: FloatArray
    model: FiniteLinearModel
    groups: OptimalActionGroups
    restricted: RestrictedGroups
    workspace: FiniteLinearWorkspace


def allocate_workspace(
    model: FiniteLinearModel, hypothesis_count: int, uses_kl: bool
) -> FiniteLinearWorkspace:
    """Return a workspace for `model`, its `hypothesis_count` hypotheses, and `uses_kl`."""
    hypothesis_capacity = get_padded_length(hypothesis_count) + LANE_COUNT
    feature_capacity = get_padded_length(model.feature_count) + LANE_COUNT
    by_hypothesis = allocate_aligned(2, hypothesis_capacity)
    by_feature = allocate_aligned(
        5 + (model.feature_count if model.is_coupled else 1), feature_capacity
    )
    by_action = allocate_aligned(6, len(model.reward_offsets))
    return FiniteLinearWorkspace(
        weights=by_hypothesis[0],
        moments=Moments(by_feature[0], by_feature[1], by_feature[5:], model.pair_ranges),
        predictions=by_hypothesis[1],
        affected_indices=np.zeros(hypothesis_count, np.int64),
        is_affected=np.zeros(hypothesis_count, np.bool_),
        arm_features=by_feature[2],
        hypothesis_theta=by_feature[3],
        hypothesis_rewards=by_action[0],
        group_theta=by_feature[4],
        group_rewards=by_action[1],
        mean_rewards=by_action[2],
        squared_rewards=by_action[3],
        output_rewards=by_action[4],
        reward_variances=by_action[5],
        variance_cache=allocate_record(version=-1, start=0, stop=0),
        block_results=allocate_block_results(),
        mixture=allocate_mixture_workspace(hypothesis_count * uses_kl),
    )
