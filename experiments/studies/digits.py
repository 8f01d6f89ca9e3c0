"""Handwritten digits as a contextual bandit: predict the class, and observe only its correctness.

The data are scikit-learn's copy of Alpaydin and Kaynak's UCI set. Regret is the error count.
"""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

import infodirected as ids
from infodirected.utils.validation import check_argument, validate_integer
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings
from infodirected_experiments.instances.policy_sets import BOTH_TARGETS, IDS_VARIANTS
from infodirected_experiments.lab import ExperimentRunner, grid

IMAGE_COUNT = 1797
CLASS_COUNT = 10
# The mean reward of a uniformly random prediction. The variance of that reward is used for both the
# noise and the prior.
BASE_RATE = 1 / CLASS_COUNT
_MAX_EXCESS_PERCENT = 5  # the margin for "no worse"


@dataclass
class Settings(config.Settings):
    """The common settings, and the size of the model.

    Attributes:
        model: "linear", "logistic" or both.
        components: Number of principal components of each image.
        recent: Number of recent contexts over which contextual IDS averages.
    """

    model: list[str]
    components: int
    recent: int


def load_dataset(component_count: int) -> ids.environments.Dataset:
    """Return the images as a bandit, in which the correct class has reward 1 and the others 0.

    An image's features use no label: a constant, then `component_count` whitened principal
    components of total variance 1.
    """
    pixels, labels = load_digits(return_X_y=True)
    scores = PCA(component_count, whiten=True, svd_solver="full").fit_transform(pixels)
    images = np.column_stack([np.ones(len(labels)), scores / np.sqrt(component_count)])
    return ids.environments.Dataset(images, np.eye(CLASS_COUNT)[labels])


def build_prior(model: str, components: int) -> ids.DisjointLinear:
    """Return a regression for each class, of this `model`, for `load_dataset(components)`."""
    check_argument(
        model in ("linear", "logistic"), f"model must be 'linear' or 'logistic'; got {model!r}"
    )
    identity = np.eye(1 + components)
    variance = BASE_RATE * (1 - BASE_RATE)
    if model == "linear":
        return ids.DisjointLinear(
            CLASS_COUNT, BASE_RATE * identity[0], variance * identity, variance
        )
    # The same prior to first order: the slope of the logistic function there is `variance`.
    base_logit = math.log(BASE_RATE / (1 - BASE_RATE))
    return ids.DisjointLogistic(CLASS_COUNT, base_logit * identity[0], identity / variance)


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Run each policy on `settings.trials` random orders of the images, on `lab`."""
    component_count = validate_integer("components", settings.components, 1, 60)
    horizon = validate_integer("horizon", settings.horizon, 1, IMAGE_COUNT)
    runs = lab.sweep(
        build_prior,
        BOTH_TARGETS | {"greedy": ids.Greedy()},
        grid(model=settings.model, components=[component_count]),
        environment=load_dataset(component_count),
        recent=settings.recent,
        checkpoints=np.arange(1, horizon + 1),
    )
    claims = []
    for model in runs.get_values("model"):
        conditional, contextual = (runs.one(policy=p, model=model).regret for p in IDS_VARIANTS)
        excess = verdicts.mean_of(100 * (contextual - conditional) / max(conditional.mean(), 1))
        expected = f"contextual IDS makes at most {_MAX_EXCESS_PERCENT}% more mistakes"
        claims.append(
            verdicts.between(
                f"digits_{model}", expected, excess, high=_MAX_EXCESS_PERCENT, errors=2
            )
        )
    return Findings(runs, claims)


def draw_errors(findings: Findings) -> Figure:
    """Draw the cumulative error count of each policy in `findings`."""
    models = findings.runs.get_values("model")
    figure, (row,) = plots.panels(len(models), share_y=True)
    for axes, model in zip(row, models, strict=True):
        runs = findings.runs.filter_by(model=model)
        plots.draw_regret_curves(axes, runs, f"{model} model", {"contextual": {"linestyle": "--"}})
        axes.set(xlabel="images seen", ylabel="mistakes")
    return plots.with_legend(figure, 5)


FIGURES = {"digits": draw_errors}
