"""Slates of m out of d Bernoulli arms (Russo and Van Roy, appendix B.3 and Proposition 6)."""

import math
from dataclasses import dataclass

from matplotlib.figure import Figure

import infodirected as ids
from infodirected.utils.validation import validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings
from infodirected_experiments.lab import ExperimentRunner

POLICIES = {
    "ids": ids.IDS(),
    "thompson": ids.Thompson(),
    "bayes_ucb": ids.BayesUCB(),
    "ucb1": ids.UCB1(),
    "greedy": ids.Greedy(),
}
_RECORDED_TRIAL_DIVISOR = 10
_PINSKER_FACTOR = 2  # the mutual information is at least this multiple of the variance gain


@dataclass
class Settings(config.Settings):
    """The common settings, the number of arms `d` and the slate size `m`."""

    d: int
    m: int


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate slates at `settings` on `lab`, and judge the bounds on the ratio and the regret."""
    d = validate_integer("d", settings.d, 3)
    m = validate_integer("m", settings.m, 2, d - 1)
    cells = [{"k": d}]
    runs = lab.sweep(ids.problems.bernoulli_arms, POLICIES, cells, slate_size=m)
    recorded_runs = lab.sweep(
        ids.problems.bernoulli_arms,
        {policy: POLICIES[policy] for policy in ("ids", "thompson", "greedy")},
        cells,
        slate_size=m,
        record=True,
        trials=max(settings.trials // _RECORDED_TRIAL_DIVISOR, 1),
    )
    ratio_bound = ids.bounds.semi_bandit_ratio_bound(d, m)
    # By symmetry every slate is equally likely to be the best.
    regret_bound = ids.bounds.regret_bound(ratio_bound, math.log(math.comb(d, m)), settings.horizon)

    def judge_regret(policy: str) -> verdicts.Claim:
        regret = verdicts.mean_of(runs.one(policy=policy).regret)
        return verdicts.between(
            "semi_bandit_large", f"regret ≤ {regret_bound:.3g}", regret, high=regret_bound
        )

    def judge_ratio(policy: str) -> verdicts.Claim:
        trace = recorded_runs.one(policy=policy).trace
        assert trace is not None
        largest = trace.ratio.max() / _PINSKER_FACTOR / ratio_bound
        return verdicts.judge_exact(
            f"semi_bandit_ratio_{policy}", "largest ratio ÷ bound ≤ 1", largest, largest <= 1
        )

    difference = verdicts.mean_of(
        runs.one(policy="thompson").regret - runs.one(policy="ids").regret
    )
    claims = [
        judge_regret("ids").with_kind(verdicts.PUBLISHED),
        verdicts.judge_control(
            "semi_bandit_large_control", "UCB1 exceeds it", judge_regret("ucb1")
        ),
        judge_ratio("ids"),
        judge_ratio("thompson"),
        verdicts.judge_control(
            "semi_bandit_ratio_control", "greedy exceeds it", judge_ratio("greedy")
        ),
        verdicts.between("semi_bandit_ids_beats_thompson", "Thompson − IDS > 0", difference, 0),
    ]
    return Findings(runs, claims)


def draw_regret(findings: Findings) -> Figure:
    """Draw the regret curves in `findings`, on a logarithmic axis."""
    figure, ((axes,),) = plots.panels(height=2.0)
    plots.draw_regret_curves(axes, findings.runs)
    plots.set_log_y_axis(axes)
    return plots.with_legend(figure, 5)


FIGURES = {"semi_bandit": draw_regret}
