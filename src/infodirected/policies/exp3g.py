"""Exp3.G, of Alon, Cesa-Bianchi, Dekel and Koren (COLT 2015), Algorithm 1 and Theorem 2."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from infodirected import graphs
from infodirected.core.belief import Belief
from infodirected.core.policy import FiniteHorizonPolicy
from infodirected.core.problem_setup import ProblemSetup
from infodirected.policies.exp3g_state import (
    ARM_STATISTICS,
    SCALAR_STATISTICS,
    Exp3GState,
    allocate_workspace,
)
from infodirected.utils.array_types import BoolArray, FloatArray
from infodirected.utils.validation import check_argument, check_choice, validate_number

_TUNINGS = None, "strong", "weak"


@dataclass(frozen=True)
class Exp3G(FiniteHorizonPolicy):
    """Exponential weights on a feedback graph, with forced exploration.

    It samples from (1 − γ)·q + γ·u, where u is uniform on an exploration set, and q(a) ∝
    exp(−η·L(a)). L(a) sums the arm's observed losses, each divided by the probability of observing
    it. With contexts, q and u are restricted to each context's actions, and that probability is
    over contexts too. It ignores the prior, and supports any belief whose outcomes are rewards.

    Args:
        horizon: The number of rounds T. `simulate` defaults to its own; `Agent` requires it.
        tuning: "strong" explores all K arms, with γ = (βT)^(−1/2) and η = 2γ, for regret of order
            √T. "weak" explores a dominating set, with γ = (δ ln K / T)^(1/3) and η = γ²/δ, for
            order T^(2/3). The default is "weak" if some arm is weakly observable. The independence
            number β and the domination number δ are greedy estimates, and γ is at most ½.
        min_reward: The reward that has loss 1.
        max_reward: The reward that has loss 0. The analysis assumes rewards between the two.

    Raises:
        ValueError: If an argument is invalid.
    """

    tuning: str | None = None
    min_reward: float = 0
    max_reward: float = 1
    supports_slates = False
    supports_revision = False
    statistics = *ARM_STATISTICS, *SCALAR_STATISTICS

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("tuning", self.tuning, _TUNINGS)
        check_argument(
            validate_number("min_reward", self.min_reward)
            < validate_number("max_reward", self.max_reward),
            f"min_reward must be below max_reward={self.max_reward}; got {self.min_reward}",
        )

    def create_state(self, belief: Belief, setup: ProblemSetup) -> Exp3GState:
        """Return a state for the graph and the horizon of `setup`.

        Raises:
            ValueError: If the horizon is unknown, the actions change in each round, or the outcomes
                of `belief` are not rewards.
        """
        reason = "it requires outcomes that are rewards, and here they are indices"
        self.check_compatibility(belief.has_reward_outcomes(), belief, reason)
        has_fixed_actions = belief.takes_context_vector or not setup.has_round_features
        reason = "it requires fixed actions, so a round cannot bring features"
        self.check_compatibility(has_fixed_actions, belief, reason)
        structure = setup.structure
        arms, starts = structure.observed_arms, structure.observed_arm_starts
        count = setup.action_capacity
        adjacency = sparse.csr_array((np.ones(len(arms)), arms, starts), (count, count))
        is_explored, exploration_rate, learning_rate = self._compute_tuning(
            adjacency, self.get_horizon(setup)
        )
        return Exp3GState(
            exploration_rate=exploration_rate,
            learning_rate=learning_rate / (self.max_reward - self.min_reward),
            min_reward=float(self.min_reward),
            max_reward=float(self.max_reward),
            **{name: np.zeros(count) for name in ARM_STATISTICS},
            **{name: np.zeros(1) for name in SCALAR_STATISTICS},
            has_weights=np.zeros(1, np.bool_),
            workspace=allocate_workspace(structure, adjacency, is_explored),
        )

    def record_cancellations(self, state: Exp3GState, counts: FloatArray) -> None:
        """Tell `state` that each arm has these `counts` of pending outcomes that will not come."""
        state.cancelled_counts[...] += counts
        state.seen_pulls[...] -= counts

    def _compute_tuning(
        self, adjacency: sparse.csr_array, horizon: int
    ) -> tuple[BoolArray, float, float]:
        """Return a mask of the exploration set, γ and η."""
        arm_count = adjacency.shape[0]
        is_weak = graphs.find_weakly_observable_arms(adjacency)
        if self.tuning == "strong" or not (self.tuning or is_weak.any()):
            independence_number = graphs.build_independent_set(adjacency).sum()
            rate = min(1 / math.sqrt(horizon * float(independence_number)), 0.5)
            return np.ones(arm_count, np.bool_), rate, 2 * rate
        is_required = is_weak if is_weak.any() else adjacency.sum(axis=0) > 0
        is_explored = graphs.build_dominating_set(adjacency, is_required)
        domination_number = max(int(is_explored.sum()), 1)
        rate = min(math.cbrt(domination_number * math.log(arm_count) / horizon), 0.5)
        return is_explored, rate, rate**2 / domination_number
