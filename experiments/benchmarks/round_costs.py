"""The time of a round whose features or available actions change, relative to a fixed round."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

import infodirected as ids
from infodirected_experiments.benchmarks import priors
from infodirected_experiments.benchmarks.timing import BenchmarkTimer, measure_time_ratio
from infodirected_experiments.benchmarks.trials import (
    FeatureSampler,
    ReplayEnvironment,
    sample_trial,
    start_agent_trial,
)

_AVAILABLE_FRACTION = 0.8
_RECENT_COUNT = 16


class RoundCostProblem(NamedTuple):
    """A problem that is timed with fixed and with changing rounds.

    Attributes:
        build_prior: Function that returns the prior belief.
        horizon: Number of rounds per trial.
        trial_count: Minimum number of trials per timing.
        sample_features: Distribution of the belief's own actions, or None if they have no features.
    """

    build_prior: Callable[[], Any]
    horizon: int
    trial_count: int
    sample_features: FeatureSampler | None = None


PROBLEMS = {
    "Bernoulli K=10": RoundCostProblem(partial(ids.problems.bernoulli_arms, 10), 1000, 20),
    "Gaussian K=10": RoundCostProblem(partial(priors.build_gaussian, 10), 1000, 20),
    "linear d=5 K=30": RoundCostProblem(
        partial(priors.build_linear, 5, 30), 250, 20, priors.sample_uniform_features
    ),
    "SparseLinear d=100 K=200": RoundCostProblem(
        partial(priors.build_spike_and_slab, 100, 200), 100, 3, priors.sample_normal_features
    ),
}


def measure_round_costs(problem_names: list[str], timer: BenchmarkTimer) -> pd.DataFrame:
    """Time rounds with a random 80% of the actions available, and rounds with fresh features.

    The fixed round has the belief's own actions, all available, and no environment.

    Args:
        problem_names: Keys of `PROBLEMS`.
        timer: Timer to use. Each ratio is a median over `timer.repeat_count` pairs of timings.

    Returns:
        One row per `problem`, `policy` and `change` ("available" or "features"). `context_count` is
        the mean number of contexts that a decision averages over. `simulate_ratio` and
        `agent_ratio` are the time of a changing round over that of a fixed round, per context.
    """
    rows = []
    for name in tqdm(problem_names, "round costs", leave=False, disable=None):
        problem = PROBLEMS[name]
        cases = [("ids", ids.IDS(), "available")]
        if problem.sample_features:
            cases += [("ids", ids.IDS(), "features")]
            cases += [("contextual", ids.ContextualIDS(), "features")]
        for policy_name, policy, change in cases:
            labels = {"problem": name, "policy": policy_name, "change": change}
            rows.append(labels | _measure_case(problem, policy, change, timer))
    return pd.DataFrame(rows)


def _measure_case(
    problem: RoundCostProblem, policy: ids.IDS, change: str, timer: BenchmarkTimer
) -> dict[str, float]:
    belief = problem.build_prior()
    horizon = min(problem.horizon, timer.max_horizon)
    trial_count = problem.trial_count if timer.min_seconds else 1
    trial_options: dict[str, Any] = (
        {"sample_features": problem.sample_features}
        if change == "features"
        else {"available_count": round(_AVAILABLE_FRACTION * belief.action_count)}
    )
    rng = np.random.default_rng(timer.seed)
    environment = ReplayEnvironment(
        [sample_trial(belief, horizon, rng, **trial_options) for _ in range(trial_count)]
    )
    context_count = 1.0
    if policy.averages_contexts:  # round t averages over the last min(t, recent) rounds
        context_count = float(np.minimum(np.arange(1, horizon + 1), _RECENT_COUNT).mean())

    single_timer = replace(timer, repeat_count=1)
    time_simulate = partial(
        single_timer.time_simulation_round,
        belief,
        policy,
        horizon,
        trial_count,
        recent=_RECENT_COUNT,
    )
    start_trial = partial(start_agent_trial, policy, recent=_RECENT_COUNT)
    time_agent = partial(single_timer.time_online_round, belief, start_trial, horizon, trial_count)
    simulate_ratio = measure_time_ratio(
        partial(time_simulate, environment=environment), time_simulate, timer.repeat_count
    )
    agent_ratio = measure_time_ratio(
        partial(time_agent, **trial_options), time_agent, timer.repeat_count
    )
    return {
        "context_count": context_count,
        "simulate_ratio": simulate_ratio / context_count,
        "agent_ratio": agent_ratio / context_count,
    }
