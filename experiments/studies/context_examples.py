"""Hao et al.'s Examples 1 and 2: conditional IDS under-explores and over-explores."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

import infodirected as ids
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances.policy_sets import IDS_VARIANTS
from infodirected_experiments.lab import ExperimentRunner, grid


@dataclass
class Settings(config.Settings):
    """The common settings, and `k`, the numbers of arms in Examples 1 and 2."""

    k: list[int]


def build_noiseless_graph(k: int) -> ids.problems.Instance:
    """Build Example 1: the graph instance with `k` arms, gap 1 and no noise."""
    return ids.problems.graph_instance(k, 1.0, noise_variance=0)


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate both examples at `settings` on `lab`, and judge the claims."""
    horizon = settings.horizon
    # Conditional IDS selects the arms sequentially, and they are available in half of the rounds.
    under_exploration_runs = lab.sweep(
        build_noiseless_graph, IDS_VARIANTS, grid(k=settings.k), horizon=3 * max(settings.k) + 50
    )
    over_exploration_runs = lab.sweep(
        ids.problems.over_exploration, IDS_VARIANTS, grid(k=settings.k, horizon=[horizon])
    )
    runs = under_exploration_runs.with_labels(example="under")
    runs += over_exploration_runs.with_labels(example="over")
    claims = judge_under_exploration(under_exploration_runs)
    claims += judge_over_exploration(over_exploration_runs, horizon)
    return Findings(runs, claims)


def judge_under_exploration(runs: Runs) -> list[verdicts.Claim]:
    """Judge Example 1 on `runs`: regret is (k − 1)/2 if conditional, and about 2 if contextual.

    Each policy is the control of the other's statement.
    """
    sizes = [k for k in reversed(runs.get_values("k")) if k >= 16]

    def judge_linear(policy: str) -> verdicts.Claim:
        parts = [
            verdicts.judge_closed_form(f"k = {k}", runs.one(policy=policy, k=k).regret, (k - 1) / 2)
            for k in sizes
        ]
        return verdicts.combine_claims("under_exploration_conditional", "(k − 1)/2", parts)

    def judge_constant(policy: str) -> verdicts.Claim:
        parts = [
            verdicts.between(
                f"k = {k}", "", verdicts.mean_of(runs.one(policy=policy, k=k).regret), 1.5, 2.5
            )
            for k in sizes
        ]
        return verdicts.combine_claims(
            "under_exploration_contextual", "1.5 to 2.5 at every k", parts
        )

    claims: list[verdicts.Claim] = []
    for judge, policy, other in (
        (judge_linear, "conditional", "contextual"),
        (judge_constant, "contextual", "conditional"),
    ):
        claim = judge(policy).with_kind(verdicts.PUBLISHED)
        control = verdicts.judge_control(f"{claim.claim}_control", f"not {other} IDS", judge(other))
        claims += claim, control
    return claims


def judge_over_exploration(runs: Runs, horizon: int) -> list[verdicts.Claim]:
    """Judge Example 2 on `runs` at `horizon`: conditional regret is higher, and grows with k."""
    sizes = runs.get_values("k")
    expected = "conditional − contextual > 0"
    parts = []
    for k in sizes:
        conditional, contextual = (runs.one(policy=policy, k=k).regret for policy in IDS_VARIANTS)
        parts.append(
            verdicts.between(f"k = {k}", expected, verdicts.mean_of(conditional - contextual), 0)
        )
    claims = [
        verdicts.combine_claims("over_exploration_excess", expected, parts).with_kind(
            verdicts.PUBLISHED
        )
    ]
    claim_id = "over_exploration_rate"
    expected = "conditional slope in k ≥ 0.4"
    if len(sizes) < 2:
        return [*claims, verdicts.mark_not_run(claim_id, expected).with_kind(verdicts.PUBLISHED)]
    regrets = np.array([runs.one(policy="conditional", k=k).regret for k in sizes])
    means = regrets.mean(axis=1, keepdims=True) + 1e-12
    # Delta method: linearizing ln(mean) gives one slope per trial.
    slopes = np.polyfit(np.log(sizes), np.log(means) + regrets / means - 1, 1)[0]
    rate_claim = verdicts.between(claim_id, expected, verdicts.mean_of(slopes), 0.4, errors=2)
    return [*claims, rate_claim.only_if(horizon >= max(sizes)).with_kind(verdicts.PUBLISHED)]


def draw_examples(findings: Findings) -> Figure:
    """Draw the regret in `findings` for Examples 1 and 2."""
    figure, ((left, right),) = plots.panels(2, height=2.0)
    under_exploration_runs = findings.runs.filter_by(example="under")
    over_exploration_runs = findings.runs.filter_by(example="over")
    sizes = np.array(under_exploration_runs.get_values("k"))
    styles = {"conditional": {"linestyle": "", "markersize": 5}}  # it lies on the reference line
    plots.against(
        left, under_exploration_runs, "k", "Example 1: under-exploration", log=True, styles=styles
    )
    plots.draw_reference_line(left, sizes, (sizes - 1) / 2, "claimed growth of conditional IDS")
    plots.against(right, over_exploration_runs, "k", "Example 2: over-exploration", log=True)
    first_regret = over_exploration_runs.one(policy="conditional", k=sizes[0]).mean
    plots.draw_reference_line(
        right, sizes, first_regret * np.sqrt(sizes / sizes[0]), "claimed growth of conditional IDS"
    )
    for axes in left, right:
        axes.set(xlabel="unknown arms k")
        plots.set_log_y_axis(axes)
    return plots.with_legend(figure)


FIGURES = {"context_examples": draw_examples}
