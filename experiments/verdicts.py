"""The decision rules that convert a measurement to a verdict."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy import stats

from infodirected.core.result import compute_standard_error
from infodirected.utils.array_types import FloatArray
from infodirected_experiments.resampling import compute_prediction_interval

HOLDS = "holds"
FAILS = "fails"
INCONCLUSIVE = "inconclusive"
PUBLISHED = "published"
ADJUSTED = "adjusted"
CONTROL = "control"
SUPPLEMENTARY = "supplementary"
KINDS = PUBLISHED, ADJUSTED, CONTROL, SUPPLEMENTARY
_MIN_TRIALS = 30  # with fewer trials, the standard error is too uncertain to support a verdict
# Resampling cannot produce a tail that the sample lacks, so the sample must be this many times as
# large as the published one.
_MIN_TRIAL_RATIO = 2


class Claim(NamedTuple):
    """One row of claims.csv.

    Attributes:
        claim: Unique id of the claim.
        expected: Description of the predicted value.
        measured: Formatted measurement.
        verdict: `HOLDS`, `FAILS` or `INCONCLUSIVE`.
        kind: `PUBLISHED` for a paper's statement in its printed setting, `ADJUSTED` if a choice was
            made after seeing results, `CONTROL` for a case that must break a check, and
            `SUPPLEMENTARY` for any other statement.
    """

    claim: str
    expected: str
    measured: str
    verdict: str
    kind: str = SUPPLEMENTARY

    def with_kind(self, kind: str) -> Claim:
        """Return this claim with one of `KINDS` as its `kind`."""
        return self._replace(kind=kind)

    def only_if(self, condition: object) -> Claim:
        """Return this claim if `condition` is true, and otherwise an inconclusive copy.

        Use it to withhold the verdict when a run does not cover the claim's setting.
        """
        return self if condition else self._replace(verdict=INCONCLUSIVE)


class Estimate(NamedTuple):
    """A Monte Carlo estimate. `str` rounds it to two significant digits of its standard error.

    Attributes:
        value: Point estimate.
        error: Standard error of `value`.
        trials: Sample size.
    """

    value: float
    error: float
    trials: int

    def __str__(self) -> str:
        digits = 1 - math.floor(math.log10(self.error)) if 1e-9 < self.error < math.inf else 3
        return f"{self.value:.{max(digits, 0)}f} ± {self.error:.{max(digits, 0)}f}"


def mean_of(values: FloatArray) -> Estimate:
    """Return the mean of `values`, shape (trials,), with its standard error."""
    return Estimate(float(values.mean()), float(compute_standard_error(values)), len(values))


def judge_exact(claim: str, expected: str, measured: float, holds: object) -> Claim:
    """Return the verdict on a measurement that has no sampling error.

    Args:
        claim: Id of the claim.
        expected: Description of the predicted value.
        measured: Measured value.
        holds: Whether the measurement satisfies the claim.
    """
    return Claim(claim, expected, f"{measured:.4g}", HOLDS if holds else FAILS)


def mark_not_run(claim: str, expected: str) -> Claim:
    """Return an inconclusive verdict on a claim that the run did not measure.

    Args:
        claim: Id of the claim.
        expected: Description of the predicted value.
    """
    return Claim(claim, expected, "not covered by this run", INCONCLUSIVE)


def combine_claims(claim: str, expected: str, parts: Sequence[Claim]) -> Claim:
    """Return one verdict on a statement that holds only if all its `parts` do.

    It fails if any part fails, and is otherwise inconclusive if any is, or if there are none. The
    measurement counts the parts that hold, and quotes the first part with the combined verdict.

    Args:
        claim: Id of the statement.
        expected: Description of the prediction.
        parts: The verdict in each setting, starting with the one that is nearest to failing.
    """
    if not parts:
        return mark_not_run(claim, expected)
    verdict = min((part.verdict for part in parts), key=[FAILS, INCONCLUSIVE, HOLDS].index)
    example = next(part for part in parts if part.verdict == verdict)
    count = sum(part.verdict == HOLDS for part in parts)
    measured = f"{count} of {len(parts)} hold; {example.claim}: {example.measured}"
    return Claim(claim, expected, measured, verdict)


def judge_control(claim: str, expected: str, check: Claim) -> Claim:
    """Return the control `claim`, described by `expected`, which holds if `check` fails."""
    verdict = {FAILS: HOLDS, HOLDS: FAILS}.get(check.verdict, INCONCLUSIVE)
    return Claim(claim, expected, check.measured, verdict, CONTROL)


def between(
    claim: str,
    expected: str,
    estimate: Estimate,
    low: float = -math.inf,
    high: float = math.inf,
    errors: float = 3,
) -> Claim:
    """Return the verdict on the claim that a quantity lies in [low, high].

    The claim holds if the confidence interval is a subset of [low, high], and fails if the two
    are disjoint. Otherwise, or with fewer than 30 trials, it is inconclusive.

    Args:
        claim: Id of the claim.
        expected: Description of the predicted value.
        estimate: Estimate of the quantity.
        low: Claimed lower bound.
        high: Claimed upper bound.
        errors: Half-width of the confidence interval, in standard errors.
    """
    lower_limit = estimate.value - errors * estimate.error
    upper_limit = estimate.value + errors * estimate.error
    is_inside = low <= lower_limit and upper_limit <= high
    is_outside = upper_limit < low or high < lower_limit
    verdict = HOLDS if is_inside else FAILS if is_outside else INCONCLUSIVE
    return Claim(claim, expected, str(estimate), verdict).only_if(estimate.trials >= _MIN_TRIALS)


def judge_by_t_interval(claim: str, expected: str, differences: FloatArray) -> Claim:
    """Return the verdict on the `claim`, described by `expected`, that `differences` have mean > 0.

    It is for a few expensive paired trials, and uses Student's 95% interval.
    """
    estimate = mean_of(differences)
    radius = stats.t.ppf(0.975, estimate.trials - 1) * estimate.error
    low, high = estimate.value - radius, estimate.value + radius
    verdict = HOLDS if low > 0 else FAILS if high < 0 else INCONCLUSIVE
    return Claim(claim, expected, f"{estimate}; 95% interval {low:.0f} to {high:.0f}", verdict)


def judge_agreement(
    claim: str, estimate: Estimate, target: float, target_error: float, max_standard_error: float
) -> Claim:
    """Return the verdict on the claim that a quantity equals `target`.

    The claim holds if |estimate.value − target| ≤ 3·sqrt(estimate.error² + target_error²), and
    fails otherwise. With fewer than 30 trials it is inconclusive.

    Args:
        claim: Id of the claim.
        estimate: Estimate of the quantity.
        target: Claimed value.
        target_error: Standard error of `target`, or 0 if it is exact.
        max_standard_error: Maximum `estimate.error` at which the claim can hold. Above it,
            agreement is inconclusive.
    """
    agrees = abs(estimate.value - target) <= 3 * math.hypot(estimate.error, target_error) + 1e-9
    expected = str(Estimate(target, target_error, 0)) if target_error else f"{target:.4g}"
    is_conclusive = estimate.trials >= _MIN_TRIALS and (
        not agrees or estimate.error <= max_standard_error
    )
    return Claim(claim, expected, str(estimate), HOLDS if agrees else FAILS).only_if(is_conclusive)


def judge_closed_form(claim: str, values: FloatArray, exact_mean: float) -> Claim:
    """Return the verdict of `judge_agreement` on a mean that has a closed form.

    Args:
        claim: Id of the claim.
        values: Per-trial measurements, shape (trials,).
        exact_mean: Closed-form value. The claim can hold only if the standard error is at most 5%
            of its magnitude.
    """
    return judge_agreement(
        claim, mean_of(values), exact_mean, 0, max_standard_error=0.05 * abs(exact_mean)
    )


def _judge_by_resampling(
    claim: Claim,
    values: FloatArray,
    published_value: float,
    published_trial_count: int,
    quantile_level: float | None = None,
) -> Claim:
    """Return the inconclusive `claim` with a verdict and its interval, if `values` suffices."""
    required_count = max(_MIN_TRIALS, _MIN_TRIAL_RATIO * published_trial_count)
    if len(values) < required_count:
        return claim._replace(measured=f"{claim.measured}; requires {required_count} trials")
    low, high = compute_prediction_interval(values, published_trial_count, quantile_level)
    return claim._replace(
        measured=f"{claim.measured}; resampled {low:.4g} to {high:.4g}",
        verdict=HOLDS if low <= published_value <= high else FAILS,
    )


def judge_published_mean(
    claim: str,
    values: FloatArray,
    published_mean: float,
    published_error: float | None,
    published_trial_count: int,
) -> Claim:
    """Return the verdict on a published mean.

    The claim holds if the mean is in the interval of `compute_prediction_interval`, and fails
    otherwise. With fewer than twice the published number of trials it is inconclusive.

    Args:
        claim: Id of the claim.
        values: Per-trial measurements, shape (trials,).
        published_mean: Published value.
        published_error: Published standard error, or None. It is displayed, and does not affect
            the verdict.
        published_trial_count: Sample size of the published value.
    """
    expected = f"{published_mean:g}" + (f" ± {published_error:g}" if published_error else "")
    undecided = Claim(claim, expected, str(mean_of(values)), INCONCLUSIVE)
    return _judge_by_resampling(undecided, values, published_mean, published_trial_count)


def judge_published_quantile(
    claim: str,
    values: FloatArray,
    published_quantile: float,
    level: float,
    published_trial_count: int,
) -> Claim:
    """Return the verdict on a published quantile, by the rule of `judge_published_mean`.

    Args:
        claim: Id of the claim.
        values: Per-trial measurements, shape (trials,).
        published_quantile: Published value.
        level: Level of the quantile, from 0 to 1.
        published_trial_count: Sample size of the published value.
    """
    measured = f"{np.quantile(values, level):.4g}"
    undecided = Claim(claim, f"{published_quantile:g}", measured, INCONCLUSIVE)
    return _judge_by_resampling(undecided, values, published_quantile, published_trial_count, level)
