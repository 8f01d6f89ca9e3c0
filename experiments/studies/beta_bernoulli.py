"""Russo and Van Roy's Bernoulli experiment (section 9.1)."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import infodirected as ids
from infodirected_experiments import config, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances import published
from infodirected_experiments.lab import ExperimentRunner

POLICIES = {
    "ids": ids.IDS(),
    "ids_variance": ids.IDS("variance"),
    "thompson": ids.Thompson(),
    "bayes_ucb": ids.BayesUCB(),
    "ucb1": ids.UCB1(),
    "ucb_tuned": ids.UCBTuned(),
    "moss": ids.MOSS(),
    "knowledge_gradient": ids.KnowledgeGradient(),
}
PUBLISHED: published.Means = {
    "ids": (18.16, 0.55),
    "ids_variance": (18.34, None),  # read from the figure
    "thompson": (28.50, 0.46),
    "bayes_ucb": (23.09, 0.43),
    "ucb1": (131.3, 0.61),
    "ucb_tuned": (36.08, 0.33),
    "moss": (46.59, 0.32),
    "moss_textbook": (46.59, 0.32),
    "knowledge_gradient": (51.60, 2.18),
}
QUANTILE_LEVELS = 0.1, 0.25, 0.5, 0.75, 0.9
PUBLISHED_QUANTILES: dict[str, tuple[float, ...]] = {
    "ids": (4.4098, 8.0054, 13.537, 21.673, 36.728),
    "thompson": (13.584, 18.243, 25.537, 35.222, 46.969),
    "bayes_ucb": (8.8376, 12.825, 20.548, 30.737, 40.909),
    "ucb1": (104.76, 118.66, 132.62, 145.22, 154.91),
    "ucb_tuned": (24.08, 29.184, 35.119, 41.629, 48.424),
    **dict.fromkeys(["moss", "moss_textbook"], (36.377, 39.968, 45.111, 50.752, 57.373)),
    "knowledge_gradient": (0.62316, 2.7314, 13.593, 83.932, 161.97),
}
RANKING = "ids", "bayes_ucb", "thompson", "ucb_tuned", "moss_textbook", "ucb1"
# The published mean of the knowledge gradient is within 3 standard errors of that of MOSS.
KNOWLEDGE_GRADIENT_RANKING = "ucb_tuned", "knowledge_gradient", "ucb1"


@ids.compiled
class TextbookMOSS(NamedTuple):
    """MOSS as the paper cites it, with the horizon T where `ids.MOSS` has the round.

    Attributes:
        arm_count: The K of the index, sample mean + √(max(0, ln(T/(Kn))) / n) after n pulls.
    """

    arm_count: int

    def choose(self, belief: Any, turn: Any, rng: Any, probabilities: Any) -> None:
        """Write `probabilities` from the arm statistics of `turn`; `belief`, `rng` are unused."""
        statistics = turn.desk
        for arm in turn.offered:
            pulls = statistics.pulls[arm]
            statistics.scores[arm] = math.inf
            if pulls > 0:
                bonus = max(0.0, math.log(turn.horizon / (self.arm_count * pulls))) / pulls
                statistics.scores[arm] = statistics.totals[arm] / pulls + math.sqrt(bonus)
        ids.favour_best(statistics.scores, turn.offered, probabilities)


@dataclass
class Settings(config.Settings):
    """The common settings, and `k`, the number of arms."""

    k: int


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate `settings.k` Bernoulli arms on `lab`, and judge the published table."""
    cells = [{"k": settings.k}]
    runs = lab.sweep(ids.problems.bernoulli_arms, POLICIES, cells)
    is_covered = (settings.k, settings.horizon) == (10, 1000)
    all_runs = Runs(runs)
    if is_covered:
        unplotted_policies = {"moss_textbook": TextbookMOSS(settings.k), "greedy": ids.Greedy()}
        all_runs += lab.sweep(ids.problems.bernoulli_arms, unplotted_policies, cells)
    claims, points = published.compare_table(
        "bernoulli",
        all_runs,
        PUBLISHED,
        QUANTILE_LEVELS,
        PUBLISHED_QUANTILES,
        "bayes_ucb",
        is_covered,
    )
    prefix = "ids_beats_baselines_bernoulli"
    greedy_runs = published.substitute_for_ids(all_runs, "greedy")
    greedy_ordering = published.judge_ordering("ordering", greedy_runs, RANKING, is_covered)
    claims += [
        published.judge_ordering(prefix, all_runs, RANKING, is_covered),
        published.judge_ordering(
            f"{prefix}_knowledge_gradient", all_runs, KNOWLEDGE_GRADIENT_RANKING, is_covered
        ),
        verdicts.judge_control(
            f"{prefix}_control", "violated with greedy in place of IDS", greedy_ordering
        ),
    ]
    return Findings(runs, claims, details={"published": points})


FIGURES = {"beta_bernoulli": published.draw_comparison}
