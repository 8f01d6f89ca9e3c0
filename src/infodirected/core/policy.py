"""The base class of policies."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from infodirected.core.belief import Belief
from infodirected.core.policy_state import SupportsChoice
from infodirected.core.problem_setup import ProblemSetup
from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.numerics.maxima import find_maximum, find_order_statistic, skip_values_below
from infodirected.numerics.simd_math import fill_zeros
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import check_argument, validate_integer

# Relative tolerance, so that sums that differ only in their order of addition tie.
_SCORE_TIE_TOLERANCE = 1e-13
_MIN_VECTORIZED_LENGTH = 32


class Policy(ABC):
    """A rule that maps a posterior to a distribution over actions.

    A policy stores its parameters. `create_state` returns a NamedTuple that owns the policy's
    workspace, and implements the Protocols of `core.policy_state`. The top-level arrays of a
    state are restored between trials.

    Attributes:
        required_capabilities: The Protocols of `core.belief_state` that `choose` uses.
        report_capabilities: The further ones that `report_into` uses.
        pending_capabilities: The further ones that `choose` uses if outcomes are pending.
        supports_slates: Whether `choose` writes inclusion probabilities for `turn.slate_size`.
        supports_revision: Whether an agent with this policy may revise an outcome.
        supported_beliefs: The advice that ends the error for a belief that lacks a capability.
        statistics: Names of the state's vectors that a saved agent needs in order to resume. When
            actions are added, the new entries keep their initial values.
    """

    required_capabilities: ClassVar[tuple[type, ...]] = ()
    report_capabilities: ClassVar[tuple[type, ...]] = ()
    pending_capabilities: ClassVar[tuple[type, ...]] = ()
    supports_slates: ClassVar[bool] = True
    supports_revision: ClassVar[bool] = True
    supported_beliefs: ClassVar[str] = ""
    statistics: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def create_state(self, belief: Belief, setup: ProblemSetup) -> SupportsChoice:
        """Return a state for `belief` and `setup`, or raise ValueError if they are unsupported."""

    def complete_setup(self, belief: Belief, setup: ProblemSetup) -> ProblemSetup:
        """Return `setup` with the options that `choose` needs of the state of `belief`."""
        return setup

    def get_required_capabilities(self, belief: Belief, setup: ProblemSetup) -> list[type]:
        """Return the capabilities that `choose` uses on `belief` under `setup`."""
        return [*self.required_capabilities, *self.pending_capabilities * setup.has_pending_actions]

    def get_recent_features(self, state: Any) -> list[FloatMatrix]:
        """Return the features of the past rounds that `state` remembers, oldest first."""
        return []

    def add_recent_features(self, state: Any, features: FloatMatrix) -> None:  # noqa: B027
        """Give a new `state` the `features` of one round of `get_recent_features`."""

    def record_cancellations(self, state: Any, counts: FloatArray) -> None:  # noqa: B027
        """Tell `state` that each arm has these `counts` of pending outcomes that will not come."""

    def copy(self) -> Policy:
        """Return a policy that a trial may mutate. Immutable policies return themselves."""
        return self

    @property
    def name(self) -> str:
        """The class name, for messages and labels."""
        return type(self).__name__

    def check_compatibility(self, condition: object, belief: Belief, reason: str) -> None:
        """Unless `condition` holds, raise a ValueError naming this policy, `belief`, `reason`."""
        check_argument(condition, f"policy {self.name} cannot use belief {belief.name}: {reason}")


@dataclass(frozen=True)
class FiniteHorizonPolicy(Policy):
    """A policy that needs the `horizon`, which defaults to that of `simulate`."""

    horizon: int | None = None

    def __post_init__(self) -> None:
        if self.horizon is not None:
            validate_integer("horizon", self.horizon, 1, 2**53)

    def get_horizon(self, setup: ProblemSetup) -> int:
        """Return `horizon`, or else that of `setup`. Raise ValueError if both are None."""
        horizon = self.horizon or setup.horizon
        if horizon is None:
            raise ValueError(f"horizon is missing: an Agent needs {self.name}(horizon=...)")
        return int(horizon)


@jit_inline
def favour_best(scores: FloatArray, offered: IntArray, probabilities: FloatArray) -> None:
    """Write the uniform distribution over the available actions with the maximum score.

    Scores within a relative tolerance of 1e-13 of the maximum tie. Both Python and compiled
    code can call this function.

    Args:
        scores: Score of every action, available or not, shape (actions,).
        offered: Indices of the available actions.
        probabilities: Output array, with one entry per action of `offered`.

    Raises:
        ValueError: If `probabilities` and `offered` differ in length, or an action of `offered`
            is not an index of `scores`.
    """
    if len(probabilities) != len(offered):
        raise ValueError("probabilities must have an entry for each offered action")
    max_score = -math.inf
    for action in offered:
        if not 0 <= action < len(scores):
            raise ValueError("scores must have an entry for every action, offered or not")
        if scores[action] > max_score:
            max_score = scores[action]
    threshold = _compute_tie_threshold(max_score)
    tie_count = 0
    for i in range(len(offered)):
        is_maximal = scores[offered[i]] >= threshold
        probabilities[i] = is_maximal
        tie_count += is_maximal
    if tie_count > 1:
        for i in range(len(offered)):
            probabilities[i] *= 1 / tie_count


@jit_inline
def _compute_tie_threshold(max_score: float) -> float:
    return max_score - _SCORE_TIE_TOLERANCE * abs(max_score) if max_score < math.inf else max_score


@jit_kernel
def select_maxima(
    scores: FloatArray, offered: IntArray, slate_size: int, probabilities: FloatArray
) -> None:
    """Do as `favour_best`, for the `slate_size` largest `scores` of a round's `offered` actions.

    `probabilities` receives inclusion probabilities, so the actions that tie for last share theirs.
    """
    if slate_size > 1:
        boundary = find_order_statistic(scores, offered, probabilities[:slate_size])
        threshold = _compute_tie_threshold(boundary)
        higher_count = tie_count = 0
        for action in offered:
            is_higher = _compute_tie_threshold(scores[action]) > boundary
            higher_count += is_higher
            tie_count += not is_higher and scores[action] >= threshold
        for i in range(len(offered)):
            score = scores[offered[i]]
            share = (slate_size - higher_count) / tie_count if score >= threshold else 0.0
            probabilities[i] = 1.0 if _compute_tie_threshold(score) > boundary else share
        return
    if len(offered) >= _MIN_VECTORIZED_LENGTH and offered[-1] - offered[0] < len(offered):
        values = scores[offered[0] : offered[-1] + 1]
        threshold = _compute_tie_threshold(find_maximum(values))
        index = skip_values_below(values, threshold)
        later_values = values[index + 1 :]
        if index < len(values) and skip_values_below(later_values, threshold) == len(later_values):
            fill_zeros(probabilities)
            probabilities[index] = 1.0
            return
    favour_best(scores, offered, probabilities)
