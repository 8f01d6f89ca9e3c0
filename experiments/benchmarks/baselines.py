"""The time of a round of each recent baseline, relative to that of IDS on the same problem."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import infodirected as ids
from infodirected import problems
from infodirected.problems import Instance
from infodirected_experiments.benchmarks import priors
from infodirected_experiments.benchmarks.timing import BenchmarkTimer
from infodirected_experiments.benchmarks.trials import RoundFunction, Trial


class BaselineProblem(NamedTuple):
    """A function that builds a belief or an `Instance`, its `horizon`, and its `policies`."""

    build: Callable[[], Any]
    horizon: int
    policies: tuple[str, ...]


_BERNOULLI = "ts_ucb", "optimistic_gittins", "kl_ucb", "exp3g"
_GAUSSIAN = *_BERNOULLI, "lin_ucb", "frequentist_ids"
_SPARSE = "ts_ucb", "exp3g", "explore_then_commit"
_LINEAR = *_SPARSE, "optimistic_gittins", "lin_ucb", "frequentist_ids"
PROBLEMS = {
    "Bernoulli K=2": BaselineProblem(partial(problems.bernoulli_arms, 2), 1000, _BERNOULLI),
    "Bernoulli K=200": BaselineProblem(partial(problems.bernoulli_arms, 200), 2000, _BERNOULLI),
    "Gaussian K=10": BaselineProblem(partial(priors.build_gaussian, 10), 1000, _GAUSSIAN),
    "Gaussian K=500": BaselineProblem(partial(priors.build_gaussian, 500), 1000, _GAUSSIAN),
    "linear d=2 K=7": BaselineProblem(partial(priors.build_linear, 2, 7), 2000, _LINEAR),
    "linear d=20 K=100": BaselineProblem(partial(priors.build_linear, 20, 100), 250, _LINEAR),
    "sparse instance d=8": BaselineProblem(
        partial(problems.sparse_instance, 8, 2, 0.3), 2000, _SPARSE
    ),
    "sparse instance d=128": BaselineProblem(
        partial(problems.sparse_instance, 128, 2, 0.3), 2000, _SPARSE
    ),
    "graph instance k=16": BaselineProblem(
        partial(problems.graph_instance, 16, 0.3), 2000, _SPARSE[:2]
    ),
    "graph instance k=1024": BaselineProblem(
        partial(problems.graph_instance, 1024, 0.3), 2000, _SPARSE[:2]
    ),
}


def _build_policies(horizon: int) -> dict[str, Any]:
    return {
        "ids": ids.ContextualIDS(),  # with one context, this is IDS
        "ts_ucb": ids.TSUCB(),
        "optimistic_gittins": ids.OptimisticGittins(),
        "kl_ucb": ids.KLUCB(),
        "lin_ucb": ids.LinUCB(),
        "frequentist_ids": ids.FrequentistIDS(),
        "exp3g": ids.Exp3G(horizon),
        "explore_then_commit": ids.ExploreThenCommit(horizon),
    }


def _start_trial(instance: Instance, policy: Any, trial: Trial) -> RoundFunction:
    """Return a function that plays a round of `trial`, and reports one outcome."""
    contexts = instance.contexts
    agent = ids.Agent(trial.belief, policy, trial.agent_seed, contexts=contexts)

    def run_round(index: int) -> None:
        action = agent.act(context=index % len(contexts) if contexts else None).action
        agent.observe(action, trial.rounds.outcomes.item(index, action))

    return run_round


def measure_baselines(problem_names: list[str], timer: BenchmarkTimer) -> pd.DataFrame:
    """Return `simulate_ratio` and `agent_ratio` for each policy on each of `problem_names`.

    A ratio is of the time of a round, from `timer`, to that of contextual IDS. The agent has no
    feedback graph, so that every policy reports one outcome a round.
    """
    rows = []
    for name in problem_names:
        build, horizon, policy_names = PROBLEMS[name]
        problem = build()
        instance = problem if isinstance(problem, Instance) else Instance(problem)
        belief, contexts, graph = instance
        policies = _build_policies(horizon)
        min_trial_count = 8 if contexts else 1  # the instances take long to set up
        times = np.array(
            [
                (
                    timer.time_simulation_round(
                        belief, policy, horizon, min_trial_count, contexts=contexts, graph=graph
                    ),
                    timer.time_online_round(
                        belief, partial(_start_trial, instance, policy), horizon
                    ),
                )
                for policy in map(policies.get, ("ids", *policy_names))
            ]
        )
        rows += [(name, *row) for row in zip(policy_names, *(times[1:] / times[0]).T, strict=True)]
    return pd.DataFrame(rows, columns=["problem", "policy", "simulate_ratio", "agent_ratio"])
