"""Regret over a long horizon on three fixed Bernoulli arms (Russo and Van Roy, section 9.3)."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import rel_entr

import infodirected as ids
from infodirected.utils.validation import check_argument, validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances import published
from infodirected_experiments.lab import ExperimentRunner

POLICIES = {"ids": ids.IDS(), "thompson": ids.Thompson(), "bayes_ucb": ids.BayesUCB()}
PUBLISHED_RATES = [0.3, 0.2, 0.1]
# Read from the figure, which averages 200 trials.
PUBLISHED_TRIAL_COUNT = 200
PUBLISHED_CONSTANT = 4.852
PUBLISHED: dict[int, published.Means] = {
    10**4: {"ids": (21.25, None), "thompson": (28.54, None), "bayes_ucb": (29.75, None)},
    10**5: {"ids": (29.60, None), "thompson": (38.35, None), "bayes_ucb": (46.43, None)},
}
_SHORT_HORIZON = min(PUBLISHED)
# A round of Bayes-UCB costs three of IDS, and its regret has a light tail.
_BAYES_UCB_TRIAL_DIVISOR = 3
_LARGE_REGRET = 100  # over twice every published mean


@dataclass
class Settings(config.Settings):
    """The common settings, the arms and the number of long trials.

    Attributes:
        rates: Success probability of each arm.
        long_trials: Maximum number of trials that continue past round 10,000. Bayes-UCB runs a
            third of these, and of `trials`.
    """

    rates: list[float]
    long_trials: int


def compute_lai_robbins_constant(rates: list[float], is_reversed: bool = False) -> float:
    """Return c = Σ gap / KL(rate ‖ best rate). Asymptotically, regret ≥ c·ln t.

    Args:
        rates: Success probability of each arm.
        is_reversed: Whether to swap the arguments of the KL divergence, as the paper does.
    """
    best_rate = max(rates)
    suboptimal_rates = np.array([rate for rate in rates if rate < best_rate])
    pair = suboptimal_rates, np.full_like(suboptimal_rates, best_rate)
    p, q = reversed(pair) if is_reversed else pair
    return float(np.sum((best_rate - suboptimal_rates) / (rel_entr(p, q) + rel_entr(1 - p, 1 - q))))


def simulate_policies(settings: Settings, lab: ExperimentRunner) -> Runs:
    """Return a run from `lab` for each policy, at each published time and `settings.horizon`."""
    runs = Runs()
    for horizon in sorted({min(_SHORT_HORIZON, settings.horizon), settings.horizon}):
        trial_count = settings.trials
        if horizon > _SHORT_HORIZON:
            trial_count = min(trial_count, settings.long_trials)
        final_times = sorted({horizon, *(t for t in PUBLISHED if _SHORT_HORIZON < t < horizon)})
        times = sorted({*np.geomspace(1, horizon, 60).round().astype(int).tolist(), *final_times})
        for name, policy in POLICIES.items():
            divisor = _BAYES_UCB_TRIAL_DIVISOR if name == "bayes_ucb" else 1
            runs += lab.sweep(
                ids.problems.bernoulli_arms,
                {name: policy},
                [{"k": len(settings.rates)}],
                truth=settings.rates,
                horizon=horizon,
                trials=math.ceil(trial_count / divisor),
                checkpoints=times,
            ).until(*final_times)
    return runs


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate `settings.rates` on `lab`, and judge the published means, order and constant."""
    rates = settings.rates
    check_argument(all(0 <= rate <= 1 for rate in rates), f"rates must be in [0, 1]; got {rates}")
    validate_integer("long_trials", settings.long_trials, 1)
    runs = simulate_policies(settings, lab)
    is_covered = rates == PUBLISHED_RATES
    control_runs = published.substitute_for_ids(runs, "thompson")
    claims = []
    checks = []
    point_tables = []
    for t, means in PUBLISHED.items():
        compare_means = partial(
            published.compare_means,
            f"asymptotic_t{t}",
            horizon=t,
            is_covered=is_covered,
            trial_count=PUBLISHED_TRIAL_COUNT,
        )
        mean_claims, points = compare_means(runs, means)
        claims += mean_claims
        checks += compare_means(control_runs, {"ids": means["ids"]})[0]
        point_tables.append(points)
    claims.append(published.judge_substitute("asymptotic", "thompson", checks))
    final_runs = runs.filter_by(horizon=max(PUBLISHED))
    claims.append(
        published.judge_ordering(
            "asymptotic_ordering", final_runs, list(POLICIES), is_covered and bool(final_runs)
        )
    )
    constant = compute_lai_robbins_constant(rates)
    reversed_constant = compute_lai_robbins_constant(rates, is_reversed=True)
    for claim_id, value, kind in (
        ("asymptotic_lai_robbins", constant, verdicts.PUBLISHED),
        ("asymptotic_lai_robbins_reversed_kl", reversed_constant, verdicts.ADJUSTED),
    ):
        is_close = abs(value - PUBLISHED_CONSTANT) < 0.01
        claim = verdicts.judge_exact(claim_id, f"{PUBLISHED_CONSTANT}, as plotted", value, is_close)
        claims.append(claim.only_if(is_covered).with_kind(kind))
    details = {
        "published": pd.concat(point_tables),
        "lai_robbins": pd.DataFrame({"constant": [constant]}),
    }
    return Findings(runs, claims, {"tail": build_tail_table(runs)}, details)


def build_tail_table(runs: Runs) -> pd.DataFrame:
    """Tabulate the center and the upper tail of the final regret of each of `runs`."""
    return pd.DataFrame(
        {
            "policy": run.policy,
            "horizon": run.labels["horizon"],
            "trials": len(run.result.regret),
            "mean": run.result.mean,
            "median": np.median(run.result.regret),
            "q99": np.quantile(run.result.regret, 0.99),
            "maximum": run.result.regret.max(),
            f"trials_over_{_LARGE_REGRET}": int(np.sum(run.result.regret > _LARGE_REGRET)),
        }
        for run in runs
    )


def draw_regret(findings: Findings) -> Figure:
    """Draw the mean regret in `findings` against log time, then its tail at each horizon."""
    horizons = sorted(findings.runs.get_values("horizon"))
    figure, ((mean_axes, *tail_axes),) = plots.panels(1 + len(horizons))
    full_runs = findings.runs.filter_by(horizon=horizons[-1])
    plots.draw_regret_curves(mean_axes, full_runs, "mean")
    times = full_runs[0].result.times
    constant = findings.details["lai_robbins"].constant[0]
    plots.draw_reference_line(
        mean_axes, times, constant * np.log(times), f"Lai–Robbins, {constant:.3f} ln t"
    )
    mean_axes.set(xscale="log")
    published.draw_markers(mean_axes, findings.details["published"])
    for axes, horizon in zip(tail_axes, horizons, strict=True):
        for policy_run in findings.runs.filter_by(horizon=horizon):
            regret = np.sort(policy_run.result.regret)
            survival = np.arange(len(regret), 0, -1) / len(regret)
            axes.step(regret, survival, where="pre", **plots.get_style(policy_run.policy))
        axes.set_xscale("symlog", linthresh=10)  # a trial can have no regret
        axes.set(
            yscale="log",
            xlim=(0, None),
            xlabel="regret",
            ylabel="fraction of trials above",
            title=f"tail at T = {horizon:,}",
        )
    return plots.with_legend(figure, 5)


FIGURES = {"asymptotic": draw_regret}
