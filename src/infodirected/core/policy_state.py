"""What compiled code can ask of a policy, as one Protocol for each capability."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator

from infodirected.core.belief_state import BELIEF_INTERFACE, BeliefState
from infodirected.core.contexts import build_feedback_structure
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo, allocate_round_info
from infodirected.jit.dispatch import InterfaceType
from infodirected.jit.pinning import Pinned
from infodirected.utils.array_types import FloatArray


class Report(NamedTuple):
    """A policy's diagnostics of one round. Each field has one entry per action of `turn.offered`.

    Attributes:
        probabilities: The probability of each action, over all of the policy's randomness. It
            starts as the output of `choose`.
        regret: Expected regret. It starts as NaN.
        gain: Information gain. It starts as NaN.
    """

    probabilities: FloatArray
    regret: FloatArray
    gain: FloatArray


@runtime_checkable
class SupportsChoice(Protocol):
    """A policy state that selects actions. Every policy has this capability."""

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write the `probabilities` of the actions `turn.offered`, given `belief` and `rng`."""


@runtime_checkable
class SupportsSampling(Protocol):
    """A policy state that can select an action without writing every action's probability."""

    def sample_action(self, belief: BeliefState, turn: RoundInfo, rng: Generator) -> int:
        """Return the index in `turn.offered` of a draw from `choose(belief, turn, rng, ...)`."""


@runtime_checkable
class SupportsReport(Protocol):
    """A policy state that has diagnostics, or that uses randomness inside `choose`."""

    def report_into(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, report: Report
    ) -> float:
        """Complete `report` after `choose(belief, turn, rng, ...)`; return its ratio, or NaN."""


@runtime_checkable
class SupportsFeedback(Protocol):
    """A policy state that learns from outcomes, apart from the belief."""

    def update(self, arm: int, action_features: FloatArray, outcome: float) -> None:
        """Receive `outcome` of `arm`, which has `action_features`, after the belief has."""


class PolicyState(SupportsChoice, SupportsSampling, SupportsReport, SupportsFeedback, Protocol):
    """Any policy state. A runner calls only the capabilities that the state has."""


def _create_interface() -> InterfaceType:
    setup = ProblemSetup(build_feedback_structure(1))
    round_type = Pinned(allocate_round_info(setup, np.empty((1, 0)), np.ones(1))).state_type
    return InterfaceType(PolicyState, {BeliefState: BELIEF_INTERFACE, RoundInfo: round_type})


POLICY_INTERFACE = _create_interface()
