"""Hao, Lattimore and Qin's claims about W, the maximum over gaps of a policy's mean regret.

A statistic is an array of shape (1 + resamples,): its value, then its value under each bootstrap
resample of the trials. All cells use the same resamples, because they use the same seeds.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from infodirected.utils.array_types import FloatArray
from infodirected_experiments import verdicts
from infodirected_experiments.findings import Runs
from infodirected_experiments.instances.policy_sets import IDS_VARIANTS
from infodirected_experiments.verdicts import Claim, Estimate

# Thresholds on the relative size x. Contextual IDS must have the lower W from the first upward,
# and about the same W as conditional IDS up to the second.
ADVANTAGE_THRESHOLD = 4
_PARITY_THRESHOLD = 0.5
_RESAMPLE_COUNT = 400


@dataclass(frozen=True)
class RegretBoundSpec:
    """The paper's predictions for one hard instance, as functions of its size and the horizon T.

    Attributes:
        name: Prefix of the claim ids.
        size_name: Name of the setting that holds the size.
        compute_lower_bound: Maps (size, T) to the lower bound on W for conditional IDS, or to None
            where the theorem does not apply.
        compute_relative_size: Maps (size, T) to x. Contextual IDS is predicted to have the lower
            regret where x ≳ 1.
        is_unsaturated: Maps (size, T) to whether the horizon is long enough for regret to be √T.
        boundary_formula: The condition x = 1, for a figure title.
    """

    name: str
    size_name: str
    compute_lower_bound: Callable[[int, int], float | None]
    compute_relative_size: Callable[[float, float], float]
    is_unsaturated: Callable[[int, int], bool]
    boundary_formula: str


GRAPH = RegretBoundSpec(
    name="graph",
    size_name="k",
    compute_lower_bound=lambda k, horizon: (
        math.sqrt(horizon * (k - 1)) / 16 if 16 <= k < 4 * horizon else None
    ),
    compute_relative_size=lambda k, horizon: (k + 1) / math.cbrt(horizon),
    is_unsaturated=lambda k, horizon: k <= horizon / 4,
    boundary_formula="β = ∛T",
)


def build_sparse_spec(s: int) -> RegretBoundSpec:
    """Build the predictions for the sparse instance: W ≥ √(Tds)/16 and x = d/(s∛T).

    Args:
        s: Sparsity of θ.
    """
    return RegretBoundSpec(
        name="sparse",
        size_name="d",
        compute_lower_bound=lambda d, horizon: math.sqrt(horizon * d * s) / 16,
        compute_relative_size=lambda d, horizon: d / (s * math.cbrt(horizon)),
        is_unsaturated=lambda d, horizon: d * s <= horizon / 4,
        boundary_formula="d = s∛T",
    )


@cache
def _build_bootstrap_weights(trial_count: int) -> FloatArray:
    """Return weights of shape (1 + resamples, `trial_count`), with a uniform first row."""
    uniform_weights = np.full(trial_count, 1 / trial_count)
    counts = np.random.default_rng(0).multinomial(trial_count, uniform_weights, _RESAMPLE_COUNT)
    return np.vstack([uniform_weights, counts / trial_count])


@dataclass(frozen=True)
class WorstCase:
    """Estimates of W on one hard instance, and verdicts on the paper's predictions for it.

    Attributes:
        spec: Predictions for the instance.
        runs: One run per policy, size, horizon and gap. The policies include "conditional" and
            "contextual".
    """

    spec: RegretBoundSpec
    runs: Runs

    @property
    def sizes(self) -> list[int]:
        """The sizes in `runs`, in increasing order."""
        return sorted(self.runs.get_values(self.spec.size_name))

    @property
    def horizons(self) -> list[int]:
        """The horizons in `runs`, in increasing order."""
        return sorted(self.runs.get_values("horizon"))

    def _select_runs(self, policy: str, size: int, horizon: int) -> Runs:
        return self.runs.filter_by(policy=policy, horizon=horizon, **{self.spec.size_name: size})

    def compute_worst_regret(self, policy: str, size: int, horizon: int) -> FloatArray:
        """Compute W, the maximum over gaps of the mean regret.

        Args:
            policy: Policy label.
            size: Instance size.
            horizon: Number of rounds.

        Returns:
            A statistic of shape (1 + resamples,), clipped from below so that ln W is finite.
        """
        runs = self._select_runs(policy, size, horizon)
        regrets = np.column_stack([run.result.regret for run in runs])
        return np.maximum(_build_bootstrap_weights(len(regrets)) @ regrets, 1e-12).max(axis=1)

    def compute_variant_regrets(self, size: int, horizon: int) -> list[FloatArray]:
        """Compute W for conditional IDS and for contextual IDS, at `size` and `horizon`."""
        return [self.compute_worst_regret(policy, size, horizon) for policy in IDS_VARIANTS]

    def has_interior_maximum(self, policy: str, size: int, horizon: int) -> bool:
        """Return whether the worst gap of `policy`, at `size` and `horizon`, is interior."""
        runs = self._select_runs(policy, size, horizon)
        gaps = runs.get_values("gap")
        worst_run = max(runs, key=lambda run: run.result.mean)
        return min(gaps) < worst_run.setting["gap"] < max(gaps)

    def build_estimate(self, statistic: FloatArray) -> Estimate:
        """Return the value of a statistic with its bootstrap standard error (NaN for one trial).

        Args:
            statistic: The value, then its resamples, shape (1 + resamples,).
        """
        trial_count = len(self.runs[0].result.regret)
        standard_error = statistic[1:].std() if trial_count > 1 else math.nan
        return Estimate(statistic[0], standard_error, trial_count)

    def fit_slope(self, policy: str, sizes: list[int], horizons: list[int]) -> Estimate:
        """Fit the slope of ln W against ln size or ln horizon, by least squares.

        Args:
            policy: Policy label.
            sizes: Sizes to fit over, or one size if `horizons` has several values.
            horizons: Horizons to fit over, or one horizon if `sizes` has several values.

        Returns:
            The slope, which is NaN if there are fewer than two points.
        """
        log_regrets = np.log(
            [
                self.compute_worst_regret(policy, size, horizon)
                for size in sizes
                for horizon in horizons
            ]
        )
        if len(log_regrets) < 2:
            return Estimate(math.nan, math.nan, 0)
        slopes = np.polyfit(np.log(max(sizes, horizons, key=len)), log_regrets, 1)[0]
        return self.build_estimate(slopes)

    def list_cells(self) -> list[tuple[int, int]]:
        """Return every (size, horizon), by decreasing relative size x."""
        cells = itertools.product(self.sizes, self.horizons)
        return sorted(cells, key=lambda cell: -self.spec.compute_relative_size(*cell))

    def describe_cell(self, size: int, horizon: int) -> str:
        """Return the label of this `size` and `horizon`."""
        return f"{self.spec.size_name} = {size}, T = {horizon}"

    def judge_lower_bounds(self, policy: str) -> list[Claim]:
        """Judge the lower bound on the W of `policy`, in each cell where the theorem applies."""
        claims = []
        for size, horizon in self.list_cells():
            if bound := self.spec.compute_lower_bound(size, horizon):
                ratio = self.build_estimate(
                    self.compute_worst_regret(policy, size, horizon) / bound
                )
                claim = verdicts.between(
                    self.describe_cell(size, horizon), "W ÷ bound ≥ 1", ratio, 1
                )
                # Any gap can confirm the bound, but only the worst gap can refute it.
                is_decided = claim.verdict == verdicts.HOLDS
                claims.append(
                    claim.only_if(is_decided or self.has_interior_maximum(policy, size, horizon))
                )
        return claims

    def judge_wins(self, has_worst_gap: bool) -> list[Claim]:
        """Judge whether contextual IDS has the lower W, in each cell where x ≥ 4.

        Without `has_worst_gap`, a cell needs the worst gap of contextual IDS to be interior, and
        cannot fail: the W of conditional IDS may be higher at another gap.
        """
        claims = []
        for size, horizon in self.list_cells()[::-1]:
            if self.spec.compute_relative_size(size, horizon) >= ADVANTAGE_THRESHOLD:
                conditional, contextual = self.compute_variant_regrets(size, horizon)
                difference = self.build_estimate(conditional - contextual)
                expected = "conditional W − contextual W > 0"
                claim = verdicts.between(self.describe_cell(size, horizon), expected, difference, 0)
                is_confirmed = claim.verdict == verdicts.HOLDS and self.has_interior_maximum(
                    "contextual", size, horizon
                )
                claims.append(claim.only_if(has_worst_gap or is_confirmed))
        return claims

    def judge_ties(self, is_small: bool) -> list[Claim]:
        """Judge whether the two W are about equal, where x ≤ ½ if `is_small`, or else x ≥ 4."""
        claims = []
        for size, horizon in self.list_cells():
            x = self.spec.compute_relative_size(size, horizon)
            if x <= _PARITY_THRESHOLD if is_small else x >= ADVANTAGE_THRESHOLD:
                conditional, contextual = self.compute_variant_regrets(size, horizon)
                ratio = self.build_estimate(contextual / conditional)
                expected = "contextual W ÷ conditional W in 0.8 to 1.25"
                label = self.describe_cell(size, horizon)
                claim = verdicts.between(label, expected, ratio, 0.8, 1.25, errors=2)
                if ratio.error == 0:
                    claim = claim._replace(measured="the same actions at the worst gap")
                claims.append(claim)
        return claims

    def judge_conditional_slopes(self) -> list[Claim]:
        """Judge whether conditional W grows like √(size·T), wherever the bound is unsaturated."""
        name = self.spec.size_name
        fits = {}
        for size in self.sizes:
            horizons = [
                horizon for horizon in self.horizons if self.spec.is_unsaturated(size, horizon)
            ]
            fits[f"n_at_{name}{size}"] = [size], horizons
        for low, high in itertools.pairwise(self.sizes):
            horizons = [
                horizon for horizon in self.horizons if self.spec.is_unsaturated(high, horizon)
            ]
            if horizons:
                fits[f"{name}{low}_to_{high}_at_n{horizons[-1]}"] = [low, high], horizons[-1:]
        return [
            verdicts.between(
                f"{self.spec.name}_lower_slope_{label}",
                "conditional slope of 0.5 ± 0.15",
                self.fit_slope("conditional", sizes, horizons),
                0.35,
                0.65,
                errors=2,
            )
            for label, (sizes, horizons) in fits.items()
            if len(sizes) * len(horizons) > 1
        ]

    def judge_upper_bound(self, policy: str) -> list[Claim]:
        """Judge whether ln W grows no faster than the upper bound for contextual IDS allows.

        Args:
            policy: Policy label.

        Returns:
            Claims on the slope in the size at the median horizon, and on the slope in the horizon
            at the maximum and at the minimum size.
        """
        sizes = self.sizes
        horizons = self.horizons
        size_name = self.spec.size_name
        median_horizon = horizons[len(horizons) // 2]
        fits = {
            f"slope in {size_name} at T = {median_horizon}": (sizes[-2:], [median_horizon], 0.35),
            f"slope in T at {size_name} = {sizes[-1]}": (sizes[-1:], horizons, 0.77),
            f"slope in T at {size_name} = {sizes[0]}": (sizes[:1], horizons, 0.6),
        }
        return [
            verdicts.between(
                label,
                f"≤ {maximum_slope}",
                self.fit_slope(policy, fit_sizes, fit_horizons),
                high=maximum_slope,
                errors=2,
            )
            for label, (fit_sizes, fit_horizons, maximum_slope) in fits.items()
        ]


def build_gaps(maximum_gap: float, gap_count: int) -> list[float]:
    """Return `gap_count` gaps from `maximum_gap` down, each 1/√2 of the previous one."""
    return [maximum_gap * 2 ** (-j / 2) for j in range(gap_count)]


def tabulate_parts(parts_by_claim: dict[str, list[Claim]]) -> pd.DataFrame:
    """Return a row for each part of the combined claims in `parts_by_claim`."""
    rows = [(claim, *part[:4]) for claim, parts in parts_by_claim.items() for part in parts]
    return pd.DataFrame(rows, columns=["claim", "part", "expected", "measured", "verdict"])


def judge_sparse_grid(runs: Runs) -> list[Claim]:
    """Return the verdicts that `runs` on the sparse instance can decide, whatever its gaps are."""
    claims = []
    for s in runs.get_values("s"):
        case = WorstCase(build_sparse_spec(s), runs.filter_by(s=s))
        checks = {"lower": case.judge_lower_bounds("conditional"), "regime": case.judge_wins(False)}
        for name, parts in checks.items():
            if decided := [part for part in parts if part.verdict != verdicts.INCONCLUSIVE]:
                expected = ("conditional " if name == "lower" else "") + decided[0].expected
                claims.append(verdicts.combine_claims(f"sparse_{name}_s{s}", expected, decided))
    return claims
