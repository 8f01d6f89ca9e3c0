"""Conditional sampling of the argmax of correlated Gaussian scores.

It samples the components of z orthogonal to one candidate's loadings, and integrates exactly along
them, so it resolves a candidate of any probability.
"""

import numpy as np
from numpy.typing import NDArray

from infodirected.information.argmax_workspace import (
    UNROLL_FACTOR,
    ArgmaxWorkspace,
    NormalPoints,
    ScoreBuffers,
    broadcast_scalar,
    get_point_count,
    project_block,
)
from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import (
    LANE_COUNT,
    LANE_INDICES,
    Lanes,
    abs_lanes,
    load_lanes,
    reduce_any,
    reduce_sum,
    select_lanes,
    store_lanes,
    to_float32,
)
from infodirected.numerics.normal import compute_density_and_cdf, compute_upper_tail
from infodirected.numerics.simd_math import fill_zeros, max_lanes
from infodirected.utils.array_types import IntArray

SMALL_CANDIDATE_COUNT = 5  # up to this count, conditional sampling is cheap at any probability
_MAX_POINT_COUNT_RATIO = 256  # of direct sampling's points to a conditional candidate's
_MAX_FLOAT32_THRESHOLD = 8.0  # normal tails further out are rescaled, because they would underflow
_TAIL_CUTOFF = 11.0  # the tail beyond it is negligible, relative to that beyond the maximum above


@jit_inline
def compute_gain_weight(workspace: ArgmaxWorkspace, candidate: int) -> float:
    """Return the magnitude of the term of `candidate` of `workspace` in its difference's gain."""
    second_moment = (1 + workspace.standardized_gap[candidate] ** 2) * workspace.std[candidate] ** 2
    return workspace.exceedance_probability[candidate] * second_moment


@jit_inline
def _get_conditional_point_budget(
    candidate_count: int, dimension_count: int, total_probability: float
) -> float:
    """Return the number of antithetic pairs that conditional sampling divides among candidates."""
    direct_count = get_point_count(dimension_count)
    if dimension_count == 1:  # no component is sampled
        return LANE_COUNT
    # The error grows with the overlap of the exceedance events, which their sum indicates.
    if dimension_count == 2:
        return direct_count * max(1 / 16, total_probability / 3)
    if candidate_count <= SMALL_CANDIDATE_COUNT:
        return direct_count * max(1 / 8, 2 * total_probability)
    if dimension_count <= 5:
        return direct_count * max(1 / 8, total_probability / 2.5)
    return direct_count * max(1 / 4, total_probability / 2)


