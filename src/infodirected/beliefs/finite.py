"""An exact posterior over finitely many hypotheses, with finitely many outcomes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infodirected.beliefs.finite_hypotheses import FiniteHypothesisBelief
from infodirected.beliefs.finite_state import FiniteModel, FiniteState, allocate_workspace
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.optimal_actions import (
    ArgmaxSet,
    compute_relative_error,
    find_argmax_set,
    group_hypotheses,
)
from infodirected.information.restricted_groups import allocate_restricted_groups
from infodirected.utils.array_types import FloatArray, IntArray
from infodirected.utils.validation import (
    check_label_order,
    check_limit,
    validate_distribution,
    validate_float_array,
    validate_integer,
)

MAX_ENTRIES = 10**8


class Finite(FiniteHypothesisBelief):
    """An exact posterior over finitely many hypotheses, with finitely many outcomes.

    An outcome is reported by its index y, and `truth=` is the index of a hypothesis. Both the KL
    gain and the variance gain are exact.

    Args:
        prior: Probability of each hypothesis, shape (hypotheses,).
        likelihood: `likelihood[h, a, y]` is the probability that action a has outcome y under
            hypothesis h. Shape (hypotheses, actions, outcomes), with at most 10⁸ entries.
        rewards: `rewards[a, y]` is the reward of outcome y of action a. Shape (actions, outcomes).

    Attributes:
        means: Mean reward of each action under each hypothesis, shape (hypotheses, actions).

    Raises:
        ValueError: If the shapes disagree, a value is not finite, `likelihood` is too large, or
            `prior` or some `likelihood[h, a]` is not a probability distribution.
    """

    has_discrete_outcomes = True
    defaults_to_kl = True

    def __init__(self, prior: ArrayLike, likelihood: ArrayLike, rewards: ArrayLike) -> None:
        super().__init__(prior)
        check_limit("the size of likelihood", getattr(likelihood, "size", 0), MAX_ENTRIES)
        self.likelihood = validate_distribution(
            "likelihood", likelihood, self.hypothesis_count, None, None
        )
        self.rewards = validate_float_array("rewards", rewards, *self.likelihood.shape[1:])
        self.action_count = len(self.rewards)
        self.means = np.einsum("hay,ay->ha", self.likelihood, self.rewards)

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments that reproduce the current posterior."""
        return {"prior": self.posterior, "likelihood": self.likelihood, "rewards": self.rewards}

    def has_reward_outcomes(self) -> bool:
        """Return whether the reward of each outcome is its index."""
        return bool((self.rewards == np.arange(self.rewards.shape[1])).all())

    def has_exact_kl(self, targets_policy: bool = False) -> bool:
        """Return True: the KL gain is exact for either value of `targets_policy`."""
        return True

    def compute_true_means(self, truth: Any) -> FloatArray:
        """Return the mean rewards under hypothesis `truth`, followed by `truth` itself."""
        return np.append(self.means[self._validate_truth(truth)], truth)

    def check_outcome(self, outcome: float) -> None:
        """Raise ValueError unless `outcome` is an index into `likelihood[h, a]`."""
        max_outcome = self.rewards.shape[1] - 1
        validate_integer("outcome (an index into likelihood[h, a])", outcome, 0, max_outcome)

    def append_action(self, likelihood: ArrayLike, rewards: ArrayLike) -> Self:
        """Return a belief with one more action.

        Args:
            likelihood: Its outcome probabilities, shape (hypotheses, outcomes).
            rewards: The reward of each of its outcomes, shape (outcomes,).

        Raises:
            ValueError: If an argument is invalid, or the likelihood would be too large.
        """
        check_label_order(likelihood=(likelihood, 1), rewards=(rewards, 0))
        outcome_count = self.rewards.shape[1]
        table = validate_distribution(
            "likelihood", likelihood, self.hypothesis_count, outcome_count
        )
        row = validate_float_array("rewards", rewards, outcome_count)
        check_limit("the size of likelihood", self.likelihood.size + table.size, MAX_ENTRIES)
        added_counts = np.zeros(outcome_count if len(self.outcome_counts) else 0)
        return self.copy().replace_attributes(
            likelihood=np.concatenate([self.likelihood, table[:, None]], axis=1),
            rewards=np.vstack([self.rewards, row]),
            means=np.column_stack([self.means, np.einsum("hy,y->h", table, row)]),
            action_count=self.action_count + 1,
            outcome_counts=np.append(self.outcome_counts, added_counts),
            _cache={},
        )

    def get_state_constants(self) -> tuple[object, ...]:
        """Return the arrays that determine the state's model."""
        return self.likelihood, self.rewards

    def get_posterior_arrays(self) -> dict[str, np.ndarray]:
        """Return the statistics, and the normalized `posterior`."""
        return super().get_posterior_arrays() | {"posterior": self.posterior}

    def create_state(self, setup: ProblemSetup) -> FiniteState:
        """Return a state for the contexts of `setup` that updates the statistics in place."""
        return FiniteState(
            **self.get_posterior_arrays(),
            model=self._get_or_build(setup.structure, self._build_model),
            restricted=allocate_restricted_groups(self.hypothesis_count, setup),
            workspace=allocate_workspace(*self.rewards.shape),
        )

    def _get_evidence_lengths(self, has_external_outcomes: bool, forgets: bool) -> dict[str, int]:
        length = self.hypothesis_count * (has_external_outcomes or forgets)
        return {
            "log_likelihoods": length,
            "conflict_weights": length,
            "outcome_counts": self.rewards.size * forgets,
        }

    def _build_model(self, action_sets: list[IntArray]) -> FiniteModel:
        reward_errors = compute_relative_error(self.rewards.shape[1]) * np.abs(self.rewards)
        errors = np.einsum("hay,ay->ha", self.likelihood, reward_errors)
        max_error = float(errors.max())

        def find_optimal_actions(action_set: IntArray) -> ArgmaxSet:
            return find_argmax_set(
                self.means[:, action_set], max_error, lambda rows: errors[np.ix_(rows, action_set)]
            )

        return FiniteModel(
            likelihood=self.likelihood,
            flat_likelihood=self.likelihood.reshape(self.hypothesis_count, -1),
            rewards=self.rewards,
            means=self.means,
            rounding_errors=errors,
            max_rounding_error=max_error,
            descending_order=np.ascontiguousarray(np.argsort(-self.means.T, axis=1)),
            groups=group_hypotheses(list(map(find_optimal_actions, action_sets)), action_sets),
        )
