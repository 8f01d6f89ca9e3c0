"""Exact expected regret on small Bernoulli problems, by recursion over all posteriors.

An array named `counts` has shape (posteriors, 2, arms). Axis 1 is the outcome: successes, then
failures. `prior` holds the Beta parameters in the same order, shape (2, arms).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from infodirected.beliefs.beta_bernoulli import BetaBernoulli
from infodirected.core.contexts import build_feedback_structure
from infodirected.core.policy_state import Report
from infodirected.core.problem_setup import ProblemSetup
from infodirected.jit.dispatch import bind_kernel
from infodirected.jit.snapshot import Snapshot, find_state_arrays, restore_snapshot, take_snapshot
from infodirected.policies.adapter import as_policy
from infodirected.runners.step import (
    BoundPolicy,
    allocate_report,
    begin_round,
    bind_policy,
    select_action,
    write_report,
)
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import check_argument, check_limit, validate_integer

MAX_PARAMETER_COUNT = 4 * 10**7  # posteriors × 2 parameters per arm


def exact_regret(belief: BetaBernoulli, policy: Any, horizon: int) -> FloatArray:
    """Compute the Bayesian regret of `policy` by enumerating every reachable posterior.

    Args:
        belief: The prior.
        policy: A built-in policy, or an object with `choose(belief, turn, rng, probabilities)`.
        horizon: Number of rounds.

    Returns:
        The expected cumulative regret after rounds 1 to `horizon`, shape (horizon,).

    Raises:
        ValueError: If an argument is invalid, `policy` does not support `belief`, or the
            posteriors have more than 4 × 10⁷ parameters in total (two arms: `horizon` > 121).
    """
    horizon = _validate_problem(belief, horizon)
    optimal_mean = _compute_optimal_mean(belief)
    posterior = belief.copy()
    setup = ProblemSetup(build_feedback_structure(belief.action_count), horizon=horizon)
    rng = np.random.default_rng(0)
    bound = bind_policy(posterior, as_policy(policy).copy(), setup, rng, needs_report=True)
    check_argument(
        not bound.has_feedback,
        "policy must depend on the posterior alone, but it has an update method",
    )
    snapshot = take_snapshot(find_state_arrays(bound.belief) or [])
    evaluator = _PolicyEvaluator(
        bound, snapshot, posterior.a, posterior.b, allocate_report(belief.action_count)
    )
    evaluate_policy = bind_kernel(
        _evaluate_policy, evaluator, int, FloatMatrix, FloatMatrix, FloatMatrix
    )
    prior = np.array([belief.a, belief.b])
    counts = np.zeros((1, *prior.shape), np.int64)
    state_probabilities = np.ones(1)
    regret = []
    for t in range(1, horizon + 1):
        action_probabilities = np.zeros((len(counts), belief.action_count))
        successes, failures = np.ascontiguousarray(counts.transpose(1, 0, 2), np.float64)
        evaluate_policy(t, successes, failures, action_probabilities)
        # Joint probability of (posterior, outcome, arm).
        joint = (
            state_probabilities[:, None, None]
            * action_probabilities[:, None]
            * _compute_outcome_probabilities(prior, counts)
        )
        expected_reward = joint[:, 0].sum()
        regret.append(optimal_mean - expected_reward)
        counts, successor_indices = _deduplicate_counts(_enumerate_successors(counts)[joint > 0])
        state_probabilities = np.bincount(successor_indices, joint[joint > 0])
    return np.cumsum(regret)


def optimal_regret(belief: BetaBernoulli, horizon: int) -> FloatArray:
    """Compute the minimum Bayesian regret over all policies, by backward induction.

    Args:
        belief: The prior.
        horizon: Maximum number of rounds.

    Returns:
        An array of shape (horizon,). Entry T − 1 is the expected cumulative regret of the policy
        that is optimal for T rounds.

    Raises:
        ValueError: If an argument is invalid, or the posteriors have more than 4 × 10⁷
            parameters in total (two arms: `horizon` > 121).
    """
    horizon = _validate_problem(belief, horizon)
    optimal_mean = _compute_optimal_mean(belief)
    prior = np.array([belief.a, belief.b])
    counts = np.zeros((1, *prior.shape), np.int64)
    transitions = []
    for _ in range(horizon):
        probabilities = _compute_outcome_probabilities(prior, counts)
        successors = _enumerate_successors(counts).reshape(-1, *prior.shape)
        counts, successor_indices = _deduplicate_counts(successors)
        transitions.append((probabilities, successor_indices.reshape(probabilities.shape)))
    values = np.zeros((len(counts), 1))  # indexed by posterior and number of remaining rounds
    for probabilities, successor_indices in reversed(transitions):
        expected_rewards = probabilities[:, 0, :, None]
        future_values = np.einsum("soa,soar->sar", probabilities, values[successor_indices])
        action_values = expected_rewards + future_values
        values = np.column_stack([np.zeros(len(action_values)), action_values.max(axis=1)])
    return optimal_mean * np.arange(1, horizon + 1) - values[0, 1:]


def _validate_problem(belief: BetaBernoulli, horizon: int) -> int:
    """Return `horizon` as an int, if the posteriors of `belief` within it can be enumerated."""
    check_argument(
        isinstance(belief, BetaBernoulli),
        f"belief must be a BetaBernoulli; got {type(belief).__name__}",
    )
    round_count = validate_integer("horizon", horizon, 1, 10**4)
    parameter_count = 2 * belief.action_count
    check_limit(
        f"the number of posteriors within horizon {horizon}",
        math.comb(round_count + parameter_count, parameter_count),
        MAX_PARAMETER_COUNT // parameter_count,
    )
    return round_count


def _compute_optimal_mean(belief: BetaBernoulli) -> float:
    """Return E[max θ], which equals regret + mean for every arm."""
    return float((belief.assess().regret + belief.mean).mean())


def _compute_outcome_probabilities(prior: FloatArray, counts: IntArray) -> FloatArray:
    """Return the posterior predictive probabilities, with the shape of `counts`."""
    return (prior + counts) / (prior + counts).sum(axis=1, keepdims=True)


def _enumerate_successors(counts: IntArray) -> IntArray:
    """Return the counts after each (outcome, arm), shape (posteriors, 2, arms, 2, arms)."""
    increments = np.eye(counts[0].size, dtype=np.int64).reshape(2 * counts.shape[1:])
    return counts[:, None, None] + increments


def _deduplicate_counts(counts: IntArray) -> tuple[IntArray, IntArray]:
    """Return the distinct rows of `counts`, and the index of each input row among them."""
    rows = np.ascontiguousarray(counts.reshape(len(counts), -1), np.int16)
    _, unique_indices, inverse = np.unique(
        rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True
    )
    return counts[unique_indices], inverse


class _PolicyEvaluator(NamedTuple):
    bound: BoundPolicy
    prior: Snapshot
    a: FloatArray  # shared with the belief's state
    b: FloatArray
    report: Report


def _evaluate_policy(
    evaluator: _PolicyEvaluator,
    t: int,
    successes: FloatMatrix,
    failures: FloatMatrix,
    out: FloatMatrix,
) -> None:
    """Write the action distribution at each posterior to `out`. Arrays are (posteriors, arms)."""
    bound = evaluator.bound
    turn = bound.turn
    begin_round(turn, t, 0)
    for row in range(len(out)):
        restore_snapshot(evaluator.prior)  # which also invalidates the quadrature grid
        for arm in range(out.shape[1]):
            evaluator.a[arm] += successes[row, arm]
            evaluator.b[arm] += failures[row, arm]
            turn.statistics.totals[arm] = successes[row, arm]
            turn.statistics.pulls[arm] = successes[row, arm] + failures[row, arm]
        turn.cursor.version += 1
        select_action(bound)
        write_report(bound, bound.belief, bound.rng, evaluator.report)
        for arm in range(out.shape[1]):
            out[row, arm] = evaluator.report.probabilities[arm]
