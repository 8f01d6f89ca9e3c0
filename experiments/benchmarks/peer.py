"""Comparison of IDS with the peer package `bayesianbandits`, in time and in accuracy.

The peer runs Algorithm 3 of Russo and Van Roy on independent posterior samples.
"""

from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
lazy import bayesianbandits as bb

import infodirected as ids
from infodirected import problems
from infodirected.utils.array_types import FloatArray
from infodirected_experiments.benchmarks import priors
from infodirected_experiments.benchmarks.timing import BenchmarkTimer
from infodirected_experiments.benchmarks.trials import (
    RoundFunction,
    Trial,
    sample_contexts,
    sample_trial,
    start_agent_trial,
)
from infodirected_experiments.instances import reference_algorithms

_REFERENCE_SAMPLE_COUNT = 10**6


class BenchmarkCase(NamedTuple):
    """A problem on which both implementations are measured.

    Attributes:
        problem: Name of the problem.
        prior: Prior belief, or a function of a generator that returns one.
        horizon: Number of rounds per trial.
        peer_sample_count: Number of posterior samples that the peer draws per decision.
        target_speedups: Target ratio of the peer's time to this library's, by interface
            ("simulate" or "Agent"). An interface without a target is timed too.
    """

    problem: str
    prior: Any
    horizon: int
    peer_sample_count: int
    target_speedups: dict[str, int]


CASES = [
    BenchmarkCase(
        "Bernoulli K=10", problems.bernoulli_arms(10), 1000, 1000, {"simulate": 800, "Agent": 400}
    ),
    BenchmarkCase("Bernoulli K=50", problems.bernoulli_arms(50), 1000, 1000, {"simulate": 250}),
    BenchmarkCase("Gaussian K=10", priors.build_gaussian(10), 1000, 1000, {"simulate": 250}),
    BenchmarkCase(
        "linear d=5 K=30",
        priors.build_random_linear(5, 30),
        250,
        10**4,
        {"simulate": 150, "Agent": 150},
    ),
    BenchmarkCase(
        "linear d=20 K=100", priors.build_random_linear(20, 100), 250, 10**4, {"simulate": 100}
    ),
    BenchmarkCase(
        "disjoint d=10 K=10",
        ids.DisjointLinear(10, np.zeros(10), np.eye(10), priors.NOISE_VARIANCE),
        1000,
        1000,
        {"Agent": 100},
    ),
]


def start_peer_trial(case: BenchmarkCase, trial: Trial) -> RoundFunction:
    """Create the peer's agent, and return a function of a round's index that runs that round.

    Args:
        case: Problem to run.
        trial: Trial to replay.
    """
    belief = trial.belief
    _, outcomes, contexts, _ = trial.rounds
    rng = np.random.default_rng(trial.agent_seed)
    noise_precision = 1 / priors.NOISE_VARIANCE
    policy = bb.InformationDirectedSampling(samples=case.peer_sample_count)
    tokens = range(belief.action_count)
    context_arguments = []
    agent: Any
    if isinstance(belief, ids.LinearGaussian):
        featurizer = bb.FunctionArmFeaturizer(
            lambda _, action_tokens: belief.actions[list(action_tokens)].T[None]
        )
        learner = bb.NormalRegressor(alpha=1 / priors.LINEAR_PRIOR_VARIANCE, beta=noise_precision)
        context_arguments = [np.ones((1, 1))]
        arms: Any = [bb.Arm(token) for token in tokens]
        agent = bb.LipschitzContextualAgent(arms, policy, featurizer, learner, random_seed=rng)
    elif isinstance(belief, ids.Gaussian | ids.DisjointLinear):
        arms = [
            bb.Arm(token, learner=bb.NormalRegressor(alpha=1, beta=noise_precision))
            for token in tokens
        ]
        agent_class = bb.ContextualAgent if belief.takes_context_vector else bb.Agent
        agent = agent_class(arms, policy, random_seed=rng)
    else:
        arms = [
            bb.Arm(token, lambda samples: samples[..., 1], bb.DirichletClassifier({0: 1, 1: 1}))
            for token in tokens
        ]
        agent = bb.Agent(arms, policy, random_seed=rng)

    def run_round(index: int) -> None:
        arguments = context_arguments if contexts is None else [contexts[index : index + 1]]
        (action,) = agent.pull(*arguments)
        agent.update(*arguments, outcomes[index, action : action + 1])

    return run_round


def _estimate_gain_by_sampling(belief: Any, sample_count: int, rng: Generator) -> FloatArray:
    """Return the variance gain from independent posterior samples, as the peer estimates it."""
    if isinstance(belief, ids.LinearGaussian):
        noise = rng.standard_normal((sample_count, len(belief.mean)))
        thetas = belief.mean + noise @ belief.factor.T
        return reference_algorithms.run_algorithm_3(belief.actions, thetas)
    shape = sample_count, belief.action_count
    if isinstance(belief, ids.Gaussian):
        return ids.assess_draws(rng.normal(belief.mean, np.sqrt(belief.variance), shape)).gain
    return ids.assess_draws(rng.beta(belief.a, belief.b, shape)).gain


