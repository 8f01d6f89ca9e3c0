"""Independent arms with Gaussian posteriors and Gaussian noise."""

import sys
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infodirected.beliefs.gaussian_state import (
    MAX_VARIANCE_RATIO,
    GaussianInformationState,
    GaussianSlateState,
    GaussianState,
)
from infodirected.core.belief import (
    Belief,
    append_arms,
    validate_added_noise_variance,
    validate_noise_variance,
)
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.gaussian_information import allocate_information_workspace
from infodirected.information.independent_arms import (
    allocate_workspace,
)
from infodirected.information.quadrature_grid import (
    MAX_ARMS,
    allocate_grid,
)
from infodirected.information.slate_assessment import allocate_slate_workspace
from infodirected.jit.pinning import EmptyState
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import (
    check_argument,
    check_label_order,
    check_limit,
    validate_float_array,
    validate_number,
    validate_variances,
)

# They are empty unless the noise is estimated or evidence is forgotten. See `GaussianState`.
_SAMPLE_STATISTICS = (
    "prior_mean",
    "prior_variance",
    "outcome_counts",
    "sample_means",
    "squared_deviations",
)


class Gaussian(Belief):
    """Independent arms with Gaussian mean rewards, observed with Gaussian noise.

    The mean reward of arm i has the distribution N(mean[i], variance[i]). Regret and gain
    ("variance" or "kl") are computed by quadrature. In `simulate`, `truth` is the array of mean
    rewards.

    Args:
        mean: Prior means, of shape (arm_count,), for at most 10,000 arms.
        variance: Positive prior variance: a scalar for all arms, or of shape (arm_count,).
        noise_variance: Positive observation noise variance: a scalar, or of shape (arm_count,).
            If omitted, it is estimated from outcomes that come from an `Agent` or an environment:
            each arm takes the larger of its own sample variance and the pooled one. Elsewhere an
            omitted value is a known 1.

    Raises:
        ValueError: If an argument has an invalid shape or a value out of range, or if `variance`
            exceeds 1e22 times the minimum entry of `variance` and `noise_variance`.
    """

    statistics = ("mean", "variance", "noise_variance", "precision_ratios", *_SAMPLE_STATISTICS)
    has_independent_arms = True
    has_infallible_updates = True

    def __init__(
        self, mean: ArrayLike, variance: ArrayLike, noise_variance: ArrayLike | None = None
    ) -> None:
        check_label_order(
            mean=(mean, 0), variance=(variance, 0), noise_variance=(noise_variance, 0)
        )
        self.mean = validate_float_array("mean", mean, None)
        self.action_count = arm_count = len(self.mean)
        check_limit("the number of arms", arm_count, MAX_ARMS)
        self.variance = validate_variances("variance", variance, arm_count)
        self.noise_variance = validate_noise_variance(noise_variance, arm_count)
        self.estimates_noise = noise_variance is None
        _check_variance_ratio(self.variance, self.noise_variance)
        self.precision_ratios = np.ones(arm_count)
        for name in _SAMPLE_STATISTICS:
            setattr(self, name, np.zeros(0))

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments of the current posterior."""
        return {"mean": self.mean, "variance": self.variance, "noise_variance": self.noise_variance}

    def get_loadable_arguments(self) -> dict[str, Any]:
        """Return the arguments with placeholders, because updates can exceed their limits."""
        noise_variance = None if self.estimates_noise else 1.0
        return {
            "mean": np.zeros(self.action_count),
            "variance": 1.0,
            "noise_variance": noise_variance,
        }

    def check_statistics(self) -> None:
        """Raise ValueError unless the statistics are finite, and the variances positive."""
        super().check_statistics()
        for name in "variance", "noise_variance", "prior_variance", "precision_ratios":
            values = getattr(self, name)
            check_argument(
                (values >= sys.float_info.min).all(),
                f"saved array {name!r} must be positive; got {values}",
            )
        for name in "outcome_counts", "squared_deviations":
            values = getattr(self, name)
            check_argument(
                (values >= 0).all(), f"saved array {name!r} must not be negative; got {values}"
            )

    def prepare_for_run(self, has_external_outcomes: bool, forgets: bool) -> Self:
        """Return a copy, with the sample statistics for `forgets` and `has_external_outcomes`."""
        estimates_noise = self.estimates_noise and has_external_outcomes
        needs_refit = estimates_noise or forgets
        changes: dict[str, Any] = {"estimates_noise": estimates_noise, "needs_refit": needs_refit}
        if needs_refit != self.needs_refit:
            changes |= dict.fromkeys(_SAMPLE_STATISTICS, np.zeros(self.action_count * needs_refit))
            if needs_refit:
                changes |= {"prior_mean": self.mean, "prior_variance": self.variance}
            if estimates_noise:
                changes["noise_variance"] = self.variance
        return self.replace_attributes(**changes).copy()

    def append_action(
        self, mean: float, variance: float, noise_variance: float | None = None
    ) -> Self:
        """Return a belief with a new arm, of prior N(`mean`, `variance`) and `noise_variance`."""
        check_limit("the number of arms", self.action_count + 1, MAX_ARMS)
        arm = Gaussian(
            [validate_number("mean", mean)],
            variance,
            validate_added_noise_variance(self, noise_variance),
        )
        belief = append_arms(self, arm.prepare_for_run(True, forgets=self.needs_refit))
        _check_variance_ratio(np.append(arm.variance, self.variance.min()), belief.noise_variance)
        return belief

    def has_exact_kl(self, targets_policy: bool = False) -> bool:
        """Return whether the KL gain is exact, which it is unless `targets_policy` is true."""
        return not targets_policy

    def compute_true_means(self, truth: Any) -> FloatArray:
        """Return `truth` as a validated array of mean rewards.

        Args:
            truth: Mean rewards, of shape (arm_count,).

        Raises:
            ValueError: If `truth` has an invalid shape or is not finite.
        """
        return validate_float_array("truth", truth, self.action_count)

    def get_state_constants(self) -> tuple[object, ...]:
        """Return `estimates_noise`. The statistics determine the rest of the state."""
        return (self.estimates_noise,)

    def create_state(self, setup: ProblemSetup) -> GaussianState:
        """Return a state that shares this belief's arrays, for the slates and gain of `setup`."""
        state_class: Any = GaussianState
        extra_workspace: Any = EmptyState()
        if setup.slate_size > 1:
            state_class = GaussianSlateState
            extra_workspace = allocate_slate_workspace(self.action_count, setup.slate_size)
        elif setup.uses_kl:
            state_class = GaussianInformationState
            extra_workspace = allocate_information_workspace(self.action_count)
        return state_class(
            **{name: getattr(self, name) for name in self.statistics},
            estimates_noise=self.estimates_noise,
            grid_context=np.full(1, -1),
            grid=allocate_grid(self.action_count),
            workspace=allocate_workspace(self.action_count),
            extra_workspace=extra_workspace,
        )


def _check_variance_ratio(variance: FloatArray, noise_variance: FloatArray) -> None:
    min_variance = min(variance.min(), noise_variance.min())
    if variance.max() > MAX_VARIANCE_RATIO * min_variance:
        raise ValueError(
            f"variance must be at most {MAX_VARIANCE_RATIO:g} times the minimum variance or "
            f"noise_variance ({min_variance:g}); got {variance.max():g}"
        )
