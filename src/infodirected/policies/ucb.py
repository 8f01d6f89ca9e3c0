"""Upper confidence bound policies, with the indices of Russo and Van Roy's experiments."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from numpy.random import Generator

from infodirected.core.belief import Belief
from infodirected.core.belief_state import (
    BeliefState,
    SupportsQuantiles,
    SupportsUpperBounds,
)
from infodirected.core.policy import Policy, select_maxima
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.jit.decorators import jit_inline
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import validate_number

# Values of `FrequentistUCBState.bonus_type`.
_UCB1_BONUS = 0
_TUNED_BONUS = 1
_MOSS_BONUS = 2


@dataclass(frozen=True)
class BayesUCB(Policy):
    """Select the action whose mean reward has the maximum 1 − 1/t posterior quantile in round t.

    Round 1 uses the median, because the 0 quantile does not distinguish the actions. It supports
    `BetaBernoulli`, `Gaussian`, `Finite`, the Gaussian and logistic regressions, and your own model
    with `compute_quantiles`.
    """

    required_capabilities = (SupportsQuantiles,)

    def create_state(self, belief: Belief, setup: ProblemSetup) -> BayesUCBState:
        """Return the state, which is the same for any `belief` and `setup`."""
        return BayesUCBState()


class BayesUCBState(NamedTuple):
    """The state of `BayesUCB`."""

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn` from the quantiles of `belief`; `rng` is unused."""
        if turn.cursor.is_repeat:
            return
        belief.quantiles_into(1 / max(turn.t, 2), turn.offered, turn.desk.scores)
        select_maxima(turn.desk.scores, turn.offered, turn.slate_size, probabilities)


@dataclass(frozen=True)
class GPUCB(Policy):
    """Select the action with the maximum posterior mean plus √β posterior standard deviations.

    In round t with K actions, β = 2 ln(Kt²π²/6). It supports `Gaussian`, the Gaussian and
    logistic regressions, `NeuralEnsemble`, and your own model with `compute_upper_bounds`.

    Args:
        tuning: If given, β = tuning·ln t instead. Russo and Van Roy's tuned variant uses 0.9.

    Raises:
        ValueError: If `tuning` is negative or not finite.
    """

    tuning: float | None = None
    required_capabilities = (SupportsUpperBounds,)

    def __post_init__(self) -> None:
        if self.tuning is not None:
            validate_number("tuning", self.tuning, 0)

    def create_state(self, belief: Belief, setup: ProblemSetup) -> GPUCBState:
        """Return the coefficients of β for `setup`; `belief` is unused."""
        if self.tuning is None:
            return GPUCBState(
                _compute_intercept(setup.action_capacity), 4.0, setup.has_round_features
            )
        return GPUCBState(0.0, float(self.tuning), False)


@jit_inline
def _compute_intercept(action_count: int) -> float:
    return 2 * math.log(action_count * math.pi**2 / 6)


class GPUCBState(NamedTuple):
    """The state of `GPUCB`.

    Attributes:
        intercept: The value of β in round 1.
        slope: The coefficient of ln t in β.
        has_varying_intercept: Whether `intercept` must follow each round's number of actions.
    """

    intercept: float
    slope: float
    has_varying_intercept: bool

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn` from the upper bounds of `belief`; `rng` is unused."""
        if turn.cursor.is_repeat:
            return
        intercept = self.intercept
        if self.has_varying_intercept:
            intercept = _compute_intercept(len(turn.features))
        beta = intercept + self.slope * math.log(turn.t)
        belief.upper_bounds_into(math.sqrt(beta), turn.desk.scores)
        select_maxima(turn.desk.scores, turn.offered, turn.slate_size, probabilities)


class _FrequentistUCB(Policy):
    """Base class of the policies that maximize an arm's sample mean plus an exploration bonus."""

    bonus_type: ClassVar[int]

    def create_state(self, belief: Belief, setup: ProblemSetup) -> FrequentistUCBState:
        """Return the state; `setup` is unused.

        Raises:
            ValueError: If `belief` does not have independent binary arms.
        """
        reason = "its bonus requires independent arms with rewards in {0, 1}"
        self.check_compatibility(belief.has_independent_binary_arms, belief, reason)
        return FrequentistUCBState(self.bonus_type)


@dataclass(frozen=True)
class UCB1(_FrequentistUCB):
    """Select the arm with the maximum sample mean plus √(2 ln t / n).

    Here t is the round and n is the arm's pull count. Arms with n = 0 are selected first.
    It supports `BetaBernoulli`, and ignores the prior.
    """

    bonus_type: ClassVar[int] = _UCB1_BONUS


@dataclass(frozen=True)
class UCBTuned(_FrequentistUCB):
    """Select the arm with the maximum sample mean plus √(min(¼, V) ln t / n).

    Here t is the round, n is the arm's pull count, and V is its sample variance plus
    √(2 ln t / n). Arms with n = 0 are selected first. It supports `BetaBernoulli`, and ignores
    the prior.
    """

    bonus_type: ClassVar[int] = _TUNED_BONUS


@dataclass(frozen=True)
class MOSS(_FrequentistUCB):
    """Select the arm with the maximum sample mean plus √(max(0, ln(t/(Kn))) / n).

    Here K is the number of arms, n is the arm's pull count, and the round t replaces the horizon.
    Arms with n = 0 are selected first. It supports `BetaBernoulli`, and ignores the prior.
    """

    bonus_type: ClassVar[int] = _MOSS_BONUS


class FrequentistUCBState(NamedTuple):
    """The state of `UCB1`, `UCBTuned` and `MOSS`.

    Attributes:
        bonus_type: Selects the formula of the exploration bonus.
    """

    bonus_type: int

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` from the arm statistics of `turn`; `belief`, `rng` are unused."""
        statistics = turn.desk
        log_t = math.log(turn.t)
        for arm in turn.offered:
            pulls = statistics.pulls[arm]
            if pulls == 0:
                statistics.scores[arm] = math.inf
                continue
            mean = statistics.totals[arm] / pulls
            numerator = 2 * log_t
            if self.bonus_type == _TUNED_BONUS:
                numerator = log_t * min(0.25, mean * (1 - mean) + math.sqrt(numerator / pulls))
            elif self.bonus_type == _MOSS_BONUS:
                numerator = max(0.0, log_t - math.log(len(statistics.pulls) * pulls))
            statistics.scores[arm] = mean + math.sqrt(numerator / pulls)
        select_maxima(statistics.scores, turn.offered, turn.slate_size, probabilities)
