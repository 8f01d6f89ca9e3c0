"""Timings of every belief, policy and interface, from minimal sizes to ten times the papers'."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

import infodirected as ids
from infodirected import problems
from infodirected_experiments.benchmarks import priors
from infodirected_experiments.benchmarks.timing import BenchmarkTimer, measure_peak_megabytes
from infodirected_experiments.benchmarks.trials import start_agent_trial


class BenchmarkProblem(NamedTuple):
    """A problem on which several policies are timed.

    Attributes:
        build_prior: Function that returns the prior belief.
        policies: Policies that support the belief, by name. Must include "ids" and "thompson".
        horizon: Number of rounds per trial.
    """

    build_prior: Callable[[], Any]
    policies: dict[str, Any]
    horizon: int


def _build_concentrated_beta(arm_count: int, pull_count: float) -> ids.BetaBernoulli:
    successes = np.random.default_rng(0).binomial(int(pull_count), 0.03, arm_count)
    return ids.BetaBernoulli(successes + 1, pull_count - successes + 1)


def _build_finite(hypothesis_count: int, arm_count: int) -> ids.Finite:
    rates = np.random.default_rng(0).random((hypothesis_count, arm_count))
    return problems.bandit(np.full(hypothesis_count, 1 / hypothesis_count), rates)


def _build_finite_linear(feature_count: int) -> Any:
    return problems.sparse_instance(feature_count, 3, 0.3).belief


_COMMON_POLICIES = {"ids": ids.IDS(), "thompson": ids.Thompson(), "greedy": ids.Greedy()}
_FINITE_POLICIES = _COMMON_POLICIES | {
    "ids_variance": ids.IDS("variance"),
    "bayes_ucb": ids.BayesUCB(),
}
_CONJUGATE_POLICIES = _COMMON_POLICIES | {
    "bayes_ucb": ids.BayesUCB(),
    "knowledge_gradient": ids.KnowledgeGradient(1000),
}
_GAUSSIAN_POLICIES = _CONJUGATE_POLICIES | {"gp_ucb": ids.GPUCB()}
_BETA_POLICIES = (
    _FINITE_POLICIES
    | _CONJUGATE_POLICIES
    | {"ucb1": ids.UCB1(), "ucb_tuned": ids.UCBTuned(), "moss": ids.MOSS()}
)

PROBLEMS: dict[str, BenchmarkProblem] = {
    **{
        f"Bernoulli K={k}": BenchmarkProblem(
            partial(problems.bernoulli_arms, k), _BETA_POLICIES, 1000
        )
        for k in (2, 10, 50, 1000)
    },
    "Bernoulli K=12 counts=1e8": BenchmarkProblem(
        partial(_build_concentrated_beta, 12, 1e8), _BETA_POLICIES, 1000
    ),
    **{
        f"Gaussian K={k}": BenchmarkProblem(
            partial(priors.build_gaussian, k), _GAUSSIAN_POLICIES, 1000
        )
        for k in (2, 10, 1000)
    },
    **{
        f"linear d={d} K={k}": BenchmarkProblem(
            partial(priors.build_linear, d, k), _GAUSSIAN_POLICIES, horizon
        )
        for d, k, horizon in ((2, 7, 250), (5, 30, 250), (20, 100, 250), (100, 300, 50))
    },
    "GP K=400": BenchmarkProblem(
        partial(priors.build_gaussian_process, 400), _GAUSSIAN_POLICIES, 50
    ),
    "Finite H=6 K=3": BenchmarkProblem(partial(_build_finite, 6, 3), _FINITE_POLICIES, 100),
    "Finite H=2000 K=60": BenchmarkProblem(partial(_build_finite, 2000, 60), _FINITE_POLICIES, 100),
    "FiniteLinear H=27": BenchmarkProblem(partial(_build_finite_linear, 9), _COMMON_POLICIES, 250),
    "FiniteLinear H=64000": BenchmarkProblem(
        partial(_build_finite_linear, 120), _COMMON_POLICIES, 100
    ),
    **{
        f"SparseLinear d={d} K={k}": BenchmarkProblem(
            partial(priors.build_spike_and_slab, d, k), _COMMON_POLICIES, horizon
        )
        for d, k, horizon in ((6, 9, 100), (100, 200, 100), (1000, 500, 20))
    },
}


def _time_assess(belief: Any, timer: BenchmarkTimer) -> float:
    belief.assess()  # compiles
    return timer.time_iteration(lambda call_count: [belief.assess() for _ in range(call_count)])


def measure_problems(problem_names: list[str], timer: BenchmarkTimer) -> pd.DataFrame:
    """Measure the time and memory of every policy on the given problems.

    Args:
        problem_names: Keys of `PROBLEMS`.
        timer: Timer to use.

    Returns:
        One row per `problem` and `policy`: `simulate_us` and `agent_us` per round, `assess_us` per
        call (NaN except for IDS), `peak_mb`, and `simulate_us` relative to Thompson sampling
        (`thompson_steps`) and to IDS (`over_ids`).
    """
    tables = []
    for problem_name in tqdm(problem_names, "speed", leave=False, disable=None):
        problem = PROBLEMS[problem_name]
        belief = problem.build_prior()
        rows = {}
        for policy_name, policy in problem.policies.items():
            start_trial = partial(start_agent_trial, policy)
            rows[policy_name] = {
                "simulate_us": timer.time_simulation_round(belief, policy, problem.horizon),
                "agent_us": timer.time_online_round(belief, start_trial, problem.horizon),
                "assess_us": _time_assess(belief, timer) if policy_name == "ids" else np.nan,
                "peak_mb": measure_peak_megabytes(ids.simulate, belief, policy, 2, 1),
            }
        table = pd.DataFrame(rows).T.rename_axis("policy")
        table["thompson_steps"] = table.simulate_us / table.simulate_us["thompson"]
        table["over_ids"] = table.simulate_us / table.simulate_us["ids"]
        tables.append(table)
    return pd.concat(tables, keys=problem_names, names=["problem"]).reset_index()
