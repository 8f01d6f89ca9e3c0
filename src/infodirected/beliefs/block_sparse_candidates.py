"""The search for the actions of a `BlockSparseState` that can minimize the information ratio."""

import math

import numpy as np

from infodirected.beliefs.block_sparse_arrays import PROBE_MEAN, BlockSparseArrays
from infodirected.beliefs.block_sparse_moments import (
    get_first_probe,
    update_marginals,
    write_other_moments,
)
from infodirected.core.assessment import ActionValue, AssessmentQuery, Candidates
from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import LANE_COUNT, reduce_any, store_lanes
from infodirected.numerics.simd_math import max_lanes
from infodirected.numerics.support_table import compute_overlap_moments, compute_prefix_moments

# Candidates include every action that could tie with the greedy one, up to rounding.
_RELATIVE_TOLERANCE = 1e-9
_ABSOLUTE_TOLERANCE = 1e-14


@jit_inline
def get_gain_scale(state: BlockSparseArrays, query: AssessmentQuery) -> float:
    """Return the gain of `query` per unit of variance in `state`: 0 unless the target is θ."""
    optima = state.optima
    gain_type = query.gain_type
    identifies_theta = optima.known_actions[query.context] < 0
    if gain_type.targets_policy:
        identifies_theta = optima.policy_identifies_theta or gain_type.targets_parameter
    return identifies_theta / state.noise_variance[0]


@jit_inline
def assess_greedy_action(state: BlockSparseArrays, query: AssessmentQuery) -> ActionValue:
    """Return the regret and gain of an action of `query` with the minimum regret in `state`."""
    is_known = state.optima.known_actions[query.context] >= 0
    if get_gain_scale(state, query) or not is_known:
        update_marginals(state)
    if is_known:
        return ActionValue(0.0, 0.0)
    table = state.table
    row = 0
    for block in range(len(table.modes) - 1):
        row = row * table.block_size + table.modes[block]
    column = table.modes[-1]
    lane = column % LANE_COUNT
    _store_values(state, query, row, column - lane, compute_prefix_moments(table, row))
    return ActionValue(state.workspace.means[lane], state.workspace.variances[lane])


@jit_inline
def _store_values(
    state: BlockSparseArrays,
    query: AssessmentQuery,
    row: int,
    column: int,
    prefix_moments: tuple[float, float],
) -> None:
    """Write the regrets and gains of `LANE_COUNT` supports to `means` and `variances`."""
    gap = state.layout.gap
    mean, variance = compute_overlap_moments(state.table, row, column, prefix_moments)
    regret = max_lanes(state.optima.max_means[query.context] - gap * mean, 0.0)
    store_lanes(state.workspace.means, 0, regret)
    gain = gap * gap * max_lanes(variance, 0.0) * get_gain_scale(state, query)
    store_lanes(state.workspace.variances, 0, gain)


@jit_inline
def _is_candidate(regret: float, gain: float, limit: ActionValue, price: float) -> bool:
    return regret <= limit.regret + price * max(gain - limit.gain, 0.0)


@jit_inline
def _append_candidate(out: Candidates, count: int, index: int, regret: float, gain: float) -> int:
    out.indices[count] = index
    out.regret[count] = regret
    out.gain[count] = gain
    return count + 1


