"""Russo and Van Roy's propositions, each with a check of tightness and a negative control."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.random import Generator

import infodirected as ids
from infodirected.utils.validation import validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs, build_claim_table
from infodirected_experiments.instances import bound_claims, posterior_families
from infodirected_experiments.instances.posterior_families import FAMILIES
from infodirected_experiments.lab import ExperimentRunner
from infodirected_experiments.verdicts import Claim

POLICIES = {"ids": ids.IDS(), "ids_variance": ids.IDS("variance"), "thompson": ids.Thompson()}
_ROUNDS_PER_PRIOR = 100  # each round gives one posterior
_MIN_CONTROL_HORIZON = 250  # in fewer rounds, even random actions may satisfy a regret bound


@dataclass
class Settings(config.Settings):
    """The common settings, and the sizes of the checks.

    Attributes:
        posteriors: Number of random posteriors for each ratio bound.
        evaluations: Number of ratio evaluations in each search for a worst case.
        exact_horizon: Horizon up to which expected regret is computed exactly.
    """

    posteriors: int
    evaluations: int
    exact_horizon: int


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Judge the identities, ratio bounds and regret bounds at `settings`, on `lab`."""
    validate_integer("posteriors", settings.posteriors, 1, 10**8)
    validate_integer("evaluations", settings.evaluations, 1)
    exact_regrets = lab.keep(compute_exact_regrets, settings.exact_horizon)
    claims, parts = lab.keep(bound_claims.judge_identities, settings.seed)
    claims += bound_claims.judge_algorithm_2_cost()
    searched_ratios = lab.keep(
        posterior_families.search_all_families,
        settings.evaluations,
        settings.seed,
        workers=settings.workers,
    )
    ratio_tables = [build_ratio_table(name, searched_ratios, settings, lab) for name in FAMILIES]
    cells = [{"structure": name} for name in FAMILIES]
    runs = lab.sweep(
        partial(build_fixed_prior, settings.seed), {"ids": ids.IDS()}, cells, record=True
    )
    groups = [
        bound_claims.judge_ratios(name, table, settings.evaluations)
        for name, table in zip(FAMILIES, ratio_tables, strict=True)
    ]
    for group_claims, group_parts in [*groups, bound_claims.judge_regret_bounds(runs)]:
        claims += group_claims
        parts += group_parts
    ratios = pd.concat(ratio_tables)
    claims += [bound_claims.judge_thompson_excess(ratios), *judge_regret_controls(settings, lab)]
    details = {"exact_regret": exact_regrets, "parts": build_claim_table(parts)}
    return Findings(runs, sorted(claims), {"ratios": ratios}, details)


def build_prior_sampler(name: str, size: int) -> Callable[[Generator], ids.Finite]:
    """Return a function that samples a prior of the given `size` from the family `name`."""
    return partial(FAMILIES[name].sample_posterior, size)


def build_ratio_table(
    name: str,
    searched_ratios: dict[tuple[str, int], float],
    settings: Settings,
    lab: ExperimentRunner,
) -> pd.DataFrame:
    """Tabulate the maximum ratios in the family `name` by size, all with the KL gain.

    The columns cover each policy on `settings.posteriors` posteriors simulated on `lab`, the
    entries of `searched_ratios`, and the known worst case.
    """
    family = FAMILIES[name]
    trial_count = math.ceil(settings.posteriors / (_ROUNDS_PER_PRIOR * len(family.sizes)))
    options = {"horizon": _ROUNDS_PER_PRIOR, "trials": trial_count, "record": "kl"}
    rows = []
    for size in family.sizes:
        runs = lab.sweep(build_prior_sampler, POLICIES, [{"name": name, "size": size}], **options)
        ratios = {run.policy: run.result.trace.ratio for run in runs}
        rows.append(
            {"structure": name, "size": size, "bound": family.compute_bound(size)}
            | {"posteriors": trial_count * _ROUNDS_PER_PRIOR}
            | {policy: ratio.max() for policy, ratio in ratios.items()}
            | {"searched": searched_ratios[name, size]}
            | {"known": posterior_families.compute_minimum_ratio(family.build_worst_case(size))}
            # The policies have the same posterior only in the first round.
            | {"over_thompson": (ratios["ids"] - ratios["thompson"])[:, 0].max()}
        )
    return pd.DataFrame(rows)


def build_fixed_prior(seed: int, structure: str) -> ids.Finite:
    """Sample priors of `structure` from `seed`; return the one with the largest minimum regret."""
    family = FAMILIES[structure]
    rng = np.random.default_rng(seed)
    priors = (family.sample_posterior(family.sizes[1], rng) for _ in range(20))
    return max(priors, key=lambda prior: prior.assess().regret.min())


