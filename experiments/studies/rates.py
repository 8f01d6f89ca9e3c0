"""How worst-gap regret grows with the domination number δ and with the sparsity s."""

import math
from dataclasses import dataclass, replace

import pandas as pd
from matplotlib.figure import Figure

import infodirected as ids
from infodirected.utils.validation import validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances.policy_sets import IDS_VARIANTS
from infodirected_experiments.instances.worst_case import GRAPH, WorstCase, build_gaps
from infodirected_experiments.lab import ExperimentRunner, grid

_MAX_GRAPH_GAP = 0.5
# The setting that each problem varies, with its axis label and title.
_PROBLEMS = {
    "graph": ("revealing_count", "domination number δ", "graph"),
    "weak_graph": ("revealing_count", "domination number δ", "graph without self-loops"),
    "sparse": ("s", "sparsity s", "sparse"),
}


@dataclass
class Settings(config.Settings):
    """The common settings, and the grids. The sparse instance has half of the horizon.

    Attributes:
        k: Number of arms in the graph instance.
        domination: Its numbers of revealing arms.
        d: Dimension of the sparse instance.
        s: Its sparsities.
        gaps: Number of gaps, each 1/√2 of the previous one.
    """

    k: int
    domination: list[int]
    d: int
    s: list[int]
    gaps: int


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate the grids of `settings` on `lab`, and judge the slopes of ln W in δ and in s."""
    gap_count = validate_integer("gaps", settings.gaps, 1, 100)
    runs = Runs()
    for problem in "graph", "weak_graph":
        cells = grid(
            k=[settings.k],
            revealing_count=settings.domination,
            has_self_loops=[problem == "graph"],
            gap=build_gaps(_MAX_GRAPH_GAP, gap_count),
        )
        policies = {"contextual": ids.ContextualIDS()}
        runs += lab.sweep(ids.problems.graph_instance, policies, cells).with_labels(problem=problem)
    cells = [
        {"d": settings.d, "s": s, "gap": gap}
        for s in sorted(set(settings.s))
        for gap in build_gaps(0.98 / max(validate_integer("s", s, 1), 3), gap_count)
    ]
    sparse_runs = lab.sweep(
        ids.problems.sparse_instance, IDS_VARIANTS, cells, horizon=max(settings.horizon // 2, 1)
    )
    runs += sparse_runs.with_labels(problem="sparse")

    checks = {
        "graph_domination": ("graph", "contextual", "slope in δ ≤ ⅓", -math.inf, 1 / 3),
        "graph_domination_weak": (
            "weak_graph",
            "contextual",
            "slope in δ ≤ ⅓",
            -math.inf,
            1 / 3,
        ),
        "sparse_sparsity_conditional": (
            "sparse",
            "conditional",
            "slope in s of 0.5 ± 0.15",
            0.35,
            0.65,
        ),
        "sparse_sparsity_contextual": ("sparse", "contextual", "slope in s ≤ 1", -math.inf, 1),
    }
    claims = []
    rows = []
    for claim_id, (problem, policy, expected, low, high) in checks.items():
        case = WorstCase(
            replace(GRAPH, size_name=_PROBLEMS[problem][0]), runs.filter_by(problem=problem)
        )
        (horizon,) = case.horizons
        slope = case.fit_slope(policy, case.sizes, [horizon])
        has_worst_gaps = all(
            case.has_interior_maximum(policy, size, horizon) for size in case.sizes
        )
        claim = verdicts.between(claim_id, expected, slope, low, high, errors=2).only_if(
            has_worst_gaps
        )
        # The paper's δ is the weak domination number, which is 0 while the arms have self-loops.
        claims.append(claim if problem == "graph" else claim.with_kind(verdicts.PUBLISHED))
        for size in case.sizes:
            regret, stderr, _ = case.build_estimate(
                case.compute_worst_regret(policy, size, horizon)
            )
            rows.append((problem, policy, size, regret, stderr))
    table = pd.DataFrame(rows, columns=["problem", "policy", "size", "regret", "stderr"])
    return Findings(runs, claims, {"worst_regret": table})


def draw_rates(findings: Findings) -> Figure:
    """Draw W in `findings` against δ and s, beside the claimed growth."""
    figure, (row,) = plots.panels(3, height=2.0)
    table = findings.tables["worst_regret"]
    for axes, (problem, (_, label, title)) in zip(row, _PROBLEMS.items(), strict=True):
        for policy, rows in table[table.problem == problem].groupby("policy"):
            sizes = rows["size"].to_numpy()
            style = plots.get_style(str(policy))
            plots.draw_error_bars(axes, sizes, rows.regret, rows.stderr, **style)
        exponent = 1 / 2 if problem == "sparse" else 1 / 3
        growth = rows.regret.iloc[0] * (sizes / sizes[0]) ** exponent
        plots.draw_reference_line(axes, sizes, growth, "growth as ∛δ, or as √s")
        plots.set_log_x_ticks(axes, list(sizes))
        axes.set(xlabel=label, ylabel="worst-gap regret W", title=title)
    return plots.with_legend(figure)


FIGURES = {"rates": draw_rates}
