"""The problems of the leaderboard, with the policies that fit each and its published values."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

import infodirected as ids
from infodirected_experiments.instances.policy_sets import GAUSSIAN_POLICIES

_COMMON_POLICIES = {
    "ids": ids.IDS(),
    "optimistic_gittins": ids.OptimisticGittins(),
    "ts_ucb": ids.TSUCB(),
    "thompson": ids.Thompson(),
    "bayes_ucb": ids.BayesUCB(),
    "knowledge_gradient": ids.KnowledgeGradient(),
    "greedy": ids.Greedy(),
    "exp3g": ids.Exp3G(),
}
_BERNOULLI_POLICIES = _COMMON_POLICIES | {
    "ids_variance": ids.IDS("variance"),
    "kl_ucb": ids.KLUCB(),
    "ucb1": ids.UCB1(),
    "ucb_tuned": ids.UCBTuned(),
    "moss": ids.MOSS(),
}
_CONFIDENCE_POLICIES = (
    _COMMON_POLICIES
    | GAUSSIAN_POLICIES
    | {
        "lin_ucb": ids.LinUCB(),
        "lin_ucb_unit": ids.LinUCB(radius=1),
        "frequentist_ids": ids.FrequentistIDS(),
        "frequentist_ids_unit": ids.FrequentistIDS(radius=1),
        "frequentist_ids_parameter": ids.FrequentistIDS(target="parameter"),
    }
)
_LINEAR_POLICIES = _CONFIDENCE_POLICIES | {"explore_then_commit": ids.ExploreThenCommit()}
_END_OF_OPTIMISM_NOISE = 0.1
_REDUCED_FRACTION = 1 / 4


class Problem(NamedTuple):
    """One column of the leaderboard.

    Attributes:
        belief: The prior, or a function that draws one.
        horizon: Number of rounds.
        policies: Every built-in policy that supports the problem, with IDS first.
        trial_fraction: Its number of trials, relative to the setting `trials`.
        truth: The true parameter, or None to draw it from the prior.
        published_means: Mean regrets over `PUBLISHED_TRIAL_COUNT` trials, by policy.
    """

    belief: Any
    horizon: int
    policies: Mapping[str, Any]
    trial_fraction: float = 1
    truth: Any = None
    published_means: Mapping[str, float] = {}

    def get_trial_count(self, policy: str, trials: int) -> int:
        """Return the number of trials of `policy`, given the setting `trials`."""
        # Those problems are long, and only a published mean needs twice the published trials.
        is_reduced = self.published_means and policy not in self.published_means
        return math.ceil(trials * self.trial_fraction * (_REDUCED_FRACTION if is_reduced else 1))


def sample_heteroscedastic_prior(rng: Generator) -> ids.LinearGaussian:
    """Draw 30 actions from the unit ball of ℝ³, and noise levels from [0.1, 1], with `rng`."""
    directions = rng.standard_normal((30, 3))
    lengths = np.cbrt(rng.random((30, 1)))
    actions = lengths * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return ids.LinearGaussian(actions, np.zeros(3), np.eye(3), rng.uniform(0.1, 1, 30) ** 2)


def rank_policies(rows: pd.DataFrame) -> list[str]:
    """Return the policies of `rows`, by the geometric mean of their regret over the best one's."""
    regrets = rows.regret.clip(lower=1e-12)
    log_ratios = np.log(regrets / regrets.groupby(rows.problem).transform("min"))
    return pd.Series(log_ratios).groupby(rows.policy).mean().sort_values().index.tolist()


IDS_POLICIES = "ids", "ids_variance"  # neither counts as the best other policy
PUBLISHED_TRIAL_COUNT = 100
# Table 2 of the supplement of Liu et al. (2020).
FIXED_ARMS_IDS_QUANTILES = {0.1: 74.7, 0.5: 184.3, 0.9: 1138.3, 0.95: 1247.9}
PROBLEMS = {
    "bernoulli": Problem(ids.problems.bernoulli_arms(10), 1000, _BERNOULLI_POLICIES),
    "gaussian": Problem(
        ids.problems.gaussian_arms(10), 1000, _CONFIDENCE_POLICIES | {"kl_ucb": ids.KLUCB()}
    ),
    "linear": Problem(ids.problems.random_linear(5, 30), 250, _LINEAR_POLICIES, 1 / 4),
    # Kirschner, Lattimore, Vernade and Szepesvári (2021), read from Figure 8. They state no prior.
    # Their confidence coefficient of 1 includes the noise variance.
    "end_of_optimism": Problem(
        ids.LinearGaussian(
            [[1.0, 0.0], [0.99, 0.02], [0.0, 1.0]], [0, 0], np.eye(2), _END_OF_OPTIMISM_NOISE
        ),
        100_000,
        _LINEAR_POLICIES | {"lin_ucb_published": ids.LinUCB(1 / math.sqrt(_END_OF_OPTIMISM_NOISE))},
        1 / 10,
        truth=[1, 0],
        published_means={"ids": 9.4, "thompson": 43, "lin_ucb_published": 44},
    ),
    # Kirschner and Krause (2018), section 7. They do not state θ.
    "heteroscedastic": Problem(
        sample_heteroscedastic_prior, 5000, _LINEAR_POLICIES, 1 / 10, truth=[1, 0, 0]
    ),
    "fixed_arms": Problem(
        ids.problems.bernoulli_arms(10),
        100_000,
        _BERNOULLI_POLICIES,
        1 / 10,
        truth=np.linspace(0.61, 0.7, 10),
        published_means={
            "ids": 406.3,
            "thompson": 426.9,
            "kl_ucb": 730.4,
            "ucb1": 1809.5,
            "ucb_tuned": 474.7,
            "knowledge_gradient": 2379.5,
        },
    ),
}
