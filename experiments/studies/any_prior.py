"""The upper bounds of Hao et al. "for any prior": on random priors, and under a search."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import infodirected as ids
from infodirected.utils.validation import validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances.random_priors import (
    PriorParameters,
    build_prior,
    compute_rate,
)
from infodirected_experiments.instances.worst_case import GRAPH, WorstCase, tabulate_parts
from infodirected_experiments.lab import ExperimentRunner

_MAX_SLOPE = 0.1
_LOG_BOUNDS = np.log([[0.05, 0.1], [0.98, 100]])  # of the scale and the concentration
_SEARCH_STEP = np.array([0.35, 1.0])
_SEARCH_TRIAL_DIVISOR = 3
# The problem, and whether the policy has the slack 2·R_max/√T of Theorem 5.9, with R_max = 1.
VARIANTS = {
    "graph": ("graph", True),
    "graph_no_slack": ("graph", False),
    "sparse": ("sparse", False),
}


@dataclass
class Settings(config.Settings):
    """The common settings, and the priors. The horizons are `horizon`, and ¼ and 1/16 of it.

    Attributes:
        k: Sizes of the graph instance.
        d: Sizes of the sparse instance.
        general_size: Size of both, for priors whose hypotheses are random too.
        priors: Number of random priors at each size and horizon.
        steps: Number of steps of each search.
    """

    k: list[int]
    d: list[int]
    general_size: int
    priors: int
    steps: int


def search_priors(
    lab: ExperimentRunner, settings: Settings, policy: Any, cell: dict[str, Any], horizon: int
) -> tuple[Runs, dict[str, Any]]:
    """Return runs on random priors, and the worst prior of a random ascent from the worst of them.

    Args:
        lab: The runner.
        settings: Gives the numbers of priors, steps and trials.
        policy: The policy.
        cell: The arguments of `build_prior` other than `PriorParameters`.
        horizon: Number of rounds.
    """
    rng = np.random.default_rng([settings.seed, cell["size"], horizon])
    options = {"horizon": horizon, "trials": max(settings.trials // _SEARCH_TRIAL_DIVISOR, 1)}

    def run_prior(logarithms: np.ndarray, seed: int) -> Runs:
        parameters = PriorParameters(*np.exp(logarithms.clip(*_LOG_BOUNDS)).tolist(), seed)
        return lab.sweep(
            build_prior, {"contextual": policy}, [cell | parameters._asdict()], **options
        )

    random_runs = Runs()
    for seed in range(settings.priors):
        # Stratified scales cover the range with few priors.
        fractions = np.array([(seed + rng.random()) / settings.priors, rng.random()])
        random_runs += run_prior(_LOG_BOUNDS[0] + fractions * np.ptp(_LOG_BOUNDS, axis=0), seed)
    worst = max(random_runs, key=lambda run: run.result.mean)
    for _ in range(settings.steps):
        point = np.log([worst.setting["scale"], worst.setting["concentration"]])
        (candidate,) = run_prior(point + _SEARCH_STEP * rng.normal(size=2), worst.setting["seed"])
        worst = max(worst, candidate, key=lambda run: run.result.mean)
    return random_runs, worst.setting


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Search the priors of `settings` on `lab`, and judge the slopes of regret over its bound."""
    maximum_horizon = validate_integer("horizon", settings.horizon, 16)
    validate_integer("priors", settings.priors, 1)
    runs = Runs()
    for variant, (problem, has_slack) in VARIANTS.items():
        sizes = sorted(set(settings.k if problem == "graph" else settings.d))
        for size, is_general in *((size, False) for size in sizes), (settings.general_size, True):
            for horizon in maximum_horizon // 16, maximum_horizon // 4, maximum_horizon:
                policy = ids.ContextualIDS(slack=has_slack * 2 / math.sqrt(horizon))
                cell = {"problem": problem, "size": size, "is_general": is_general}
                random_runs, worst_cell = search_priors(lab, settings, policy, cell, horizon)
                # Fresh trials score the worst prior, so that the search does not bias its regret.
                policies = {"contextual": policy} | (
                    {} if has_slack or is_general else {"conditional": ids.IDS()}
                )
                worst_runs = lab.sweep(
                    build_prior, policies, [worst_cell], horizon=horizon, seed=settings.seed + 1
                )
                runs += random_runs.with_labels(variant=variant, source="random")
                runs += worst_runs.with_labels(variant=variant, source="search")

    claims = []
    parts = {}
    for variant in VARIANTS:
        claim_id = f"any_prior_{variant}"
        variant_runs = runs.filter_by(variant=variant)
        parts[claim_id] = judge_slopes(variant_runs, "contextual")
        claim = verdicts.combine_claims(
            claim_id, f"regret ÷ bound has slopes ≤ {_MAX_SLOPE}", parts[claim_id]
        )
        claims.append(claim if variant == "graph_no_slack" else claim.with_kind(verdicts.PUBLISHED))
        if variant != "graph":
            check = verdicts.combine_claims("", "", judge_slopes(variant_runs, "conditional"))
            claims.append(
                verdicts.judge_control(f"{claim_id}_control", "not conditional IDS", check)
            )
    constants = build_constant_table(runs)
    maxima = constants.query("policy == 'contextual'").groupby("variant", sort=False).constant.max()
    return Findings(
        runs,
        claims,
        {"largest_constant": maxima.reset_index(), "slopes": tabulate_parts(parts)},
        {"constants": constants},
    )


