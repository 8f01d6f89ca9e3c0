"""Russo and Van Roy's shared settings, and the comparison of runs with their published results."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from infodirected_experiments import plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.verdicts import Claim

PUBLISHED_TRIAL_COUNT = 1000
# Choices that were made to match the published numbers: MOSS with the round in place of the
# horizon, and GP-UCB with δ = 1, because the printed δ = 0 makes every index infinite.
ADJUSTED_POLICIES = {"moss", "gp_ucb"}
_MARKER_WIDTH = 6.5  # points
_MARKER_HEIGHT = 0.065  # fraction of the y axis within which two diamonds overlap
_MARGIN_PER_COLUMN = 0.04  # fraction of the horizon that a column of diamonds occupies

# Prior variance -> problem name. The paper states a variance of 10, and its claims are judged
# there. Its numbers fit a variance of 1. That value was found post hoc, by trying others after the
# claims failed at 10, so it has separate claims.
LINEAR_PRIORS = {10: "linear", 1: "linear_unit_prior"}
LINEAR_TITLES = {
    "linear": "linear, θ ~ N(0, 10·I) as stated",
    "linear_unit_prior": "linear, θ ~ N(0, I)",
}

# Policy label -> (mean regret, standard error or None if it was not published).
type Means = dict[str, tuple[float, float | None]]


def _get_kind(policy: str) -> str:
    return verdicts.ADJUSTED if policy in ADJUSTED_POLICIES else verdicts.PUBLISHED


def compare_means(
    claim_prefix: str,
    runs: Runs,
    means: Means,
    horizon: int,
    is_covered: bool,
    trial_count: int = PUBLISHED_TRIAL_COUNT,
) -> tuple[list[Claim], pd.DataFrame]:
    """Judge each mean regret that was published for one horizon.

    Args:
        claim_prefix: Prefix of the claim ids, to which the policy label is appended.
        runs: Runs to compare, with at most one per policy and horizon.
        means: Published mean and standard error of each policy.
        horizon: Number of rounds to which `means` refers.
        is_covered: Whether `runs` uses the paper's settings. If not, every claim is inconclusive.
        trial_count: Number of trials behind each published mean.

    Returns:
        One claim per policy, adjusted for `ADJUSTED_POLICIES` and otherwise published, and a table
        of the means that were judged, with the columns policy, horizon and regret.
    """
    claims = []
    rows = []
    for policy, (mean, standard_error) in means.items():
        claim_id = f"{claim_prefix}_{policy}"
        matching_runs = runs.filter_by(policy=policy, horizon=horizon)
        if is_covered and matching_runs:
            regret = matching_runs.one().regret
            claim = verdicts.judge_published_mean(
                claim_id, regret, mean, standard_error, trial_count
            )
            rows.append((policy, horizon, mean))
        else:
            claim = verdicts.mark_not_run(claim_id, f"{mean} at T = {horizon}")
        claims.append(claim.with_kind(_get_kind(policy)))
    return claims, pd.DataFrame(rows, columns=["policy", "horizon", "regret"])


def compare_quantiles(
    claim_prefix: str,
    runs: Runs,
    levels: Sequence[float],
    quantiles: dict[str, tuple[float, ...]],
    is_covered: bool,
) -> list[Claim]:
    """Judge each published quantile of regret, with the kinds of `compare_means`.

    Args:
        claim_prefix: Prefix of the claim ids, to which the policy label and level are appended.
        runs: One run per policy.
        levels: Levels of the quantiles, from 0 to 1.
        quantiles: Published quantiles of each policy, at `levels`.
        is_covered: Whether `runs` uses the paper's settings. If not, every claim is inconclusive.
    """
    claims = []
    for policy, row in quantiles.items():
        for level, quantile in zip(levels, row, strict=True):
            claim_id = f"{claim_prefix}_{policy}_q{100 * level:.0f}"
            if is_covered:
                claim = verdicts.judge_published_quantile(
                    claim_id, runs.one(policy=policy).regret, quantile, level, PUBLISHED_TRIAL_COUNT
                )
            else:
                claim = verdicts.mark_not_run(claim_id, f"{quantile:g}")
            claims.append(claim.with_kind(_get_kind(policy)))
    return claims


def substitute_for_ids(runs: Runs, policy: str) -> Runs:
    """Return `runs` with those of `policy` relabeled to replace those of IDS, for a control."""
    substitutes = [replace(run, policy="ids") for run in runs.filter_by(policy=policy)]
    return Runs([*substitutes, *(run for run in runs if run.policy not in ("ids", policy))])


def judge_substitute(claim_prefix: str, policy: str, checks: Sequence[Claim]) -> Claim:
    """Return the control of `claim_prefix`, which holds if any of `checks` fails.

    Args:
        claim_prefix: Prefix of the ids of the claims about IDS.
        policy: Label of the policy that replaced IDS.
        checks: Those claims, judged on the result of `substitute_for_ids`.
    """
    claim_id = f"{claim_prefix}_control"
    expected = f"violated with {plots.get_style(policy)['label']} in place of IDS"
    return verdicts.judge_control(claim_id, expected, verdicts.combine_claims(claim_id, "", checks))


def compare_table(
    name: str,
    runs: Runs,
    means: Means,
    levels: Sequence[float],
    quantiles: dict[str, tuple[float, ...]],
    control_policy: str,
    is_covered: bool,
) -> tuple[list[Claim], pd.DataFrame]:
    """Judge a published table of means and quantiles at T = 1000, with a control for each.

    Args:
        name: Prefix of the claim ids.
        runs: One run per policy.
        means: As in `compare_means`.
        levels: As in `compare_quantiles`.
        quantiles: As in `compare_quantiles`.
        control_policy: Label of the policy whose trials must contradict the values of IDS.
        is_covered: Whether `runs` uses the paper's settings.

    Returns:
        The claims, and the table of `compare_means`.
    """
    claims, points = compare_means(name, runs, means, 1000, is_covered)
    control_runs = substitute_for_ids(runs, control_policy)
    checks, _ = compare_means(name, control_runs, {"ids": means["ids"]}, 1000, is_covered)
    claims.append(judge_substitute(name, control_policy, checks))
    prefix = f"{name}_quantile"
    claims += compare_quantiles(prefix, runs, levels, quantiles, is_covered)
    checks = compare_quantiles(prefix, control_runs, levels, {"ids": quantiles["ids"]}, is_covered)
    return [*claims, judge_substitute(prefix, control_policy, checks)], points


def note_second_values(claims: list[Claim], second_values: dict[str, float]) -> list[Claim]:
    """Return `claims`, with the paper's other value for each id in `second_values` appended."""
    return [
        claim._replace(expected=f"{claim.expected}; also given as {second_values[claim.claim]}")
        if claim.claim in second_values
        else claim
        for claim in claims
    ]


