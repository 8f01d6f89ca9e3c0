"""The trial loop, which compiles once for all beliefs, policies and environments."""

import math
from typing import Any, NamedTuple

import numpy as np

from infodirected.core.belief_state import BeliefState
from infodirected.core.contexts import get_action_set, get_observed_arms
from infodirected.core.policy import select_maxima
from infodirected.jit.decorators import jit_inline
from infodirected.jit.random_streams import RandomStreams, reseed_streams
from infodirected.jit.snapshot import Snapshot, restore_snapshot
from infodirected.numerics.categorical import sample_categorical
from infodirected.numerics.maxima import find_order_statistic
from infodirected.numerics.simd_math import fill_zeros
from infodirected.runners.outcome_queue import OutcomeQueue, deliver_outcomes, enqueue_outcome
from infodirected.runners.round_blocks import RoundBlock
from infodirected.runners.step import (
    BoundPolicy,
    apply_observation,
    begin_round,
    change_pending,
    finish_observations,
    restrict_round,
    select_action,
    set_round_features,
)
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray


class TrialOutputs(NamedTuple):
    """The results of a batch, each with one row per trial.

    Attributes:
        curves: Cumulative regret at each checkpoint.
        pull_counts: Number of selections of each action.
        simple_regret: Regret of the greedy action after the last outcome.
        actions: The actions of each round in turn. It has no columns unless the run is recorded.
        outcomes: That action's own outcome, with the shape of `actions`.
    """

    curves: FloatMatrix
    pull_counts: IntArray
    simple_regret: FloatArray
    actions: IntArray
    outcomes: FloatMatrix


class TrialBatch(NamedTuple):
    """Consecutive trials that share their states, and the progress through them.

    Attributes:
        bound: The policy and the belief.
        cursor: Record with the current `trial`, its last completed round `t`, its next
            `checkpoint`, the next `block_row`, and whether the `block_is_restricted`.
        seeds: Initial states of the random streams, one record per trial.
        streams: The random streams.
        prior: The initial contents of the states' arrays.
        times: Checkpoint rounds. The last is the horizon.
        block: The environment's current rounds. Without an environment it has no rows.
        given_truths: Without an environment: one row of true means for each trial, one for all
            trials, or none if the belief draws them.
        truth_sampler: The belief of `bound`, or a copy if `prior` cannot undo its draws.
        true_means: Without an environment: the current trial's true means.
        max_totals: The maximum sum of `true_means` over a slate, in each context.
        queue: Outcomes that have not been delivered.
        outputs: The results.
    """

    bound: BoundPolicy
    cursor: Any
    seeds: np.ndarray
    streams: RandomStreams
    prior: Snapshot
    times: IntArray
    block: RoundBlock
    given_truths: FloatMatrix
    truth_sampler: BeliefState
    true_means: FloatArray
    max_totals: FloatArray
    queue: OutcomeQueue
    outputs: TrialOutputs


def run_rounds(batch: TrialBatch, round_count: int) -> None:
    """Run the next `round_count` rounds of `batch`, which must have that many left."""
    bound = batch.bound
    turn = bound.turn
    cursor = batch.cursor
    block = batch.block
    outputs = batch.outputs
    queue = batch.queue
    weights = turn.structure.weights
    for _ in range(round_count):
        if cursor.t == 0:
            _reset_trial(batch)
        t = cursor.t + 1
        trial = cursor.trial
        context = 0
        if len(weights) > 1:
            context = sample_categorical(weights, batch.streams.context.rng.random())
        begin_round(turn, t, context)
        true_means = batch.true_means
        max_total = batch.max_totals[context]
        if len(block.mean_rewards):
            _read_block_row(batch)
            true_means = block.mean_rewards[cursor.block_row]
            max_total = _find_max_total(bound, true_means, turn.offered)
        select_action(bound)
        total_mean = 0.0
        for rank in range(turn.slate_size):
            action = turn.offered[bound.slate[rank]]
            _generate_outcomes(batch, action, (t - 1) * turn.slate_size + rank, true_means)
            total_mean += true_means[action]
            outputs.pull_counts[trial, action] += 1
        outputs.curves[trial, cursor.checkpoint] += (
            max(max_total - total_mean, 0.0) / turn.slate_size
        )
        cursor.block_row += 1
        cursor.t = t
        if queue.batch_size == 1 or t == turn.horizon or t % queue.batch_size == 0:
            deliver_outcomes(queue, bound, t if t == turn.horizon else t - queue.delay)
            finish_observations(bound)
        if t == turn.horizon:
            outputs.simple_regret[trial] = _compute_simple_regret(batch, true_means)
            cursor.trial += 1
            cursor.t = cursor.checkpoint = 0
        elif t == batch.times[cursor.checkpoint]:
            outputs.curves[trial, cursor.checkpoint + 1] = outputs.curves[trial, cursor.checkpoint]
            cursor.checkpoint += 1


