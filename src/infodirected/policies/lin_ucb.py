"""LinUCB, with the confidence sets of Kirschner and Krause (COLT 2018), Lemma 5."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from numpy.random import Generator

from infodirected.core.belief import Belief
from infodirected.core.belief_state import BeliefState, SupportsPrecisionRatio, SupportsUpperBounds
from infodirected.core.policy import Policy, select_maxima
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import check_argument, validate_number


class ConfidenceRadius(NamedTuple):
    """The radius of a confidence ellipsoid for θ, in posterior standard deviations.

    Attributes:
        constant: The radius, or the part of it that bounds the norm of θ.
        confidence_term: 2 ln(1/δ), for the failure probability δ, or 0 if the radius is constant.
    """

    constant: float
    confidence_term: float

    def compute_radius(self, belief: BeliefState) -> float:
        """Return √(ln(det V / det V₀) + 2 ln(1/δ)) + `constant`, for the precision of `belief`."""
        if not self.confidence_term:
            return self.constant
        return (
            math.sqrt(belief.compute_log_precision_ratio() + self.confidence_term) + self.constant
        )


@dataclass(frozen=True)
class ConfidencePolicy(Policy):
    """Base class of the policies that use a confidence ellipsoid. See `LinUCB` for the fields."""

    radius: float | None = None
    failure_probability: float = 0.01
    norm_bound: float = 1

    def __post_init__(self) -> None:
        if self.radius is not None:
            validate_number("radius", self.radius, 0)
        check_argument(
            0 < validate_number("failure_probability", self.failure_probability) < 1,
            f"failure_probability must be above 0 and below 1; got {self.failure_probability}",
        )
        validate_number("norm_bound", self.norm_bound, 0)

    def get_required_capabilities(self, belief: Belief, setup: ProblemSetup) -> list[type]:
        """Return the capabilities that `choose` uses on `belief` under `setup`."""
        capabilities = super().get_required_capabilities(belief, setup)
        return capabilities + [SupportsPrecisionRatio] * (self.radius is None)

    def build_radius(self) -> ConfidenceRadius:
        """Return the coefficients of the radius."""
        if self.radius is None:
            return ConfidenceRadius(float(self.norm_bound), -2 * math.log(self.failure_probability))
        return ConfidenceRadius(float(self.radius), 0.0)


@dataclass(frozen=True)
class LinUCB(ConfidencePolicy):
    """Select the action with the maximum posterior mean plus `radius` standard deviations.

    The posterior mean is the ridge estimate, weighted by the noise, with the prior precision V₀ as
    its regularizer. It supports `Gaussian`, and the linear, disjoint and logistic beliefs. With a
    `radius`, it supports every belief that `GPUCB` does.

    Args:
        radius: A non-negative constant. By default it is √(ln(det V / det V₀) + 2 ln(1/δ)) + S, for
            the posterior precision V. That covers θ in all rounds with probability 1 − δ.
        failure_probability: δ, strictly between 0 and 1.
        norm_bound: S, a bound on the distance of θ from the prior mean, in the norm of V₀.

    Raises:
        ValueError: If an argument is out of range.
    """

    required_capabilities = (SupportsUpperBounds,)
    supported_beliefs = "use a Gaussian or logistic belief, or radius= with one that GPUCB supports"

    def create_state(self, belief: Belief, setup: ProblemSetup) -> LinUCBState:
        """Return the state, which is the same for any `belief` and `setup`."""
        return LinUCBState(self.build_radius())


class LinUCBState(NamedTuple):
    """The state of `LinUCB`, which is its `confidence` radius."""

    confidence: ConfidenceRadius

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` for `turn` from the upper bounds of `belief`; `rng` is unused."""
        if turn.cursor.is_repeat:
            return
        belief.upper_bounds_into(self.confidence.compute_radius(belief), turn.desk.scores)
        select_maxima(turn.desk.scores, turn.offered, turn.slate_size, probabilities)
