"""Contextual bandits with random features and a spike-and-slab prior."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from numpy.random import Generator

import infodirected as ids
from infodirected.beliefs.linear_gaussian import MAX_FEATURES
from infodirected.information.monte_carlo import MAX_ACTIONS
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import validate_integer
from infodirected_experiments import config, plots
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances.policy_sets import CONTEXTUAL_POLICIES
from infodirected_experiments.lab import ExperimentRunner


@dataclass
class Settings(config.Settings):
    """The common settings, and the size of the problem.

    Attributes:
        d: Number of features.
        s: Number of nonzero entries of θ.
        contexts: Number of contexts.
        k: Number of actions in each context.
    """

    d: int
    s: int
    contexts: int
    k: int


def sample_sparse_theta(d: int, s: int, rng: Generator) -> FloatArray:
    """Sample θ of length `d` from `rng`, with N(0, 1) entries at `s` random indices."""
    return rng.permutation(np.append(rng.standard_normal(s), np.zeros(d - s)))


def build_instance(is_dense: bool, d: int, s: int, contexts: int, k: int) -> ids.problems.Instance:
    """Build `contexts` sets of `k` actions with `d` random features, for a θ of sparsity `s`.

    The prior is Gaussian if `is_dense`, and otherwise spike-and-slab with the same covariance.
    Mean rewards and noise both have unit variance.
    """
    actions = np.random.default_rng(0).standard_normal((contexts * k, d)) / np.sqrt(s)
    belief: ids.Belief = ids.SparseLinear(actions, inclusion=s / d)
    if is_dense:
        belief = ids.LinearGaussian(actions, np.zeros(d), s / d * np.eye(d))
    action_sets = list(np.arange(contexts * k).reshape(contexts, k))
    return ids.problems.Instance(belief, ids.Contexts(action_sets))


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate the problem in `settings` on `lab`, under the sparse and the dense prior."""
    d = validate_integer("d", settings.d, 2, MAX_FEATURES)
    k = validate_integer("k", settings.k, 1, MAX_ACTIONS)
    s = validate_integer("s", settings.s, 1, d - 1)
    context_count = validate_integer("contexts", settings.contexts, 1, MAX_ACTIONS // k)
    cells = [{"d": d, "s": s, "contexts": context_count, "k": k}]
    sample_truth = partial(sample_sparse_theta, d, s)
    runs = Runs()
    for is_dense, policies in (False, CONTEXTUAL_POLICIES), (True, {"dense_ids": ids.IDS()}):
        runs += lab.sweep(partial(build_instance, is_dense), policies, cells, truth=sample_truth)
    return Findings(runs, [])


def draw_regret(findings: Findings) -> Figure:
    """Draw the regret curve of each policy in `findings`."""
    figure, ((axes,),) = plots.panels(height=2.0)
    cell = findings.runs[0].setting
    title = "d = {d}, s = {s}, {contexts} contexts of {k} actions".format(**cell)
    plots.draw_regret_curves(axes, findings.runs, title, {"contextual": {"linestyle": "--"}})
    return plots.with_legend(figure)


FIGURES = {"sparse_prior": draw_regret}
