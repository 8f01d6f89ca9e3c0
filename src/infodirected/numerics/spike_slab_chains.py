"""Several persistent Gibbs chains over the support of a spike-and-slab regression.

With little noise and fewer outcomes than features, many supports fit the data, and a chain stays
in the first that it finds. One chain would then be certain and wrong. Three measures prevent that:

- Draws come equally from independent chains, so their disagreement counts as uncertainty.
- A chain that new data leave far from equilibrium is annealed, from a high noise variance.
- A chain is replaced by the best one only if it is demonstrably not a posterior draw. A draw S has
  p(y | S) < e⁻ᵗ·p(y) with probability below e⁻ᵗ, and p(y) ≥ p(S′)·p(y | S′) for every support S′.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.memory import allocate_record
from infodirected.jit.snapshot import copy_array
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.spike_slab_gibbs import (
    GibbsState,
    compute_log_evidence,
    compute_support_log_odds,
    factorize_precision,
    find_correlated_pairs,
    resample_pair,
    run_gibbs_sweep,
    swap_feature,
)
from infodirected.numerics.spike_slab_noise import (
    NoiseModel,
    compute_noise_log_prior,
    compute_noise_scale,
    compute_null_log_likelihood,
    sample_noise_variance,
)
from infodirected.utils.array_types import BoolArray, FloatArray, IntArray

_MAX_CHAIN_COUNT = 16
_MAX_BURN_IN_SWEEPS = 24  # of each chain, without annealing
_SWEEPS_PER_SWAP = 3
_SWEEPS_PER_NOISE_STEP = 4
_SWEEPS_PER_PAIR_MOVE = 16
_SWEEPS_PER_FACTORIZATION = 32  # which discards the rounding errors of updates and downdates
_ANNEALING_THRESHOLD = 10.0  # on the increase in log likelihood during a burn-in, in nats
_MAX_ANNEALING_SWEEPS = 300
_SLOW_COOLING_RANGE = 8.0  # in log temperature; the support rarely changes further down
_REPLACEMENT_MARGIN = 6.0  # t, in nats
_LIKELIHOOD_TOLERANCE = 1e-13  # its relative rounding error


class ChainEnsemble(NamedTuple):
    """The saved position of each chain, and the sampler that advances one at a time.

    Attributes:
        gibbs: The sampler.
        noise: The statistics for inferring the noise variance.
        infers_noise: Whether each chain samples σ². Otherwise σ² is 1.
        supports: Boolean mask of each chain's support, shape (chains, features).
        noise_scales: Each chain's σ², or 0 if the chain has not started, shape (chains,).
        updates_since_burn_in: Number of changes to the data since then, shape (1,).
        empty_log_prior: Log prior probability of the empty support.
        cursor: Record with the loaded `chain`, its `sweep_count` since then, the `noise_total` of
            `noise_count` estimates of σ², the `best_log_joint` and `best_noise_scale`, and the
            `pair_count`, which is 0 except in a burn-in.
        pairs: From `find_correlated_pairs`, shape (features, 2).
        best_support: The support with the maximum p(S)·p(y | S) in the current burn-in.
        log_likelihoods: Each chain's log p(y | S) after that burn-in, shape (chains,).
        support_probabilities: From `allocate_support_probabilities`. If it is not empty, exact
            enumeration replaces the chains.
    """

    gibbs: GibbsState
    noise: NoiseModel
    infers_noise: bool
    supports: BoolArray
    noise_scales: FloatArray
    updates_since_burn_in: FloatArray
    empty_log_prior: float
    cursor: Any
    pairs: IntArray
    best_support: BoolArray
    log_likelihoods: FloatArray
    support_probabilities: FloatArray


def get_chain_count(feature_count: int) -> int:
    """Return the number of chains for `feature_count` features. It is part of the saved format."""
    return min(feature_count // 2 + 1, _MAX_CHAIN_COUNT)


def allocate_ensemble_workspace(chain_count: int, feature_count: int) -> dict[str, Any]:
    """Return the buffers of an ensemble of this `chain_count` and `feature_count`, by field."""
    return {
        "cursor": allocate_record(
            chain=0,
            sweep_count=0,
            noise_total=0.0,
            noise_count=0,
            best_log_joint=0.0,
            best_noise_scale=1.0,
            pair_count=0,
        ),
        "pairs": np.zeros((feature_count, 2), np.int64),
        "best_support": np.zeros(feature_count, np.bool_),
        "log_likelihoods": np.zeros(chain_count),
    }


@jit_inline
def restart_chains(chains: ChainEnsemble) -> None:
    """Discard the position of all `chains`, so that the next burn-in depends only on the data."""
    fill_zeros(chains.gibbs.support)
    fill_zeros(chains.noise_scales)
    chains.updates_since_burn_in[0] = _MAX_BURN_IN_SWEEPS


@jit_function
def load_chain(chains: ChainEnsemble, chain: int) -> None:
    """Move the sampler of `chains` to the saved position of `chain`."""
    copy_array(chains.supports[chain], chains.gibbs.support)
    factorize_precision(chains.gibbs, chains.noise_scales[chain])
    chains.cursor.chain = chain
    chains.cursor.sweep_count = 0


@jit_inline
def save_chain(chains: ChainEnsemble) -> None:
    """Save the position of the sampler of `chains`, as that of the loaded chain."""
    copy_array(chains.gibbs.support, chains.supports[chains.cursor.chain])
    chains.noise_scales[chains.cursor.chain] = chains.gibbs.cursor.noise_scale


@jit_function
def advance_chain(chains: ChainEnsemble, rng: Generator) -> None:
    """Run one sweep of the loaded chain of `chains` with `rng`, and any other move that is due."""
    gibbs = chains.gibbs
    cursor = chains.cursor
    if chains.infers_noise and cursor.sweep_count % _SWEEPS_PER_NOISE_STEP == 0:
        variance, mean_variance = sample_noise_variance(chains.noise, gibbs, rng)
        cursor.noise_total += mean_variance
        cursor.noise_count += 1
        factorize_precision(gibbs, variance)
    elif (cursor.sweep_count + 1) % _SWEEPS_PER_FACTORIZATION == 0:
        factorize_precision(gibbs, gibbs.cursor.noise_scale)
    if cursor.sweep_count % _SWEEPS_PER_PAIR_MOVE == 0:
        for pair in range(cursor.pair_count):
            resample_pair(gibbs, chains.pairs[pair, 0], chains.pairs[pair, 1], rng)
    if cursor.sweep_count % _SWEEPS_PER_SWAP == 0:
        swap_feature(gibbs, rng)
    run_gibbs_sweep(gibbs, rng)
    cursor.sweep_count += 1


@jit_function
def advance_ensemble(chains: ChainEnsemble, sweep: int, sweep_count: int, rng: Generator) -> None:
    """Run `sweep` of `sweep_count` sweeps, which are divided equally among `chains`, with `rng`.

    Sweep 0 first runs any burn-in that is due, and resets the estimates of σ².
    """
    cursor = chains.cursor
    chain_count = len(chains.supports)
    if sweep == 0:
        run_burn_in(chains, rng)
        cursor.noise_total = 0.0
        cursor.noise_count = 0
        load_chain(chains, int(rng.random() * chain_count))
    elif sweep * chain_count // sweep_count > (sweep - 1) * chain_count // sweep_count:
        save_chain(chains)
        load_chain(chains, (cursor.chain + 1) % chain_count)
    advance_chain(chains, rng)
    if sweep == sweep_count - 1:
        save_chain(chains)


@jit_function
def run_burn_in(chains: ChainEnsemble, rng: Generator) -> None:
    """Bring `chains` to equilibrium with `rng`, if the data have changed or they are new."""
    if not chains.updates_since_burn_in[0] and chains.noise_scales[0]:
        return
    gibbs = chains.gibbs
    cursor = chains.cursor
    cursor.best_log_joint = -math.inf
    initial_scale = compute_noise_scale(chains.noise, gibbs.gram) if chains.infers_noise else 1.0
    if not _has_data(gibbs):  # one sweep from any support then samples the prior exactly
        for chain in range(len(chains.supports)):
            chains.noise_scales[chain] = initial_scale
        return
    cursor.pair_count = find_correlated_pairs(gibbs.gram, chains.pairs)
    for chain in range(len(chains.supports)):
        is_new = not chains.noise_scales[chain]
        if is_new:
            copy_array(gibbs.support, chains.supports[chain])
            chains.noise_scales[chain] = initial_scale
        load_chain(chains, chain)
        # A new chain has no record of equilibrium, so it is compared with the empty support.
        initial = _compute_log_likelihood(chains) - is_new * compute_log_evidence(gibbs)
        for _ in range(int(min(max(chains.updates_since_burn_in[0], 1), _MAX_BURN_IN_SWEEPS))):
            advance_chain(chains, rng)
        increase = _record_chain(chains) - initial
        if increase > _ANNEALING_THRESHOLD + gibbs.cursor.support_size:
            _anneal_chain(chains, increase, rng)
            _record_chain(chains)
    margin = _REPLACEMENT_MARGIN + _LIKELIHOOD_TOLERANCE * abs(cursor.best_log_joint)
    for chain in range(len(chains.supports)):
        if chains.log_likelihoods[chain] < cursor.best_log_joint - margin:
            copy_array(chains.best_support, chains.supports[chain])
            chains.noise_scales[chain] = cursor.best_noise_scale
    cursor.pair_count = 0
    chains.updates_since_burn_in[0] = 0


@jit_inline
def _has_data(gibbs: GibbsState) -> bool:
    trace = 0.0
    for feature in range(len(gibbs.gram)):
        trace += gibbs.gram[feature, feature]
    return trace > 0


@jit_inline
def _anneal_chain(chains: ChainEnsemble, increase: float, rng: Generator) -> None:
    """Cool the loaded chain from a σ² at which `increase` in log likelihood would be one nat."""
    gibbs = chains.gibbs
    log_temperature = math.log(min(increase, 1e100))
    if chains.infers_noise:
        # σ² stays high until the support fits, so the chain anneals itself.
        for _ in range(int(min(8 * log_temperature**2, _MAX_ANNEALING_SWEEPS))):
            advance_chain(chains, rng)
        return
    sweep_count = int(min(1.5 * log_temperature**2, _MAX_ANNEALING_SWEEPS))
    slow_range = min(log_temperature, _SLOW_COOLING_RANGE)
    for sweep in range(1, sweep_count + 1):
        progress = sweep / sweep_count
        remaining = slow_range * (1 - progress) + (log_temperature - slow_range) * (1 - progress**4)
        factorize_precision(gibbs, math.exp(remaining))
        advance_chain(chains, rng)


@jit_inline
def _compute_log_likelihood(chains: ChainEnsemble) -> float:
    """Return log p(y | S, σ²) of the loaded chain, up to a constant."""
    log_likelihood = compute_log_evidence(chains.gibbs)
    if chains.infers_noise:
        log_likelihood += compute_null_log_likelihood(chains.noise, chains.gibbs.cursor.noise_scale)
    return log_likelihood


@jit_function
def _record_chain(chains: ChainEnsemble) -> float:
    """Save the loaded chain, also as the best one if it is, and return its log likelihood."""
    gibbs = chains.gibbs
    cursor = chains.cursor
    save_chain(chains)
    log_likelihood = chains.log_likelihoods[cursor.chain] = _compute_log_likelihood(chains)
    log_joint = log_likelihood + chains.empty_log_prior + compute_support_log_odds(gibbs)
    if chains.infers_noise:
        log_joint += compute_noise_log_prior(chains.noise, gibbs)
    if log_joint > cursor.best_log_joint:
        cursor.best_log_joint = log_joint
        cursor.best_noise_scale = gibbs.cursor.noise_scale
        copy_array(gibbs.support, chains.best_support)
    return log_likelihood
