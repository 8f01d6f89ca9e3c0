"""A Gibbs sampler over the support of a spike-and-slab regression, with θ integrated out.

X is the design matrix, y holds the outcomes, and W/σ² is the diagonal matrix of noise precisions.
Let M = XᵀWX/σ² + diag(slab_precision) and b = XᵀWy/σ². Given the support S, the coefficients θ_S
are Gaussian with precision M_SS = LLᵀ and mean L⁻ᵀz, where z = L⁻¹b_S.

The sampler keeps the partial Cholesky factor L⁻¹M_S· and the Schur complement of every feature
outside S. The odds of including a feature then take O(1), and a change of S takes O(|S|·features).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.memory import allocate_aligned, allocate_record
from infodirected.jit.simd import (
    LANE_COUNT,
    Lanes,
    get_padded_length,
    load_lanes,
    reduce_max,
    reduce_sum,
    store_lanes,
    to_float32,
    to_float64,
)
from infodirected.numerics.categorical import sample_categorical
from infodirected.numerics.simd_math import exp_lanes, log_lanes, max_lanes
from infodirected.utils.array_types import BoolArray, FloatArray, FloatMatrix, IntArray

# This fraction of the diagonal of XᵀWX is added to M, which rounding errors could make indefinite.
DIAGONAL_JITTER = 1e-13
# Logarithms and odds are computed in single precision, which these limits keep in range.
_MAX_PRECISION_RATIO = 1e37
_MAX_LOG_ODDS = 60.0
_MIN_SQUARED_CORRELATION = 0.8  # of a pair of features that are resampled together


class GibbsState(NamedTuple):
    """The data, the prior and one support, with its factorization.

    Arrays that are indexed by feature are padded for SIMD, except for the first three.

    Attributes:
        gram: XᵀWX, shape (features, features).
        response: XᵀWy, shape (features,).
        support: Boolean mask of S, shape (features,). The sampler updates it in place.
        slab_precision: Prior precision of each nonzero coefficient.
        prior_log_odds: Prior log odds of including each feature.
        cursor: Record with the `support_size` |S|, and the `noise_scale` σ².
        support_indices: The features in S, in the order of L's rows.
        factor: L⁻¹M_S· in its first |S| rows, so L[k, i] is `factor[i, support_indices[k]]`.
        inverse_pivots: The reciprocal of each diagonal entry of L.
        whitened_response: z.
        conditional_precision: The Schur complement in M of each feature outside S.
        min_precision: A lower bound on it: the slab precision plus the jitter.
        residual_response: The part of b that S does not explain, for each feature outside S.
        coefficients: The last draw or mean of θ_S, in the order of `support_indices`.
        odds: Workspace for the odds of including each feature.
    """

    gram: FloatMatrix
    response: FloatArray
    support: BoolArray
    slab_precision: FloatArray
    prior_log_odds: FloatArray
    cursor: Any
    support_indices: IntArray
    factor: FloatMatrix
    inverse_pivots: FloatArray
    whitened_response: FloatArray
    conditional_precision: FloatArray
    min_precision: FloatArray
    residual_response: FloatArray
    coefficients: FloatArray
    odds: FloatArray


def allocate_gibbs_state(
    gram: FloatMatrix,
    response: FloatArray,
    support: BoolArray,
    inclusion: FloatArray,
    slab_variance: FloatArray,
) -> GibbsState:
    """Return a sampler that shares `gram`, `response` and `support`.

    The prior includes feature j with probability `inclusion[j]` and variance `slab_variance[j]`.
    """
    feature_count = len(support)
    width = get_padded_length(feature_count) + LANE_COUNT
    vectors = allocate_aligned(9, width)
    vectors[:] = 1.0  # the padding must not divide by zero
    slab_precision, prior_log_odds, *buffers = vectors
    slab_precision[:feature_count] = 1 / slab_variance
    prior_log_odds[:feature_count] = np.log(inclusion / (1 - inclusion))
    return GibbsState(
        gram,
        response,
        support,
        slab_precision,
        prior_log_odds,
        allocate_record(support_size=0, noise_scale=1.0),
        np.zeros(feature_count, np.int64),
        allocate_aligned(feature_count, width),
        *buffers,
    )


@jit_function
def factorize_precision(state: GibbsState, noise_scale: float) -> None:
    """Rebuild the factorization of `state` for its support and data, with σ² = `noise_scale`."""
    state.cursor.noise_scale = noise_scale
    state.cursor.support_size = 0
    gram = state.gram
    response = state.response
    slab_precision = state.slab_precision
    min_precision = state.min_precision
    precision = state.conditional_precision
    residual = state.residual_response
    scale = 1 / noise_scale
    for feature in range(len(response)):
        data_precision = gram[feature, feature] * scale
        min_precision[feature] = slab_precision[feature] + DIAGONAL_JITTER * data_precision
        precision[feature] = data_precision + min_precision[feature]
        residual[feature] = response[feature] * scale
    for feature in range(len(response)):
        if state.support[feature]:
            _include_feature(state, feature)


@jit_function
def _include_feature(state: GibbsState, feature: int) -> None:
    """Append `feature` to the support, by one step of the Cholesky factorization."""
    size = state.cursor.support_size
    factor = state.factor
    indices = state.support_indices
    precision = state.conditional_precision
    residual = state.residual_response
    row = factor[size]
    gram_row = state.gram[feature]
    scale = 1 / state.cursor.noise_scale
    for j in range(len(gram_row)):
        row[j] = gram_row[j] * scale
    pivot = math.sqrt(max(precision[feature], state.min_precision[feature]))
    inverse_pivot = 1 / pivot
    whitened = residual[feature] * inverse_pivot
    for j in range(0, len(gram_row), LANE_COUNT):
        values = load_lanes(row, j)
        for i in range(size):
            values -= factor[i, feature] * load_lanes(factor, (i, j))
        values *= inverse_pivot
        store_lanes(row, j, values)
        store_lanes(precision, j, load_lanes(precision, j) - values * values)
        store_lanes(residual, j, load_lanes(residual, j) - values * whitened)
    for i in range(size):
        row[indices[i]] = 0.0
    row[feature] = pivot
    indices[size] = feature
    state.inverse_pivots[size] = inverse_pivot
    state.whitened_response[size] = whitened
    state.support[feature] = True
    state.cursor.support_size = size + 1


@jit_function
def _exclude_feature(state: GibbsState, index: int) -> None:
    """Move row `index` of the factor to the end by Givens rotations, and remove its feature."""
    last = state.cursor.support_size - 1
    factor = state.factor
    indices = state.support_indices
    whitened = state.whitened_response
    feature_count = len(indices)
    feature = indices[index]
    for i in range(index, last):
        column = indices[i] = indices[i + 1]
        inverse_norm = 1 / math.sqrt(factor[i, column] ** 2 + factor[i + 1, column] ** 2)
        cosine = factor[i, column] * inverse_norm
        sine = factor[i + 1, column] * inverse_norm
        for j in range(0, feature_count, LANE_COUNT):
            upper = load_lanes(factor, (i, j))
            lower = load_lanes(factor, (i + 1, j))
            store_lanes(factor, (i, j), cosine * upper + sine * lower)
            store_lanes(factor, (i + 1, j), cosine * lower - sine * upper)
        first = whitened[i]
        whitened[i] = cosine * first + sine * whitened[i + 1]
        whitened[i + 1] = cosine * whitened[i + 1] - sine * first
        state.inverse_pivots[i] = inverse_norm
    precision = state.conditional_precision
    residual = state.residual_response
    for j in range(0, feature_count, LANE_COUNT):
        values = load_lanes(factor, (last, j))
        store_lanes(precision, j, load_lanes(precision, j) + values * values)
        store_lanes(residual, j, load_lanes(residual, j) + values * whitened[last])
    precision[feature] = factor[last, feature] ** 2
    residual[feature] = factor[last, feature] * whitened[last]
    state.support[feature] = False
    state.cursor.support_size = last


@jit_inline
def _find_row(state: GibbsState, feature: int) -> int:
    index = 0
    while state.support_indices[index] != feature:
        index += 1
    return index


@jit_inline
def _compute_inclusion_log_odds(state: GibbsState, start: int) -> Lanes:
    """Return the log odds of the features from `start`. Those of features in S are meaningless."""
    slab_precision = load_lanes(state.slab_precision, start)
    precision = max_lanes(
        load_lanes(state.conditional_precision, start), load_lanes(state.min_precision, start)
    )
    residual = load_lanes(state.residual_response, start)
    variance = 1.0 / precision
    ratio = to_float32(max_lanes(slab_precision * variance, 1 / _MAX_PRECISION_RATIO))
    evidence = to_float64(log_lanes(ratio)) + residual * variance * residual
    return load_lanes(state.prior_log_odds, start) + 0.5 * evidence


@jit_inline
def _convert_to_odds(log_odds: Lanes) -> Lanes:
    return exp_lanes(to_float32(0.0 - max_lanes(0.0 - log_odds, -_MAX_LOG_ODDS)))


@jit_inline
def _evaluate_member(state: GibbsState, index: int) -> tuple[float, float, float]:
    """Return the odds of keeping row `index`, and the mean and variance of its coefficient."""
    factor = state.factor
    indices = state.support_indices
    inverse_pivots = state.inverse_pivots
    whitened = state.whitened_response
    column = state.coefficients  # receives that column of L⁻¹
    column[index] = inverse_pivots[index]
    variance = column[index] ** 2
    mean = column[index] * whitened[index]
    for k in range(index + 1, state.cursor.support_size):
        value = 0.0
        for i in range(index, k):
            value -= factor[i, indices[k]] * column[i]
        column[k] = value = value * inverse_pivots[k]
        variance += value * value
        mean += value * whitened[k]
    feature = indices[index]
    exponent = state.prior_log_odds[feature] + 0.5 * mean * mean / variance
    odds = math.sqrt(variance * state.slab_precision[feature]) * math.exp(min(exponent, 700.0))
    return odds, mean, variance


@jit_function
def run_gibbs_sweep(state: GibbsState, rng: Generator) -> None:
    """Resample each inclusion indicator of `state` in turn, with `rng`."""
    support = state.support
    odds = state.odds
    odds_stop = 0  # `odds` is current for the features before this one
    # One uniform number serves all features up to the next inclusion: that occurs when the
    # probability of excluding all of them, the product of 1/(1 + odds), falls below it.
    threshold = rng.random()
    for feature in range(len(support)):
        if support[feature]:
            index = _find_row(state, feature)
            if rng.random() * (1 + _evaluate_member(state, index)[0]) < 1:
                _exclude_feature(state, index)
                odds_stop = 0
            continue
        if feature >= odds_stop:
            log_odds = _compute_inclusion_log_odds(state, feature)
            store_lanes(odds, feature, _convert_to_odds(log_odds))
            odds_stop = feature + LANE_COUNT
        threshold *= 1 + odds[feature]
        if threshold > 1:
            _include_feature(state, feature)
            threshold = rng.random()
            odds_stop = 0


@jit_function
def swap_feature(state: GibbsState, rng: Generator) -> None:
    """Resample one element of the support of `state`, chosen with `rng`, among all features.

    This exchanges correlated features, between which single-site updates mix slowly.
    """
    if not state.cursor.support_size:
        return
    support = state.support
    odds = state.odds
    index = int(rng.random() * state.cursor.support_size)
    removed_feature = state.support_indices[index]
    _exclude_feature(state, index)
    for start in range(0, len(support), LANE_COUNT):
        store_lanes(odds, start, _compute_inclusion_log_odds(state, start))
    for feature in state.support_indices[: state.cursor.support_size]:
        odds[feature] = -math.inf
    for feature in range(len(support), len(odds)):
        odds[feature] = -math.inf
    maxima = to_float64(-math.inf)
    for start in range(0, len(support), LANE_COUNT):
        maxima = max_lanes(load_lanes(odds, start), maxima)
    max_log_odds = reduce_max(maxima)
    totals = to_float64(0.0)
    for start in range(0, len(support), LANE_COUNT):
        weights = _convert_to_odds(load_lanes(odds, start) - max_log_odds)
        store_lanes(odds, start, weights)
        totals += weights
    total_odds = reduce_sum(totals)
    feature = sample_categorical(odds[: len(support)], rng.random() * total_odds)
    # After an overflow the odds are NaN, and a repeated feature would write beyond `factor`.
    _include_feature(state, removed_feature if support[feature] else feature)


@jit_function
def find_correlated_pairs(gram: FloatMatrix, pairs: IntArray) -> int:
    """Pair each feature with its most correlated predecessor in `gram`, if nearly collinear.

    Returns:
        The number of rows that were written to `pairs`, which has shape (features, 2).
    """
    pair_count = 0
    for feature in range(len(gram)):
        threshold = _MIN_SQUARED_CORRELATION * gram[feature, feature]
        partner = -1
        for other in range(feature):
            if gram[feature, other] ** 2 > threshold * gram[other, other]:
                threshold = gram[feature, other] ** 2 / gram[other, other]
                partner = other
        if partner >= 0:
            pairs[pair_count, 0] = feature
            pairs[pair_count, 1] = partner
            pair_count += 1
    return pair_count


@jit_function
def resample_pair(state: GibbsState, first: int, second: int, rng: Generator) -> None:
    """If `state` includes both or neither of `first` and `second`, resample which, with `rng`.

    The difference of two nearly collinear features can explain what neither explains alone.
    """
    if state.support[first] != state.support[second]:
        return
    if state.support[first]:
        _exclude_feature(state, _find_row(state, first))
        _exclude_feature(state, _find_row(state, second))
    cross_precision = state.gram[first, second] / state.cursor.noise_scale
    for i in range(state.cursor.support_size):
        cross_precision -= state.factor[i, first] * state.factor[i, second]
    slab_precision = state.slab_precision
    precision = max(state.conditional_precision[first], state.min_precision[first])
    residual = state.residual_response[first]
    slope = cross_precision / precision
    second_precision = max(
        state.conditional_precision[second] - slope * cross_precision, state.min_precision[second]
    )
    second_residual = state.residual_response[second] - slope * residual
    exponent = state.prior_log_odds[first] + state.prior_log_odds[second]
    exponent += 0.5 * (residual**2 / precision + second_residual**2 / second_precision)
    ratio = slab_precision[first] / precision * (slab_precision[second] / second_precision)
    if rng.random() * (1 + math.exp(-exponent) / math.sqrt(ratio)) < 1:
        _include_feature(state, first)
        _include_feature(state, second)


@jit_function
def compute_log_evidence(state: GibbsState) -> float:
    """Return log p(y | S, σ²) − log p(y | empty support, σ²) for the support of `state`."""
    log_evidence = 0.0
    for i in range(state.cursor.support_size):
        slab_precision = state.slab_precision[state.support_indices[i]]
        log_determinant = math.log(slab_precision * state.inverse_pivots[i] ** 2)
        log_evidence += 0.5 * (log_determinant + state.whitened_response[i] ** 2)
    return log_evidence


@jit_inline
def compute_support_log_odds(state: GibbsState) -> float:
    """Return log p(S) − log p(empty support) for the support of `state`."""
    log_odds = 0.0
    for feature in state.support_indices[: state.cursor.support_size]:
        log_odds += state.prior_log_odds[feature]
    return log_odds


@jit_function
def add_conditional_moments(state: GibbsState, weight: float, out: FloatMatrix) -> None:
    """Add the moments of each θⱼ given the inclusion of all other features, which vary little.

    Args:
        state: The support and its factorization.
        weight: The multiple of the moments to add.
        out: Its two padded rows receive E[θⱼ] and E[θⱼ²].
    """
    precision = state.conditional_precision
    is_excluded = state.odds
    for feature in range(len(state.support)):
        is_excluded[feature] = not state.support[feature]
    for start in range(0, len(state.support), LANE_COUNT):
        odds = _convert_to_odds(_compute_inclusion_log_odds(state, start))
        mass = to_float64(odds / (1.0 + odds)) * (weight * load_lanes(is_excluded, start))
        variance = 1.0 / max_lanes(
            load_lanes(precision, start), load_lanes(state.min_precision, start)
        )
        mean = load_lanes(state.residual_response, start) * variance
        store_lanes(out, (0, start), load_lanes(out, (0, start)) + mass * mean)
        store_lanes(out, (1, start), load_lanes(out, (1, start)) + mass * (mean * mean + variance))
    for index in range(state.cursor.support_size):
        member_odds, member_mean, member_variance = _evaluate_member(state, index)
        member_mass = weight * member_odds / (1 + member_odds)
        feature = state.support_indices[index]
        out[0, feature] += member_mass * member_mean
        out[1, feature] += member_mass * (member_mean**2 + member_variance)


@jit_inline
def sample_coefficients(state: GibbsState, rng: Generator) -> None:
    """Draw the `coefficients` of `state`: solve Lᵀθ_S = z + ε, for standard normal ε from `rng`."""
    for i in range(state.cursor.support_size - 1, -1, -1):
        _back_substitute(state, i, state.whitened_response[i] + rng.standard_normal())


@jit_inline
def compute_coefficient_means(state: GibbsState) -> None:
    """Write E[θ_S | support] to the `coefficients` of `state`."""
    for i in range(state.cursor.support_size - 1, -1, -1):
        _back_substitute(state, i, state.whitened_response[i])


@jit_inline
def _back_substitute(state: GibbsState, i: int, value: float) -> None:
    for k in range(i + 1, state.cursor.support_size):
        value -= state.factor[i, state.support_indices[k]] * state.coefficients[k]
    state.coefficients[i] = value * state.inverse_pivots[i]


@jit_inline
def sample_coefficient_lanes(state: GibbsState, rng: Generator, out: FloatMatrix) -> None:
    """Draw θ_S `LANE_COUNT` times, in antithetic pairs, so their mean is E[θ_S | support].

    Args:
        state: The factorization.
        rng: Random number generator.
        out: Receives a row of draws for each feature of `support_indices`.
    """
    size = state.cursor.support_size
    factor = state.factor
    indices = state.support_indices
    for i in range(size):
        for lane in range(0, LANE_COUNT, 2):
            normal = rng.standard_normal()
            out[i, lane] = normal
            out[i, lane + 1] = -normal
    for i in range(size - 1, -1, -1):
        values = load_lanes(out, (i, 0)) + state.whitened_response[i]
        for k in range(i + 1, size):
            values -= factor[i, indices[k]] * load_lanes(out, (k, 0))
        store_lanes(out, (i, 0), values * state.inverse_pivots[i])
