"""Feedback graphs: the instance of Hao et al.'s Theorem 5.3, and random graphs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import infodirected as ids
from infodirected.utils.validation import check_argument, validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances.policy_sets import (
    CONTEXTUAL_POLICIES,
    IDS_AND_THOMPSON,
    IDS_VARIANTS,
)
from infodirected_experiments.instances.worst_case import GRAPH
from infodirected_experiments.lab import ExperimentRunner, grid


@dataclass
class Settings(config.Settings):
    """The common settings, and the graphs.

    Attributes:
        k: Numbers of arms in the paper's instance.
        arms: Number of arms in the random graphs.
        density: Edge probabilities of the random graphs.
    """

    k: list[int]
    arms: int
    density: list[float]


def build_random_graph(k: int, density: float) -> ids.problems.Instance:
    """Build `k` Bernoulli arms with self-loops, and other edges with probability `density`.

    The seed is fixed, so a denser graph contains every edge of a sparser one.
    """
    check_argument(0 <= density <= 1, f"density must be in [0, 1]; got {density}")
    belief = ids.problems.bernoulli_arms(k)
    uniform_draws = np.random.default_rng(0).random((k, k))
    return ids.problems.Instance(belief, graph=(uniform_draws < density) | np.eye(k, dtype=bool))


def compute_graph_invariants(instance: ids.problems.Instance) -> dict[str, float]:
    """Return the graph invariants of `instance` that appear in the regret bounds."""
    return {
        "independence": ids.graphs.independence_number(instance.graph),
        "domination": ids.graphs.domination_number(instance.graph),
        "weak_domination": ids.graphs.weak_domination_number(instance.graph),
        "explorability": ids.graphs.explorability(instance.graph, instance.contexts),
    }


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate the graphs in `settings` on `lab`, and judge the lower bound of Theorem 5.3."""
    horizon = settings.horizon
    sizes = sorted({validate_integer("k", k, 2) for k in settings.k})
    paper_cells: list[dict[str, Any]] = [{"k": k, "gap": math.sqrt(k / horizon) / 2} for k in sizes]
    random_cells = grid(k=[settings.arms], density=settings.density)
    rows = []
    for cell in paper_cells:
        invariants = compute_graph_invariants(ids.problems.graph_instance(**cell))
        rows.append({"graph": "paper", "k": cell["k"], **invariants})
    for cell in random_cells:
        invariants = compute_graph_invariants(build_random_graph(**cell))
        rows.append({"graph": "random", **cell, **invariants})
    paper_runs = lab.sweep(ids.problems.graph_instance, CONTEXTUAL_POLICIES, paper_cells)
    random_runs = lab.sweep(build_random_graph, IDS_AND_THOMPSON, random_cells)

    bounds = {k: GRAPH.compute_lower_bound(k, horizon) for k in reversed(sizes)}
    parts = {
        policy: [
            verdicts.between(
                f"k = {k}",
                "≥ 1",
                verdicts.mean_of(paper_runs.one(policy=policy, k=k).regret / bound),
                1,
            )
            for k, bound in bounds.items()
            if bound
        ]
        for policy in IDS_VARIANTS
    }
    expected = "conditional regret ÷ bound ≥ 1, for 16 ≤ k < 4T"
    claims = [
        verdicts.combine_claims("graph_lower", expected, parts["conditional"]).with_kind(
            verdicts.PUBLISHED
        ),
        verdicts.judge_control(
            "graph_lower_control",
            "contextual regret is below it at some k",
            verdicts.combine_claims("", "", parts["contextual"]),
        ).only_if(max(sizes) >= 2 * horizon),
    ]
    runs = Runs(paper_runs.with_labels(graph="paper") + random_runs.with_labels(graph="random"))
    return Findings(runs, claims, {"graphs": pd.DataFrame(rows)})


def draw_regret(findings: Findings) -> Figure:
    """Draw the final regret in `findings` against k, and against the random graphs' density."""
    figure, ((left, right),) = plots.panels(2)
    paper_runs = findings.runs.filter_by(graph="paper")
    random_runs = findings.runs.filter_by(graph="random")
    sizes = paper_runs.get_values("k")
    horizon = paper_runs.get_values("horizon")[0]
    title = f"the graph instance, gap = ½√(k/T), T = {horizon}"
    styles: plots.StyleOverrides = {
        "thompson": {"linestyle": ":", "marker": "s", "markersize": 6, **plots.HOLLOW_STYLE},
        "ids": plots.get_style("conditional"),  # with one context they are the same policy
    }
    plots.against(left, paper_runs, "k", title, log=True, styles=styles)
    left.set(xlabel="unknown arms k")
    bounds = [GRAPH.compute_lower_bound(k, horizon) or math.nan for k in sizes]
    plots.draw_reference_line(left, sizes, bounds, "lower bound for conditional IDS")
    plots.set_log_y_axis(left)
    arm_count = random_runs.get_values("k")[0]
    title = f"random graphs, K = {arm_count} Bernoulli arms, one context"
    plots.against(right, random_runs, "density", title, styles=styles)
    right.set(xlabel="edge probability")
    return plots.with_legend(figure)


FIGURES = {"graph_feedback": draw_regret}
