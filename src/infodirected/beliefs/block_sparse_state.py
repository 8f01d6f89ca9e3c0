"""The compiled state of `BlockSparseLinear`."""

import math

from numpy.random import Generator

from infodirected.beliefs.block_sparse_arrays import PROBE_MEAN, BlockSparseArrays
from infodirected.beliefs.block_sparse_candidates import (
    assess_greedy_action,
    get_gain_scale,
    list_candidates,
)
from infodirected.beliefs.block_sparse_moments import (
    MAX_DRIFT,
    get_first_probe,
    update_marginals,
    write_moments,
    write_other_means,
    write_posterior_mean,
)
from infodirected.beliefs.finite_hypotheses import write_pending_factors
from infodirected.beliefs.finite_linear_arrays import CACHE_EMPTY
from infodirected.core.assessment import (
    ActionValue,
    Assessment,
    AssessmentQuery,
    Candidates,
    PendingActions,
    check_output_length,
)
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.simd import LANE_COUNT, load_lanes, store_lanes
from infodirected.numerics.categorical import sample_categorical
from infodirected.numerics.simd_math import fill_zeros, max_lanes
from infodirected.numerics.support_table import count_prefix_overlap, get_row, sum_over_supports
from infodirected.numerics.vectors import scale_values
from infodirected.utils.array_types import FloatArray


class BlockSparseState(BlockSparseArrays):
    """The compiled state of a `BlockSparseLinear` belief."""

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Condition on the reward `outcome` of `arm`. Return False if the posterior is unchanged.

        `weight` is the power of its likelihood, and `action_features` is unused.
        """
        precision = weight / self.noise_variance[0]
        offset = PROBE_MEAN if arm >= get_first_probe(self) else 0.0
        return _add_log_likelihood(self, arm, (outcome - offset) * precision, precision)

    def revise(
        self, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        """Replace `previous_outcome` of `arm` with `outcome`. `action_features` is unused."""
        _add_log_likelihood(self, arm, (outcome - previous_outcome) / self.noise_variance[0], 0.0)

    def pending_factors_into(
        self, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        """Write to `out` the factors of `query` for the `pending` actions."""
        workspace = self.workspace
        write_moments(self, query.first_arm, query.stop_arm, workspace.means, workspace.variances)
        write_pending_factors(self.noise_variance, workspace.variances, query, pending, out)

    def draw_into(self, rng: Generator, means: FloatArray) -> None:
        """Sample θ from the posterior with `rng`, and write its mean rewards to `means`."""
        table = self.table
        row, column = _sample_support(self, rng.random())
        theta = self.workspace.theta
        fill_zeros(theta)
        last_block = table.prefixes.shape[1]
        for block in range(last_block):
            theta[block * table.block_size + table.prefixes[row, block]] = self.layout.gap
        theta[last_block * table.block_size + column] = self.layout.gap
        _write_means(self, means)

    def sample_optimal_action(self, query: AssessmentQuery, rng: Generator) -> int:
        """Return the index in `query.offered` of the best action under a sample from `rng`."""
        uniform = rng.random()
        index = 0
        if self.optima.known_actions[query.context] < 0:
            row, column = _sample_support(self, uniform)
            return row * self.table.block_size + column
        while query.offered[index] != self.optima.known_actions[query.context]:
            index += 1
        return index

    def means_into(self, rng: Generator, out: FloatArray) -> None:
        """Write each action's posterior mean reward to `out`. `rng` is unused."""
        update_marginals(self)
        write_posterior_mean(self)
        _write_means(self, out)

    def sample_outcome(self, arm: int, truth: FloatArray, rng: Generator) -> float:
        """Sample a reward of `arm` with `rng`, given the true mean rewards `truth`."""
        return truth[arm] + math.sqrt(self.noise_variance[0]) * rng.standard_normal()

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the regret, gain and `p_best` that `query` selects to `out`. `rng` is unused.

        The gain is Var(a · θ) times the noise precision, or 0 if the target is a constant.
        """
        assess_actions(self, query, rng, out)

    def assess_greedy_action(self, query: AssessmentQuery) -> ActionValue:
        """Return the regret and gain of an action of `query` with the minimum regret."""
        return assess_greedy_action(self, query)

    def candidates_into(
        self, query: AssessmentQuery, greedy: ActionValue, price: float, out: Candidates
    ) -> int:
        """Write to `out` the actions of `query` that match `greedy` at `price`; count them."""
        return list_candidates(self, query, greedy, price, out)


@jit_inline
def assess_actions(
    state: BlockSparseState, query: AssessmentQuery, rng: Generator, out: Assessment
) -> None:
    """Write the answer to `query` for `state` to `out`, with the variance gain.

    A restricted query is passed, with `rng`, to the general state, which computes either gain.
    """
    if query.is_restricted:
        state.workspace.general_cache_level[0] = CACHE_EMPTY
        state.workspace.general_state.assess_into(query, rng, out)
        return
    write_moments(state, query.first_arm, query.stop_arm, out.regret, out.gain)
    max_mean = state.optima.max_means[query.context]
    gain_scale = get_gain_scale(state, query)
    for arm in range(query.first_arm, query.stop_arm, LANE_COUNT):
        store_lanes(out.regret, arm, max_lanes(max_mean - load_lanes(out.regret, arm), 0.0))
        store_lanes(out.gain, arm, load_lanes(out.gain, arm) * gain_scale)
    if query.needs_p_best:
        _write_p_best(state, query, out.p_best)


@jit_inline
def _sample_support(state: BlockSparseState, uniform: float) -> tuple[int, int]:
    """Return the row and the column of the support at this quantile of the posterior."""
    update_marginals(state)
    table = state.table
    entry = sample_categorical(table.flat_weights, uniform / table.totals.scale)
    return divmod(entry, table.weights.shape[1])


@jit_function
def _write_means(state: BlockSparseState, out: FloatArray) -> None:
    """Write each action's mean reward under `workspace.theta`."""
    check_output_length(out, len(state.noise_variance))
    sum_over_supports(state.table, state.workspace.theta, out)
    write_other_means(state, out)


