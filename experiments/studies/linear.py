"""Russo and Van Roy's linear experiment (section 9.4)."""

from dataclasses import dataclass

from matplotlib.figure import Figure

import infodirected as ids
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings
from infodirected_experiments.instances import published
from infodirected_experiments.instances.policy_sets import GAUSSIAN_POLICIES
from infodirected_experiments.lab import ExperimentRunner

# IDS and the knowledge gradient are from the paper's Table 4, and the others from its Figure 3.
PUBLISHED: published.Means = {
    "ids": (31.63, None),
    "thompson": (45.27, None),
    "bayes_ucb": (35.02, None),
    "gp_ucb": (57.96, None),
    "gp_ucb_tuned": (31.46, None),
    "knowledge_gradient": (37.37, None),
}
# The text calls Bayes-UCB and tuned GP-UCB competitive with IDS, so they are not ranked.
RANKING = "ids", "knowledge_gradient", "thompson"


@dataclass
class Settings(config.Settings):
    """The common settings, the number of features `d` and the number of actions `k`."""

    d: int
    k: int


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate `settings` under each prior variance on `lab`, and judge the published results."""
    priors = published.LINEAR_PRIORS
    cells = [{"d": settings.d, "k": settings.k, "variance": variance} for variance in priors]
    runs = lab.sweep(ids.problems.random_linear, GAUSSIAN_POLICIES, cells)
    is_covered = (settings.d, settings.k, settings.horizon) == (5, 30, 250)
    claims = []
    for variance, name in priors.items():
        prior_runs = runs.filter_by(variance=variance)
        # `points` is the same for every variance.
        prior_claims, points = published.compare_means(name, prior_runs, PUBLISHED, 250, is_covered)
        prior_claims += [
            published.judge_ordering(f"{name}_ordering", prior_runs, RANKING, is_covered),
            published.judge_ordering(
                f"{name}_ordering_gp_ucb", prior_runs, ("thompson", "gp_ucb"), is_covered
            ),
        ]
        # The paper does not give the tuned constant for this problem; 0.9 is that of section 9.2.
        claims += [
            claim.with_kind(verdicts.ADJUSTED)
            if name != "linear" or claim.claim == "linear_gp_ucb_tuned"
            else claim
            for claim in prior_claims
        ]
    control_runs = published.substitute_for_ids(runs.filter_by(variance=1), "thompson")
    checks, _ = published.compare_means(
        priors[1], control_runs, {"ids": PUBLISHED["ids"]}, 250, is_covered
    )
    claims.append(published.judge_substitute(priors[1], "thompson", checks))
    return Findings(runs, claims, details={"published": points})


def draw_regret(findings: Findings) -> Figure:
    """Draw the regret curves in `findings`, with one panel per prior variance."""
    figure, (row,) = plots.panels(2, share_y=True)
    for axes, (variance, name) in zip(row, published.LINEAR_PRIORS.items(), strict=True):
        runs = findings.runs.filter_by(variance=variance)
        plots.draw_regret_curves(axes, runs, published.LINEAR_TITLES[name])
    for axes in row:
        published.draw_markers(axes, findings.details["published"])
    return plots.with_legend(figure, 7)


FIGURES = {"linear": draw_regret}
