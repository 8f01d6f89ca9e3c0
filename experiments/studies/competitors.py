"""Contextual IDS against methods that are tuned for the √T and the T^⅔ regime, given T."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import infodirected as ids
from infodirected.utils.validation import validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances.policy_sets import CONTEXTUAL_POLICIES
from infodirected_experiments.instances.worst_case import GRAPH, WorstCase, build_sparse_spec
from infodirected_experiments.lab import ExperimentRunner, grid

SPARSITY = 2
_MAX_MATCHING_RATIO = 1.25  # as for a tie in `regimes`
# The √T method and the T^⅔ method of each instance.
_COMPETITORS = {
    "graph": ("exp3g_strong", "exp3g_weak"),
    "sparse": ("thompson", "explore_then_commit"),
}
_EXPLORATION_DIVISORS = 2, 4, 8


@dataclass
class Settings(config.Settings):
    """The common settings, the sizes `k` and `d` of the two instances, and the number of `gaps`."""

    k: list[int]
    d: list[int]
    gaps: int


def build_policies(problem: str, size: int, horizon: int) -> dict[str, Any]:
    """Return the policies for the instance `problem`, of this `size` and `horizon`."""
    if problem == "graph":  # its mean rewards are from −1 to 1
        return CONTEXTUAL_POLICIES | {
            f"exp3g_{tuning}": ids.Exp3G(tuning=tuning, min_reward=-1)
            for tuning in ("strong", "weak")
        }
    policies = CONTEXTUAL_POLICIES | {"explore_then_commit": ids.ExploreThenCommit()}
    # The paper's constants are conservative, so try shorter phases with a quarter of the penalty.
    for divisor in _EXPLORATION_DIVISORS:
        length = horizon // divisor
        penalty = math.sqrt(math.log(size) / length)
        policies[f"explore_1/{divisor}"] = ids.ExploreThenCommit(None, length, penalty)
    return policies


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate both hard instances at the sizes of `settings` on `lab`, and compare their W."""
    horizon = validate_integer("horizon", settings.horizon, 128)
    fractions = 0.5 ** np.arange(validate_integer("gaps", settings.gaps, 1, 100))
    problems: list[tuple[Any, ...]] = [
        (GRAPH, ids.problems.graph_instance, settings.k, {"gap": fractions.tolist()}),
        (
            build_sparse_spec(SPARSITY),
            ids.problems.sparse_instance,
            settings.d,
            {"s": [SPARSITY], "gap": (0.98 / SPARSITY * fractions).tolist()},
        ),
    ]
    runs = Runs()
    claims = []
    rows = []
    for spec, build_instance, sizes, axes in problems:
        case = WorstCase(spec, Runs())
        for size in sorted(set(sizes)):
            for rounds in horizon // 16, horizon:
                policies = build_policies(spec.name, size, rounds)
                cells = grid(**{spec.size_name: [size]}, **axes)
                case.runs.extend(lab.sweep(build_instance, policies, cells, horizon=rounds))
        rows += [tabulate_cell(case, *cell) for cell in case.list_cells()[::-1]]
        claim_id = f"competitors_{spec.name}"
        expected = f"contextual W ≤ {_MAX_MATCHING_RATIO} × that of the better method"
        check = verdicts.combine_claims(claim_id, "", judge_matches(case, "conditional"))
        claims += [
            verdicts.combine_claims(claim_id, expected, judge_matches(case, "contextual")),
            verdicts.judge_control(f"{claim_id}_control", "conditional W is not", check),
        ]
        runs += case.runs.with_labels(problem=spec.name)
    return Findings(runs, claims, {"worst_regret": pd.DataFrame(rows)})


def compute_ratio(case: WorstCase, policy: str, size: int, horizon: int) -> verdicts.Estimate:
    """Return the W of `policy` over that of the better method, in `case` at `size`, `horizon`."""
    regrets = [
        case.compute_worst_regret(key, size, horizon) for key in _COMPETITORS[case.spec.name]
    ]
    return case.build_estimate(
        case.compute_worst_regret(policy, size, horizon) / np.minimum(*regrets)
    )


def judge_matches(case: WorstCase, policy: str) -> list[verdicts.Claim]:
    """Judge whether `policy` matches the better method in each cell of `case`, the worst first."""
    ratios = {cell: compute_ratio(case, policy, *cell) for cell in case.list_cells()}
    return [
        verdicts.between(case.describe_cell(*cell), "", ratio, high=_MAX_MATCHING_RATIO, errors=2)
        for cell, ratio in sorted(ratios.items(), key=lambda item: -item[1].value)
    ]


def tabulate_cell(case: WorstCase, size: int, horizon: int) -> dict[str, Any]:
    """Return the W of each method in `case`, at this `size` and `horizon`."""
    regrets = {
        policy: case.compute_worst_regret(policy, size, horizon)[0]
        for policy in case.runs.get_values("policy")
    }
    root_method, two_thirds_method = _COMPETITORS[case.spec.name]
    ratio = compute_ratio(case, "contextual", size, horizon)
    return {
        "problem": case.spec.name,
        "size": size,
        "horizon": horizon,
        "x": case.spec.compute_relative_size(size, horizon),
        "contextual": regrets["contextual"],
        "conditional": regrets["conditional"],
        "root_method": regrets[root_method],
        "two_thirds_method": regrets[two_thirds_method],
        "ratio": ratio.value,
        "stderr": ratio.error,
        "best_baseline": min(
            regret
            for policy, regret in regrets.items()
            if policy not in ("contextual", "conditional")
        ),
    }


def draw_worst_regret(findings: Findings) -> Figure:
    """Draw each method's W in `findings` against the size, at the maximum horizon."""
    table = findings.tables["worst_regret"]
    table = table[table.horizon == table.horizon.max()].sort_values("size")
    figure, (row,) = plots.panels(2, height=2.3)
    for axes, (problem, size_name) in zip(row, [("graph", "k"), ("sparse", "d")], strict=True):
        rows = table[table.problem == problem]
        columns = "contextual", "conditional", "root_method", "two_thirds_method"
        for column, policy in zip(columns, (*columns[:2], *_COMPETITORS[problem]), strict=True):
            axes.plot(rows["size"], rows[column], **plots.POINT_STYLE | plots.get_style(policy))
        plots.set_log_x_ticks(axes, rows["size"].tolist())
        plots.set_log_y_axis(axes)
        title = f"{problem} instance, T = {rows.horizon.max()}"
        axes.set(xlabel=size_name, ylabel="worst-gap regret", title=title)
    return plots.with_legend(figure, 3)


FIGURES = {"competitors": draw_worst_regret}
