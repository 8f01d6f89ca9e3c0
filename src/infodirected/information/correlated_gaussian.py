"""Russo and Van Roy's Algorithm 3 and equation 9, for jointly Gaussian mean rewards.

Rewards are taken relative to the greedy action, which has the maximum posterior mean. Actions with
a negligible probability of exceeding it are pruned. The others are the candidates, whose argmax is
estimated in the span of their differences from the greedy action.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from infodirected.core.assessment import Assessment, AssessmentQuery
from infodirected.information.argmax_candidates import (
    GREEDY,
    PRUNED,
    CandidateWorkspace,
    allocate_candidate_workspace,
    select_candidates,
)
from infodirected.information.argmax_workspace import ArgmaxWorkspace, allocate_argmax_workspace
from infodirected.information.gaussian_argmax import estimate_argmax
from infodirected.information.gaussian_rewards import GaussianRewards
from infodirected.information.tied_actions import (
    TieWorkspace,
    allocate_tie_workspace,
    symmetrize_tied_actions,
)
from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.jit.memory import allocate_aligned, allocate_record
from infodirected.jit.simd import (
    LANE_COUNT,
    get_padded_length,
    load_lanes,
    reduce_sum,
    select_lanes,
    store_lanes,
    to_float64,
)
from infodirected.numerics.matrix_product import (
    combine_rows_into,
    compute_quadratic_forms,
    multiply_transposed_into,
)
from infodirected.utils.array_types import FloatArray, FloatMatrix

# Gram–Schmidt residuals, relative to the column's norm.
_RANK_TOLERANCE = 1e-6
_NEAR_DUPLICATE_RANK_TOLERANCE = 4e-15
_REORTHOGONALIZATION_THRESHOLD = 0.1


class CorrelatedWorkspace(NamedTuple):
    """Buffers for `assess_correlated`. Every last axis is padded.

    Attributes:
        candidates: Buffers for selecting the candidates.
        basis: Orthonormal basis of the candidates' differences, shape (dimensions, features).
        transposed_basis: Its transpose.
        residual: One difference, less its projection on the basis, shape (features,).
        projection: That projection, shape (features,).
        coefficients: Its coordinates in the basis, shape (dimensions,).
        coordinates: Each arm's loadings in the basis, shape (dimensions, actions).
        argmax: The candidates in the basis, and the estimated distribution of their argmax.
        scaled_moments: √α·E[z | one candidate is optimal], shape (offered, dimensions).
        information: L = Cov E[z | the optimal action], shape (dimensions, dimensions).
        products: L times `coordinates`.
        duplicate_counts: Number of offered actions that each candidate represents.
        ties: Buffers for grouping tied actions.
        summary: Record of the last assessment: its `greedy_action`, whether that `is_tied`, its
            `candidate_count` and `dimension_count`, and the `moment_count` of `scaled_moments`.
    """

    candidates: CandidateWorkspace
    basis: FloatMatrix
    transposed_basis: FloatMatrix
    residual: FloatArray
    projection: FloatArray
    coefficients: FloatArray
    coordinates: FloatMatrix
    argmax: ArgmaxWorkspace
    scaled_moments: FloatMatrix
    information: FloatMatrix
    products: FloatMatrix
    duplicate_counts: FloatArray
    ties: TieWorkspace
    summary: Any


def allocate_correlated_workspace(
    max_offered_count: int, feature_count: int, padded_action_count: int
) -> CorrelatedWorkspace:
    """Return a workspace for `assess_correlated`.

    Args:
        max_offered_count: Size of the largest action set.
        feature_count: Dimension of z.
        padded_action_count: Length of the action axis of `GaussianRewards`.
    """
    dimension_count = max(1, min(feature_count, max_offered_count - 1))
    padded_dimension_count = get_padded_length(dimension_count)
    padded_feature_count = get_padded_length(feature_count)
    return CorrelatedWorkspace(
        candidates=allocate_candidate_workspace(
            max_offered_count, feature_count, padded_action_count
        ),
        basis=allocate_aligned(dimension_count, padded_feature_count),
        transposed_basis=allocate_aligned(feature_count, padded_dimension_count),
        residual=allocate_aligned(padded_feature_count),
        projection=allocate_aligned(padded_feature_count),
        coefficients=allocate_aligned(padded_dimension_count),
        coordinates=allocate_aligned(dimension_count, padded_action_count),
        argmax=allocate_argmax_workspace(max_offered_count, dimension_count),
        scaled_moments=allocate_aligned(max_offered_count, padded_dimension_count),
        information=allocate_aligned(dimension_count, padded_dimension_count),
        products=allocate_aligned(dimension_count, padded_action_count),
        duplicate_counts=np.zeros(max_offered_count),
        ties=allocate_tie_workspace(max_offered_count, padded_action_count),
        summary=allocate_record(
            greedy_action=0, is_tied=False, candidate_count=0, dimension_count=0, moment_count=0
        ),
    )


@jit_inline
def assess_correlated(
    rewards: GaussianRewards,
    query: AssessmentQuery,
    workspace: CorrelatedWorkspace,
    out: Assessment,
) -> None:
    """Estimate each action's regret, variance gain and probability of being optimal.

    The gain of action a is aᵀLa = Σⱼ αⱼ (a·(E[θ | j is optimal] − E[θ]))², where αⱼ is the
    probability that j is optimal. It is not divided by the noise variance.

    Args:
        rewards: Joint distribution of the mean rewards, valid for the arms of `query`.
        query: The actions to assess. With `query.gain_type.targets_policy`, the gain is not set.
        workspace: Buffers from `allocate_correlated_workspace`.
        out: Receives the results, indexed by action.
    """
    offered = query.offered
    candidates = workspace.candidates
    argmax = workspace.argmax
    greedy_action = offered[0]
    tie_count = 0
    for arm in offered:
        if rewards.mean[arm] >= rewards.mean[greedy_action]:
            tie_count = tie_count + 1 if rewards.mean[arm] == rewards.mean[greedy_action] else 1
            greedy_action = arm if tie_count == 1 else greedy_action
    candidate_count, has_near_duplicates = select_candidates(
        rewards, query, greedy_action, candidates, argmax
    )
    rank_tolerance = _NEAR_DUPLICATE_RANK_TOLERANCE if has_near_duplicates else _RANK_TOLERANCE
    dimension_count = _build_basis(workspace, candidate_count, rank_tolerance)
    coordinates = workspace.coordinates[:dimension_count]
    _change_basis(rewards, query, greedy_action, candidate_count, coordinates, workspace)
    greedy_regret = estimate_argmax(argmax, candidate_count, dimension_count, has_near_duplicates)
    if not query.gain_type.targets_policy:
        _compute_gains(rewards, query, candidate_count, coordinates, workspace, out.gain)

    candidate_index = candidates.candidate_index
    duplicate_counts = workspace.duplicate_counts
    for candidate in range(candidate_count + 1):
        duplicate_counts[candidate] = 0
    for i in range(len(offered)):
        if candidate_index[i] == GREEDY:
            candidate_index[i] = candidate_count
        if candidate_index[i] != PRUNED:
            duplicate_counts[candidate_index[i]] += 1
    for i in range(len(offered)):
        arm = offered[i]
        candidate = candidate_index[i]
        out.regret[arm] = greedy_regret + (rewards.mean[greedy_action] - rewards.mean[arm])
        out.p_best[arm] = (
            argmax.p_best[candidate] / duplicate_counts[candidate] if candidate != PRUNED else 0.0
        )
    summary = workspace.summary
    summary.greedy_action, summary.is_tied = greedy_action, tie_count > 1
    summary.candidate_count, summary.dimension_count = candidate_count, dimension_count
    if tie_count > 1:
        symmetrize_tied_actions(rewards, offered, greedy_action, workspace.ties, out)


@jit_kernel
def _build_basis(
    workspace: CorrelatedWorkspace, candidate_count: int, rank_tolerance: float
) -> int:
    """Orthonormalize the candidates' differences in order, by Gram–Schmidt; return the rank.

    That order assigns the first Sobol coordinates to the most probable candidates. A difference
    adds no dimension if its residual is at most `rank_tolerance` times its norm.
    """
    differences = workspace.candidates.differences
    residual = workspace.residual[: len(differences)]
    rank = 0
    for candidate in range(candidate_count):
        if rank == len(workspace.basis):
            break
        action = workspace.candidates.candidate_actions[candidate]
        for k in range(len(residual)):
            residual[k] = differences[k, action]
        norm = workspace.argmax.std[candidate]
        min_norm = rank_tolerance * norm
        previous_norm = math.inf
        # After much cancellation, rounding errors are not orthogonal to the basis: repeat.
        while min_norm < norm < _REORTHOGONALIZATION_THRESHOLD * previous_norm:
            previous_norm = norm
            norm = _subtract_projection(workspace, rank)
        if norm > min_norm:
            inverse_norm = 1 / norm
            for k in range(len(residual)):
                value = residual[k] * inverse_norm
                workspace.basis[rank, k] = workspace.transposed_basis[k, rank] = value
            rank += 1
    return rank


@jit_inline
def _subtract_projection(workspace: CorrelatedWorkspace, rank: int) -> float:
    """Project `residual` off the first `rank` basis vectors, and return its remaining norm."""
    residual = workspace.residual
    feature_count = len(workspace.transposed_basis)
    coefficients = workspace.coefficients
    combine_rows_into(residual[:feature_count], workspace.transposed_basis, 0, rank, coefficients)
    combine_rows_into(coefficients[:rank], workspace.basis, 0, feature_count, workspace.projection)
    squares = to_float64(0.0)
    for k in range(0, feature_count, LANE_COUNT):
        remainder = load_lanes(residual, k) - load_lanes(workspace.projection, k)
        store_lanes(residual, k, remainder)
        squares += remainder * remainder
    return math.sqrt(reduce_sum(squares))


@jit_inline
def _change_basis(
    rewards: GaussianRewards,
    query: AssessmentQuery,
    greedy_action: int,
    candidate_count: int,
    coordinates: FloatMatrix,
    workspace: CorrelatedWorkspace,
) -> None:
    """Write the `coordinates` of the arms of `query`, and those of the candidates' differences."""
    candidates = workspace.candidates
    first_arm, stop_arm = query.first_arm, query.stop_arm
    multiply_transposed_into(
        workspace.transposed_basis, 0, candidates.differences, first_arm, stop_arm, coordinates
    )
    greedy_coordinates = workspace.coefficients
    greedy_loadings = rewards.loadings[:, greedy_action]
    combine_rows_into(
        greedy_loadings, workspace.transposed_basis, 0, len(coordinates), greedy_coordinates
    )
    for axis in range(len(coordinates)):
        row = coordinates[axis]
        for candidate in range(candidate_count):
            action = np.uint64(candidates.candidate_actions[candidate])
            workspace.argmax.loadings[axis, candidate] = row[action]
        for arm in range(first_arm, stop_arm, LANE_COUNT):
            store_lanes(row, arm, load_lanes(row, arm) + greedy_coordinates[axis])


