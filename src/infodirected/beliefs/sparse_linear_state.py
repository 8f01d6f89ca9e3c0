"""The compiled state of `SparseLinear`."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from infodirected.core.assessment import (
    Assessment,
    AssessmentQuery,
    PendingActions,
    check_output_length,
    copy_into,
)
from infodirected.information.linear_targets import LinearTargets, add_target_rows
from infodirected.information.pending import compute_pending_factor
from infodirected.information.similar_counts import SimilarCounts, update_similar_counts
from infodirected.information.sparse_draws import (
    SparseDraws,
    SparseWorkspace,
    assess_sparse_draws,
    compute_sample_variance,
    project_actions,
    write_group_rows,
)
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.random_streams import RandomStream
from infodirected.numerics.categorical import sample_categorical
from infodirected.numerics.least_squares import eliminate_columns
from infodirected.numerics.matrix_product import compute_quadratic_forms
from infodirected.numerics.simd_math import fill_zeros, transpose_into
from infodirected.numerics.spike_slab_chains import (
    ChainEnsemble,
    advance_chain,
    advance_ensemble,
    load_chain,
    restart_chains,
    run_burn_in,
    save_chain,
)
from infodirected.numerics.spike_slab_enumeration import compute_support_probabilities, load_support
from infodirected.numerics.spike_slab_gibbs import (
    DIAGONAL_JITTER,
    GibbsState,
    add_conditional_moments,
    compute_coefficient_means,
    sample_coefficient_lanes,
    sample_coefficients,
)
from infodirected.numerics.spike_slab_noise import NONZERO_WEIGHT, SUM_OF_SQUARES, TOTAL_WEIGHT
from infodirected.numerics.vectors import add_scaled, scale_values
from infodirected.utils.array_types import BoolArray, FloatArray, FloatMatrix, IntArray

_SWEEPS_PER_DRAW = 8  # for Thompson sampling
_SWEEPS_PER_MOMENT = 3
_REFIT_SWEEPS = 64
_MAX_RESTARTED_FEATURES = 7
_MAX_NOISE_STALENESS = 0.04
_CANCELLATION_TOLERANCE = 1e-12
_STREAM_WARM_UP_COUNT = 12  # outputs that SFC64 discards, so that similar seeds diverge


class SparseModel(NamedTuple):
    """The constants and buffers of a `SparseState`.

    Attributes:
        cursor: Record with the current `action_count`, the posterior version of `draws`,
            whether `similar_counts` is for the current actions, and the targets' `bias_factor`.
        action_columns: The transposed actions, shape (features, padded capacity).
        draws: The cached posterior draws, with one batch for each sweep.
        theta: Workspace for one value of θ, shape (features,).
        moments: Workspace for `add_conditional_moments`.
        similar_counts: The pending counts of actions that arrive with the round.
        refit_stream: The source of randomness of `refit_posterior`, which receives none.
        targets: The information about the optimal actions of recent rounds.
        target_variances: Each action's sample variance in each of those rounds.
    """

    cursor: Any
    action_columns: FloatMatrix
    draws: SparseDraws
    theta: FloatArray
    moments: FloatMatrix
    similar_counts: SimilarCounts
    refit_stream: RandomStream
    targets: LinearTargets
    target_variances: FloatMatrix


class SparseState(NamedTuple):
    """The compiled state of a `SparseLinear` belief. Output arrays are indexed by action.

    The arrays from `gram` to `refit_count` are the belief's statistics of the same names.

    Attributes:
        noise_variance: Noise variance of each action, shape (capacity,).
        own_noise_variance: The belief's array of that name, which receives an estimate too.
        forgets: Whether `forget` is in use.
        model: The actions and the cached draws.
        chains: The sampler, which shares the statistics.
        workspace: Buffers for `assess_into`.
    """

    gram: FloatMatrix
    response: FloatArray
    support: BoolArray
    updates_since_burn_in: FloatArray
    chain_supports: BoolArray
    chain_noise_scales: FloatArray
    outcome_moments: FloatArray
    noise_staleness: FloatArray
    refit_count: IntArray
    noise_variance: FloatArray
    own_noise_variance: FloatArray
    forgets: bool
    model: SparseModel
    chains: ChainEnsemble
    workspace: SparseWorkspace

    def get_data_scale(self, arm: int) -> float:
        """Return the weight in `gram` and `response` of one outcome of `arm`."""
        if self.chains.infers_noise:
            return 1.0
        return 1 / self.noise_variance[min(arm, len(self.noise_variance) - 1)]

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Condition on `outcome` of `arm`, with `action_features` and `weight`, and return True."""
        scale = weight * self.get_data_scale(arm)
        for i in range(len(action_features)):
            if action_features[i]:
                add_scaled(scale * action_features[i], action_features, self.gram[i])
        add_scaled(scale * outcome, action_features, self.response)
        self.updates_since_burn_in[0] += 1
        if self.chains.infers_noise:
            self.outcome_moments[TOTAL_WEIGHT] += weight
            _replace_in_moments(self, 0.0, outcome, weight)
        return True

    def revise(
        self, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        """Replace `previous_outcome` of `arm`, which has `action_features`, with `outcome`."""
        scale = self.get_data_scale(arm)
        weight = 1.0
        if self.forgets:  # a leverage above 1 means that part of the outcome has been forgotten
            weight /= max(scale * _compute_leverage(self, action_features), 1.0)
        add_scaled(weight * scale * (outcome - previous_outcome), action_features, self.response)
        self.updates_since_burn_in[0] += 1
        if self.chains.infers_noise:
            _replace_in_moments(self, previous_outcome, outcome, weight)

    def forget(self, factor: float) -> None:
        """Multiply the weight of every outcome by `factor`."""
        for row in self.gram:
            scale_values(row, factor)
        scale_values(self.response, factor)
        scale_values(self.outcome_moments, factor)
        self.updates_since_burn_in[0] += 1 - factor

    def refit_posterior(self) -> None:
        """Estimate the noise variance again, if enough has changed since the last estimate."""
        if self.noise_staleness[0] < _MAX_NOISE_STALENESS:
            return
        if len(self.support) <= _MAX_RESTARTED_FEATURES:
            # That is cheap here, and makes the estimate independent of the order of the outcomes.
            restart_chains(self.chains)
        else:
            self.refit_count[0] += 1
        # The seed is a statistic, so that a saved agent resumes and trials are independent.
        stream = self.model.refit_stream
        for word in range(len(stream.state)):
            stream.state[word] = self.refit_count[0] * (word < len(stream.state) - 1)
        for _ in range(_STREAM_WARM_UP_COUNT):
            stream.rng.random()
        for sweep in range(_REFIT_SWEEPS):
            advance_ensemble(self.chains, sweep, _REFIT_SWEEPS, stream.rng)
        _publish_noise_variance(self)

    def pending_factors_into(
        self, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        """Write to `out` the factors of `query` for the `pending` actions."""
        variance = self.workspace.variance
        noise_variance = self.noise_variance
        model = self.model
        counts = pending.counts
        if len(pending.gram):
            cursor = model.cursor
            update_similar_counts(
                model.similar_counts,
                pending.gram,
                model.action_columns,
                cursor.action_count,
                cursor.has_similar_counts,
            )
            cursor.has_similar_counts = True
            counts = model.similar_counts.by_action[0]
        for arm in range(query.first_arm, query.stop_arm):
            out[arm] = compute_pending_factor(counts[arm], noise_variance[arm] / variance[arm])

    def set_features(self, features: FloatMatrix) -> None:
        """Replace the actions with the rows of `features`. The draws of θ stay valid."""
        self.model.cursor.action_count = len(features)
        self.model.cursor.has_similar_counts = False
        transpose_into(features, self.model.action_columns)

    def draw_into(self, rng: Generator, means: FloatArray) -> None:
        """Advance a chain with `rng`, draw θ, and write its mean rewards to `means`."""
        model = self.model
        check_output_length(means, model.cursor.action_count)
        sample_parameters_into(self.chains, rng, model.theta)
        project_actions(model.action_columns, model.theta, 0, model.cursor.action_count, means)

    def sample_outcome(self, arm: int, truth: FloatArray, rng: Generator) -> float:
        """Return a draw from N(truth[arm], noise_variance[arm]), using `rng`."""
        return truth[arm] + math.sqrt(self.noise_variance[arm]) * rng.standard_normal()

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Estimate each action's regret, gain and probability of being optimal.

        The gain is Var E[a·θ | optimal action] / noise_variance[a], corrected for finite-sample
        bias. With `query.gain_type.targets_policy`, it is Var(a·θ) / noise_variance[a].

        Args:
            query: The actions to assess. The draws are reused while `query.version` is unchanged.
            rng: Random number generator for the sampler.
            out: Receives the results.
        """
        model = self.model
        if model.cursor.draws_version != query.version:
            _sample_draws(self, rng)
            model.cursor.draws_version = query.version
        assess_sparse_draws(model.draws, model.action_columns, query, self.workspace, out)
        for arm in range(query.first_arm, query.stop_arm):
            out.gain[arm] /= self.noise_variance[arm]

    def add_target(self, query: AssessmentQuery, index: int, weight: float) -> None:
        """Make the optimal action of `query` target `index`, with this `weight`."""
        model = self.model
        bias_factor = self.workspace.summary.bias_factor
        row_count = write_group_rows(model.draws, self.workspace, model.targets.rows)
        add_target_rows(model.targets, row_count, index, weight * (1 + bias_factor))
        model.cursor.bias_factor = (
            model.cursor.bias_factor if index else 0.0
        ) + weight * bias_factor
        copy_into(self.workspace.variance[: query.stop_arm], model.target_variances[index])

    def target_gains_into(self, query: AssessmentQuery, index: int, out: FloatArray) -> None:
        """Write to `out` the bias-corrected gains of `query`, which is that of target `index`."""
        model = self.model
        targets = model.targets
        compute_quadratic_forms(
            targets.information, model.action_columns, 0, query.stop_arm, targets.products, out
        )
        for arm in range(query.stop_arm):
            variance = self.workspace.variance[arm] = model.target_variances[index, arm]
            gain = max(out[arm] - model.cursor.bias_factor * variance, 0.0)
            out[arm] = gain / self.noise_variance[arm]

    def means_into(self, rng: Generator, out: FloatArray) -> None:
        """Write each action's posterior mean reward to `out`, from new sweeps with `rng`.

        It averages E[θ | support], which has less variance than draws of θ have.
        """
        model = self.model
        check_output_length(out, model.cursor.action_count)
        chains = self.chains
        probabilities = chains.support_probabilities
        fill_zeros(model.theta)
        if len(probabilities):
            compute_support_probabilities(chains.gibbs, probabilities)
            for support_bits in range(len(probabilities)):
                load_support(chains.gibbs, support_bits)
                _add_conditional_mean(chains.gibbs, probabilities[support_bits], model.theta)
        else:
            sweep_count = len(model.draws.starts) - 1
            for sweep in range(sweep_count):
                advance_ensemble(chains, sweep, sweep_count, rng)
                _add_conditional_mean(chains.gibbs, 1 / sweep_count, model.theta)
            _publish_noise_variance(self)
        project_actions(model.action_columns, model.theta, 0, model.cursor.action_count, out)


@jit_function
def sample_parameters_into(chains: ChainEnsemble, rng: Generator, theta: FloatArray) -> None:
    """Write a nearly independent draw to `theta`, by advancing one of `chains` with `rng`."""
    gibbs = chains.gibbs
    probabilities = chains.support_probabilities
    if len(probabilities):
        compute_support_probabilities(gibbs, probabilities)
        load_support(gibbs, sample_categorical(probabilities, rng.random()))
    else:
        run_burn_in(chains, rng)
        load_chain(chains, int(rng.random() * len(chains.supports)))
        for _ in range(_SWEEPS_PER_DRAW):
            advance_chain(chains, rng)
        save_chain(chains)
    sample_coefficients(gibbs, rng)
    fill_zeros(theta)
    for i in range(gibbs.cursor.support_size):
        theta[gibbs.support_indices[i]] = gibbs.coefficients[i]


@jit_inline
def _sample_draws(state: SparseState, rng: Generator) -> None:
    """Replace the cached draws, with one batch for each sweep."""
    chains = state.chains
    draws = state.model.draws
    sweep_count = len(draws.starts) - 1
    fill_zeros(draws.mean)
    if len(chains.support_probabilities):
        _sample_enumerated_draws(chains, rng, draws)
        return
    moments = state.model.moments
    moment_weight = 1 / len(range(0, sweep_count, _SWEEPS_PER_MOMENT))
    for row in moments:
        fill_zeros(row)
    for sweep in range(sweep_count):
        advance_ensemble(chains, sweep, sweep_count, rng)
        _add_conditional_mean(chains.gibbs, 1 / sweep_count, draws.mean)
        _store_batch(chains.gibbs, rng, sweep, draws)
        if sweep % _SWEEPS_PER_MOMENT == 0:
            add_conditional_moments(chains.gibbs, moment_weight, moments)
    compute_sample_variance(draws)
    for feature in range(len(draws.mean)):
        variance = moments[1, feature] - moments[0, feature] ** 2
        if variance > _CANCELLATION_TOLERANCE * moments[1, feature]:
            draws.precise_variance[feature] = variance
    _publish_noise_variance(state)


@jit_inline
def _sample_enumerated_draws(chains: ChainEnsemble, rng: Generator, draws: SparseDraws) -> None:
    """Divide the batches among the supports by systematic sampling, which has little variance."""
    probabilities = chains.support_probabilities
    batch_count = len(draws.starts) - 1
    compute_support_probabilities(chains.gibbs, probabilities)
    threshold = rng.random()
    start = 0
    for support_bits in range(len(probabilities)):
        threshold += probabilities[support_bits] * batch_count
        is_last = support_bits == len(probabilities) - 1
        stop = int(threshold) if threshold < batch_count and not is_last else batch_count
        if stop > start:
            load_support(chains.gibbs, support_bits)
            _add_conditional_mean(chains.gibbs, (stop - start) / batch_count, draws.mean)
        for batch in range(start, stop):
            _store_batch(chains.gibbs, rng, batch, draws)
        start = stop
    compute_sample_variance(draws)


@jit_function
def _add_conditional_mean(gibbs: GibbsState, weight: float, out: FloatArray) -> None:
    compute_coefficient_means(gibbs)
    for i in range(gibbs.cursor.support_size):
        out[gibbs.support_indices[i]] += weight * gibbs.coefficients[i]


@jit_function
def _store_batch(gibbs: GibbsState, rng: Generator, batch: int, draws: SparseDraws) -> None:
    start = draws.starts[batch]
    size = gibbs.cursor.support_size
    draws.starts[batch + 1] = start + size
    for i in range(size):
        draws.features[start + i] = gibbs.support_indices[i]
    sample_coefficient_lanes(gibbs, rng, draws.coefficients[start:])


@jit_inline
def _publish_noise_variance(state: SparseState) -> None:
    """Write the mean σ² of the last run of sweeps to the noise variances, if it is inferred."""
    if state.outcome_moments[TOTAL_WEIGHT]:
        cursor = state.chains.cursor
        for variances in (state.noise_variance, state.own_noise_variance):
            for arm in range(len(variances)):
                variances[arm] = cursor.noise_total / cursor.noise_count
        state.noise_staleness[0] = 0.0


@jit_inline
def _replace_in_moments(
    state: SparseState, previous_outcome: float, outcome: float, weight: float
) -> None:
    moments = state.outcome_moments
    square_change = weight * (outcome - previous_outcome) * (outcome + previous_outcome)
    nonzero_change = weight * (int(outcome != 0) - int(previous_outcome != 0))
    state.noise_staleness[0] += weight / max(moments[TOTAL_WEIGHT], weight)
    if square_change:
        state.noise_staleness[0] += min(abs(square_change) / moments[SUM_OF_SQUARES], 1.0)
    moments[SUM_OF_SQUARES] = max(moments[SUM_OF_SQUARES] + square_change, 0.0)
    moments[NONZERO_WEIGHT] = max(moments[NONZERO_WEIGHT] + nonzero_change, 0.0)


@jit_inline
def _compute_leverage(state: SparseState, features: FloatArray) -> float:
    """Return xᵀ(gram + prior precision)⁻¹x for x = `features`, which bounds it for any support."""
    noise = state.chains.noise
    matrix = noise.matrix
    size = len(features)
    prior_scale = state.noise_variance[0] if state.chains.infers_noise else 1.0
    for i in range(size):
        for j in range(i, size):
            matrix[i, j] = state.gram[i, j]
        noise.min_pivots[i] = prior_scale * state.chains.gibbs.slab_precision[i]
        noise.min_pivots[i] += DIAGONAL_JITTER * state.gram[i, i]
        matrix[i, i] += noise.min_pivots[i]
        matrix[i, size] = features[i]
    matrix[size, size] = 0.0
    eliminate_columns(matrix, size, noise.min_pivots, False)
    return -matrix[size, size]