@jit_inline
def estimate_by_conditional_sampling(
    workspace: ArgmaxWorkspace,
    scores: ScoreBuffers,
    candidates: IntArray,
    candidate_count: int,
    dimension_count: int,
) -> None:
    """Write the outputs of some candidates, dividing the points by probability and by gain.

    Args:
        workspace: Holds the inputs, and receives the outputs.
        scores: Buffers in the required precision.
        candidates: The candidates to estimate.
        candidate_count: Number of all candidates.
        dimension_count: Dimension of z.
    """
    for j in range(0, candidate_count, LANE_COUNT):
        is_candidate = load_lanes(LANE_INDICES, 0) + j < candidate_count
        inverse_std = 1.0 / select_lanes(is_candidate, load_lanes(workspace.std, j), 1.0)
        for k in range(dimension_count):
            unit_loadings = load_lanes(workspace.loadings, (k, j)) * inverse_std
            store_lanes(scores.loadings, (k, j), select_lanes(is_candidate, unit_loadings, 0.0))
    total_probability = 0.0
    total_weight = 0.0
    for j in candidates:
        total_probability += workspace.exceedance_probability[j]
        total_weight += compute_gain_weight(workspace, j)
    max_point_count = get_point_count(dimension_count)
    point_budget = _get_conditional_point_budget(
        candidate_count, dimension_count, total_probability
    )
    projected_block_count = 0
    for j in candidates:
        point_fraction = max(
            workspace.exceedance_probability[j] / total_probability,
            compute_gain_weight(workspace, j) / total_weight,
        )
        point_count = max(LANE_COUNT, max_point_count // _MAX_POINT_COUNT_RATIO)
        while point_count < min(point_fraction * point_budget, max_point_count):
            point_count *= 2
        block_count = point_count // LANE_COUNT
        _estimate_candidate(
            workspace,
            scores,
            j,
            candidate_count,
            dimension_count,
            block_count,
            projected_block_count,
        )
        projected_block_count = max(projected_block_count, block_count)


@jit_inline
def _compute_bound_coefficients(
    workspace: ArgmaxWorkspace,
    scores: ScoreBuffers,
    candidate: int,
    candidate_count: int,
    dimension_count: int,
    excess_scale: float,
) -> IntArray:
    """Write to `scores.bounds` the bound that each competitor sets on the candidate's excess.

    For the standardized scores uⱼ = scores.loadings[:, j]·z and the candidate c, the excess is
    excess_scale·(u_c − standardized_gap[c]). With b = bounds[0, j]·uⱼ − bounds[1, j]·u_c, which is
    independent of u_c, competitor j requires excess ≥ bounds[2, j] + b and −excess ≥
    bounds[3, j] + b. At least one of these two offsets is −∞.

    Returns:
        The competitors whose second offset is finite, which are usually few.
    """
    std = workspace.std[candidate]
    upper_count = 0
    for j in range(0, candidate_count, LANE_COUNT):
        correlation = broadcast_scalar(0.0, scores)
        for k in range(min(dimension_count, candidate + 1, j + LANE_COUNT)):
            correlation += scores.loadings[k, candidate] * load_lanes(scores.loadings, (k, j))
        competitor_std = load_lanes(workspace.std, j)
        parallel = correlation * competitor_std
        slope = parallel - std
        # The minimum magnitude of the slope keeps the bounds finite in single precision.
        scale = excess_scale / max_lanes(abs_lanes(slope), 1e-20 * (competitor_std + std))
        offset = scale * (
            parallel * workspace.standardized_gap[candidate]
            - load_lanes(workspace.standardized_gap, j) * competitor_std
        )
        store_lanes(scores.bounds, (0, j), scale * competitor_std)
        store_lanes(scores.bounds, (1, j), scale * parallel)
        store_lanes(scores.bounds, (2, j), select_lanes(slope > 0.0, -np.inf, offset))
        store_lanes(scores.bounds, (3, j), select_lanes(slope > 0.0, offset, -np.inf))
        if reduce_any(slope > 0.0):
            for competitor in range(j, min(j + LANE_COUNT, candidate_count)):
                workspace.upper_competitors[upper_count] = competitor
                upper_count += (scores.bounds[3, competitor] > -np.inf) & (competitor != candidate)
    scores.bounds[2, candidate] = -np.inf
    return workspace.upper_competitors[:upper_count]


@jit_inline
def _get_block_projections(
    points: NormalPoints,
    scores: ScoreBuffers,
    block: int,
    projected_block_count: int,
    candidate_count: int,
    dimension_count: int,
) -> NDArray[np.floating]:
    """Return scores.loadings[:, j]·z on one block, shape (at least candidates, LANE_COUNT).

    The first `projected_block_count` blocks are reused if they fit in `scores.projections`. The
    blocks that do not fit share its last slot.
    """
    slot_length = candidate_count + UNROLL_FACTOR
    fits = (block + 2) * slot_length <= len(scores.projections)
    slot = scores.projections[
        block * slot_length if fits else len(scores.projections) - slot_length :
    ]
    if block >= projected_block_count or not fits:
        for j in range(0, candidate_count, UNROLL_FACTOR):
            projections = project_block(points, scores, block, j, dimension_count)
            for i in range(UNROLL_FACTOR):
                store_lanes(slot, (j + i, 0), projections[i])
    return slot


@jit_inline
def _integrate_interval(
    threshold: float, lower: Lanes, negated_upper: Lanes
) -> tuple[Lanes, Lanes]:
    """Return P(U ∈ I) and E[U; U ∈ I] for standard normal U and I = threshold + (lower, upper)."""
    negated_start = (0.0 - to_float32(lower)) - threshold
    negated_stop = max_lanes(to_float32(negated_upper) - threshold, -_TAIL_CUTOFF)
    is_nonempty = negated_stop < negated_start
    if not reduce_any(is_nonempty):
        return to_float32(0.0), to_float32(0.0)
    density, tail = compute_density_and_cdf(max_lanes(negated_start, -_TAIL_CUTOFF))
    if reduce_any(negated_stop > -_TAIL_CUTOFF):
        stop_density, stop_tail = compute_density_and_cdf(negated_stop)
        density -= stop_density
        tail = max_lanes(tail - stop_tail, 0.0)
    return select_lanes(is_nonempty, tail, 0.0), select_lanes(is_nonempty, density, 0.0)


@jit_inline
def _estimate_candidate(
    workspace: ArgmaxWorkspace,
    scores: ScoreBuffers,
    candidate: int,
    candidate_count: int,
    dimension_count: int,
    block_count: int,
    projected_block_count: int,
) -> None:
    """Write the outputs of `candidate`, from `block_count` blocks and their antithetic points.

    A point gives the components of z orthogonal to `direction`. The candidate is then the argmax on
    an interval of direction·z, whose probability and partial moment have closed forms.
    """
    direction = workspace.direction
    moment_lanes = workspace.moment_lanes
    inverse_std = 1 / workspace.std[candidate]
    for k in range(dimension_count):
        direction[k] = workspace.loadings[k, candidate] * inverse_std
        store_lanes(moment_lanes, (k, 0), to_float32(0.0))
    # Far in the tail, the excess over a threshold t is nearly exponential, with rate t + 1/t.
    gap = workspace.standardized_gap[candidate]
    threshold = min(gap, _MAX_FLOAT32_THRESHOLD)
    excess_scale = 1.0
    normalizer = 1 / (2 * LANE_COUNT * block_count)
    if threshold < gap:
        excess_scale = (gap + 1 / gap) / (threshold + 1 / threshold)
        normalizer *= workspace.exceedance_probability[candidate] / compute_upper_tail(threshold)
    upper_competitors = _compute_bound_coefficients(
        workspace, scores, candidate, candidate_count, dimension_count, excess_scale
    )

    bounds = scores.bounds
    total_probability = to_float32(0.0)
    total_moment = to_float32(0.0)
    for block in range(block_count):
        projections = _get_block_projections(
            workspace.points, scores, block, projected_block_count, candidate_count, dimension_count
        )
        own_projection = load_lanes(projections, (candidate, 0))
        lower = antithetic_lower = broadcast_scalar(0.0, scores)
        negated_upper = antithetic_negated_upper = broadcast_scalar(-np.inf, scores)
        for j in range(candidate_count):
            shift = bounds[0, j] * load_lanes(projections, (j, 0)) - bounds[1, j] * own_projection
            lower = max_lanes(bounds[2, j] + shift, lower)
            antithetic_lower = max_lanes(bounds[2, j] - shift, antithetic_lower)
        for competitor in upper_competitors:
            j = max(competitor, 0)  # lets LLVM remove the handling of negative indices
            shift = bounds[0, j] * load_lanes(projections, (j, 0)) - bounds[1, j] * own_projection
            negated_upper = max_lanes(bounds[3, j] + shift, negated_upper)
            antithetic_negated_upper = max_lanes(bounds[3, j] - shift, antithetic_negated_upper)
        probability, moment = _integrate_interval(threshold, lower, negated_upper)
        antithetic_probability, antithetic_moment = _integrate_interval(
            threshold, antithetic_lower, antithetic_negated_upper
        )
        total_probability += probability + antithetic_probability
        total_moment += moment + antithetic_moment
        for k in range(dimension_count):
            z = load_lanes(workspace.points.normals_by_block, (block, k, 0))
            store_lanes(
                moment_lanes,
                (k, 0),
                load_lanes(moment_lanes, (k, 0)) + (probability - antithetic_probability) * z,
            )

    probability_sum = reduce_sum(total_probability)
    workspace.p_best[candidate] = normalizer * probability_sum
    if probability_sum == 0:
        fill_zeros(workspace.partial_moment[candidate, :dimension_count])
        return
    excess_sum = (reduce_sum(total_moment) - threshold * probability_sum) / excess_scale
    # Replace the Sobol points' component along `direction` with the exact integral.
    parallel_correction = gap * probability_sum + excess_sum
    moment_sums = workspace.moment_sums
    for k in range(dimension_count):
        moment_sums[k] = reduce_sum(load_lanes(moment_lanes, (k, 0)))
        parallel_correction -= direction[k] * moment_sums[k]
    for k in range(dimension_count):
        workspace.partial_moment[candidate, k] = normalizer * (
            moment_sums[k] + parallel_correction * direction[k]
        )
