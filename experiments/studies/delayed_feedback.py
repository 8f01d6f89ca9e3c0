"""IDS, with and without its discount for pending outcomes, under batched and delayed feedback."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import infodirected as ids
from infodirected.analysis.plotting import draw_error_band
from infodirected.runners.simulation import MAX_HORIZON
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.lab import ExperimentRunner, grid

POLICIES = {
    "ids": ids.IDS(),
    "ids_undiscounted": ids.IDS(discount_pending=False),
    "thompson": ids.Thompson(),
}
# The title and the builder of each of Russo and Van Roy's problems.
PROBLEMS: dict[str, tuple[str, Callable[[], Any]]] = {
    "bernoulli": ("10 Bernoulli arms", partial(ids.problems.bernoulli_arms, k=10)),
    "gaussian": ("10 Gaussian arms", partial(ids.problems.gaussian_arms, k=10)),
    "linear": ("linear, d = 5, K = 30", partial(ids.problems.random_linear, d=5, k=30)),
}
_EXPECTED = "IDS no worse: paired IDS − Thompson + 3 standard errors ≤ 0"


@dataclass
class Settings(config.Settings):
    """The common settings, and the values of two arguments of `simulate`, varied one at a time.

    Attributes:
        batch_size: Batch sizes, each simulated with a delay of 0.
        delay: Positive delays, each simulated with a batch size of 1.
    """

    batch_size: list[int]
    delay: list[int]


def build_problem(problem: str) -> Any:
    """Return the prior of `problem`, a key of `PROBLEMS`, or the function that samples it."""
    _, build_prior = PROBLEMS[problem]
    return build_prior()


def judge_cell(runs: Runs, problem: str, batch_size: int, delay: int) -> verdicts.Claim:
    """Return the verdict on "IDS is no worse than Thompson sampling" in one cell.

    The claim holds if the mean paired difference in regret favors IDS by 3 standard errors, and
    fails if it favors Thompson sampling by as much. Otherwise it is inconclusive.

    Args:
        runs: Runs that include both policies in the cell.
        problem: Key of `PROBLEMS`.
        batch_size: Batch size of the cell.
        delay: Delay of the cell.
    """
    cell_runs = runs.filter_by(problem=problem, batch_size=batch_size, delay=delay)
    differences = cell_runs.one(policy="ids").regret - cell_runs.one(policy="thompson").regret
    claim_id = f"delayed_feedback_{problem}_batch{batch_size}_delay{delay}"
    return verdicts.between(claim_id, _EXPECTED, verdicts.mean_of(differences), high=0)


def estimate_ratio(regret: FloatArray, baseline_regret: FloatArray) -> verdicts.Estimate:
    """Return the ratio of two paired means, with its standard error by the delta method.

    Args:
        regret: Numerator samples, shape (trials,).
        baseline_regret: Denominator samples from the same trials, shape (trials,).

    Returns:
        The estimate. It is NaN if `baseline_regret` has mean 0.
    """
    baseline_mean = float(baseline_regret.mean()) or float("nan")
    ratio = float(regret.mean()) / baseline_mean
    return verdicts.mean_of(ratio + (regret - ratio * baseline_regret) / baseline_mean)


def build_ratio_table(runs: Runs) -> pd.DataFrame:
    """Return the labels of each of `runs`, and its mean regret relative to Thompson sampling's."""
    rows = []
    for run in runs:
        baseline = runs.one(policy="thompson", **run.setting)
        ratio = estimate_ratio(run.result.regret, baseline.regret)
        rows.append(run.labels | {"ratio": ratio.value, "stderr": ratio.error})
    return pd.DataFrame(rows)


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate each problem at each batch size and delay of `settings` on `lab`, and judge IDS.

    Raises:
        ValueError: If a batch size or a delay is not from 1 to `MAX_HORIZON`.
    """
    for name in "batch_size", "delay":
        for value in getattr(settings, name):
            validate_integer(name, value, 1, MAX_HORIZON)
    schedules = grid(batch_size=settings.batch_size, delay=[0])
    schedules += grid(batch_size=[1], delay=settings.delay)
    runs = Runs()
    claims = []
    for problem in PROBLEMS:
        for schedule in schedules:
            cell_runs = lab.sweep(build_problem, POLICIES, [{"problem": problem}], **schedule)
            runs += cell_runs.with_labels(problem=problem, **schedule)
            claims.append(judge_cell(runs, problem, **schedule))
    return Findings(runs, claims, details={"regret_ratios": build_ratio_table(runs)})


def draw_regret_ratios(findings: Findings) -> Figure:
    """Draw the regret ratios in `findings`, with a column per problem and a row per argument."""
    ratios = findings.details["regret_ratios"]
    sweeps = {"batch_size": ratios[ratios.delay == 0], "delay": ratios[ratios.delay > 0]}
    figure, axes_grid = plots.panels(len(PROBLEMS), len(sweeps), height=1.8)
    for row, (argument, sweep) in zip(axes_grid, sweeps.items(), strict=True):
        for axes, problem in zip(row, PROBLEMS, strict=True):
            for policy in POLICIES:
                points = sweep[(sweep.problem == problem) & (sweep.policy == policy)]
                style = plots.POINT_STYLE | plots.get_style(policy)
                draw_error_band(axes, points[argument], points.ratio, points.stderr, **style)
            axes.set(xlabel=argument.replace("_", " "), xscale="log")
        row[0].set(ylabel="regret ÷ Thompson's")
    for (top, bottom), (title, _) in zip(axes_grid.T, PROBLEMS.values(), strict=True):
        top.set(title=title)
        # An error band can extend below 0, which no ratio can.
        limits = 0, max(top.get_ylim()[1], bottom.get_ylim()[1])
        top.set(ylim=limits)
        bottom.set(ylim=limits)
    return plots.with_legend(figure)


FIGURES = {"delayed_feedback": draw_regret_ratios}
