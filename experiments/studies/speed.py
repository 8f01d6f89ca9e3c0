"""Time per decision: against a public implementation, for every belief, and at larger scales."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from infodirected.utils.validation import validate_number
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.benchmarks import baselines, matrix, peer, round_costs, scaling
from infodirected_experiments.benchmarks.timing import BenchmarkTimer
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.lab import ExperimentRunner
from infodirected_experiments.verdicts import Claim

_MAX_REPEAT_COUNT = 20


@dataclass
class Settings(config.Settings):
    """Benchmark settings. `trials` is the number of repetitions of a timing, limited to 20.

    Attributes:
        seconds: Minimum duration of one timing.
        everything: Whether to run every benchmark. If false, only one peer comparison, two
            Bernoulli problems and the round costs of one problem are measured.
    """

    seconds: float
    everything: bool


class BenchmarkResults(NamedTuple):
    """The measurements of the experiment.

    Attributes:
        peer_comparison: Result of `peer.compare_with_peer`.
        timings: Result of `matrix.measure_problems`.
        round_costs: Result of `round_costs.measure_round_costs`.
        baseline_costs: Result of `baselines.measure_baselines`.
        targets: Result of `scaling.measure_targets`.
    """

    peer_comparison: pd.DataFrame
    timings: pd.DataFrame
    round_costs: pd.DataFrame
    baseline_costs: pd.DataFrame
    targets: list[scaling.PerformanceTarget]


def run_benchmarks(timer: BenchmarkTimer, run_all: bool) -> BenchmarkResults:
    """Run the benchmarks, with BLAS and OpenMP limited to one thread.

    Args:
        timer: Timer to use.
        run_all: Value of the setting `everything`.
    """
    cases = peer.CASES if run_all else peer.CASES[:1]
    problem_names = list(matrix.PROBLEMS)[: None if run_all else 2]
    round_cost_names = list(round_costs.PROBLEMS) if run_all else ["linear d=5 K=30"]
    baseline_names = list(baselines.PROBLEMS)[: None if run_all else 1]
    with threadpool_limits(1):
        return BenchmarkResults(
            peer_comparison=peer.compare_with_peer(cases, timer),
            timings=matrix.measure_problems(problem_names, timer),
            round_costs=round_costs.measure_round_costs(round_cost_names, timer),
            baseline_costs=baselines.measure_baselines(baseline_names, timer),
            targets=scaling.measure_targets(timer) if run_all else [],
        )


def _judge_peer_comparison(peer_comparison: pd.DataFrame) -> list[Claim]:
    claims = []
    for row in peer_comparison.dropna(subset="target").to_dict("records"):
        claim_id = f"speed_{row['problem']}_{row['interface']}"
        claim_id = claim_id.lower().replace(" ", "_").replace("=", "")
        speedup = row["times_faster"]
        error_ratio = row["our_error"] / row["peer_error"]
        claim = verdicts.judge_exact(
            claim_id, f"≥ {row['target']:g}× the peer", speedup, speedup >= row["target"]
        )
        claims.append(claim.only_if(not math.isnan(speedup)))
        if row["interface"] == "simulate":
            claims.append(
                verdicts.judge_exact(
                    f"{claim_id}_error", "≤ 1× the peer's", error_ratio, error_ratio <= 1
                )
            )
    return claims


def _build_baseline_target(timings: pd.DataFrame) -> scaling.PerformanceTarget:
    is_peer_problem = timings.problem.isin([case.problem for case in peer.CASES])
    max_ratio = timings[is_peer_problem].over_ids.max()
    description = "slowest baseline ÷ IDS on the problems above"
    return scaling.PerformanceTarget("baselines", description, max_ratio, maximum=3)


def _judge_target(target: scaling.PerformanceTarget) -> Claim:
    bound = f"≤ {target.maximum:g}" if target.maximum < math.inf else f"≥ {target.minimum:g}"
    return verdicts.judge_exact(
        f"speed_{target.name}",
        f"{target.description}: {bound}",
        target.measured,
        target.minimum <= target.measured <= target.maximum,
    )


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Run the benchmarks, and compare each measurement with its target.

    Args:
        settings: Benchmark settings. Verdicts are inconclusive unless `horizon` is at least 10⁶
            and `seconds` is positive.
        lab: Runner that caches the measurements.

    Raises:
        ValueError: If `settings.seconds` is negative or not finite.
    """
    timer = BenchmarkTimer(
        repeat_count=min(settings.trials, _MAX_REPEAT_COUNT),
        min_seconds=validate_number("seconds", settings.seconds, 0),
        max_horizon=settings.horizon,
        seed=settings.seed,
    )
    results = lab.keep(run_benchmarks, timer, settings.everything)
    max_ratio = results.baseline_costs[["simulate_ratio", "agent_ratio"]].max(axis=None)
    description = "slowest of the recent baselines ÷ IDS"
    targets = [
        _build_baseline_target(results.timings),
        scaling.PerformanceTarget("recent_baselines", description, max_ratio, maximum=3),
        *results.targets,
    ]
    claims = [*_judge_peer_comparison(results.peer_comparison), *map(_judge_target, targets)]
    is_full_size = timer.max_horizon >= 10**6 and timer.min_seconds > 0
    tables = {
        "summary": results.timings,
        "peer_comparison": results.peer_comparison,
        "round_costs": results.round_costs,
        "baseline_costs": results.baseline_costs,
    }
    details = {"scaling": pd.DataFrame(targets)[["name", "description", "measured"]]}
    return Findings(Runs(), [claim.only_if(is_full_size) for claim in claims], tables, details)


def draw_peer_comparison(findings: Findings) -> Figure:
    """Plot the time per round of both implementations in `findings`, on a logarithmic axis."""
    figure, ((axes,),) = plots.panels(height=2.2)
    table = findings.tables["peer_comparison"]
    axes.hlines(table.problem, table.our_us, table.peer_us, color="#BBBBBB", zorder=1)
    color = plots.get_style("ids")["color"]
    simulate_rows, agent_rows = (table[table.interface == name] for name in ("simulate", "Agent"))
    axes.plot(
        "our_us", "problem", "o", data=simulate_rows, color=color, markersize=4, label="simulate"
    )
    agent_style = plots.HOLLOW_STYLE | {"color": color, "markersize": 7, "label": "Agent"}
    axes.plot("our_us", "problem", "o", data=agent_rows, **agent_style)
    peer_style = {"color": plots.FOREGROUND_COLOR, "markersize": 4, "label": "bayesianbandits"}
    axes.plot("peer_us", "problem", "s", data=table, **peer_style)
    for problem, rows in table.dropna(subset="peer_us").groupby("problem"):
        speedups = " to ".join(f"{speedup:,.0f}×" for speedup in sorted(rows.times_faster))
        midpoint = math.sqrt(rows.our_us.max() * rows.peer_us.max()), problem
        axes.annotate(speedups, midpoint, ha="center", va="bottom")
    axes.set(xscale="log", xlabel="microseconds for an IDS decision and its update, on one thread")
    axes.set_ylim(table.problem.nunique() - 0.5, -0.9)
    axes.grid(axis="y", visible=False)
    return plots.with_legend(figure)


FIGURES = {"speed": draw_peer_comparison}