def _compute_reference_gain(belief: Any, rng: Generator) -> FloatArray:
    """Return the variance gain by fine quadrature, or by sampling for a linear belief."""
    if isinstance(belief, ids.BetaBernoulli):
        return reference_algorithms.run_beta_algorithm_2(belief.a, belief.b, point_count=20_000)[2]
    if isinstance(belief, ids.Gaussian):
        return reference_algorithms.run_gaussian_algorithm_2(belief.mean, np.sqrt(belief.variance))
    batch_size = _REFERENCE_SAMPLE_COUNT // 2
    return np.mean([_estimate_gain_by_sampling(belief, batch_size, rng) for _ in range(2)], axis=0)


def _compute_gain_errors(
    belief: Any, context: FloatArray | None, peer_sample_count: int, rng: Generator
) -> list[float]:
    """Return the relative errors of this library and the peer, or NaNs if the reference is 0."""
    if context is None:
        library_gain = belief.assess().gain
    else:
        library_gain = belief.assess_context(context).gain
        belief = ids.Gaussian(belief.mean @ context, belief.covariance @ context @ context)
    reference_gain = _compute_reference_gain(belief, rng)
    peer_gain = _estimate_gain_by_sampling(belief, peer_sample_count, rng)
    if not reference_gain.any():
        return [np.nan, np.nan]
    return [
        reference_algorithms.compute_relative_error(gain, reference_gain)
        for gain in (library_gain, peer_gain)
    ]


def measure_gain_errors(case: BenchmarkCase, timer: BenchmarkTimer) -> FloatArray:
    """Measure the relative error of the variance gain on posteriors from trials of IDS.

    Args:
        case: Problem to run.
        timer: Source of the seed, the number of trials and the maximum horizon.

    Returns:
        The median errors of this library and of the peer's estimator, shape (2,).
    """
    rng = np.random.default_rng(timer.seed)
    horizon = min(case.horizon, timer.max_horizon)
    errors = []
    for _ in range(timer.repeat_count):
        trial = sample_trial(case.prior, horizon, rng)
        agent = ids.Agent(trial.belief, ids.IDS(), seed=trial.agent_seed)
        for round_index in range(horizon):
            context = None if trial.rounds.features is None else trial.rounds.features[round_index]
            if round_index % max(horizon // 5, 20) == horizon // 10:
                errors.append(
                    _compute_gain_errors(agent.belief, context, case.peer_sample_count, rng)
                )
            action = agent.act(features=context).action
            agent.observe(action, trial.rounds.outcomes[round_index, action], context)
    return np.nanmedian(errors, axis=0)


def compare_with_peer(cases: list[BenchmarkCase], timer: BenchmarkTimer) -> pd.DataFrame:
    """Measure the time per round and the gain error of both implementations.

    Args:
        cases: Problems to run.
        timer: Timer to use.

    Returns:
        One row per `problem` and `interface`: the times `our_us` and `peer_us`, their ratio
        `times_faster`, its `target` or NaN, and the errors `our_error` and `peer_error`.
        `peer_us` and `times_faster` are NaN if the peer is not installed.
    """
    rows = []
    for case in cases:
        peer_us = np.nan
        if find_spec("bayesianbandits"):
            # The peer's time per round is constant within a trial, so a short horizon suffices.
            peer_timer = replace(timer, max_horizon=min(100, timer.max_horizon))
            start_trial = partial(start_peer_trial, case)
            peer_us = peer_timer.time_online_round(case.prior, start_trial, case.horizon)
        library_error, peer_error = measure_gain_errors(case, timer)
        trial_count = 20 if timer.min_seconds else 1
        for interface in "Agent", "simulate":
            if interface == "Agent":
                start_trial = partial(start_agent_trial, ids.IDS())
                library_us = timer.time_online_round(
                    case.prior, start_trial, case.horizon, trial_count
                )
            else:
                environment = None
                if isinstance(case.prior, ids.DisjointLinear):
                    sampler = partial(sample_contexts, case.prior.feature_count)
                    environment = ids.environments.RandomFeatures(sampler)
                library_us = timer.time_simulation_round(
                    case.prior, ids.IDS(), case.horizon, trial_count, environment=environment
                )
            rows.append(
                {
                    "problem": case.problem,
                    "interface": interface,
                    "our_us": library_us,
                    "peer_us": peer_us,
                    "times_faster": peer_us / library_us,
                    "target": case.target_speedups.get(interface, np.nan),
                    "our_error": library_error,
                    "peer_error": peer_error,
                }
            )
    return pd.DataFrame(rows)