@jit_inline
def _write_p_best(state: BlockSparseState, query: AssessmentQuery, out: FloatArray) -> None:
    table = state.table
    known_action = state.optima.known_actions[query.context]
    for action in query.offered:
        out[action] = action == known_action
    for row in range(len(table.weights) if known_action < 0 else 0):
        probabilities = get_row(table, out, row)
        for column in range(len(probabilities)):
            probabilities[column] = table.totals.scale * table.weights[row, column]


@jit_inline
def _add_log_likelihood(state: BlockSparseState, arm: int, slope: float, curvature: float) -> bool:
    """Add m·(`slope` − m·`curvature`/2) to each log weight, where m is the product of `arm` and θ.

    Returns:
        Whether a weight may have changed.
    """
    if arm < len(state.log_weights):
        _add_support_outcome(state, arm, slope, curvature)
    elif arm >= get_first_probe(state):
        _add_probe_outcome(state, arm - get_first_probe(state), slope, curvature)
    else:
        return False
    state.has_marginals[0] = False
    return True


@jit_inline
def _add_support_outcome(state: BlockSparseState, arm: int, slope: float, curvature: float) -> None:
    """Update the supports that overlap `arm`: their ratios take only s distinct values."""
    table = state.table
    increments = state.workspace.increments
    factors = state.workspace.factors
    max_increment = 0.0
    for overlap in range(1, len(increments)):
        mean = overlap * state.layout.gap
        increments[overlap] = mean * (slope - 0.5 * mean * curvature)
        max_increment = max(max_increment, abs(increments[overlap]))
    # After a run of outcomes, vectorized exponentials of all weights cost less than one for each.
    state.drift[0] += max_increment + (0.0 if state.has_marginals[0] else MAX_DRIFT / 16)
    keeps_weights = state.drift[0] <= MAX_DRIFT
    for overlap in range(1, len(increments) if keeps_weights else 0):
        factors[overlap] = math.exp(increments[overlap])
    arm_row, column = divmod(arm, table.block_size)
    for row in range(len(table.weights)):
        overlap = count_prefix_overlap(table, row, arm_row)
        log_weights = get_row(table, state.log_weights, row)
        log_weight = log_weights[column] + increments[overlap + 1]
        weight = table.weights[row, column] * factors[overlap + 1] if keeps_weights else 0.0
        if overlap:
            increment = increments[overlap]
            for other_column in range(len(log_weights)):
                log_weights[other_column] += increment
            scale_values(table.weights[row], factors[overlap] if keeps_weights else 0.0)
        log_weights[column] = log_weight
        table.weights[row, column] = weight


@jit_inline
def _add_probe_outcome(state: BlockSparseState, probe: int, slope: float, curvature: float) -> None:
    probes = state.layout.probes
    gap = state.layout.gap if probe < len(probes) else -state.layout.gap
    sums = state.workspace.means
    sum_over_supports(state.table, probes[probe % len(probes)], sums)
    for h in range(len(state.log_weights)):
        mean = gap * sums[h]
        state.log_weights[h] += mean * (slope - 0.5 * mean * curvature)
    state.drift[0] = math.inf