def judge_regret_controls(settings: Settings, lab: ExperimentRunner) -> list[Claim]:
    """Judge the controls of the regret bounds and the total gain, at `settings` on `lab`."""
    greedy_runs = lab.sweep(
        ids.problems.randomization, {"greedy": ids.Greedy()}, [{"p": 0.25}], horizon=1000
    )
    bound = ids.bounds.regret_bound(1, ids.bounds.entropy([0.25, 0.75]), 1000)
    greedy_check = bound_claims.judge_regret_bound("prop2", greedy_runs.one().regret, bound)
    build_prior = partial(build_fixed_prior, settings.seed)
    variance_runs = lab.sweep(
        build_prior, {"ids": ids.IDS()}, [{"structure": "bandit"}], record="variance"
    )
    gain_check = bound_claims.judge_total_gain("fact1_total_gain", variance_runs.one().trace)
    is_long_enough = settings.horizon >= _MIN_CONTROL_HORIZON
    return [
        verdicts.judge_control("prop2_control", f"greedy's regret > {bound:.3g}", greedy_check),
        verdicts.judge_control(
            "fact1_total_gain_control", "violated if the gain is the variance gain", gain_check
        ).only_if(is_long_enough),
        *(
            bound_claims.judge_uniform_control(name, build_prior(name), settings.horizon).only_if(
                is_long_enough
            )
            for name in FAMILIES
        ),
    ]


def compute_exact_regrets(horizon: int) -> pd.DataFrame:
    """Tabulate each policy's and the optimal expected regret on two arms, up to `horizon`."""
    belief = ids.problems.bernoulli_arms(2)
    optimal = ids.optimal_regret(belief, horizon)
    regrets = {name: ids.exact_regret(belief, policy, horizon) for name, policy in POLICIES.items()}
    return pd.DataFrame({"horizon": np.arange(1, horizon + 1), **regrets, "optimal": optimal})


def draw_ratios(findings: Findings) -> Figure:
    """Draw the maximum ratios in `findings` and their bounds, with one panel per structure."""
    figure, (row,) = plots.panels(4)
    tables = findings.tables["ratios"].groupby("structure", sort=False)
    for axes, (name, table) in zip(row, tables, strict=True):
        sizes = table["size"]
        plots.draw_reference_line(axes, sizes, table.bound, "bound", "-")
        plots.draw_reference_line(axes, sizes, table.known, "known worst case", ":")
        axes.plot(
            sizes,
            table.searched,
            "x",
            color=plots.FOREGROUND_COLOR,
            markeredgewidth=1,
            label="search",
        )
        for policy in "ids", "thompson":
            style = plots.get_style(policy)
            style["label"] += ", random posteriors"
            axes.plot(sizes, table[policy], **plots.POINT_STYLE | style)
        axes.set(
            xlabel=FAMILIES[str(name)].size_label,
            title=name,
            xticks=sizes,
            ylim=(0, 1.08 * table.bound.max()),
        )
    row[0].set(ylabel="information ratio")
    return plots.with_legend(figure, 5)


def draw_regret(findings: Findings) -> Figure:
    """Draw the regret in `findings` and its two bounds, with one panel per structure."""
    figure, (row,) = plots.panels(4, height=2.0)
    for axes, structure_run in zip(row, findings.runs, strict=True):
        name = structure_run.setting["structure"]
        result = structure_run.result
        plots.draw_regret_curves(axes, Runs([structure_run]), name)
        corollary_bounds, mean_ratio_bounds = np.transpose(
            [bound_claims.compute_regret_bounds(name, result.trace, t) for t in result.times]
        )
        plots.draw_reference_line(
            axes, result.times, corollary_bounds, "√(λHt), λ from the proposition", "-"
        )
        plots.draw_reference_line(axes, result.times, mean_ratio_bounds, "√(λHt), λ the mean ratio")
        plots.set_log_y_axis(axes)
    return plots.with_legend(figure)


def draw_exact_regret(findings: Findings) -> Figure:
    """Draw the exact regrets in `findings`, and their ratios to the optimal regret."""
    figure, ((left, right),) = plots.panels(2, height=2.0)
    table = findings.details["exact_regret"].set_index("horizon")
    for policy in table:
        left.plot(table[policy], **plots.get_style(str(policy)))
        right.plot(table[policy] / table.optimal, **plots.get_style(str(policy)))
    left.set(
        xlabel="horizon T", ylabel="expected regret", title="two Bernoulli arms, computed exactly"
    )
    right.set(
        xlabel="horizon T",
        ylabel="regret ÷ optimal regret",
        title="relative to the Bayes-optimal policy",
    )
    return plots.with_legend(figure)


FIGURES = {
    "ratio_bounds": draw_ratios,
    "regret_bounds": draw_regret,
    "near_optimal": draw_exact_regret,
}
