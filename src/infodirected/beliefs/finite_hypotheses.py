"""The posterior weights of finitely many hypotheses, which `Finite` and `FiniteLinear` share."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from infodirected.core.assessment import AssessmentQuery, PendingActions
from infodirected.core.belief import Belief
from infodirected.core.contexts import FeedbackStructure
from infodirected.information.pending import compute_pending_factor
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.numerics.vectors import scale_values
from infodirected.utils.array_types import FloatArray, IntArray
from infodirected.utils.validation import (
    check_argument,
    make_read_only,
    validate_distribution,
    validate_integer,
)

MIN_PROBABILITY = 1e-300  # probabilities up to this value count as 0 where they would be divisors
# A noiseless outcome has τ = 0. A pending one that never arrives must not end exploration.
MIN_POSTERIOR_COUNT = 1e-6
IMPOSSIBLE_OUTCOME_MESSAGE = (
    "outcome is impossible under every hypothesis with positive posterior probability"
)
EVIDENCE_STATISTICS = "prior_log_weights", "log_likelihoods", "conflict_weights", "outcome_counts"
_CACHE_CAPACITY = 16
EMPTY_STATISTIC = make_read_only(np.zeros(0))
# The weight that is left of an outcome after 1/(1 − forgetting_factor) later ones.
_FORGOTTEN_WEIGHT = 1 / math.e


class FiniteHypothesisBelief(Belief):
    """Base class for beliefs over finitely many hypotheses.

    Attributes:
        log_weights: Unnormalized log posterior, shape (hypotheses,). Logarithms avoid underflow.
        prior_log_weights: This and the next three are as in `Evidence`. They are empty unless a run
            needs them.
        log_likelihoods: See `prior_log_weights`.
        conflict_weights: See `prior_log_weights`.
        outcome_counts: See `prior_log_weights`.
    """

    enumerates_policies = True
    statistics: ClassVar[tuple[str, ...]] = ("log_weights", *EVIDENCE_STATISTICS)
    log_weights: FloatArray
    prior_log_weights = log_likelihoods = conflict_weights = outcome_counts = EMPTY_STATISTIC

    def __init__(self, prior: ArrayLike) -> None:
        with np.errstate(divide="ignore"):
            self.log_weights = np.log(validate_distribution("prior", prior, None))
        self._cache: dict[bytes, Any] = {}

    @property
    def hypothesis_count(self) -> int:
        """The number of hypotheses."""
        return len(self.log_weights)

    @property
    def posterior(self) -> FloatArray:
        """The posterior probability of each hypothesis, shape (hypotheses,)."""
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    def copy(self) -> Self:
        """Return a belief with its own statistics. Constants and empty arrays are shared."""
        arrays = ((name, getattr(self, name)) for name in self.statistics)
        return self.replace_attributes(
            **{name: array.copy() for name, array in arrays if len(array)}
        )

    def check_statistics(self) -> None:
        """Raise ValueError unless the statistics are finite, apart from log weights of −inf."""
        for name in self.statistics:
            values = getattr(self, name)
            if not len(values):
                continue
            if name in ("log_weights", "prior_log_weights"):
                is_valid, requirement = np.isfinite(values.max()), "have a finite maximum"
            elif name in ("log_likelihoods", "sample_means"):
                is_valid, requirement = np.isfinite(values).all(), "be finite"
            else:
                is_valid = values.min() >= 0 and values.max() < math.inf
                requirement = "be finite and not negative"
            check_argument(is_valid, f"saved array {name!r} must {requirement}; got {values}")

    def prepare_for_run(self, has_external_outcomes: bool, forgets: bool) -> Self:
        """Return a copy, with the evidence that `has_external_outcomes` and `forgets` need."""
        lengths = self._get_evidence_lengths(has_external_outcomes, forgets)
        lengths["prior_log_weights"] = lengths.get("log_likelihoods", 0)
        names = [name for name in self.statistics if name not in ("log_weights", "noise_variance")]
        is_same_run = all(len(getattr(self, name)) == lengths.get(name, 0) for name in names)
        has_evidence = any(getattr(self, name).any() for name in EVIDENCE_STATISTICS[1:])
        if is_same_run and has_evidence:
            return self.copy()
        # The current posterior becomes the prior.
        changes: dict[str, Any] = {name: np.zeros(lengths.get(name, 0)) for name in names}
        changes["prior_log_weights"] = self.log_weights[: lengths["prior_log_weights"]]
        changes["needs_refit"] = lengths["prior_log_weights"] > 0
        return self.replace_attributes(**changes).copy()

    @abstractmethod
    def _get_evidence_lengths(self, has_external_outcomes: bool, forgets: bool) -> dict[str, int]:
        """Return the length of each statistic that a run needs, other than the log weights."""

    def _get_or_build[T](
        self, structure: FeedbackStructure, build_value: Callable[[list[IntArray]], T]
    ) -> T:
        """Return `build_value(action_sets)`, cached by action sets. Copies share the cache."""
        key = structure.offer_starts.tobytes() + structure.offered_actions.tobytes()
        value = self._cache.get(key)
        if value is None:
            if len(self._cache) >= _CACHE_CAPACITY:
                self._cache.clear()
            value = self._cache[key] = build_value(structure.split_action_sets())
        return value

    def _validate_truth(self, truth: Any) -> int:
        return validate_integer("truth (a hypothesis's index)", truth, 0, self.hypothesis_count - 1)


class Evidence(Protocol):
    """A state that keeps the prior apart from the outcomes, in order to discount or undo them."""

    @property
    def log_weights(self) -> FloatArray:
        """The unnormalized log posterior, shape (hypotheses,)."""

    @property
    def prior_log_weights(self) -> FloatArray:
        """The unnormalized log prior, shape (hypotheses,)."""

    @property
    def log_likelihoods(self) -> FloatArray:
        """The log-likelihood of the outcomes that each hypothesis allows, up to a constant."""

    @property
    def conflict_weights(self) -> FloatArray:
        """The total weight of the outcomes that are impossible under each hypothesis."""

    @property
    def outcome_counts(self) -> FloatArray:
        """The total weight of each class of outcome. With conflicts, empty unless it forgets."""


@jit_function
def add_evidence(state: Evidence, likelihoods: FloatArray, weight: float) -> None:
    """Add an outcome that has these `likelihoods` to `state`, or remove it if `weight` < 0.

    Raises:
        ValueError: If the outcome is impossible, or is removed although it was never added.
    """
    forgets = len(state.outcome_counts) > 0
    is_possible = weight <= 0
    for h in range(len(likelihoods)):
        if likelihoods[h] > 0:
            # Under forgetting the truth may change, to a hypothesis that has been ruled out.
            is_allowed = forgets | (state.conflict_weights[h] == 0)
            is_possible |= is_allowed & (state.prior_log_weights[h] > -math.inf)
        elif not forgets and state.conflict_weights[h] + weight < 0:
            raise ValueError(
                "previous_outcome has not been observed, or it ruled out hypotheses in the prior "
                "or in a version-1 file, which cannot be undone"
            )
    if not is_possible:
        raise ValueError(IMPOSSIBLE_OUTCOME_MESSAGE)
    for h in range(len(likelihoods)):
        if likelihoods[h] > 0:
            state.log_likelihoods[h] += weight * math.log(likelihoods[h])
        else:
            state.conflict_weights[h] = max(state.conflict_weights[h] + weight, 0.0)


@jit_inline
def discount_evidence(state: Evidence, factor: float) -> None:
    """Multiply the weight of every outcome in `state` by `factor`."""
    scale_values(state.log_likelihoods, factor)
    scale_values(state.conflict_weights, factor)
    scale_values(state.outcome_counts, factor)


@jit_inline
def combine_evidence(state: Evidence) -> None:
    """Recompute the log weights of `state`, ruling out all but the least conflicting hypotheses.

    Without forgetting, those have no conflict. With it, a hypothesis returns once its additional
    conflicts have been forgotten.
    """
    min_conflict = math.inf
    for h in range(len(state.log_weights)):
        if state.prior_log_weights[h] > -math.inf:
            min_conflict = min(min_conflict, state.conflict_weights[h])
    for h in range(len(state.log_weights)):
        is_ruled_out = state.conflict_weights[h] > min_conflict + _FORGOTTEN_WEIGHT
        log_weight = state.prior_log_weights[h] + state.log_likelihoods[h]
        state.log_weights[h] = -math.inf if is_ruled_out else log_weight


@jit_inline
def write_pending_factors(
    noise_variances: FloatArray,
    mean_variances: FloatArray,
    query: AssessmentQuery,
    pending: PendingActions,
    out: FloatArray,
) -> None:
    """Write to `out` the factors of `query` for the `pending` actions.

    An arm's τ is its entry of `noise_variances` over its entry of `mean_variances`.
    """
    for arm in range(query.first_arm, query.stop_arm):
        variance = mean_variances[arm]
        posterior_count = noise_variances[arm] / variance if variance > 0 else math.inf
        out[arm] = compute_pending_factor(
            pending.counts[arm], max(posterior_count, MIN_POSTERIOR_COUNT)
        )