def judge_ordering(claim_id: str, runs: Runs, ranking: Sequence[str], is_covered: bool) -> Claim:
    """Judge a published ordering, by the paired difference of each two consecutive policies.

    Args:
        claim_id: Id of the claim, which is adjusted if `ranking` has one of `ADJUSTED_POLICIES`.
        runs: One run per policy, with the same seed. Each pair uses the trials that both have.
        ranking: Policy labels by increasing published regret.
        is_covered: Whether `runs` uses the paper's settings. If not, the claim is inconclusive.
    """
    differences = {}
    for lower, higher in itertools.pairwise(ranking if is_covered else ()):
        lower_regret, higher_regret = (runs.one(policy=name).regret for name in (lower, higher))
        count = min(len(lower_regret), len(higher_regret))
        difference = verdicts.mean_of(higher_regret[:count] - lower_regret[:count])
        differences[f"{higher} − {lower}"] = difference
    parts = [
        verdicts.between(name, "> 0", differences[name], low=0)
        for name in sorted(differences, key=lambda name: differences[name].value)
    ]
    kind = verdicts.PUBLISHED if ADJUSTED_POLICIES.isdisjoint(ranking) else verdicts.ADJUSTED
    return verdicts.combine_claims(claim_id, " < ".join(ranking), parts).with_kind(kind)


def draw_markers(axes: Axes, points: pd.DataFrame) -> None:
    """Draw each published mean as a diamond in its policy's color, so that none hides another.

    With one horizon, the diamonds are to the right of the curves, and side by side where they
    would overlap. With several, they are hollow, and each policy has its own size.

    Args:
        axes: Axes of regret against the horizon, on which the curves are already drawn.
        points: Table from `compare_means`. If it is empty, nothing is drawn.
    """
    if points.empty:
        return
    axes.update_datalim(points[["horizon", "regret"]].to_numpy(float))
    axes.autoscale_view()
    style: dict[str, Any] = {"marker": "D", "linestyle": "", "markeredgewidth": 0.8, "zorder": 5}
    if points.horizon.nunique() == 1:
        _draw_margin_markers(axes, points, style)
    else:
        style |= plots.HOLLOW_STYLE
        for index, (policy, rows) in enumerate(points.groupby("policy", sort=False)):
            color = plots.get_style(str(policy))["color"]
            axes.plot(rows.horizon, rows.regret, color=color, markersize=3.5 + 2 * index, **style)
    axes.plot([], [], color=plots.FOREGROUND_COLOR, markersize=4, label="published", **style)


def _draw_margin_markers(axes: Axes, points: pd.DataFrame, style: dict[str, Any]) -> None:
    """Draw each of `points` in `style`, in the first column of the margin of `axes` with space."""
    minimum_distance = _MARKER_HEIGHT * np.ptp(axes.get_ylim())
    columns: defaultdict[int, list[float]] = defaultdict(list)
    for policy, horizon, regret in points[["policy", "horizon", "regret"]].to_numpy():
        index = next(
            index
            for index in itertools.count(1)
            if all(abs(regret - other) > minimum_distance for other in columns[index])
        )
        columns[index].append(regret)
        offset = _MARKER_WIDTH * index
        transform = offset_copy(axes.transData, axes.get_figure(True), offset, units="points")
        color = plots.get_style(policy)["color"]
        axes.plot(horizon, regret, color=color, markersize=3.5, transform=transform, **style)
    axes.set_xlim(0, horizon * (1 + _MARGIN_PER_COLUMN * (len(columns) + 1)))
    axes.set_xticks([tick for tick in axes.get_xticks() if 0 <= tick <= horizon])


def draw_comparison(findings: Findings) -> Figure:
    """Draw all regret curves, and in a second panel those within twice the minimum regret.

    Args:
        findings: Runs, with the table from `compare_means` in `details["published"]`.
    """
    figure, ((left, right),) = plots.panels(2, height=2.2)
    minimum_regret = min(run.result.mean for run in findings.runs)
    points = findings.details["published"]
    best_runs = Runs(run for run in findings.runs if run.result.mean <= 2 * minimum_regret)
    panels = (
        (left, findings.runs, "all policies"),
        (right, best_runs, "within twice the minimum regret"),
    )
    for axes, runs, title in panels:
        plots.draw_regret_curves(axes, runs, title)
        draw_markers(axes, points[points.policy.isin(runs.get_values("policy"))])
    return plots.with_legend(figure, 5)
