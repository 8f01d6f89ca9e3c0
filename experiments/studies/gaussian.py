"""Russo and Van Roy's experiment on independent Gaussian arms (section 9.2)."""

from dataclasses import dataclass

import infodirected as ids
from infodirected_experiments import config
from infodirected_experiments.findings import Findings
from infodirected_experiments.instances import published
from infodirected_experiments.instances.policy_sets import GAUSSIAN_POLICIES
from infodirected_experiments.lab import ExperimentRunner

PUBLISHED: published.Means = {
    "ids": (53.66, 1.66),
    "thompson": (66.84, 0.97),
    "bayes_ucb": (62.27, 0.97),
    "gp_ucb": (155.95, 1.21),
    "gp_ucb_tuned": (52.71, 1.59),
    "knowledge_gradient": (57.53, 3.44),
}
# From the paper's Table 3 and its text. Only the values of Table 2, above, are judged.
SECOND_VALUES = {"gaussian_knowledge_gradient": 62.87, "gaussian_gp_ucb": 156.6}
QUANTILE_LEVELS = 0.1, 0.25, 0.5, 0.75, 0.9, 0.95
PUBLISHED_QUANTILES: dict[str, tuple[float, ...]] = {
    "ids": (23.356, 28.471, 38.051, 55.198, 96.904, 148.30),
    "thompson": (37.005, 47.483, 61.082, 79.867, 99.93, 120.66),
    "bayes_ucb": (34.282, 42.589, 56.828, 73.431, 98.383, 111.34),
    "gp_ucb": (106.47, 130.28, 155.53, 180.8, 205.49, 220.48),
    "gp_ucb_tuned": (23.387, 29.529, 40.922, 59.563, 85.585, 124.99),
    "knowledge_gradient": (16.199, 20.431, 25.474, 35.465, 120.53, 279.03),
}
RANKINGS = {
    "ids_beats_baselines_gaussian": ("ids", "bayes_ucb", "thompson"),
    # The introduction says that IDS outperforms it; section 9.2 calls the two competitive.
    "ids_beats_baselines_gaussian_knowledge_gradient": ("ids", "knowledge_gradient"),
    "ids_beats_baselines_gaussian_gp_ucb": ("thompson", "gp_ucb"),
}


@dataclass
class Settings(config.Settings):
    """The common settings, and `k`, the number of arms."""

    k: int


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate `settings.k` Gaussian arms on `lab`, and judge the published table."""
    runs = lab.sweep(ids.problems.gaussian_arms, GAUSSIAN_POLICIES, [{"k": settings.k}])
    is_covered = (settings.k, settings.horizon) == (10, 1000)
    claims, points = published.compare_table(
        "gaussian", runs, PUBLISHED, QUANTILE_LEVELS, PUBLISHED_QUANTILES, "thompson", is_covered
    )
    claims = published.note_second_values(claims, SECOND_VALUES)
    claims += [
        published.judge_ordering(claim_id, runs, ranking, is_covered)
        for claim_id, ranking in RANKINGS.items()
    ]
    return Findings(runs, claims, details={"published": points})


FIGURES = {"gaussian": published.draw_comparison}
