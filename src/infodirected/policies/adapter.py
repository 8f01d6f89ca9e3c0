"""The adapter for user-defined policies."""

import copy
import inspect
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from numba.extending import register_jitable
from numpy.random import Generator

from infodirected.core.belief import Belief
from infodirected.core.belief_state import BeliefState
from infodirected.core.policy import Policy
from infodirected.core.policy_state import Report, SupportsChoice, SupportsReport
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.information.action_values import assess_round
from infodirected.information.ratio import minimize_ratio
from infodirected.jit.decorators import jit_kernel
from infodirected.jit.pinning import combine_state_classes
from infodirected.numerics.simd_math import fill_zeros
from infodirected.utils.array_types import FloatArray


@runtime_checkable
class UserPolicyWithUpdate(Protocol):
    """A user's policy that receives outcomes. The third parameter may be left out."""

    def update(self, arm: int, outcome: float, action_features: FloatArray) -> None:
        """Receive `outcome` of `arm`, whose feature vector is `action_features`."""


def as_policy(candidate: Policy | SupportsChoice) -> Policy:
    """Return `candidate` if it is a `Policy`, and otherwise wrap it in a `PolicyAdapter`.

    Raises:
        ValueError: If `candidate` is a class, or has no `choose` method.
    """
    if isinstance(candidate, type):
        raise ValueError(f"policy must be an instance: write {candidate.__name__}()")
    if isinstance(candidate, Policy):
        return candidate
    if isinstance(candidate, SupportsChoice):
        return PolicyAdapter(candidate)
    raise ValueError(
        "policy must be a built-in policy, or an object with the method "
        f"choose(belief, turn, rng, probabilities); got {type(candidate).__name__}"
    )


@dataclass(frozen=True)
class PolicyAdapter(Policy):
    """A `Policy` that delegates to a user-defined object.

    Args:
        rule: An object with `choose`, and optionally `report_into` and `update`.
    """

    rule: SupportsChoice
    supports_slates = False

    @property
    def name(self) -> str:
        """The class name of the wrapped object."""
        return type(self.rule).__name__

    def copy(self) -> PolicyAdapter:
        """Return a deep copy, because the wrapped object may mutate itself."""
        return copy.deepcopy(self)

    def create_state(self, belief: Belief, setup: ProblemSetup) -> PolicyAdapterState:
        """Return a state with the capabilities of `rule`, for any `belief` and `setup`.

        Raises:
            ValueError: If `rule.update` does not take two or three arguments.
        """
        mixins: list[type] = [_ReportMixin] if isinstance(self.rule, SupportsReport) else []
        if isinstance(self.rule, UserPolicyWithUpdate):
            signature = inspect.signature(self.rule.update)
            if len(signature.parameters) not in _UPDATE_MIXINS:
                raise ValueError(
                    f"{self.name}.update must take (arm, outcome) or "
                    f"(arm, outcome, action_features); got {signature}"
                )
            mixins.append(_UPDATE_MIXINS[len(signature.parameters)])
        return combine_state_classes(PolicyAdapterState, *mixins)(self.rule)

    def __repr__(self) -> str:
        return repr(self.rule)


class PolicyAdapterState(NamedTuple):
    """The state of `PolicyAdapter`. It validates the probabilities that the policy writes.

    Attributes:
        inner: The user-defined policy.
    """

    inner: Any

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Zero `probabilities`, then call `inner.choose(belief, turn, rng, probabilities)`."""
        fill_zeros(probabilities)
        self.inner.choose(belief, turn, rng, probabilities)
        if not _is_distribution(probabilities):
            raise ValueError("choose must write non-negative probabilities that sum to 1")


class WarmUpPolicy:
    """Replaces a plain Python policy for one round, to compile the kernels that it may call."""

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn`, after each query of `belief`, with `rng`."""
        belief.draw_into(rng, turn.desk.scores)
        belief.means_into(rng, turn.desk.scores)
        regret, gain, _ = assess_round(belief, turn, rng)
        probabilities[:] = minimize_ratio(regret, gain).probabilities


class _ReportMixin:
    inner: Any

    def report_into(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, report: Report
    ) -> float:
        ratio = _convert_ratio(self.inner.report_into(belief, turn, rng, report))
        if not _is_distribution(report.probabilities):
            raise ValueError("report_into must leave non-negative probabilities that sum to 1")
        return ratio


class _UpdateMixin:
    inner: Any

    def update(self, arm: int, action_features: FloatArray, outcome: float) -> None:
        self.inner.update(arm, outcome)


class _UpdateWithFeaturesMixin:
    inner: Any

    def update(self, arm: int, action_features: FloatArray, outcome: float) -> None:
        self.inner.update(arm, outcome, action_features.copy())


_UPDATE_MIXINS = {2: _UpdateMixin, 3: _UpdateWithFeaturesMixin}  # by parameter count


@jit_kernel
def _is_distribution(probabilities: FloatArray) -> bool:
    total = 0.0
    for probability in probabilities:
        total += probability if probability >= 0 else math.nan
    return abs(total - 1) < 1e-6


@register_jitable
def _convert_ratio(ratio: float | None) -> float:
    if ratio is None:
        return math.nan
    return float(ratio)
