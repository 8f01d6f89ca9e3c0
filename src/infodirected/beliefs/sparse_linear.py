"""A linear bandit with a spike-and-slab prior, sampled by persistent Markov chains."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from infodirected.beliefs.linear_gaussian import MAX_FEATURES
from infodirected.beliefs.sparse_linear_state import (
    SparseModel,
    SparseState,
    sample_parameters_into,
)
from infodirected.core.belief import RegressionBelief, validate_noise_variance
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.linear_targets import allocate_linear_targets
from infodirected.information.monte_carlo import MAX_ACTIONS
from infodirected.information.similar_counts import allocate_similar_counts
from infodirected.information.sparse_draws import (
    allocate_action_columns,
    allocate_sparse_draws,
    allocate_sparse_workspace,
)
from infodirected.jit.dispatch import bind_kernel
from infodirected.jit.memory import allocate_record
from infodirected.jit.random_streams import allocate_stream
from infodirected.jit.simd import get_padded_length
from infodirected.numerics.spike_slab_chains import (
    ChainEnsemble,
    advance_ensemble,
    allocate_ensemble_workspace,
    get_chain_count,
)
from infodirected.numerics.spike_slab_enumeration import (
    allocate_support_probabilities,
    compute_support_probabilities,
)
from infodirected.numerics.spike_slab_gibbs import allocate_gibbs_state
from infodirected.numerics.spike_slab_noise import MOMENT_COUNT, allocate_noise_model
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import (
    MAX_MAGNITUDE,
    broadcast_to_length,
    check_argument,
    check_label_order,
    check_limit,
    validate_float_array,
    validate_integer,
    validate_variances,
)

_SWEEP_COST_BUDGET = 24_000  # sets the default `sweeps`, to keep a decision under a millisecond
_MIN_DEFAULT_SWEEPS = 64
_MAX_DEFAULT_SWEEPS = 200
_MAX_DRAW_ENTRIES = 25 * 10**6  # sweeps × features
_GRAM_TOLERANCE = 1e-6  # on the eigenvalues of a saved Gram matrix, scaled to a unit diagonal
_NONNEGATIVE_STATISTICS = (
    "updates_since_burn_in",
    "outcome_moments",
    "noise_staleness",
    "refit_count",
)
_UNUSED_STREAM = allocate_stream()  # for states that are never refitted


class SparseLinear(RegressionBelief):
    """A linear bandit with a spike-and-slab prior on its parameter vector θ.

    Independently, each θⱼ is N(0, slab_variance[j]) with probability inclusion[j], and 0
    otherwise. Action a has reward actions[a]·θ + N(0, noise_variance[a]). The regret and the
    variance gain are estimated by Gibbs sampling. With known noise and at most 7 features, the
    supports are enumerated instead.

    Args:
        actions: Feature vector of each action, shape (actions, features). At most 20,000 actions
            and 2,000 features.
        inclusion: Prior probability that a coefficient is nonzero, strictly between 0 and 1: a
            scalar, or shape (features,).
        slab_variance: Prior variance of a nonzero coefficient: a scalar, or shape (features,).
        noise_variance: Variance of the reward noise: a scalar, or shape (actions,). If omitted,
            one variance for all actions is inferred with θ, from outcomes that come from an
            `Agent` or an environment. Elsewhere an omitted value is a known 1.
        sweeps: Number of Gibbs sweeps per assessment, each of which gives 16 draws of θ. The
            default is 64, and up to 200 on small problems, where a sweep costs less.

    Attributes:
        gram: Σ xxᵀ / σ² over the observations, where x is the action's feature vector and σ² its
            noise variance, or 1 while that is inferred. Shape (features, features).
        response: Σ xy / σ², where y is the outcome, shape (features,).
        support: Boolean mask of the nonzero coefficients in the last sweep, shape (features,).
        updates_since_burn_in: Number of observations since the last burn-in, shape (1,).
        chain_supports: The support of each chain, shape (chains, features).
        chain_noise_scales: Each chain's noise variance relative to σ², or 0 before it starts.
        outcome_moments: As in `NoiseModel`. They are 0 unless the noise variance is inferred.
        noise_staleness: Their relative change since the last estimate of it, shape (1,).
        refit_count: Number of estimates that have continued the chains, shape (1,).
        forgets: Whether the belief is prepared for a run that forgets.

    Raises:
        ValueError: If an argument has the wrong shape, is not finite or is out of range, or if a
            variance is not positive.
    """

    statistics = (
        "gram",
        "response",
        "support",
        "updates_since_burn_in",
        "chain_supports",
        "chain_noise_scales",
        "outcome_moments",
        "noise_staleness",
        "refit_count",
        "noise_variance",
    )
    max_action_count = MAX_ACTIONS
    forgets = False

    def __init__(
        self,
        actions: ArrayLike,
        inclusion: ArrayLike,
        slab_variance: ArrayLike = 1.0,
        noise_variance: ArrayLike | None = None,
        sweeps: int | None = None,
    ) -> None:
        check_label_order(
            actions=(actions, 1), inclusion=(inclusion, 0), slab_variance=(slab_variance, 0)
        )
        check_label_order(actions=(actions, 0), noise_variance=(noise_variance, 0))
        self.actions = validate_float_array("actions", actions, None, None)
        self.action_count, feature_count = self.actions.shape
        self.feature_count = feature_count
        check_limit("the number of actions", self.action_count, MAX_ACTIONS)
        check_limit("the number of features", feature_count, MAX_FEATURES)
        self.inclusion = broadcast_to_length("inclusion", inclusion, feature_count)
        for value in (self.inclusion.min(), self.inclusion.max()):
            check_argument(
                0 < value < 1,
                f"inclusion must be a probability strictly between 0 and 1; got {value}",
            )
        self.slab_variance = validate_variances("slab_variance", slab_variance, feature_count)
        self.noise_variance = validate_noise_variance(noise_variance, self.action_count)
        self.estimates_noise = noise_variance is None
        if sweeps is None:
            sweeps = _SWEEP_COST_BUDGET // (feature_count + self.action_count)
            sweeps = min(max(sweeps, _MIN_DEFAULT_SWEEPS), _MAX_DEFAULT_SWEEPS)
        self.sweeps = validate_integer("sweeps", sweeps, 1, _MAX_DRAW_ENTRIES // feature_count)
        self.gram = np.zeros((feature_count, feature_count))
        self.response = np.zeros(feature_count)
        self.support = np.zeros(feature_count, np.bool_)
        self.updates_since_burn_in = np.zeros(1)
        self.chain_supports = np.zeros((get_chain_count(feature_count), feature_count), np.bool_)
        self.chain_noise_scales = np.zeros(len(self.chain_supports))
        self.outcome_moments = np.zeros(MOMENT_COUNT)
        self.noise_staleness = np.zeros(1)
        self.refit_count = np.zeros(1, np.int64)

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments. They define the prior, and omit the observations."""
        names = "actions", "inclusion", "slab_variance", "noise_variance", "sweeps"
        return {name: getattr(self, name) for name in names}

    def get_loadable_arguments(self) -> dict[str, Any]:
        """Return the arguments with a placeholder for the noise, which the statistics restore."""
        return self.get_arguments() | {"noise_variance": None if self.estimates_noise else 1.0}

    def get_sparsity(self) -> int:
        """Return the expected number of nonzeros of θ under the prior, rounded."""
        return round(self.inclusion.sum())

    def check_statistics(self) -> None:
        """Raise ValueError unless the statistics are finite, and could come from outcomes."""
        super().check_statistics()
        check_argument(
            (self.noise_variance > 0).all(),
            f"saved array 'noise_variance' must be positive; got {self.noise_variance}",
        )
        for name in _NONNEGATIVE_STATISTICS:
            values = getattr(self, name)
            check_argument(
                (values >= 0).all(), f"saved array {name!r} must not be negative; got {values}"
            )
        check_argument(
            self.needs_refit or not self.outcome_moments.any(),
            "saved array 'outcome_moments' must be 0 if noise_variance is known; "
            f"got {self.outcome_moments}",
        )
        scales = self.chain_noise_scales
        check_argument(
            not scales.any() or (scales > 0 if self.needs_refit else scales == 1).all(),
            "saved array 'chain_noise_scales' must be all 0, or else positive, and 1 if "
            f"noise_variance is known; got {scales}",
        )
        # Adding the prior's precision keeps entries that have decayed to rounding error out of it.
        prior_scale = self.noise_variance[0] if self.needs_refit else 1.0
        norms = np.sqrt(np.abs(self.gram.diagonal()) + prior_scale / self.slab_variance)
        with np.errstate(over="ignore"):
            scaled = (self.gram / norms / norms[:, None]).clip(-2, 2)
        check_argument(
            np.allclose(scaled, scaled.T, rtol=0, atol=_GRAM_TOLERANCE)
            and np.linalg.eigvalsh(scaled)[0] >= -_GRAM_TOLERANCE,
            f"saved array 'gram' must be symmetric and positive semi-definite; got {self.gram}",
        )

    def prepare_for_run(self, has_external_outcomes: bool, forgets: bool) -> Self:
        """Return a copy that records `forgets`, with known noise unless `has_external_outcomes`."""
        estimates_noise = self.estimates_noise and has_external_outcomes
        changes: dict[str, Any] = {
            "estimates_noise": estimates_noise,
            "needs_refit": estimates_noise,
            "forgets": forgets,
        }
        if estimates_noise and not self.needs_refit:
            prior_variance = np.square(self.actions).mean(axis=0) @ self._get_prior_variances()
            if 1 / MAX_MAGNITUDE <= prior_variance <= MAX_MAGNITUDE:
                changes["noise_variance"] = np.full(self.action_count, prior_variance)
        elif self.needs_refit and not estimates_noise:  # the estimate becomes the known value
            changes |= {
                "gram": self.gram / self.noise_variance[0],
                "response": self.response / self.noise_variance[0],
                "chain_noise_scales": np.zeros_like(self.chain_noise_scales),
                "outcome_moments": np.zeros(MOMENT_COUNT),
            }
        return self.replace_attributes(**changes).copy()

    def _get_prior_variances(self) -> FloatArray:
        return self.inclusion * self.slab_variance

    def sample_parameters(self, rng: Generator) -> FloatArray:
        """Return one posterior sample of θ, drawn with `rng` by a copy of the chains."""
        theta = np.zeros(self.feature_count)
        self._bind_chain(_sample_parameters_into, rng)(theta)
        return theta

    def inclusion_probabilities(self) -> FloatArray:
        """Estimate the posterior probability that each coefficient is nonzero.

        The sampler runs on a copy of the belief, with a fixed seed.

        Returns:
            The fraction of `sweeps` Gibbs sweeps that include each feature, or the exact
            probability if the supports are enumerated. Shape (features,).
        """
        frequencies = np.zeros(self.feature_count)
        self._bind_chain(_accumulate_inclusion_frequencies, np.random.default_rng(0))(frequencies)
        return frequencies.clip(max=1)  # the sums have rounding errors

    def _bind_chain(self, function: Callable[..., None], rng: Generator) -> Callable[..., None]:
        call = _SamplerCall(self.copy()._create_chains(), rng, self.sweeps)
        return bind_kernel(function, call, FloatArray)

    def _create_chains(self) -> ChainEnsemble:
        return ChainEnsemble(
            gibbs=allocate_gibbs_state(
                self.gram, self.response, self.support, self.inclusion, self.slab_variance
            ),
            noise=allocate_noise_model(self.outcome_moments, self._get_prior_variances()),
            infers_noise=self.needs_refit,
            supports=self.chain_supports,
            noise_scales=self.chain_noise_scales,
            updates_since_burn_in=self.updates_since_burn_in,
            empty_log_prior=float(np.log1p(-self.inclusion).sum()),
            support_probabilities=allocate_support_probabilities(
                self.feature_count, self.needs_refit
            ),
            **allocate_ensemble_workspace(*self.chain_supports.shape),
        )

    def create_state(self, setup: ProblemSetup) -> SparseState:
        """Return a state that shares this belief's statistics, sized for the actions of `setup`."""
        capacity = setup.action_capacity
        action_columns = allocate_action_columns(capacity, self.feature_count)
        if not setup.has_round_features:
            action_columns[:, :capacity] = self.actions.T
        return SparseState(
            **{name: getattr(self, name) for name in self.statistics if name != "noise_variance"},
            noise_variance=self.get_noise_variance(setup),
            own_noise_variance=self.noise_variance,
            forgets=self.forgets,
            model=SparseModel(
                cursor=allocate_record(
                    action_count=capacity,
                    draws_version=0,
                    has_similar_counts=False,
                    bias_factor=0.0,
                ),
                action_columns=action_columns,
                draws=allocate_sparse_draws(self.sweeps, self.feature_count),
                theta=np.zeros(self.feature_count),
                moments=np.zeros((2, get_padded_length(self.feature_count))),
                similar_counts=allocate_similar_counts(
                    capacity, self.feature_count * self.uses_pending_gram(setup)
                ),
                refit_stream=allocate_stream() if self.needs_refit else _UNUSED_STREAM,
                targets=allocate_linear_targets(
                    self.feature_count * bool(setup.target_count), capacity
                ),
                target_variances=np.zeros((setup.target_count, capacity)),
            ),
            chains=self._create_chains(),
            workspace=allocate_sparse_workspace(capacity, self.feature_count),
        )


class _SamplerCall(NamedTuple):
    chains: ChainEnsemble
    rng: Generator
    sweep_count: int


def _sample_parameters_into(call: _SamplerCall, theta: FloatArray) -> None:
    sample_parameters_into(call.chains, call.rng, theta)


def _accumulate_inclusion_frequencies(call: _SamplerCall, out: FloatArray) -> None:
    chains = call.chains
    probabilities = chains.support_probabilities
    if len(probabilities):
        compute_support_probabilities(chains.gibbs, probabilities)
        for support_bits in range(len(probabilities)):
            for feature in range(len(out)):
                out[feature] += probabilities[support_bits] * (support_bits >> feature & 1)
        return
    for sweep in range(call.sweep_count):
        advance_ensemble(chains, sweep, call.sweep_count, call.rng)
        for feature in range(len(out)):
            out[feature] += chains.gibbs.support[feature] / call.sweep_count
