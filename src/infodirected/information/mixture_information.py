"""The mutual information between a target and a Gaussian outcome, under finitely many hypotheses.

The outcome's density is a mixture of one Gaussian for each hypothesis. The trapezoid rule gives
Σᵥ P(v) KL(p(· | v) ‖ p), over the values v of the target: equation 7 of Russo and Van Roy (2014).
"""

import math
from typing import NamedTuple

import numpy as np

from infodirected.information.optimal_actions import OptimalActionGroups
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.simd import (
    LANE_COUNT,
    LANE_INDICES,
    load_lanes,
    reduce_sum,
    store_lanes,
    to_float64,
)
from infodirected.numerics.divergence import compute_divergence_terms
from infodirected.numerics.simd_math import exp_lanes, fill_zeros
from infodirected.numerics.sorting import sort_by_key
from infodirected.utils.array_types import FloatArray, IntArray

# Lengths are in standard deviations of the noise.
_RADIUS = 9.0
_MIN_STEP = 0.2
_MAX_STEP = 0.7
_MAX_UNSORTED_RANGE = 200.0
_MIN_WEIGHT = 1e-200  # a less probable hypothesis is left out


class MixtureWorkspace(NamedTuple):
    """Buffers for `compute_mixture_information`.

    Attributes:
        order: The hypotheses by increasing mean, shape (hypotheses,).
        marginal: p at each node.
        joint: P(v)·p(· | v) for one v. All 0 between uses.
    """

    order: IntArray
    marginal: FloatArray
    joint: FloatArray


def allocate_mixture_workspace(hypothesis_count: int) -> MixtureWorkspace:
    """Return the buffers for `hypothesis_count` hypotheses. Few of their pages are ever touched."""
    max_range = max(2 * _RADIUS * hypothesis_count, _MAX_UNSORTED_RANGE) + 2 * _RADIUS
    node_capacity = (math.ceil(max_range / _MIN_STEP) + 3 * LANE_COUNT) * (hypothesis_count > 0)
    return MixtureWorkspace(np.arange(hypothesis_count), *np.zeros((2, node_capacity)))


@jit_function
def compute_mixture_information(
    means: FloatArray,
    noise_variance: float,
    weights: FloatArray,
    total_weight: float,
    groups: OptimalActionGroups,
    target: int,
    workspace: MixtureWorkspace,
) -> float:
    """Return the mutual information in nats.

    Args:
        means: The outcome's mean under each hypothesis. It is overwritten.
        noise_variance: The outcome's variance given a hypothesis.
        weights: Unnormalized probability of each hypothesis.
        total_weight: Their sum.
        groups: The hypotheses, grouped by the values of some targets.
        target: The index of one of those.
        workspace: Buffers.
    """
    first_group, stop_group = groups.group_starts[target], groups.group_starts[target + 1]
    extent = _standardize_means(
        means, noise_variance, weights, _MIN_WEIGHT * total_weight, workspace
    )
    if extent == 0 or stop_group - first_group == 1:
        return 0.0
    # The logarithm of a mixture bends more sharply where its components are further apart.
    step = max(min(1.2 / extent, _MAX_STEP), _MIN_STEP)
    node_count = int((extent + 2 * _RADIUS) / step) + 2 * LANE_COUNT
    node_count -= node_count % LANE_COUNT
    marginal, joint = workspace.marginal[:node_count], workspace.joint
    fill_zeros(marginal)
    for h in range(len(means)):
        if weights[h] > _MIN_WEIGHT * total_weight:
            _add_density(means[h], weights[h] / total_weight, step, marginal)
    total_mass = _sum_nodes(marginal, 0, node_count)

    information = 0.0
    for group in range(first_group, stop_group):
        group_probability = 0.0
        start, stop = node_count, 0
        for entry in range(groups.entry_starts[group], groups.entry_starts[group + 1]):
            h = groups.hypothesis_indices[entry]
            if weights[h] > _MIN_WEIGHT * total_weight:
                probability = groups.tie_fractions[entry] * weights[h] / total_weight
                group_probability += probability
                first_node, stop_node = _add_density(means[h], probability, step, joint)
                start, stop = min(start, first_node), max(stop, stop_node)
        terms = to_float64(0.0)
        for node in range(start, stop, LANE_COUNT):
            conditional = load_lanes(joint, node) * (1 / group_probability)
            terms += compute_divergence_terms(conditional, load_lanes(marginal, node))
            store_lanes(joint, node, to_float64(0.0))
        # Where the conditional density is 0, a term is the marginal density.
        outside_mass = max(total_mass - _sum_nodes(marginal, start, stop), 0.0)
        information += group_probability * (reduce_sum(terms) + outside_mass)
    return information / total_mass


@jit_inline
def _standardize_means(
    means: FloatArray,
    noise_variance: float,
    weights: FloatArray,
    min_weight: float,
    workspace: MixtureWorkspace,
) -> float:
    """Make the `means` above `min_weight` start at 0, in units of the noise; return their range.

    Gaps across which no two densities overlap are shortened, so the range is bounded.
    """
    lower, upper = math.inf, -math.inf
    for h in range(len(means)):
        if weights[h] > min_weight:
            lower, upper = min(lower, means[h]), max(upper, means[h])
    scale = 1 / math.sqrt(noise_variance)
    if (upper - lower) * scale <= _MAX_UNSORTED_RANGE:
        for h in range(len(means)):
            means[h] = (means[h] - lower) * scale
        return (upper - lower) * scale
    sort_by_key(means, workspace.order)
    standardized_mean, previous_mean = 0.0, lower
    for h in workspace.order:
        if weights[h] > min_weight:
            standardized_mean += min((means[h] - previous_mean) * scale, 2 * _RADIUS)
            previous_mean, means[h] = means[h], standardized_mean
    return standardized_mean


@jit_inline
def _add_density(mean: float, weight: float, step: float, out: FloatArray) -> tuple[int, int]:
    """Add `weight`·exp(−(y − `mean`)²/2) to whole blocks of `out`, and return their range."""
    start = int(mean / step)
    start -= start % LANE_COUNT
    stop = int((mean + 2 * _RADIUS) / step) + LANE_COUNT
    stop -= stop % LANE_COUNT
    for node in range(start, stop, LANE_COUNT):
        distance = (load_lanes(LANE_INDICES, 0) + node) * step - (_RADIUS + mean)
        density = weight * exp_lanes(-0.5 * distance * distance)
        store_lanes(out, node, load_lanes(out, node) + density)
    return start, stop


@jit_inline
def _sum_nodes(values: FloatArray, start: int, stop: int) -> float:
    lane_sums = to_float64(0.0)
    for node in range(start, stop, LANE_COUNT):
        lane_sums += load_lanes(values, node)
    return reduce_sum(lane_sums)
