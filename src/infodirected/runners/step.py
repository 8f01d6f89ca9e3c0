"""One round of a bandit problem, as every runner plays it."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, get_protocol_members

import numpy as np
from numpy.random import Generator

from infodirected.core.belief import Belief, require_regression
from infodirected.core.belief_state import (
    BELIEF_INTERFACE,
    BeliefState,
    SupportsFeatures,
    SupportsRefit,
    SupportsUpdates,
)
from infodirected.core.policy import Policy
from infodirected.core.policy_state import (
    POLICY_INTERFACE,
    PolicyState,
    Report,
    SupportsChoice,
    SupportsFeedback,
    SupportsReport,
    SupportsSampling,
)
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo, allocate_round_info
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.dispatch import Handle, create_handle, has_capability
from infodirected.numerics.categorical import sample_categorical, sample_subset
from infodirected.utils.array_types import BoolArray, FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import check_argument, check_limit


class BoundPolicy(NamedTuple):
    """A policy and a belief, with the buffers of their rounds.

    Its Numba type does not depend on either, so each runner compiles once. If either is a plain
    Python class, the runner and the policy run as Python.

    Attributes:
        belief: The belief's state.
        policy: The policy's state.
        has_sampler: Whether the policy's `sample_action` replaces its `choose`.
        has_report: Whether the policy's `report_into` may be called.
        has_feedback: Whether the policy has an `update` method.
        needs_refit: Whether the belief's `refit_posterior` must follow its updates.
        turn: The current round.
        rng: The policy's source of randomness.
        probabilities: The output of the last `choose`, shape (action capacity,).
        slate: The last selected actions, as indices into `turn.offered`, shape (slate size,).
        slate_buffers: For `sample_subset`.
    """

    belief: BeliefState
    policy: PolicyState
    has_sampler: bool
    has_report: bool
    has_feedback: bool
    needs_refit: bool
    turn: RoundInfo
    rng: Generator
    probabilities: FloatArray
    slate: IntArray
    slate_buffers: IntArray


def bind_policy(
    belief: Belief,
    policy: Policy,
    setup: ProblemSetup,
    rng: Generator,
    runner_capabilities: Iterable[type] = (),
    needs_report: bool = False,
) -> BoundPolicy:
    """Create the states of `belief` and `policy`, and compile the methods that a runner needs.

    Args:
        belief: The belief, which the result updates in place.
        policy: The policy.
        setup: The problem.
        rng: The policy's source of randomness.
        runner_capabilities: Capabilities of the belief that the runner itself uses.
        needs_report: Whether the runner calls `write_report`.

    Raises:
        ValueError: If the policy cannot use the belief, or Numba cannot compile a user's class.
    """
    if setup.has_round_features:
        limit = require_regression(belief).max_action_count
        check_limit("the number of rows of features", setup.action_capacity, limit)
    if setup.slate_size > 1:
        _check_slates(belief, policy, setup)
    setup = policy.complete_setup(belief, setup)
    belief_state = belief.create_state(setup)
    capabilities = [
        *policy.get_required_capabilities(belief, setup),
        *(policy.report_capabilities * needs_report),
    ]
    for capability in capabilities:
        if not has_capability(belief_state.__class__, capability):
            (method,) = get_protocol_members(capability)
            reasons = belief.describe_missing_method(method), policy.supported_beliefs
            policy.check_compatibility(False, belief, "; ".join(filter(None, reasons)))
    capabilities += SupportsUpdates, *runner_capabilities, *[SupportsRefit] * belief.needs_refit
    if setup.has_round_features:
        capabilities.append(SupportsFeatures)
    policy_state = policy.create_state(belief, setup)
    belief_handle = create_handle(belief_state, BELIEF_INTERFACE, capabilities)
    policy_capabilities = get_policy_capabilities(policy_state, needs_report)
    policy_handle = create_policy_handle(policy_state, belief_handle, policy_capabilities)
    if isinstance(belief_handle, Handle) and not isinstance(policy_handle, Handle):
        belief_handle.compile_python_calls(capabilities)
    # A state that estimates the noise shares that array with the round.
    noise_variances = getattr(belief_state, "noise_variance", None)
    if noise_variances is None:
        noise_variances = belief.get_noise_variance(setup).copy()
    gram_size = belief.feature_count * (
        setup.has_pending_actions and belief.uses_pending_gram(setup)
    )
    gram_shape = gram_size * (belief.action_count if belief.takes_context_vector else 1), gram_size
    return BoundPolicy(
        belief=belief_handle,
        policy=policy_handle,
        has_sampler=SupportsSampling in policy_capabilities,
        has_report=SupportsReport in policy_capabilities,
        has_feedback=SupportsFeedback in policy_capabilities,
        needs_refit=belief.needs_refit,
        turn=allocate_round_info(setup, belief.get_action_features(), noise_variances, gram_shape),
        rng=rng,
        probabilities=np.zeros(setup.action_capacity),
        slate=np.zeros(setup.slate_size, np.int64),
        slate_buffers=np.zeros((2, setup.action_capacity * (setup.slate_size > 1)), np.int64),
    )


def _check_slates(belief: Belief, policy: Policy, setup: ProblemSetup) -> None:
    size = setup.slate_size
    check_argument(
        belief.has_independent_arms,
        f"slate_size={size} needs BetaBernoulli or Gaussian arms; got {belief.name}",
    )
    check_argument(
        policy.supports_slates,
        f"slate_size={size} needs a built-in policy that supports slates; got {policy.name}",
    )
    check_argument(not setup.structure.has_graph(), f"slate_size={size} cannot use a graph")
    action_count = np.diff(setup.structure.offer_starts).min()
    check_argument(
        size <= action_count,
        f"slate_size must be at most the {action_count} actions of a round; got {size}",
    )


def add_training(kernel: Callable[..., Any], *beliefs: Belief) -> Callable[..., Any]:
    """Return a function that calls `kernel`, and then `train_model` of each of `beliefs`."""

    def call_and_train(*arguments: Any) -> Any:
        result = kernel(*arguments)
        for belief in beliefs:
            belief.train_model()
        return result

    return call_and_train


def get_policy_capabilities(state: SupportsChoice, needs_report: bool) -> list[type]:
    """Return the capabilities of `state`, without `SupportsReport` unless `needs_report`."""
    has_sampler = not needs_report and has_capability(type(state), SupportsSampling)
    candidates = [
        SupportsSampling if has_sampler else SupportsChoice,
        SupportsFeedback,
        *[SupportsReport] * needs_report,
    ]
    return [capability for capability in candidates if has_capability(type(state), capability)]


def create_policy_handle(state: Any, belief: Any, capabilities: Iterable[type]) -> PolicyState:
    """Compile these `capabilities` of the policy `state`, unless `belief` is plain Python."""
    if not isinstance(belief, Handle):
        return state
    return create_handle(
        state, POLICY_INTERFACE, capabilities, {BELIEF_INTERFACE: belief.state_type}
    )


@jit_inline
def begin_round(turn: RoundInfo, t: int, context: int) -> None:
    """Make `turn` describe round `t`, with all the actions of `context` available."""
    cursor = turn.cursor
    cursor.t = t
    cursor.context = context
    cursor.offer_start = turn.structure.offer_starts[context]
    cursor.offer_stop = turn.structure.offer_starts[context + 1]
    cursor.is_restricted = cursor.is_repeat = False


@jit_inline
def set_round_features(bound: BoundPolicy, features: FloatMatrix) -> None:
    """Make the rows of `features` the actions of the round that `bound` has begun."""
    turn = bound.turn
    for action in range(len(features)):
        for feature in range(features.shape[1]):
            turn.feature_buffer[action, feature] = features[action, feature]
    turn.cursor.action_count = len(features)
    turn.cursor.offer_stop = len(features)
    turn.cursor.is_restricted = True
    bound.belief.set_features(features)


@jit_inline
def restrict_round(turn: RoundInfo, is_available: BoolArray) -> bool:
    """Keep the actions of `turn` that `is_available` marks, and return whether they suffice."""
    start = stop = len(turn.structure.offered_actions)
    offered = turn.offered
    for action in offered:
        turn.action_sets[stop] = action
        stop += is_available[action]
    if stop - start < len(offered):
        turn.cursor.offer_start = start
        turn.cursor.offer_stop = stop
        turn.cursor.is_restricted = True
    return stop - start >= turn.slate_size


@jit_inline
def select_action(bound: BoundPolicy) -> None:
    """Run the policy of `bound` on its round, and sample `bound.slate`."""
    if bound.has_sampler:
        bound.slate[0] = bound.policy.sample_action(bound.belief, bound.turn, bound.rng)
        return
    probabilities = bound.probabilities[: len(bound.turn.offered)]
    bound.policy.choose(bound.belief, bound.turn, bound.rng, probabilities)
    if len(bound.slate) == 1:
        bound.slate[0] = sample_categorical(probabilities, bound.rng.random())
    else:
        sample_subset(probabilities, bound.rng, bound.slate_buffers, bound.slate)


@jit_inline
def write_report(bound: BoundPolicy, belief: BeliefState, rng: Generator, buffers: Report) -> float:
    """Ask the policy of `bound` about its last choice.

    Args:
        bound: The policy, after `select_action`.
        belief: The belief of `bound`, or an equal one.
        rng: The source of any draws that the report needs.
        buffers: Receives the report in the first `len(turn.offered)` entries of each field.

    Returns:
        The policy's information ratio, or NaN.
    """
    count = len(bound.turn.offered)
    report = Report(buffers.probabilities[:count], buffers.regret[:count], buffers.gain[:count])
    for i in range(count):
        report.probabilities[i] = bound.probabilities[i]
        report.regret[i] = report.gain[i] = math.nan
    return (
        bound.policy.report_into(belief, bound.turn, rng, report) if bound.has_report else math.nan
    )


def allocate_report(action_capacity: int) -> Report:
    """Return the `buffers` of `write_report`, for `action_capacity` actions."""
    return Report(*np.zeros((len(Report._fields), action_capacity)))


@jit_inline
def apply_observation(
    bound: BoundPolicy,
    arm: int,
    action_features: FloatArray,
    outcome: float,
    count: float,
    weight: float,
) -> None:
    """Give an outcome to the belief and the policy. `finish_observations` must follow the last.

    Args:
        bound: The belief and the policy.
        arm: The observed arm. For a regression it may exceed the number of actions.
        action_features: Its features.
        outcome: Its outcome.
        count: The number of equal outcomes. It must be 1 if the policy has an `update` method.
        weight: Their total weight in the posterior, which forgetting makes less than `count`.
    """
    turn = bound.turn
    if bound.belief.update(arm, action_features, outcome, weight):
        turn.cursor.version += 1
    if arm < len(turn.pending_buffer):
        turn.statistics.pulls[arm] += count
        turn.statistics.totals[arm] += count * outcome
        if turn.cursor.pending_count:
            change_pending(turn, arm, action_features, -count)
    if bound.has_feedback:
        bound.policy.update(arm, action_features, outcome)


@jit_inline
def finish_observations(bound: BoundPolicy) -> None:
    """Bring the posterior of `bound` up to date, after a run of observations."""
    if bound.needs_refit:
        bound.belief.refit_posterior()
        bound.turn.cursor.version += 1


@jit_function
def change_pending(turn: RoundInfo, arm: int, action_features: FloatArray, change: float) -> None:
    """Add `change` pending outcomes of `arm`, with `action_features`, to `turn`, down to 0."""
    change = max(change, -turn.pending_buffer[arm])
    if not change:
        return
    turn.pending_buffer[arm] += change
    turn.cursor.pending_count += change
    gram = turn.pending_gram
    relative_precision = turn.noise_variances[0] / turn.noise_variances[arm]
    weight = change * (relative_precision if relative_precision > 0 else 1.0)  # NaN if unknown
    has_pending = turn.cursor.pending_count > 0
    size = gram.shape[1]
    if len(gram) > size:  # each arm has its own block
        gram = gram[arm * size : (arm + 1) * size]
        weight = change
        has_pending = turn.pending_buffer[arm] > 0
    for i in range(size):
        for j in range(size):
            # Starting again from 0 discards rounding errors, and features that did not match.
            total = gram[i, j] + weight * action_features[i] * action_features[j]
            gram[i, j] = total if has_pending else 0.0
