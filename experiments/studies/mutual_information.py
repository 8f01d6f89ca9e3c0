"""The mutual information, with which both papers define their ratios, against the variance gain."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import infodirected as ids
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances.worst_case import judge_sparse_grid
from infodirected_experiments.lab import ExperimentRunner, grid

GAINS = "variance", "kl"


@dataclass
class Settings(config.Settings):
    """The common settings, and the grid of the sparse instance.

    Attributes:
        d: Dimensions.
        s: Sparsity.
        gap: Values of the nonzero entries of θ.
        gaussian_trials: Number of trials on ten Gaussian arms, which have half of the horizon.
    """

    d: list[int]
    s: int
    gap: list[float]
    gaussian_trials: int


def build_bernoulli_graph(information: str, k: int = 7, gap: float = 0.3) -> ids.problems.Instance:
    """Build the graph instance on `k` Bernoulli arms, of which one has rate ½ + `gap`.

    The revealing action has reward 0, against ½ for its alternative. Mutual information is not
    additive over observed arms, so for `information="kl"` that action has one joint outcome and
    the instance has no graph.
    """
    prior = np.full(k, 1 / k)
    rates = 0.5 + gap * np.eye(k)
    bandit = ids.problems.bandit(prior, np.column_stack([rates, np.full(k, 0.5), np.zeros(k)]))
    contexts = ids.Contexts([range(k), [k, k + 1]])
    if information == "variance":
        return ids.problems.Instance(bandit, contexts, ids.problems.graph_instance(k, gap).graph)
    likelihood = np.zeros((k, k + 2, 2**k))
    likelihood[..., :2] = bandit.likelihood
    rewards = np.zeros((k + 2, 2**k))
    rewards[:-1, :2] = bandit.rewards[:-1]
    joint_outcomes = np.array(list(itertools.product([False, True], repeat=k)))
    likelihood[:, -1] = np.where(joint_outcomes, rates[:, None], 1 - rates[:, None]).prod(axis=-1)
    return ids.problems.Instance(ids.Finite(prior, likelihood, rewards), contexts)


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate the three problems of `settings` on `lab` under both gains, on the same trials."""
    runs = Runs()
    grid_verdicts = []
    for information in GAINS:
        policies = {
            "conditional": ids.IDS(information),
            "contextual": ids.ContextualIDS(information),
        }
        cells = grid(d=settings.d, s=[settings.s], gap=settings.gap)
        sparse_runs = lab.sweep(ids.problems.sparse_instance, policies, cells)
        grid_verdicts.append({claim.claim: claim for claim in judge_sparse_grid(sparse_runs)})
        graph_runs = lab.sweep(
            build_bernoulli_graph,
            policies,
            [{"information": information}],
            horizon=max(settings.horizon // 8, 1),
        )
        gaussian_runs = lab.sweep(
            ids.problems.gaussian_arms,
            {"ids": ids.IDS(information)},
            [{"k": 10}],
            horizon=max(settings.horizon // 2, 1),
            trials=settings.gaussian_trials,
        )
        problems = {"sparse": sparse_runs, "graph": graph_runs, "gaussian": gaussian_runs}
        for problem, problem_runs in problems.items():
            runs += problem_runs.with_labels(problem=problem, information=information)
    variance_claims, kl_claims = grid_verdicts
    parts = [
        kl_claims.get(name, claim)._replace(
            verdict=verdicts.HOLDS
            if name in kl_claims and kl_claims[name].verdict == claim.verdict
            else verdicts.FAILS
        )
        for name, claim in variance_claims.items()
    ]
    claim = verdicts.combine_claims(
        "mutual_information", "the main job's verdicts are the same", parts
    )
    return Findings(runs, [claim], {"kl_less_variance": compare_gains(runs)})


def compare_gains(runs: Runs) -> pd.DataFrame:
    """Tabulate the paired difference in regret between the two gains in `runs`."""
    rows = []
    for run in runs.filter_by(information="kl"):
        labels = {name: value for name, value in run.labels.items() if name != "information"}
        variance_result = runs.one(information="variance", **labels)
        difference = verdicts.mean_of(run.result.regret - variance_result.regret)
        means = {"kl": run.result.mean, "variance": variance_result.mean}
        rows.append(labels | means | {"difference": str(difference), "stderr": difference.error})
    columns = ["problem", "policy", "d", "gap", "kl", "variance", "difference", "stderr"]
    return pd.DataFrame(rows).reindex(columns=columns)


def draw_differences(findings: Findings) -> Figure:
    """Draw the relative change in regret in `findings`, against the regret itself."""
    figure, ((axes,),) = plots.panels(height=2.0)
    for policy, rows in findings.tables["kl_less_variance"].groupby("policy", sort=False):
        percentage = 100 / rows.variance
        style = plots.get_style(str(policy)) | {"linestyle": ""}
        if policy == "ids":
            style |= {
                "label": "IDS on Gaussian arms",
                "marker": "s",
                "color": plots.FOREGROUND_COLOR,
            }
        plots.draw_error_bars(
            axes,
            rows.variance,
            (rows.kl - rows.variance) * percentage,
            rows.stderr * percentage,
            **style,
        )
    axes.set(xscale="log", xlabel="regret with the variance gain", ylabel="change with KL gain, %")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    axes.axhline(0, color=plots.FOREGROUND_COLOR, linewidth=0.6)
    return plots.with_legend(figure)


FIGURES = {"mutual_information": draw_differences}