def judge_slopes(runs: Runs, policy: str) -> list[verdicts.Claim]:
    """Judge the slopes of ln(regret ÷ bound) of `policy` in `runs`, at the worst priors."""
    claims = []
    for source in "search", "random":
        for is_general in False, True:
            selected = runs.filter_by(policy=policy, source=source, is_general=is_general)
            if not selected:
                continue
            (problem,) = selected.get_values("problem")
            case = WorstCase(replace(GRAPH, size_name="size"), selected)
            sizes, horizons = case.sizes, case.horizons
            fits = {f"T at size {size}": ([size], horizons) for size in sizes}
            if len(sizes) > 1:
                fits[f"size at T = {horizons[-1]}"] = sizes, horizons[-1:]
            for label, (fit_sizes, fit_horizons) in fits.items():
                rates = [
                    compute_rate(problem, size, horizon)
                    for size in fit_sizes
                    for horizon in fit_horizons
                ]
                rate_slope = np.polyfit(
                    np.log(max(fit_sizes, fit_horizons, key=len)), np.log(rates), 1
                )[0]
                slope = case.fit_slope(policy, fit_sizes, fit_horizons)
                name = f"{source}{', general' * is_general}, {label}"
                excess = slope._replace(value=slope.value - rate_slope)
                claims.append(
                    verdicts.between(name, f"≤ {_MAX_SLOPE}", excess, high=_MAX_SLOPE, errors=2)
                )
    return claims


def build_constant_table(runs: Runs) -> pd.DataFrame:
    """Return each run of `runs` with its `constant`: its regret over the bound."""
    table = runs.build_summary()
    rates = [compute_rate(*row) for row in table[["problem", "size", "horizon"]].to_numpy()]
    columns = [
        "variant",
        "policy",
        "source",
        "size",
        "is_general",
        "scale",
        "concentration",
        "horizon",
    ]
    return table[columns].assign(constant=table.regret / rates)


def draw_constants(findings: Findings) -> Figure:
    """Draw regret over the bound in `findings`: points for random priors, lines for the search."""
    figure, (row,) = plots.panels(3, height=2.0, share_y=True)
    table = findings.details["constants"].query("policy == 'contextual'")
    titles = "graph, slack α = 2/√T", "graph, no slack", "sparse"
    for axes, variant, title in zip(row, VARIANTS, titles, strict=True):
        groups = table[table.variant == variant].groupby(["is_general", "size"])
        for index, (_, rows) in enumerate(groups):
            size_label = "largest size" if index == len(groups) - 2 else "smaller size"
            label = "random hypotheses" if rows.is_general.iloc[0] else size_label
            random_rows, search_rows = (
                rows[rows.source == source] for source in ("random", "search")
            )
            axes.plot(random_rows.horizon, random_rows.constant, ".", color=f"C{index}", alpha=0.4)
            axes.plot(search_rows.horizon, search_rows.constant, color=f"C{index}", label=label)
        plots.set_log_x_ticks(axes, sorted(set(table.horizon)))
        axes.margins(x=0.1)
        axes.set(xlabel="horizon T", ylabel="regret ÷ bound", title=title)
    row[0].set_ylim(bottom=0)
    row[-1].plot([], [], ".", color=plots.FOREGROUND_COLOR, alpha=0.4, label="a random prior")
    row[-1].plot([], [], color=plots.FOREGROUND_COLOR, label="worst prior found")
    return plots.with_legend(figure, 5)


FIGURES = {"any_prior": draw_constants}
