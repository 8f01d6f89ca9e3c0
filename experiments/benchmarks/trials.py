"""Trials that the belief's own model samples in advance, and their replay."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import infodirected as ids
from infodirected.core.belief_state import (
    BELIEF_INTERFACE,
    BeliefState,
    SupportsDraws,
    SupportsOutcomes,
)
from infodirected.core.contexts import build_feedback_structure
from infodirected.core.problem_setup import ProblemSetup
from infodirected.jit.dispatch import bind_kernel, create_handle
from infodirected.jit.simd import LANE_COUNT
from infodirected.utils.array_types import FloatArray, FloatMatrix
from infodirected.utils.validation import make_read_only

type FeatureSampler = Callable[[Generator, tuple[int, ...]], FloatArray]
type RoundFunction = Callable[[int], None]


class Trial(NamedTuple):
    """The inputs of one trial, which are the same for every implementation and policy.

    Attributes:
        belief: The prior.
        rounds: The true means and the outcomes of all actions, in every round.
        agent_seed: Seed of the agent that runs the trial.
    """

    belief: Any
    rounds: ids.Rounds
    agent_seed: int


def sample_contexts(feature_count: int, rng: Generator, round_count: int) -> FloatArray:
    """Draw `round_count` contexts from N(0, I/`feature_count`), with `rng`."""
    return rng.normal(0, feature_count**-0.5, (round_count, feature_count))


def sample_trial(
    prior: Any,
    horizon: int,
    rng: Generator,
    sample_features: FeatureSampler | None = None,
    available_count: int | None = None,
) -> Trial:
    """Sample a truth from the prior, and the outcomes of all actions from its model.

    Args:
        prior: Prior belief, or a function of a generator that returns one.
        horizon: Number of rounds.
        rng: Source of all draws.
        sample_features: Function `(rng, shape)` that draws the features of every round. By default
            the belief's own actions are used, or Gaussian contexts if it takes one.
        available_count: Size of the random subset of actions that is available in each round. By
            default all are available.
    """
    belief = prior(rng) if callable(prior) else prior
    agent_seed = int(rng.integers(2**32))
    shape = horizon, belief.action_count
    setup = ProblemSetup(build_feedback_structure(belief.action_count, None))
    state = create_handle(
        belief.copy().create_state(setup), BELIEF_INTERFACE, [SupportsDraws, SupportsOutcomes]
    )
    features = available = None
    truths = np.zeros((1, belief.action_count + LANE_COUNT))  # `draw_into` writes past the means
    if belief.takes_context_vector:
        features = sample_contexts(belief.feature_count, rng, horizon)
        rows = features.repeat(belief.action_count, axis=0)
        truths = belief.predict_means(belief.sample_parameters(rng), rows).reshape(shape)
    elif sample_features:
        features = sample_features(rng, (*shape, belief.feature_count))
        truths = belief.predict_means(belief.sample_parameters(rng), features)
    call = _SamplingCall(state, rng, truths, np.empty(shape))
    bind_kernel(_fill_outcomes, call, bool)(features is None)
    if available_count:
        mask = np.arange(belief.action_count) < available_count
        available = rng.permuted(np.broadcast_to(mask, shape), axis=1)
    means = np.broadcast_to(truths[:, : belief.action_count], shape)
    return Trial(belief, ids.Rounds(means, call.outcomes, features, available), agent_seed)


class _SamplingCall(NamedTuple):
    belief: BeliefState
    rng: Generator
    truths: FloatMatrix  # one row per round, or one for all rounds
    outcomes: FloatMatrix


def _fill_outcomes(call: _SamplingCall, draws_truth: bool) -> None:
    if draws_truth:
        call.belief.draw_into(call.rng, call.truths[0])
    for row in range(len(call.outcomes)):
        truth = call.truths[row % len(call.truths)]
        for action in range(call.outcomes.shape[1]):
            call.outcomes[row, action] = call.belief.sample_outcome(action, truth, call.rng)


def start_agent_trial(policy: Any, trial: Trial, **agent_options: Any) -> RoundFunction:
    """Create an `Agent`, and return a function of a round's index that calls `act` and `observe`.

    Args:
        policy: Policy of the agent.
        trial: Trial to replay.
        **agent_options: Keyword arguments of `Agent`.
    """
    agent = ids.Agent(trial.belief, policy, seed=trial.agent_seed, **agent_options)
    _, outcomes, features, available = trial.rounds
    if available is not None:
        available = available.nonzero()[1].reshape(len(available), -1).copy()

    def run_round(index: int) -> None:
        round_features = None if features is None else features[index]
        round_available = None if available is None else available[index]
        action = agent.act(round_available, features=round_features).action
        agent.observe(action, outcomes.item(index, action), round_features)

    return run_round


class ReplayEnvironment:
    """An environment in which each trial of `simulate` replays a random one of `trials`."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        # `simulate` shares read-only array attributes between trials, instead of copying them.
        self.mean_rewards, self.outcomes, self.features, self.available = (
            None if arrays[0] is None else make_read_only(np.stack(arrays))
            for arrays in zip(*(trial.rounds for trial in trials), strict=True)
        )
        self.trial_count = len(trials)
        self.trial_index = 0

    def reset_trial(self, rng: Generator) -> None:
        """Select the trial to replay, with `rng`."""
        self.trial_index = int(rng.integers(self.trial_count))

    def sample_rounds(self, rng: Generator, first_round: int, round_count: int) -> ids.Rounds:
        """Return `round_count` stored rounds from `first_round`. `rng` is unused."""
        index = self.trial_index, slice(first_round - 1, first_round - 1 + round_count)
        fields = self.mean_rewards, self.outcomes, self.features, self.available
        return ids.Rounds._make(None if field is None else field[index] for field in fields)