def rescore_last_trial(batch: TrialBatch) -> None:
    """If a trial of `batch` has just ended, recompute its simple regret, as training requires."""
    cursor = batch.cursor
    if cursor.t == 0:
        true_means = batch.block.mean_rewards[cursor.block_row - 1]
        batch.outputs.simple_regret[cursor.trial - 1] = _compute_simple_regret(batch, true_means)


@jit_inline
def _reset_trial(batch: TrialBatch) -> None:
    turn = batch.bound.turn
    trial = batch.cursor.trial
    restore_snapshot(batch.prior)
    reseed_streams(batch.streams, batch.seeds[trial])
    turn.cursor.version += 1
    fill_zeros(turn.statistics.pulls)
    fill_zeros(turn.statistics.totals)
    fill_zeros(turn.statistics.scores)
    fill_zeros(batch.outputs.pull_counts[trial])
    batch.outputs.curves[trial, 0] = 0.0
    if len(batch.block.mean_rewards):
        return
    if len(batch.given_truths):
        truth = batch.given_truths[min(trial, len(batch.given_truths) - 1)]
        for i in range(len(truth)):
            batch.true_means[i] = truth[i]
    else:
        batch.truth_sampler.draw_into(batch.streams.environment.rng, batch.true_means)
        restore_snapshot(batch.prior)  # otherwise a Markov chain would start at the truth
    for context in range(len(batch.max_totals)):
        offered = get_action_set(turn.structure, context)
        batch.max_totals[context] = _find_max_total(batch.bound, batch.true_means, offered)


@jit_inline
def _read_block_row(batch: TrialBatch) -> None:
    """Apply the features and the available actions of the environment's round."""
    row = batch.cursor.block_row
    turn = batch.bound.turn
    if turn.has_round_features:
        set_round_features(batch.bound, batch.block.features[row])
    if batch.cursor.block_is_restricted and not restrict_round(turn, batch.block.available[row]):
        raise ValueError("Rounds.available has too few actions of the round's context")


@jit_inline
def _generate_outcomes(batch: TrialBatch, action: int, column: int, true_means: FloatArray) -> None:
    """Apply or enqueue the outcome of every arm that `action` observes; record it in `column`."""
    bound = batch.bound
    turn = bound.turn
    structure = turn.structure
    outputs = batch.outputs
    is_recorded = outputs.actions.shape[1] > 0
    if is_recorded:
        outputs.actions[batch.cursor.trial, column] = action
        outputs.outcomes[batch.cursor.trial, column] = math.nan
    for arm in get_observed_arms(structure, action):
        if len(batch.block.outcomes):
            outcome = batch.block.outcomes[batch.cursor.block_row, arm]
        else:
            outcome = bound.belief.sample_outcome(arm, true_means, batch.streams.environment.rng)
        if is_recorded and arm == action:
            outputs.outcomes[batch.cursor.trial, column] = outcome
        if len(batch.queue.rounds):
            enqueue_outcome(batch.queue, turn.t, arm, turn.feature_buffer[arm], outcome)
            change_pending(turn, arm, turn.feature_buffer[arm], 1.0)
        else:
            apply_observation(bound, arm, turn.feature_buffer[arm], outcome, 1.0, 1.0)


@jit_inline
def _find_max_total(bound: BoundPolicy, means: FloatArray, offered: IntArray) -> float:
    """Return the maximum sum of `means` over a slate. It overwrites `bound.probabilities`."""
    if len(bound.slate) > 1:
        heap = bound.probabilities[: len(bound.slate)]
        find_order_statistic(means, offered, heap)
        total = 0.0
        for mean in heap:
            total += mean
        return total
    max_mean = -math.inf
    for action in offered:
        max_mean = max(max_mean, means[action])
    return max_mean


@jit_inline
def _compute_simple_regret(batch: TrialBatch, true_means: FloatArray) -> float:
    """Return the greedy policy's regret, over all contexts or in an environment's last round."""
    bound = batch.bound
    turn = bound.turn
    scores = turn.statistics.scores
    bound.belief.means_into(bound.rng, scores)
    has_environment = len(batch.block.mean_rewards) > 0
    regret = 0.0
    for context in range(1 if has_environment else len(batch.max_totals)):
        offered = turn.offered if has_environment else get_action_set(turn.structure, context)
        weight = 1.0 if has_environment else turn.structure.weights[context]
        probabilities = bound.probabilities[: len(offered)]
        max_mean = _find_max_total(bound, true_means, offered) / turn.slate_size
        select_maxima(scores, offered, turn.slate_size, probabilities)
        for i in range(len(offered)):
            regret += weight * probabilities[i] * (max_mean - true_means[offered[i]])
    return regret / turn.slate_size
