"""Independent Bernoulli arms with Beta posteriors."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infodirected.beliefs.beta_bernoulli_state import BetaSlateState, BetaState, allocate_tables
from infodirected.core.belief import Belief, append_arms
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.independent_arms import (
    allocate_workspace,
)
from infodirected.information.quadrature_grid import (
    MAX_ARMS,
    allocate_grid,
)
from infodirected.information.slate_assessment import allocate_slate_workspace
from infodirected.jit.pinning import EmptyState
from infodirected.jit.simd import (
    get_padded_length,
)
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import (
    check_argument,
    check_label_order,
    check_limit,
    validate_float_array,
    validate_number,
)

MIN_PSEUDOCOUNT = 1e-3
MAX_PSEUDOCOUNT = 1e10


class BetaBernoulli(Belief):
    """Independent arms with rewards in {0, 1} and Beta-distributed success probabilities.

    The success probability of arm i has the distribution Beta(a[i], b[i]). Regret and gain ("kl" or
    "variance") are computed by quadrature. In `simulate`, `truth` is the array of success
    probabilities.

    Args:
        a: Success pseudocounts from 1e-3 to 1e10, of shape (arm_count,), for at most 10,000 arms.
        b: Failure pseudocounts, with the same range and shape. a = b = 1 is the uniform prior.

    Raises:
        ValueError: If `a` or `b` has an invalid shape or a value out of range.
    """

    statistics = ("a", "b", "prior_a", "prior_b")
    has_discrete_outcomes = True
    defaults_to_kl = True
    has_independent_arms = True
    has_infallible_updates = True
    has_independent_binary_arms = True

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        check_label_order(a=(a, 0), b=(b, 0))
        self.a = validate_float_array("a", a, None)
        self.b = validate_float_array("b", b, len(self.a))
        self.action_count = len(self.a)
        check_limit("the number of arms", self.action_count, MAX_ARMS)
        for name, counts in self.get_arguments().items():
            invalid = counts[(counts < MIN_PSEUDOCOUNT) | (counts > MAX_PSEUDOCOUNT)]
            if invalid.size:
                raise ValueError(
                    f"{name} must be positive, from {MIN_PSEUDOCOUNT:g} to {MAX_PSEUDOCOUNT:g}; "
                    f"got {invalid[0]}"
                )
        self.prior_a = self.prior_b = np.zeros(0)  # kept only for forgetting

    @property
    def mean(self) -> FloatArray:
        """The posterior means a/(a + b), of shape (arm_count,)."""
        return self.a / (self.a + self.b)

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments of the current posterior."""
        return {"a": self.a, "b": self.b}

    def get_loadable_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments clipped to their maximum, which updates can exceed."""
        arguments = self.get_arguments()
        return {name: counts.clip(max=MAX_PSEUDOCOUNT) for name, counts in arguments.items()}

    def compute_true_means(self, truth: Any) -> FloatArray:
        """Return `truth` as a validated array of mean rewards.

        Args:
            truth: Success probabilities, of shape (arm_count,).

        Raises:
            ValueError: If `truth` has an invalid shape or a value outside [0, 1].
        """
        means = validate_float_array("truth", truth, self.action_count)
        invalid = means[(means < 0) | (means > 1)]
        if invalid.size:
            raise ValueError(f"truth must hold rates from 0 to 1; got {invalid[0]}")
        return means

    def has_exact_kl(self, targets_policy: bool = False) -> bool:
        """Return whether the KL gain is exact, which it is unless `targets_policy` is true."""
        return not targets_policy

    def check_outcome(self, outcome: float) -> None:
        """Raise ValueError unless `outcome` is 0 or 1."""
        if outcome not in (0, 1):
            raise ValueError(f"outcome must be 0 or 1 for BetaBernoulli; got {outcome:g}")

    def check_statistics(self) -> None:
        """Raise ValueError unless every pseudocount is positive and plausible."""
        for name in self.statistics:
            counts = getattr(self, name)
            is_valid = ((counts >= MIN_PSEUDOCOUNT / 2) & (counts < 2**63)).all()
            check_argument(
                is_valid, f"saved array {name!r} must hold positive counts; got {counts}"
            )

    def prepare_for_run(self, has_external_outcomes: bool, forgets: bool) -> Self:
        """Return a copy, which keeps its prior if it `forgets`; ignore `has_external_outcomes`."""
        if forgets and len(self.prior_a):
            return self.copy()
        kept = slice(self.action_count * forgets)
        return self.replace_attributes(prior_a=self.a[kept], prior_b=self.b[kept]).copy()

    def append_action(self, a: float = 1, b: float = 1) -> Self:
        """Return a belief with one more arm, whose prior is Beta(`a`, `b`)."""
        arm = BetaBernoulli([validate_number("a", a)], [validate_number("b", b)])
        check_limit("the number of arms", self.action_count + 1, MAX_ARMS)
        return append_arms(self, arm.prepare_for_run(True, forgets=len(self.prior_a) > 0))

    def get_state_constants(self) -> tuple[object, ...]:
        """Return no constants: the statistics determine the state."""
        return ()

    def create_state(self, setup: ProblemSetup) -> BetaState:
        """Return a state that shares `a` and `b` with this belief, for the slates of `setup`."""
        arm_count = self.action_count
        capacity = get_padded_length(arm_count)
        state_class: Any = BetaState
        extra_workspace: Any = EmptyState()
        if setup.slate_size > 1:
            state_class = BetaSlateState
            extra_workspace = allocate_slate_workspace(arm_count, setup.slate_size)
        return state_class(
            a=self.a,
            b=self.b,
            prior_a=self.prior_a,
            prior_b=self.prior_b,
            grid_context=np.full(1, -1),
            cached_a=np.ones(capacity),
            cached_b=np.ones(capacity),
            cached_log_beta=np.zeros(capacity),
            cached_logit=np.ones(capacity),
            cached_index=np.ones(capacity),
            grid=allocate_grid(arm_count),
            workspace=allocate_workspace(arm_count),
            tables=allocate_tables(arm_count),
            extra_workspace=extra_workspace,
        )
