"""The neural experiment of Hao et al. (section 8), with error bands and both targets.

The paper gives no scale for the true network, so only the order of its curves is a claim.
"""

import itertools
import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.random import Generator

import infodirected as ids
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings
from infodirected_experiments.instances.policy_sets import BOTH_TARGETS
from infodirected_experiments.lab import ExperimentRunner

LAYER_SIZES = 10, 10, 10, 5
# Read from the paper's figure, which has no error bands.
PUBLISHED_REGRET = pd.DataFrame(
    {
        "round": [1000, 5000, 10_000, 20_000, 30_000, 50_000],
        "conditional": [169, 235, 286, 362, 419, 512],
        "contextual": [205, 270, 306, 347, 369, 411],
        "thompson": [205, 302, 368, 452, 527, 668],
    }
)


@dataclass
class Settings(config.Settings):
    """The common settings, and those that the paper does not state.

    Attributes:
        prior_scale: As in `NeuralEnsemble`, as is `batch_size`. Both were chosen for Thompson
            sampling, on other seeds.
        batch_size: See `prior_scale`.
        recent: Number of contexts over which contextual IDS averages.
    """

    prior_scale: float
    batch_size: int
    recent: int


class RandomNetwork:
    """Standard normal contexts, a He-initialized ReLU network with no biases, and unit noise."""

    def reset_trial(self, rng: Generator) -> None:
        """Draw the network with `rng`."""
        self.weights = [
            rng.normal(0, math.sqrt(2 / shape[0]), shape)
            for shape in itertools.pairwise(LAYER_SIZES)
        ]

    def sample_rounds(self, rng: Generator, first_round: int, round_count: int) -> ids.Rounds:
        """Draw `round_count` rounds with `rng`, which are the same for any `first_round`."""
        contexts = rng.normal(size=(round_count, LAYER_SIZES[0]))
        means = contexts @ self.weights[0]
        for weights in self.weights[1:]:
            means = np.maximum(means, 0) @ weights
        return ids.Rounds(means, means + rng.normal(size=means.shape), contexts)


def sample_ensemble(prior_scale: float, batch_size: int, rng: Generator) -> ids.NeuralEnsemble:
    """Return the paper's ensemble at this `prior_scale` and `batch_size`, seeded from `rng`."""
    return ids.NeuralEnsemble(
        LAYER_SIZES[-1],
        LAYER_SIZES[0],
        prior_scale=prior_scale,
        batch_size=batch_size,
        seed=int(rng.integers(2**32)),
    )


def build_prior(prior_scale: float, batch_size: int) -> partial[ids.NeuralEnsemble]:
    """Return the function that draws each trial's ensemble of `prior_scale` and `batch_size`."""
    return partial(sample_ensemble, prior_scale, batch_size)


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate the four policies at `settings` on `lab`, and judge the published order."""
    runs = lab.sweep(
        build_prior,
        BOTH_TARGETS,
        [{"prior_scale": settings.prior_scale, "batch_size": settings.batch_size}],
        environment=RandomNetwork(),
        recent=settings.recent,
    )
    comparisons = {
        "ids_beats_thompson": ("thompson", "conditional", verdicts.PUBLISHED),
        "contextual_beats_conditional": ("conditional", "contextual", verdicts.PUBLISHED),
        "parameter_beats_conditional": (
            "conditional",
            "contextual_parameter",
            verdicts.SUPPLEMENTARY,
        ),
    }
    claims = [
        verdicts.judge_by_t_interval(
            f"neural_{name}",
            f"{worse} − {better} > 0",
            runs.one(policy=worse).regret - runs.one(policy=better).regret,
        )
        .only_if(settings.horizon == PUBLISHED_REGRET["round"].max())
        .with_kind(kind)
        for name, (worse, better, kind) in comparisons.items()
    ]
    return Findings(runs, claims)


def draw_curves(findings: Findings) -> Figure:
    """Draw the regret curves of `findings` beside the published ones."""
    figure, ((left, right),) = plots.panels(2, height=2.0)
    plots.draw_regret_curves(left, findings.runs, "this replication")
    for policy in PUBLISHED_REGRET.columns[1:]:
        style = plots.get_style(policy) | {"marker": "D", "markersize": 3}
        right.plot(PUBLISHED_REGRET["round"], PUBLISHED_REGRET[policy], **style)
    right.set(xlabel="round t", title="read from the paper's figure", xlim=0, ylim=0)
    return plots.with_legend(figure)


FIGURES = {"neural": draw_curves}
