"""A linear bandit whose parameter is one of finitely many vectors."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infodirected.beliefs.finite_hypotheses import EMPTY_STATISTIC, FiniteHypothesisBelief
from infodirected.beliefs.finite_linear_arrays import CACHE_EMPTY, allocate_workspace
from infodirected.beliefs.finite_linear_model import build_model
from infodirected.beliefs.finite_linear_state import (
    FiniteLinearInformationState,
    FiniteLinearState,
    NoiselessState,
)
from infodirected.core.belief import validate_added_noise_variance
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.optimal_actions import (
    ArgmaxSet,
    OptimalActionGroups,
    find_argmax_set,
    group_hypotheses,
)
from infodirected.information.restricted_groups import MAX_COMPARISONS, allocate_restricted_groups
from infodirected.utils.array_types import FloatArray, IntArray
from infodirected.utils.validation import (
    broadcast_to_length,
    check_argument,
    check_label_order,
    check_limit,
    validate_float_array,
    validate_number,
    validate_sparse_matrix,
    validate_variances,
)

SAMPLE_STATISTICS = "nonzero_counts", "sample_means", "squared_deviations"
_MAX_CHUNK_ENTRIES = 2**21  # mean rewards in memory at once during the search for optima


class FiniteLinear(FiniteHypothesisBelief):
    """An exact posterior for a linear bandit whose parameter θ is one of finitely many vectors.

    The reward of action a is `actions[a] · θ` plus Gaussian noise, and `truth=` is the index of a
    hypothesis. The variance gain is exact, and with noise so is the "kl" gain. Hypotheses ×
    available actions is limited to 10¹⁰ in each context.

    Args:
        prior: Probability of each hypothesis, shape (hypotheses,).
        hypotheses: The possible values of θ, shape (hypotheses, features). Dense or SciPy sparse.
        actions: Feature vectors, shape (actions, features). Dense or SciPy sparse.
        noise_variance: A scalar, or shape (actions,). Either all positive or all 0. If omitted,
            one variance for all actions is inferred with θ from outcomes that come from an `Agent`
            or an environment. Elsewhere an omitted value is a known 1.

    Raises:
        ValueError: If the shapes disagree, a value is not finite, `prior` is not a probability
            distribution, or `noise_variance` is invalid. Also if more than 10,000 features vary
            between hypotheses, unless each row of both matrices uses at most one of them.
    """

    statistics = (*FiniteHypothesisBelief.statistics, *SAMPLE_STATISTICS, "noise_variance")
    nonzero_counts = sample_means = squared_deviations = EMPTY_STATISTIC

    def __init__(
        self,
        prior: ArrayLike,
        hypotheses: Any,
        actions: Any,
        noise_variance: ArrayLike | None = None,
    ) -> None:
        check_label_order(prior=(prior, 0), hypotheses=(hypotheses, 0))
        check_label_order(hypotheses=(hypotheses, 1), actions=(actions, 1))
        check_label_order(actions=(actions, 0), noise_variance=(noise_variance, 0))
        super().__init__(prior)
        self._hypotheses = validate_sparse_matrix(
            "hypotheses", hypotheses, self.hypothesis_count, None
        )
        self._actions = validate_sparse_matrix("actions", actions, None, self._hypotheses.shape[1])
        self.action_count = self._actions.shape[0]
        self.estimates_noise = noise_variance is None
        self.noise_variance = broadcast_to_length(
            "noise_variance", 1.0 if noise_variance is None else noise_variance, self.action_count
        )
        if self.noise_variance.any():
            validate_variances("noise_variance", self.noise_variance, self.action_count)
        self._model = build_model(self._hypotheses, self._actions, self.noise_variance)
        self._is_noiseless = not self.noise_variance[0]

    @property
    def hypotheses(self) -> sparse.csr_array:
        """The possible values of θ, shape (hypotheses, features). Its entries are read-only."""
        # A sparse matrix's attributes can be reassigned, so each caller gets its own.
        return copy.copy(self._hypotheses)

    @property
    def actions(self) -> sparse.csr_array:
        """The feature vectors, shape (actions, features). Its entries are read-only."""
        return copy.copy(self._actions)

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments that reproduce the current posterior."""
        return {
            "prior": self.posterior,
            "hypotheses": self.hypotheses,
            "actions": self.actions,
            "noise_variance": self.noise_variance,
        }

    def get_state_constants(self) -> tuple[object, ...] | None:
        """Return what a state depends on, apart from the statistics."""
        if self.hypothesis_count * self.action_count > _MAX_CHUNK_ENTRIES:
            return None  # a reusable state compares all actions, even if few are available
        return self._model, self.estimates_noise, self.needs_refit

    def get_loadable_arguments(self) -> dict[str, Any]:
        """Return the arguments, without a noise variance if it is estimated."""
        return self.get_arguments() | ({"noise_variance": None} if self.estimates_noise else {})

    def check_statistics(self) -> None:
        """Raise ValueError unless the statistics are valid, and the noise is that of the model."""
        super().check_statistics()
        variances = self.noise_variance
        scaled_variances = variances * self._model.relative_precision[: self.action_count]
        check_argument(
            (variances[0] == 0) == self._is_noiseless
            and np.allclose(scaled_variances, variances[0], rtol=1e-9, atol=0),
            f"saved array 'noise_variance' must agree with the saved argument; got {variances}",
        )

    def prepare_for_run(self, has_external_outcomes: bool, forgets: bool) -> Self:
        """Return a copy, with the evidence that `has_external_outcomes` and `forgets` need."""
        estimates_noise = self.estimates_noise and has_external_outcomes
        changes: dict[str, Any] = {"estimates_noise": estimates_noise}
        if estimates_noise and not self.needs_refit:
            variance = self._model.initial_noise_variance
            changes["noise_variance"] = np.full(self.action_count, variance)
        return super().prepare_for_run(has_external_outcomes, forgets).replace_attributes(**changes)

    def append_action(self, features: ArrayLike, noise_variance: float | None = None) -> Self:
        """Return a belief with one more action, which has these `features` and `noise_variance`."""
        row = validate_float_array("features", features, self._actions.shape[1])
        if self._is_noiseless:
            variance = 0.0
            check_argument(
                noise_variance is None or validate_number("noise_variance", noise_variance) == 0,
                f"noise_variance must be 0, as for the existing actions; got {noise_variance}",
            )
        else:
            variance = validate_added_noise_variance(self, noise_variance)
        actions = sparse.vstack([self._actions, sparse.csr_array(row[None])], format="csr")
        variances = np.append(self.noise_variance, variance)
        statistics = {
            name: np.append(values, 0.0)
            for name in ("outcome_counts", *SAMPLE_STATISTICS)
            if len(values := getattr(self, name))
        }
        return self.copy().replace_attributes(
            action_count=self.action_count + 1,
            noise_variance=variances,
            _actions=actions,
            _model=build_model(self._hypotheses, actions, variances),
            _cache={},
            **statistics,
        )

    def get_sparsity(self) -> int:
        """Return the maximum number of nonzeros of a hypothesis."""
        return int(np.diff(self._hypotheses.indptr).max())

    def has_exact_kl(self, targets_policy: bool = False) -> bool:
        """Return whether there is noise. The KL gain is exact for either `targets_policy`."""
        return not self._is_noiseless

    def compute_true_means(self, truth: Any) -> FloatArray:
        """Return the mean rewards under the hypothesis with index `truth`, shape (actions,)."""
        return self._actions @ self._hypotheses[[self._validate_truth(truth)]].toarray()[0]

    def find_optimal_actions(self, action_set: IntArray) -> ArgmaxSet:
        """Return the optimal actions in `action_set` under each hypothesis, by exhaustive search.

        A subclass with known structure can override this with a faster method.

        Raises:
            ValueError: If hypotheses × `len(action_set)` exceeds `MAX_COMPARISONS`.
        """
        comparison_count = self.hypothesis_count * len(action_set)
        check_limit("hypotheses × offered actions", comparison_count, MAX_COMPARISONS)
        action_columns = sparse.csr_array(self._actions[action_set].T)
        chunk_size = max(1, _MAX_CHUNK_ENTRIES // len(action_set))
        chunks = []
        for start in range(0, self.hypothesis_count, chunk_size):
            chunk = self._compare_actions(
                self._hypotheses[start : start + chunk_size], action_columns
            )
            chunks.append(chunk._replace(hypothesis_indices=chunk.hypothesis_indices + start))
        return ArgmaxSet(*map(np.concatenate, zip(*chunks, strict=True)))

    def create_state(self, setup: ProblemSetup) -> FiniteLinearState:
        """Return a state for the contexts of `setup` that updates the statistics in place."""
        state_class = FiniteLinearInformationState if setup.uses_kl else FiniteLinearState
        if self._is_noiseless:
            state_class = NoiselessState
        return state_class(
            **{name: getattr(self, name) for name in self.statistics},
            estimates_noise=self.estimates_noise and self.needs_refit,
            cache_level=np.array([CACHE_EMPTY]),
            total_weight=np.array([1.0]),
            model=self._model,
            groups=self._get_or_build(setup.structure, self._build_groups),
            restricted=allocate_restricted_groups(self.hypothesis_count, setup),
            workspace=allocate_workspace(self._model, self.hypothesis_count, setup.uses_kl),
        )

    def _get_evidence_lengths(self, has_external_outcomes: bool, forgets: bool) -> dict[str, int]:
        estimates_noise = self.estimates_noise and has_external_outcomes
        has_conflicts = self._is_noiseless and (has_external_outcomes or forgets)
        needs_refit = estimates_noise or has_conflicts or forgets
        return {
            "log_likelihoods": self.hypothesis_count * needs_refit,
            "conflict_weights": self.hypothesis_count * has_conflicts,
            "outcome_counts": self.action_count * (estimates_noise or forgets),
            **dict.fromkeys(SAMPLE_STATISTICS, self.action_count * estimates_noise),
        }

    def _compare_actions(
        self, hypotheses: sparse.csr_array, action_columns: sparse.csr_array
    ) -> ArgmaxSet:
        def compute_errors(rows: IntArray) -> FloatArray:
            magnitudes = abs(hypotheses[rows]) @ abs(action_columns)
            return self._model.relative_error * magnitudes.toarray()

        means = (hypotheses @ action_columns).toarray()
        return find_argmax_set(means, self._model.max_rounding_error, compute_errors)

    def _build_groups(self, action_sets: list[IntArray]) -> OptimalActionGroups:
        argmax_sets = [self.find_optimal_actions(action_set) for action_set in action_sets]
        return group_hypotheses(argmax_sets, action_sets)
