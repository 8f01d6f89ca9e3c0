"""KL-UCB, of Garivier and Cappé (COLT 2011), Algorithm 1."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.core.belief import Belief
from infodirected.core.belief_state import BeliefState
from infodirected.core.policy import Policy, select_maxima
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.jit.decorators import jit_inline
from infodirected.numerics.maxima import find_order_statistic
from infodirected.utils.array_types import FloatArray, FloatMatrix
from infodirected.utils.validation import validate_number

_TIE_MARGIN = 1e-9  # relative; an arm this close to the largest indices has its own computed


@dataclass(frozen=True)
class KLUCB(Policy):
    """Select the arm with the maximum mean q that satisfies n·KL(p, q) ≤ ln t + c·ln ln t.

    Here t is the round, and p and n are the arm's sample mean and pull count. Arms with n = 0 are
    selected first. It supports `BetaBernoulli` and `Gaussian`, each with its own divergence, and
    ignores the prior.

    Args:
        log_log_weight: c. The paper proves its bound for 3, and recommends 0.

    Raises:
        ValueError: If `log_log_weight` is negative or not finite.
    """

    log_log_weight: float = 0

    def __post_init__(self) -> None:
        validate_number("log_log_weight", self.log_log_weight, 0)

    def create_state(self, belief: Belief, setup: ProblemSetup) -> KLUCBState:
        """Return a state for `setup`, or raise ValueError unless `belief` has independent arms."""
        reason = "its index requires independent Bernoulli or Gaussian arms"
        self.check_compatibility(belief.has_independent_arms, belief, reason)
        return KLUCBState(
            float(self.log_log_weight),
            belief.has_independent_binary_arms,
            np.full((setup.action_capacity, 2), math.nan),
        )


class KLUCBState(NamedTuple):
    """The state of `KLUCB`.

    Attributes:
        log_log_weight: As in `KLUCB`.
        is_bernoulli: If not, the arms are Gaussian.
        entropies: Each arm's last sample mean and its entropy, shape (arms, 2).
    """

    log_log_weight: float
    is_bernoulli: bool
    entropies: FloatMatrix

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` from the arm statistics of `turn`; `belief`, `rng` are unused."""
        if turn.cursor.is_repeat:
            return
        pulls, totals, scores = turn.desk
        log_t = math.log(turn.t)
        budget = log_t + self.log_log_weight * math.log(max(log_t, 1.0))
        for arm in turn.offered:
            if not pulls[arm]:
                scores[arm] = math.inf
                continue
            mean = totals[arm] / pulls[arm]
            # For a Bernoulli arm this is a lower bound on the index: the variance is the least
            # that any mean from p to q has, at either end.
            variance = turn.noise_variances[arm]
            if self.is_bernoulli:
                upper_bound = min(mean + math.sqrt(budget / (2 * pulls[arm])), 1.0)
                variance = min(mean * (1 - mean), upper_bound * (1 - upper_bound))
            scores[arm] = mean + math.sqrt(2 * variance * budget / pulls[arm])
        if self.is_bernoulli:
            threshold = find_order_statistic(scores, turn.offered, probabilities[: turn.slate_size])
            _complete_indices(self, turn, budget, threshold * (1 - _TIE_MARGIN))
        select_maxima(scores, turn.offered, turn.slate_size, probabilities)


@jit_inline
def _complete_indices(state: KLUCBState, turn: RoundInfo, budget: float, threshold: float) -> None:
    """Replace the scores of `turn` with the exact indices, wherever those reach `threshold`."""
    if threshold >= 1:
        return
    pulls, totals, scores = turn.desk
    log_threshold = math.log(max(threshold, 1e-300))
    log_complement = math.log1p(-threshold)
    for arm in turn.offered:
        mean = totals[arm] / pulls[arm]
        if not mean < 1:
            continue
        if state.entropies[arm, 0] != mean:
            state.entropies[arm, 0] = mean
            state.entropies[arm, 1] = _compute_cross_entropy(mean, max(mean, 1e-300))
        max_cross_entropy = state.entropies[arm, 1] + budget / pulls[arm]
        cross_entropy = -mean * log_threshold - (1 - mean) * log_complement
        if budget and (mean >= threshold or cross_entropy <= max_cross_entropy):
            scores[arm] = _solve_index(mean, scores[arm], max_cross_entropy)


@jit_inline
def _compute_cross_entropy(p: float, q: float) -> float:
    return -p * math.log(q) - (1 - p) * math.log1p(-q)


@jit_inline
def _solve_index(p: float, lower_bound: float, cross_entropy: float) -> float:
    """Return the q above `p` and `lower_bound` that has this `cross_entropy` with `p`.

    The cross entropy is convex in u = −ln(1 − q), so Newton's method converges from any q > p.
    """
    q = lower_bound if p < lower_bound < 1 else (1 + p) / 2
    u = -math.log1p(-q)
    for _ in range(100):
        step = ((1 - p) * u - p * math.log(q) - cross_entropy) * q / (q - p)
        u -= step
        previous_q, q = q, -math.expm1(-u)
        if abs(q - previous_q) <= 1e-5 * (q - p) and abs(step) < 1e-5:
            break
    return q
