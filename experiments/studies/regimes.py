"""Conditional against contextual IDS: regret by size and horizon, exponents, and an ablation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

import infodirected as ids
from infodirected.problems.contextual import check_sparse_instance
from infodirected.utils.validation import validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances.policy_sets import IDS_VARIANTS
from infodirected_experiments.instances.worst_case import (
    ADVANTAGE_THRESHOLD,
    GRAPH,
    RegretBoundSpec,
    WorstCase,
    build_gaps,
    build_sparse_spec,
    tabulate_parts,
)
from infodirected_experiments.lab import ExperimentRunner, grid

# The relative size x, the line style and the legend label.
_BOUNDARIES = (
    (1, "-", "predicted boundary, x = 1"),
    (ADVANTAGE_THRESHOLD, "--", f"x = {ADVANTAGE_THRESHOLD}, where a win is required"),
)
# These variants coincide with conditional IDS, so they have distinct markers and no line.
_ABLATION_STYLES: plots.StyleOverrides = {
    "conditional_about_policy": {"linestyle": "", "markersize": 9, **plots.HOLLOW_STYLE},
    "contextual_about_action": {
        "linestyle": "",
        "marker": "s",
        "markersize": 5,
        **plots.HOLLOW_STYLE,
    },
    "contextual_slack": {"linestyle": "--", "marker": "^"},
}


@dataclass
class Settings(config.Settings):
    """The common settings, and the grid of instances.

    Attributes:
        k: Numbers of arms in the graph instance.
        d: Dimensions of the sparse instance.
        s: Sparsity of the sparse instance.
        graph_gaps: Number of gaps for the graph instance, each 1/√2 of the previous one.
        sparse_gaps: Number of gaps for the sparse instance, with the same spacing.
    """

    k: list[int]
    d: list[int]
    s: int
    graph_gaps: int
    sparse_gaps: int


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate both hard instances over the grid in `settings` on `lab`, and judge the bounds."""
    horizon = validate_integer("horizon", settings.horizon, 16)
    s = validate_integer("s", settings.s, 1)
    ablation_horizon = horizon // 4
    times = [horizon // 16, ablation_horizon, horizon]
    graph_cells = grid(
        k=settings.k,
        gap=build_gaps(1.0, validate_integer("graph_gaps", settings.graph_gaps, 1, 100)),
    )
    sparse_cells = grid(
        d=settings.d,
        s=[s],
        gap=build_gaps(0.98 / s, validate_integer("sparse_gaps", settings.sparse_gaps, 1, 100)),
    )
    for cell in sparse_cells:
        check_sparse_instance(**cell)
    has_worst_gap = settings.graph_gaps >= 12 and settings.sparse_gaps >= 9
    ablation_policies = {
        "conditional_about_policy": ids.IDS(target="policy"),
        "contextual_about_action": ids.ContextualIDS(target="action"),
        "contextual_slack": ids.ContextualIDS(slack=1 / math.sqrt(ablation_horizon)),
    }
    problems: list[tuple[RegretBoundSpec, Any, Any]] = [
        (GRAPH, ids.problems.graph_instance, graph_cells),
        (build_sparse_spec(s), ids.problems.sparse_instance, sparse_cells),
    ]
    runs = Runs()
    claims = []
    parts: dict[str, list[verdicts.Claim]] = {}
    map_rows = []
    exponent_rows = []
    for spec, build_instance, cells in problems:
        grid_runs = lab.sweep(build_instance, IDS_VARIANTS, cells, checkpoints=times).until(*times)
        case = WorstCase(spec, grid_runs)
        has_range = has_worst_gap and horizon >= 4000 and len(case.sizes) >= 4
        case_claims, case_parts = judge_statements(case)
        claims += [claim.only_if(has_range) for claim in case_claims]
        parts |= case_parts
        map_rows += build_ratio_map(case)
        exponent_rows += fit_exponents(case)
        # Every second gap, at the maximum size.
        ablation_cells = [cell for cell in cells if cell[spec.size_name] == case.sizes[-1]][::-2]
        ablation_runs = lab.sweep(
            build_instance, ablation_policies, ablation_cells, horizon=ablation_horizon
        )
        runs += Runs(grid_runs + ablation_runs).with_labels(problem=spec.name)
    tables = {"map": pd.DataFrame(map_rows), "exponents": pd.DataFrame(exponent_rows)}
    return Findings(runs, claims, tables, {"parts": tabulate_parts(parts)})


def judge_statements(
    case: WorstCase,
) -> tuple[list[verdicts.Claim], dict[str, list[verdicts.Claim]]]:
    """Return a verdict on each statement about `case` and on its control, and their parts."""
    published, control = verdicts.PUBLISHED, verdicts.CONTROL
    statements = {
        "upper": (
            published,
            "contextual W is within 3 slopes",
            case.judge_upper_bound("contextual"),
        ),
        "upper_control": (control, "conditional W is not", case.judge_upper_bound("conditional")),
        "regime": (
            published,
            "conditional W − contextual W > 0 where x ≥ 4",
            case.judge_wins(True),
        ),
        "regime_tie": (verdicts.SUPPLEMENTARY, "W within 25% where x ≤ ½", case.judge_ties(True)),
        "regime_tie_control": (control, "not where x ≥ 4", case.judge_ties(False)),
    }
    if case.spec.name == "sparse":  # `graph_feedback` judges the graph's bound at its own gap
        statements |= {
            "lower": (
                published,
                "conditional W ÷ bound ≥ 1",
                case.judge_lower_bounds("conditional"),
            ),
            "lower_control": (
                control,
                "contextual W is below it",
                case.judge_lower_bounds("contextual"),
            ),
        }
    claims = case.judge_conditional_slopes()
    parts = {}
    for suffix, (kind, expected, claim_parts) in statements.items():
        claim_id = f"{case.spec.name}_{suffix}"
        parts[claim_id] = claim_parts
        claim = verdicts.combine_claims(claim_id, expected, claim_parts).with_kind(kind)
        claims.append(
            verdicts.judge_control(claim_id, expected, claim) if kind == control else claim
        )
    return claims, parts


def build_ratio_map(case: WorstCase) -> list[dict[str, Any]]:
    """Return a row per size and horizon in `case`, with conditional W ÷ contextual W."""
    rows = []
    for size in case.sizes:
        for horizon in case.horizons:
            conditional, contextual = case.compute_variant_regrets(size, horizon)
            ratio = case.build_estimate(conditional / contextual)
            relative_size = case.spec.compute_relative_size(size, horizon)
            rows.append(
                {"problem": case.spec.name, "size": size, "n": horizon, "x": relative_size}
                | {"conditional": conditional[0], "contextual": contextual[0]}
                | {"ratio": ratio.value, "stderr": ratio.error}
            )
    return rows


def fit_exponents(case: WorstCase) -> list[dict[str, Any]]:
    """Return a row per exponent of W in `case`, with its 95% interval and the claimed exponent."""
    sizes = case.sizes
    horizons = case.horizons
    size_name = case.spec.size_name
    fits = [
        (f"T, at {size_name} = {sizes[0]}", sizes[:1], horizons, ("1/2", "1/2")),
        (f"T, at {size_name} = {sizes[-1]}", sizes[-1:], horizons, ("1/2", "2/3")),
        (f"{size_name}, at T = {horizons[1]}", sizes[-2:], horizons[1:2], ("1/2", "0")),
    ]
    rows = []
    for variable, fit_sizes, fit_horizons, exponents in fits:
        for policy, claimed in zip(IDS_VARIANTS, exponents, strict=True):
            value, error, _ = case.fit_slope(policy, fit_sizes, fit_horizons)
            rows.append(
                {"problem": case.spec.name, "policy": policy, "in": variable, "claimed": claimed}
                | {"exponent": value, "low": value - 2 * error, "high": value + 2 * error}
            )
    return rows


def _build_specs(findings: Findings) -> tuple[RegretBoundSpec, RegretBoundSpec]:
    return GRAPH, build_sparse_spec(findings.runs.get_values("s")[0])


def draw_maps(findings: Findings) -> Figure:
    """Draw a heat map of the regret ratios in `findings` per instance, with its boundaries."""
    figure, (row,) = plots.panels(2, height=2.0)
    for axes, spec in zip(row, _build_specs(findings), strict=True):
        cells = findings.tables["map"].query(f"problem == '{spec.name}'")
        ratios = cells.pivot(index="n", columns="size", values="ratio")
        x = cells.pivot(index="n", columns="size", values="x")
        style = {"cmap": "vlag", "vmin": -2.5, "vmax": 2.5, "cbar": False, "linewidths": 1}
        sns.heatmap(
            np.log2(ratios), annot=ratios, fmt=".2f", annot_kws={"color": "black"}, ax=axes, **style
        )
        axes.invert_yaxis()
        # In each row, a boundary is the left edge of the first cell that reaches its level.
        row_edges = np.repeat(np.arange(len(x) + 1), 2)[1:-1]
        for level, linestyle, label in _BOUNDARIES:
            column_edges = np.repeat((x < level).sum(axis=1), 2)
            plots.draw_reference_line(axes, column_edges, row_edges, label, linestyle)
        axes.tick_params(axis="y", rotation=0)
        axes.set(
            xlabel=f"{spec.size_name} (x = 1 where {spec.boundary_formula})",
            ylabel="horizon T",
            title=f"{spec.name}: conditional ÷ contextual regret",
        )
    return plots.with_legend(figure)


def draw_ablation(findings: Findings) -> Figure:
    """Draw the final regret of each IDS variant in `findings` against the gap."""
    figure, (row,) = plots.panels(2, height=2.3)
    for axes, spec in zip(row, _build_specs(findings), strict=True):
        runs = findings.runs.filter_by(problem=spec.name)
        labels = runs.filter_by(policy="contextual_slack")[0].labels
        size = labels[spec.size_name]
        horizon = labels["horizon"]
        cell_runs = runs.filter_by(horizon=horizon, **{spec.size_name: size})
        gaps = cell_runs.filter_by(policy="contextual_slack").get_values("gap")
        common_gap_runs = Runs(run for run in cell_runs if run.setting["gap"] in gaps)
        title = f"{spec.name}, {spec.size_name} = {size}, T = {horizon}"
        plots.against(axes, common_gap_runs, "gap", title, log=True, styles=_ABLATION_STYLES)
        plots.set_log_y_axis(axes)
    return plots.with_legend(figure, 3)


FIGURES = {"regime_maps": draw_maps, "regime_ablation": draw_ablation}
