"""Every policy that fits, on six problems: regret, its tail, and the time of a decision."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from infodirected.utils.validation import check_argument
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.benchmarks.timing import BenchmarkTimer
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances import published
from infodirected_experiments.instances.leaderboard_problems import (
    FIXED_ARMS_IDS_QUANTILES,
    IDS_POLICIES,
    PROBLEMS,
    PUBLISHED_TRIAL_COUNT,
    rank_policies,
)
from infodirected_experiments.lab import ExperimentRunner
from infodirected_experiments.verdicts import Claim

_SECONDS_PER_TIMED_ROUND = 2e-5  # a timing lasts this long for each round of its horizon
_MAX_TIMING_SECONDS = 0.02


@dataclass
class Settings(config.Settings):
    """The common settings, and `problems`, the names of the problems to run."""

    problems: list[str]


def get_prior(problem: str) -> Any:
    """Return the prior of the problem named `problem`."""
    return PROBLEMS[problem].belief


def measure_round_times(name: str, horizon: int, seed: int) -> list[float]:
    """Return each policy's microseconds per round on one thread, for `name`, `horizon`, `seed`."""
    problem = PROBLEMS[name]
    min_seconds = min(horizon * _SECONDS_PER_TIMED_ROUND, _MAX_TIMING_SECONDS)
    timer = BenchmarkTimer(1, min_seconds, horizon, seed)
    belief = problem.belief
    if callable(belief):  # building a prior for each trial would dominate the fast policies
        belief = belief(np.random.default_rng(seed))
    with threadpool_limits(1):
        return [
            timer.time_simulation_round(belief, policy, horizon, truth=problem.truth)
            for policy in problem.policies.values()
        ]


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate the problems of `settings` on `lab`, and judge their published values."""
    names = list(dict.fromkeys(settings.problems))
    check_argument(
        names and set(names) <= set(PROBLEMS),
        f"problems must list some of {', '.join(PROBLEMS)}; got {names}",
    )
    runs = Runs()
    claims = []
    round_times = []
    for name in names:
        problem = PROBLEMS[name]
        horizon = min(problem.horizon, settings.horizon)
        problem_runs = Runs()
        for key, policy in problem.policies.items():
            problem_runs += lab.sweep(
                get_prior,
                {key: policy},
                [{"problem": name}],
                horizon=horizon,
                trials=problem.get_trial_count(key, settings.trials),
                truth=problem.truth,
            )
        round_times += lab.keep(measure_round_times, name, horizon, settings.seed)
        claims += judge_problem(name, problem_runs, horizon == problem.horizon)
        runs += problem_runs
    table = runs.build_summary()[
        ["problem", "policy", "trials", "regret", "stderr", "excess", "excess_stderr"]
    ]
    table[["q95", "q99"]] = [np.quantile(run.result.regret, [0.95, 0.99]) for run in runs]
    table["microseconds"] = round_times
    order = np.lexsort([table.regret, table.problem.map(names.index)])
    return Findings(runs, claims, {"leaderboard": table.iloc[order].reset_index(drop=True)})


def judge_problem(name: str, runs: Runs, is_covered: bool) -> list[Claim]:
    """Judge the `runs` of the problem `name`. Unless its horizon `is_covered`, none is decided."""
    problem = PROBLEMS[name]
    means: published.Means = {key: (mean, None) for key, mean in problem.published_means.items()}
    claims, _ = published.compare_means(
        name, runs, means, problem.horizon, is_covered, PUBLISHED_TRIAL_COUNT
    )
    ids_regret = runs.one(policy="ids").regret
    if name == "heteroscedastic":
        ranking = "frequentist_ids", "lin_ucb"
        claims.append(published.judge_ordering(f"{name}_ordering", runs, ranking, is_covered))
    if name == "fixed_arms":
        claims += [
            verdicts.judge_published_quantile(
                f"{name}_ids_q{100 * level:.0f}", ids_regret, value, level, PUBLISHED_TRIAL_COUNT
            )
            .with_kind(verdicts.PUBLISHED)
            .only_if(is_covered)
            for level, value in FIXED_ARMS_IDS_QUANTILES.items()
        ]
    others = [run for run in runs if run.policy not in IDS_POLICIES]
    competitor = min(others, key=lambda run: run.result.mean)
    claim = verdicts.between(
        f"leaderboard_{name}",
        f"IDS beats the best other policy: {competitor.policy} − ids > 0",
        verdicts.mean_of(competitor.result.regret - ids_regret[: len(competitor.result.regret)]),
        low=0,
    )
    return [*claims, claim.only_if(is_covered)]


def draw_leaderboard(findings: Findings) -> Figure:
    """Draw each policy's mean regret and 99% quantile in `findings`, with a panel per problem."""
    table = findings.tables["leaderboard"]
    policies = rank_policies(table)
    groups = table.groupby("problem", sort=False)
    figure, (row,) = plots.panels(len(groups), height=3.5, share_y=True)
    color = plots.FOREGROUND_COLOR
    for axes, (name, rows) in zip(row, groups, strict=True):
        y = rows.policy.map(policies.index)
        axes.hlines(y, rows.regret, rows.q99, color="#BBBBBB")
        axes.plot(rows.regret, y, "o", color=color, markersize=3.5, label="mean regret")
        axes.plot(rows.q99, y, "|", color=color, markeredgewidth=1, label="99% quantile")
        ids_style = {"color": plots.get_style("ids")["color"], "linewidth": 1}
        axes.axvline(rows.regret[rows.policy == "ids"].item(), label="mean of IDS", **ids_style)
        axes.set_yticks(range(len(policies)), [plots.get_style(key)["label"] for key in policies])
        axes.set(xscale="log", ylim=(len(policies) - 0.5, -0.5))
        axes.set_title(str(name).replace("_", " ").replace(" of ", " of\n"), fontsize="small")
        axes.set_xlim(left=10 ** math.floor(math.log10(max(rows.regret.min(), 1))))
        axes.locator_params(axis="x", numticks=5)
        axes.minorticks_off()
    return plots.with_legend(figure)


FIGURES = {"leaderboard": draw_leaderboard}
