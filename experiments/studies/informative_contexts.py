"""Linear problems with fresh features, in which some rounds are far more informative than others.

In both, 30% of the rounds have features that are 30 times as large. In "scaled" that is all. In
"probes" those actions have a known cost, beside an action with no reward and no information, so
their round's own decision is soon settled. The sizes were chosen on pilot runs with other seeds.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from numpy.random import Generator

import infodirected as ids
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances.policy_sets import BOTH_TARGETS, IDS_VARIANTS
from infodirected_experiments.lab import ExperimentRunner

ACTION_COUNT = 5
INFORMATIVE_PROBABILITY = 0.3
SMALL_SCALE, LARGE_SCALE = 0.1, 3.0
PROBE_COST = 3.0
_TITLES = {"scaled": "large features", "probes": "large features with a known cost"}


@dataclass
class Settings(config.Settings):
    """The common settings, the dimension `d`, and the number of `recent` contexts to average."""

    d: int
    recent: int


def build_prior(d: int) -> ids.LinearGaussian:
    """Return `d` standard normal weights, and a last one that is known to be −1."""
    is_cost = np.arange(d + 1) == d
    return ids.LinearGaussian(np.zeros((1, d + 1)), -1.0 * is_cost, np.diag(1.0 - is_cost), 1)


def sample_features(d: int, has_probes: bool, rng: Generator, round_count: int) -> FloatArray:
    """Draw `round_count` rounds with `rng`, in `d` dimensions, with costs if `has_probes`."""
    is_informative = rng.random(round_count) < INFORMATIVE_PROBABILITY
    scales = np.where(is_informative, LARGE_SCALE, SMALL_SCALE) / np.sqrt(d)
    features = rng.normal(0, scales[:, None, None], (round_count, ACTION_COUNT, d + 1))
    features[:, :, d] = 0
    if has_probes:
        features[is_informative, :, d] = PROBE_COST
        features[is_informative, 0] = 0
    return features


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate both problems at `settings` on `lab`, and judge whether contextual IDS wins."""
    d = validate_integer("d", settings.d, 1)
    runs = Runs()
    claims = []
    for problem in _TITLES:
        sampler = partial(sample_features, d, problem == "probes")
        problem_runs = lab.sweep(
            build_prior,
            BOTH_TARGETS,
            [{"d": d}],
            environment=ids.environments.RandomFeatures(sampler),
            recent=settings.recent,
        )
        conditional, contextual = (problem_runs.one(policy=name).regret for name in IDS_VARIANTS)
        difference = verdicts.mean_of(conditional - contextual)
        expected = "conditional − contextual > 0"
        claims.append(verdicts.between(f"informative_{problem}", expected, difference, 0))
        runs += problem_runs.with_labels(problem=problem)
    return Findings(runs, claims)


def draw_curves(findings: Findings) -> Figure:
    """Draw the regret curves in `findings`, with a panel per problem."""
    figure, (row,) = plots.panels(2)
    styles = {"contextual_parameter": {"linestyle": "--"}}
    for axes, (problem, title) in zip(row, _TITLES.items(), strict=True):
        plots.draw_regret_curves(axes, findings.runs.filter_by(problem=problem), title, styles)
    return plots.with_legend(figure)


FIGURES = {"informative_contexts": draw_curves}