@jit_inline
def _compute_gains(
    rewards: GaussianRewards,
    query: AssessmentQuery,
    candidate_count: int,
    coordinates: FloatMatrix,
    workspace: CorrelatedWorkspace,
    out: FloatArray,
) -> None:
    """Write aᵀLa to `out`, for each arm of `query` with `coordinates` a."""
    argmax = workspace.argmax
    dimension_count = len(coordinates)
    row_count = 0
    for candidate in range(candidate_count + 1):
        if argmax.p_best[candidate] > 0:
            scale = 1 / math.sqrt(argmax.p_best[candidate])
            for axis in range(dimension_count):
                moment = argmax.partial_moment[candidate, axis]
                workspace.scaled_moments[row_count, axis] = scale * moment
            row_count += 1
    moments = workspace.scaled_moments[:row_count]
    information = workspace.information[:dimension_count]
    products = workspace.products[:dimension_count]
    multiply_transposed_into(moments, 0, moments, 0, dimension_count, information)
    compute_quadratic_forms(
        information, coordinates, query.first_arm, query.stop_arm, products, out
    )
    workspace.summary.moment_count = row_count
    for arm in range(query.first_arm, query.stop_arm, LANE_COUNT):
        is_uncertain = load_lanes(rewards.variance, arm) > 0.0  # a known arm has exactly no gain
        store_lanes(out, arm, select_lanes(is_uncertain, load_lanes(out, arm), 0.0))
