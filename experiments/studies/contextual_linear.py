"""The benchmark of Baek and Farias (2023): a linear regression for each action.

They found IDS, with 1,000 posterior draws, behind their TS-UCB at low noise. Both are exact here.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import infodirected as ids
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.benchmarks.trials import sample_contexts
from infodirected_experiments.findings import Findings
from infodirected_experiments.lab import ExperimentRunner, grid

FEATURE_COUNT = 10
POLICIES = {"thompson": ids.Thompson(), "ids": ids.IDS(), "ts_ucb": ids.TSUCB()}
_MAX_LOW_NOISE = 0.1
_PUBLISHED_HORIZON = 10_000
_PUBLISHED_SIZES = 3, 5, 10, 20, 60
# Mean regret as a percentage of Thompson sampling's, over 200 runs, by noise level and size.
_PUBLISHED = {
    "ids": {
        2: (61, 63, 65, 65, 65),
        1: (59, 59, 63, 65, 62),
        0.5: (59, 59, 61, 64, 67),
        0.1: (73, 69, 69, 76, 92),
        0.05: (81, 74, 76, 83, 101),
    },
    "ts_ucb": {
        2: (58, 63, 65, 66, 66),
        1: (56, 59, 63, 65, 63),
        0.5: (57, 57, 62, 65, 70),
        0.1: (62, 62, 67, 74, 87),
        0.05: (69, 68, 73, 78, 91),
    },
}


@dataclass
class Settings(config.Settings):
    """The common settings, the numbers of actions `k`, and the noise levels `noise_std`."""

    k: list[int]
    noise_std: list[float]


def build_prior(k: int, noise_std: float) -> ids.DisjointLinear:
    """Return `k` regressions with standard normal weights, and noise of this `noise_std`."""
    return ids.DisjointLinear(k, np.zeros(FEATURE_COUNT), np.eye(FEATURE_COUNT), noise_std**2)


def get_published(policy: str, k: int, noise_std: float) -> float:
    """Return the published percentage of `policy` at `k` and `noise_std`, or NaN."""
    row = _PUBLISHED[policy].get(noise_std)
    return row[_PUBLISHED_SIZES.index(k)] if row and k in _PUBLISHED_SIZES else math.nan


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate the cells of `settings` on `lab`, and judge the gap at low noise."""
    cells = grid(noise_std=settings.noise_std, k=settings.k)
    environment = ids.environments.RandomFeatures(partial(sample_contexts, FEATURE_COUNT))
    runs = lab.sweep(build_prior, POLICIES, cells, environment=environment)
    rows = []
    gaps, published_gaps = [], []
    for cell in cells:
        baseline = np.maximum(runs.one(policy="thompson", **cell).regret, 1e-12)
        percentages = {
            policy: 100 * runs.one(policy=policy, **cell).regret / baseline for policy in _PUBLISHED
        }
        for policy, values in percentages.items():
            value, stderr, _ = verdicts.mean_of(values)
            published = get_published(policy, **cell)
            rows.append(
                cell
                | {"policy": policy, "percent": value, "stderr": stderr, "published": published}
            )
        published_gap = get_published("ids", **cell) - get_published("ts_ucb", **cell)
        if cell["noise_std"] <= _MAX_LOW_NOISE and not math.isnan(published_gap):
            gaps.append(percentages["ids"] - percentages["ts_ucb"])
            published_gaps.append(published_gap)
    claim = verdicts.mark_not_run("contextual_linear_gap", "IDS − TS-UCB at low noise")
    if gaps:
        published_gap = float(np.mean(published_gaps))
        claim = verdicts.between(
            claim.claim,
            f"{claim.expected} ≤ half of the published {published_gap:.1f} points",
            verdicts.mean_of(np.mean(gaps, axis=0)),
            high=published_gap / 2,
        ).only_if(settings.horizon == _PUBLISHED_HORIZON)
    return Findings(runs, [claim], {"percent_of_thompson": pd.DataFrame(rows)})


def draw_percentages(findings: Findings) -> Figure:
    """Draw each policy's percentages in `findings` against k, with a panel per noise level."""
    groups = findings.tables["percent_of_thompson"].groupby("noise_std")
    figure, (row,) = plots.panels(len(groups), share_y=True)
    for axes, (noise_std, table) in zip(row, groups, strict=True):
        for policy, rows in table.groupby("policy"):
            style = plots.get_style(str(policy))
            plots.draw_error_bars(axes, rows.k, rows.percent, rows.stderr, marker="", **style)
            style |= plots.HOLLOW_STYLE | {"label": f"{style['label']}, published", "linestyle": ""}
            marker_size = 3 if policy == "ids" else 5  # equal values remain visible
            axes.plot(rows.k, rows.published, "D", markersize=marker_size, zorder=3, **style)
        plots.set_log_x_ticks(axes, sorted(set(table.k)))
        axes.set(xlabel="actions K", title=f"noise σ = {noise_std:g}")
        axes.axhline(100, color=plots.get_style("thompson")["color"], label="Thompson")
    row[0].set(ylabel="regret, % of Thompson's")
    return plots.with_legend(figure, 5)


FIGURES = {"contextual_linear": draw_percentages}
