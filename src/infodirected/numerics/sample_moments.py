"""Each arm's weighted sample mean and sum of squared deviations, by Welford's update."""

from typing import Protocol

from infodirected.jit.decorators import jit_inline
from infodirected.utils.array_types import FloatArray


class SampleMoments(Protocol):
    """A state with these arrays, each of shape (arms,)."""

    @property
    def outcome_counts(self) -> FloatArray:
        """The total weight of each arm's outcomes."""

    @property
    def sample_means(self) -> FloatArray:
        """The weighted mean of each arm's outcomes."""

    @property
    def squared_deviations(self) -> FloatArray:
        """The weighted sum of each arm's squared deviations from that mean."""


@jit_inline
def add_to_moments(state: SampleMoments, arm: int, outcome: float, weight: float) -> None:
    """Add `outcome` of `arm` to `state`. The caller then adds `weight` to `outcome_counts`."""
    fraction = weight / (state.outcome_counts[arm] + weight)
    deviation = outcome - state.sample_means[arm]
    state.squared_deviations[arm] += deviation * deviation * (state.outcome_counts[arm] * fraction)
    state.sample_means[arm] += deviation * fraction


@jit_inline
def replace_in_moments(
    state: SampleMoments, arm: int, previous_outcome: float, outcome: float
) -> None:
    """Replace `previous_outcome` of `arm` with `outcome` in `state`."""
    weight = min(state.outcome_counts[arm], 1.0)  # part of it may have been forgotten
    change = outcome - previous_outcome
    deviations = previous_outcome - state.sample_means[arm]
    state.sample_means[arm] += change / max(state.outcome_counts[arm], 1.0)
    deviations += outcome - state.sample_means[arm]
    state.squared_deviations[arm] = max(
        state.squared_deviations[arm] + weight * change * deviations, 0.0
    )
