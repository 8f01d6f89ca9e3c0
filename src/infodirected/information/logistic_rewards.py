"""Regret and variance gain of the rates σ(z), from an assessment of Gaussian logits z.

σ is increasing, so the optimal action is that of the logits. Given that action j is optimal, the
mean of zₐ shifts by a known δ. Its distribution is taken to be Gaussian, with its variance less by
κδ². That κ is exact if the event is a half-space, as it is with two actions.

A gain is divided by the outcome's variance, as under Gaussian noise, so it is about twice the
mutual information at any rate.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from infodirected.core.assessment import Assessment, AssessmentQuery
from infodirected.jit.decorators import jit_inline
from infodirected.numerics.logistic_normal import compute_mean_rate
from infodirected.numerics.normal import compute_density, compute_upper_quantile
from infodirected.utils.array_types import FloatArray, FloatMatrix

_MIN_PROBABILITY = 1e-30
_MAX_LINEAR_SHIFT = 0.01  # below this, a difference of rates is less accurate than the slope


class RateWorkspace(NamedTuple):
    """Buffers, each with a last axis of actions.

    Attributes:
        means: E σ(z).
        slopes: E σ′(z).
        changes: The change in `means` given one optimal action.
        weighted_changes: Their sum, weighted by those actions' probabilities.
        corrections: The last gain, less its first-order approximation.
        target_corrections: The weighted `corrections` of each target.
    """

    means: FloatArray
    slopes: FloatArray
    changes: FloatArray
    weighted_changes: FloatArray
    corrections: FloatArray
    target_corrections: FloatMatrix


def allocate_rate_workspace(action_count: int, target_count: int) -> RateWorkspace:
    """Return the buffers for `action_count` actions and `target_count` targets."""
    vectors = np.zeros((len(RateWorkspace._fields) - 1, action_count))
    return RateWorkspace._make((*vectors, np.zeros((target_count, action_count))))


@jit_inline
def compute_outcome_variance(rate: float) -> float:
    """Return the variance of a binary outcome with this `rate`, bounded away from 0."""
    return max(rate * (1 - rate), _MIN_PROBABILITY)


@jit_inline
def convert_to_rates(state: Any, query: AssessmentQuery, group_count: int, out: Assessment) -> None:
    """Replace the regret and gain of the logits in `out` by those of the rates.

    Args:
        state: Has `score_means`, `score_variances`, a `RateWorkspace` in `rates`, and the
            methods `get_group` and `shifts_into`.
        query: The assessed actions.
        group_count: The number of groups. A group is the event that one action is optimal.
        out: The assessment of the logits.
    """
    means, variances = state.score_means, state.score_variances
    workspace = state.rates
    rates, slopes, changes = workspace.means, workspace.slopes, workspace.changes
    weighted_changes, corrections = workspace.weighted_changes, workspace.corrections
    for arm in range(query.first_arm, query.stop_arm):
        rates[arm], slopes[arm] = compute_mean_rate(means[arm], variances[arm])
        corrections[arm] = -(slopes[arm] ** 2) * out.gain[arm]
        out.gain[arm] = weighted_changes[arm] = 0.0
    modal_group = modal_action = 0  # the most probable group, and its action
    modal_probability = -1.0
    for group in range(group_count):
        optimal_action, probability = state.get_group(query, group, out)
        if probability > modal_probability:
            modal_group, modal_action, modal_probability = group, optimal_action, probability

    modal_regret = 0.0
    for group in range(group_count):
        optimal_action, probability = state.get_group(query, group, out)
        if group == modal_group or probability < _MIN_PROBABILITY:
            continue
        threshold = compute_upper_quantile(probability)
        kappa = 1 - threshold * probability / compute_density(threshold)
        state.shifts_into(query, group, changes)
        for arm in range(query.first_arm, query.stop_arm):
            shift = changes[arm]
            if abs(shift) < _MAX_LINEAR_SHIFT:
                change = slopes[arm] * shift
            else:
                variance = max(variances[arm] - kappa * shift * shift, 0.0)
                change = compute_mean_rate(means[arm] + shift, variance)[0] - rates[arm]
            changes[arm] = change
            weighted_changes[arm] += probability * change
            out.gain[arm] += probability * change * change
        gap = (rates[optimal_action] - rates[modal_action]) + (
            changes[optimal_action] - changes[modal_action]
        )
        modal_regret += probability * max(gap, 0.0)
    # The changes have mean 0, which gives those of the modal group without cancellation.
    for arm in range(query.first_arm, query.stop_arm):
        out.gain[arm] += weighted_changes[arm] ** 2 / modal_probability
        outcome_variance = compute_outcome_variance(rates[arm])
        corrections[arm] = (corrections[arm] + out.gain[arm]) / outcome_variance
        out.gain[arm] /= outcome_variance
    max_rate = -math.inf
    for action in query.offered:
        max_rate = max(max_rate, rates[action])
    greedy_regret = max(modal_regret - (max_rate - rates[modal_action]), 0.0)
    for action in query.offered:
        out.regret[action] = greedy_regret + (max_rate - rates[action])
