"""IDS and Thompson sampling with misspecified priors, on Gaussian arms with N(0, 1) means."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from numpy.random import Generator

import infodirected as ids
from infodirected.utils.array_types import FloatArray
from infodirected_experiments import config, plots
from infodirected_experiments.findings import Findings
from infodirected_experiments.instances.policy_sets import IDS_AND_THOMPSON
from infodirected_experiments.lab import ExperimentRunner

PRIORS = {  # mean and variance
    "right": (0, 1),
    "too confident": (0, 0.1),
    "too vague": (0, 100),
    "too low": (-2, 1),
    "too high": (2, 1),
}


@dataclass
class Settings(config.Settings):
    """The common settings, and `k`, the number of arms."""

    k: int


def build_prior(prior: str, k: int) -> ids.Gaussian:
    """Build a belief over `k` arms, with the mean and variance that `PRIORS` gives for `prior`."""
    mean, variance = PRIORS[prior]
    return ids.Gaussian(ids.problems.gaussian_arms(k).mean + mean, variance)


def sample_true_means(k: int, rng: Generator) -> FloatArray:
    """Sample `k` arm means from N(0, 1) with `rng`."""
    return rng.standard_normal(k)


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate `settings.k` arms under each prior on `lab`."""
    cells = [{"prior": prior, "k": settings.k} for prior in PRIORS]
    sample_truth = partial(sample_true_means, settings.k)
    return Findings(lab.sweep(build_prior, IDS_AND_THOMPSON, cells, truth=sample_truth), [])


def draw_regret(findings: Findings) -> Figure:
    """Draw the mean and the 90th percentile of the regret in `findings`, by prior."""
    figure, ((axes,),) = plots.panels()
    plots.draw_regret_bars(axes, findings.runs, "prior")
    centers = [bar.get_center()[0] for bar in axes.patches]
    runs = [run for policy in IDS_AND_THOMPSON for run in findings.runs.filter_by(policy=policy)]
    percentiles = [np.percentile(run.result.regret, 90) for run in runs]
    style = {"marker": "_", "s": 150, "color": plots.FOREGROUND_COLOR}
    axes.scatter(centers, percentiles, label="90th percentile", **style)
    labels = [
        f"{name}\nN({mean}, {variance})".replace("-", "−")
        for name, (mean, variance) in PRIORS.items()
    ]
    axes.set_xticks(range(len(labels)), labels)
    return plots.with_legend(figure)


FIGURES = {"wrong_prior": draw_regret}
