"""Conditional against contextual IDS on the sparse instance of Hao et al.'s Theorem 6.3."""

from dataclasses import dataclass

from matplotlib.figure import Figure

import infodirected as ids
from infodirected.problems.contextual import check_sparse_instance
from infodirected_experiments import config, plots
from infodirected_experiments.findings import Findings
from infodirected_experiments.instances.policy_sets import CONTEXTUAL_POLICIES
from infodirected_experiments.instances.worst_case import judge_sparse_grid
from infodirected_experiments.lab import ExperimentRunner, grid


@dataclass
class Settings(config.Settings):
    """The common settings, and the grid of instances.

    Attributes:
        d: Dimensions.
        s: Sparsities. Each must divide every dimension.
        gap: Values of the s unknown nonzero entries of θ, each in (0, 1/s).
        slack: The `slack` argument of contextual IDS.
        information: The gain of both kinds of IDS: "variance" or "kl".
    """

    d: list[int]
    s: list[int]
    gap: list[float]
    slack: float
    information: str


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate the grid in `settings` on `lab`, and return the verdicts that it can decide."""
    cells = grid(d=settings.d, s=settings.s, gap=settings.gap)
    for cell in cells:
        check_sparse_instance(**cell)
    policies = CONTEXTUAL_POLICIES | {
        "conditional": ids.IDS(settings.information),
        "contextual": ids.ContextualIDS(settings.information, slack=settings.slack),
    }
    runs = lab.sweep(ids.problems.sparse_instance, policies, cells)
    return Findings(runs, judge_sparse_grid(runs))


def draw_regret(findings: Findings) -> Figure:
    """Draw the regret in `findings` against the round and the gap, with one column per (d, s)."""
    runs = findings.runs
    sizes = [{"d": d, "s": s} for d in runs.get_values("d") for s in runs.get_values("s")]
    figure, (upper_row, lower_row) = plots.panels(len(sizes), 2, height=1.75)
    gap = max(runs.get_values("gap"))
    horizon = runs.get_values("horizon")[0]
    for size, curve_axes, gap_axes in zip(sizes, upper_row, lower_row, strict=True):
        title = f"d = {size['d']}, s = {size['s']}"
        plots.draw_regret_curves(
            curve_axes, runs.filter_by(gap=gap, **size), f"{title}, gap = {gap:g}"
        )
        plots.against(gap_axes, runs.filter_by(**size), "gap", f"{title}, T = {horizon}")
    return plots.with_legend(figure)


FIGURES = {"sparse_linear": draw_regret}
