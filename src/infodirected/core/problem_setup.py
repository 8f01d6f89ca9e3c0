"""What a runner tells a belief and a policy before the first round."""

from typing import NamedTuple

from infodirected.core.contexts import FeedbackStructure

DEFAULT_RECENT_COUNT = 32
MAX_RECENT_COUNT = 10_000


class ProblemSetup(NamedTuple):
    """The sizes and options from which states allocate their workspaces, once.

    Attributes:
        structure: Contexts and feedback graph.
        has_round_features: Whether every round brings the features of its own actions.
        has_restrictions: Whether a round may make only part of its context's actions available.
        horizon: Number of rounds, or None if it is unknown.
        recent_count: With round features, the number of rounds that stand in for the distribution
            of contexts.
        has_pending_actions: Whether a round may begin before earlier outcomes have arrived.
        slate_size: Number of arms that a round selects.
        uses_kl: Whether the state must be able to compute the mutual information.
        target_count: The maximum number of contexts that the state receives in `add_target`.
    """

    structure: FeedbackStructure
    has_round_features: bool = False
    has_restrictions: bool = False
    horizon: int | None = None
    recent_count: int = DEFAULT_RECENT_COUNT
    has_pending_actions: bool = False
    slate_size: int = 1
    uses_kl: bool = False
    target_count: int = 0

    @property
    def action_capacity(self) -> int:
        """The maximum number of actions in a round."""
        return len(self.structure.observed_arm_starts) - 1