@jit_inline
def list_candidates(
    state: BlockSparseArrays,
    query: AssessmentQuery,
    greedy: ActionValue,
    price: float,
    out: Candidates,
) -> int:
    """Write the candidates of `query` in `state` to `out`, and return their number.

    `greedy` and `price` are as in `SupportsCandidates.candidates_into`.
    """
    layout = state.layout
    tolerance = _RELATIVE_TOLERANCE * greedy.regret
    tolerance += _ABSOLUTE_TOLERANCE * layout.block_count * layout.gap
    limit = ActionValue(greedy.regret + tolerance, greedy.gain)
    count = first_index = 0
    if state.optima.known_actions[query.context] < 0:
        count = _list_supports(state, query, limit, price, out)
        first_index = len(state.log_weights)

    max_mean = state.optima.max_means[query.context]
    gain_scale = get_gain_scale(state, query)
    index = first_index
    while index < len(query.offered) and query.offered[index] < get_first_probe(state):
        regret = max_mean - layout.known_means[query.offered[index] - len(state.log_weights)]
        if _is_candidate(regret, 0.0, limit, price):
            count = _append_candidate(out, count, index, regret, 0.0)
        index += 1
    if index == len(query.offered):
        return count
    min_regret = max_mean - PROBE_MEAN - layout.block_count * layout.gap
    max_gain = gain_scale * _bound_probe_variance(state) if gain_scale else 0.0
    if not _is_candidate(min_regret, max_gain, limit, price):
        return count
    means, variances = state.workspace.means, state.workspace.variances
    write_other_moments(state, means, variances)
    # A probe with more regret than the most informative one, beyond a tie, is never played.
    max_gain_probe = np.uint64(query.offered[index])
    max_variance = variances[max_gain_probe]
    for probe in query.offered[index:]:
        if variances[np.uint64(probe)] > max_variance:
            max_gain_probe = np.uint64(probe)
            max_variance = variances[max_gain_probe]
    min_mean = means[max_gain_probe] - _RELATIVE_TOLERANCE * (max_mean - means[max_gain_probe])
    for probe_index in range(max(index, 0), len(query.offered)):
        action = np.uint64(query.offered[probe_index])
        if means[action] >= min_mean:
            regret, gain = max_mean - means[action], variances[action] * gain_scale
            if _is_candidate(regret, gain, limit, price):
                count = _append_candidate(out, count, probe_index, regret, gain)
    return count


@jit_inline
def _bound_probe_variance(state: BlockSparseArrays) -> float:
    """Bound every probe's variance by the square of the sum of its blocks' deviations."""
    table = state.table
    deviation = 0.0
    for block in range(len(table.modes)):
        probability = min(max(table.marginals[block, table.modes[block]], 0.5), 1.0)
        deviation += 2 * math.sqrt(probability * (1 - probability))
    return (state.layout.gap * deviation) ** 2


@jit_inline
def _list_supports(
    state: BlockSparseArrays,
    query: AssessmentQuery,
    limit: ActionValue,
    price: float,
    out: Candidates,
) -> int:
    """Write the supports that are candidates to `out`, and return their number."""
    table = state.table
    workspace = state.workspace
    gap = state.layout.gap
    max_mean = state.optima.max_means[query.context]
    gain_scale = gap * gap * get_gain_scale(state, query)
    max_marginal = table.marginals[-1, table.modes[-1]]
    max_variance = max(max_marginal * (1 - max_marginal), 0.0)
    max_covariance = table.prefixes.shape[1] * table.totals.max_pair_probability
    count = 0
    for row in range(len(table.weights)):
        prefix_moments = compute_prefix_moments(table, row)
        prefix_mean, prefix_square = prefix_moments
        # Two bounds on the covariance of the prefix with the last block rule out most rows.
        prefix_variance = max(prefix_square - prefix_mean * prefix_mean, 0.0)
        covariance = min(max_covariance, math.sqrt(prefix_variance * max_variance))
        max_gain = gain_scale * (prefix_variance + max_variance + 2 * covariance)
        if not _is_candidate(max_mean - gap * (prefix_mean + max_marginal), max_gain, limit, price):
            continue
        for column in range(0, table.block_size, LANE_COUNT):
            mean, variance = compute_overlap_moments(table, row, column, prefix_moments)
            allowance = price * max_lanes(gain_scale * variance - limit.gain, 0.0)
            if not reduce_any(limit.regret + allowance >= max_mean - gap * mean):
                continue
            _store_values(state, query, row, column, prefix_moments)
            for lane in range(min(LANE_COUNT, table.block_size - column)):
                regret, gain = workspace.means[lane], workspace.variances[lane]
                if _is_candidate(regret, gain, limit, price):
                    index = row * table.block_size + column + lane
                    count = _append_candidate(out, count, index, regret, gain)
    return count
