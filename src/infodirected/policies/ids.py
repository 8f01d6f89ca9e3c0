"""Information-directed sampling, conditional on one context or marginal over all contexts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from infodirected.core.assessment import (
    check_information,
)
from infodirected.core.belief import Belief
from infodirected.core.belief_state import (
    SupportsAssessment,
    SupportsCandidates,
    SupportsPendingActions,
    SupportsTargets,
)
from infodirected.core.policy import Policy
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.ratio import (
    check_ratio_parameters,
)
from infodirected.policies.candidate_search import CandidateIDSState
from infodirected.policies.context_targets import FixedTargetsIDSState, RecentTargetsIDSState
from infodirected.policies.ids_state import IDSState, RecentRoundsIDSState, allocate_workspace
from infodirected.policies.recent_contexts import (
    allocate_recent_contexts,
    list_rounds,
    store_round,
)
from infodirected.policies.slate_ids import SlateIDSState
from infodirected.utils.array_types import FloatMatrix
from infodirected.utils.validation import check_argument, check_choice

TARGETS = "action", "policy", "contexts", "parameter"


@dataclass(frozen=True)
class IDS(Policy):
    """Information-directed sampling (Russo and Van Roy, 2014).

    Samples from the distribution π over the round's actions that minimizes the information ratio
    max(0, π·regret − slack)^power / π·gain. With contexts, this is conditional IDS (Hao et al.,
    equation 4.2). It supports every belief.

    Args:
        information: "kl" for the mutual information, or "variance" for the variance gain.
            Defaults to "kl" for `BetaBernoulli` and `Finite` if that is exact for the problem, and
            otherwise to "variance".
        power: Exponent of the regret, greater than 1.
        slack: Non-negative amount subtracted from the expected regret.
        target: What the gain is about, given several contexts. "action": the current context's
            optimal action. "contexts": each context's optimal action, on average. "parameter": θ.
            "policy": the optimal policy for the finite beliefs, and otherwise as "contexts".
        discount_pending: Whether outcomes that are still to come reduce an action's gain, which
            spreads a batch over the actions. With nothing pending it has no effect.

    Raises:
        ValueError: If an argument is invalid.
    """

    information: str | None = None
    power: float = 2
    slack: float = 0
    target: str = "action"
    discount_pending: bool = True
    averages_contexts: ClassVar[bool] = False
    required_capabilities = (SupportsAssessment,)
    pending_capabilities = (SupportsPendingActions,)

    def __post_init__(self) -> None:
        check_ratio_parameters(self.power, self.slack)
        check_argument(
            np.isscalar(self.discount_pending) and self.discount_pending in (True, False),
            f"discount_pending must be True or False; got {self.discount_pending!r}",
        )
        if self.information is not None:
            check_information(self.information)
        check_choice("target", self.target, TARGETS)

    def _resolve_target(self, belief: Belief, setup: ProblemSetup) -> str:
        """Return what the gain is about. With one context, every target is its optimal action."""
        if len(setup.structure.weights) == 1 and not self._can_average_features(belief):
            return "action"
        is_approximate = self.target == "policy" and not belief.enumerates_policies
        return "contexts" if is_approximate else self.target

    def _can_average_features(self, belief: Belief) -> bool:
        return self.averages_contexts and belief.feature_count > 0

    def _get_slot_count(self, setup: ProblemSetup) -> int:
        return setup.recent_count * (self.averages_contexts and setup.has_round_features)

    def complete_setup(self, belief: Belief, setup: ProblemSetup) -> ProblemSetup:
        """Return `setup` with the gain and the target that `belief` must support."""
        target = self._resolve_target(belief, setup)
        return setup._replace(
            uses_kl=self.uses_kl(belief, setup),
            # The finite beliefs answer queries for those targets as they do for restricted rounds.
            has_restrictions=setup.has_restrictions or target in ("contexts", "parameter"),
            target_count=self._get_slot_count(setup) * (target == "contexts"),
        )

    def uses_kl(self, belief: Belief, setup: ProblemSetup) -> bool:
        """Return whether the gain is the mutual information, for `belief` and `setup`.

        Raises:
            ValueError: If `information` is "kl", and that is not exact for the problem.
        """
        targets_policy = self._resolve_target(belief, setup) in ("policy", "parameter")
        is_exact = (
            belief.has_exact_kl(targets_policy)
            and not setup.structure.has_graph()
            and setup.slate_size == 1
        )
        reason = "information='kl' is not exact on this problem, so use 'variance'"
        self.check_compatibility(is_exact or self.information != "kl", belief, reason)
        return self.information == "kl" or (
            self.information is None and is_exact and belief.defaults_to_kl
        )

    def get_required_capabilities(self, belief: Belief, setup: ProblemSetup) -> list[type]:
        """Return the capabilities that `choose` uses on `belief` under `setup`."""
        capabilities = super().get_required_capabilities(belief, setup)
        # An agent compiles now what it needs if a later round has features.
        may_have_features = setup.has_round_features or setup.horizon is None
        if may_have_features and self._can_average_features(belief):
            capabilities += [SupportsTargets] * (self._resolve_target(belief, setup) == "contexts")
        return capabilities + [SupportsCandidates] * _searches_candidates(belief, setup)

    def create_state(self, belief: Belief, setup: ProblemSetup) -> IDSState:
        """Return a state with a workspace for `belief` and `setup`."""
        slot_count = self._get_slot_count(setup)
        can_average_features = self._can_average_features(belief)
        target = self._resolve_target(belief, setup)
        if can_average_features and setup.horizon is None:
            # An agent calls it from Python, to move its rounds to a larger buffer: compile it now.
            store_round(allocate_recent_contexts(1, 1, 1), 0, np.zeros((1, 1)), np.arange(1))
        state_class = RecentRoundsIDSState if can_average_features else IDSState
        if target == "contexts":
            state_class = RecentTargetsIDSState if can_average_features else FixedTargetsIDSState
        if _searches_candidates(belief, setup):
            state_class = CandidateIDSState
        if setup.slate_size > 1:
            is_conditional = self.target == "action" and not self.averages_contexts
            reason = "with slate_size and contexts, only IDS(target='action') is available"
            self.check_compatibility(
                is_conditional or len(setup.structure.weights) == 1, belief, reason
            )
            state_class = SlateIDSState
        return state_class(
            averages_contexts=self.averages_contexts,
            uses_kl=setup.uses_kl,
            targets_policy=target in ("policy", "parameter"),
            targets_parameter=target == "parameter",
            has_independent_arms=belief.has_independent_arms,
            takes_context_vector=belief.takes_context_vector,
            discounts_pending=bool(self.discount_pending),
            power=float(self.power),
            slack=float(self.slack),
            stored_round_count=np.zeros(1, np.int64),
            recent=allocate_recent_contexts(
                slot_count, setup.action_capacity, belief.feature_count
            ),
            workspace=allocate_workspace(setup, slot_count),
        )

    def get_recent_features(self, state: IDSState) -> list[FloatMatrix]:
        """Return the features of the past rounds that `state` averages over, oldest first."""
        tables = list_rounds(state.recent, int(state.stored_round_count[0]))
        return [table[:1].copy() for table in tables] if state.takes_context_vector else tables

    def add_recent_features(self, state: IDSState, features: FloatMatrix) -> None:
        """Add a round with these `features` to those that `state` averages over."""
        if len(state.recent.multiplicities):
            if state.takes_context_vector:  # only one row was kept
                features = np.tile(features[0], (state.recent.features.shape[1], 1))
            store_round(
                state.recent, state.stored_round_count[0], features, np.arange(len(features))
            )
            state.stored_round_count[0] += 1


def _searches_candidates(belief: Belief, setup: ProblemSetup) -> bool:
    """Return whether IDS can skip actions. A restriction or a discount needs all their values."""
    is_plain = not (setup.has_restrictions or setup.has_pending_actions)
    return is_plain and belief.lists_candidates(setup)


@dataclass(frozen=True)
class ContextualIDS(IDS):
    """Contextual information-directed sampling (Hao et al., equation 4.3).

    Minimizes max(0, E[regret] − slack)^power / E[gain], where the expectations are over both
    contexts and actions. With one context, it equals `IDS`. It supports every belief. Kirschner,
    Lattimore and Krause (2020) proposed the rule, in a frequentist form.

    Args:
        information: "kl" for the mutual information, or "variance" for the variance gain.
            Defaults to "kl" for `BetaBernoulli` and `Finite` if that is exact for the problem, and
            otherwise to "variance".
        power: Exponent of the regret, greater than 1.
        slack: Non-negative amount subtracted from the expected regret.
        target: As in `IDS`.
        discount_pending: As in `IDS`.

    Raises:
        ValueError: If an argument is invalid.
    """

    target: str = "policy"
    averages_contexts: ClassVar[bool] = True
