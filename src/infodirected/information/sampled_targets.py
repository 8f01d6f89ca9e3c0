"""The variance gain about the optimal actions of several contexts, from one set of draws.

Each context partitions the draws by its optimal action. An action's gain is the weighted mean, over
those partitions, of the variance between the groups' mean rewards.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from infodirected.information.monte_carlo import (
    MonteCarloWorkspace,
    allocate_monte_carlo_workspace,
    average_into,
    compute_bias_factor,
)
from infodirected.jit.decorators import jit_kernel
from infodirected.jit.memory import allocate_record
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.vectors import add_scaled
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import check_limit

# A context's gain uses this many partitions, from its own on, so time is linear in the contexts.
_MAX_PARTITION_COUNT = 32
_MAX_LABEL_COUNT = 10**9


class SampledTargets(NamedTuple):
    """The partitions of the draws.

    Attributes:
        cursor: Record with the `count` of partitions.
        labels: Each draw's group in each partition, shape (partitions, draws).
        group_counts: Number of groups, shape (partitions,).
        weights: Probability of each partition's context, shape (partitions,).
        group_sizes: Buffer for one partition, shape (draws,).
    """

    cursor: Any
    labels: np.ndarray
    group_counts: IntArray
    weights: FloatArray
    group_sizes: FloatArray


def allocate_sampled_targets(target_count: int, draw_count: int) -> SampledTargets:
    """Return the buffers for `target_count` contexts and `draw_count` draws."""
    check_limit("recent × draws", target_count * draw_count, _MAX_LABEL_COUNT)
    return SampledTargets(
        cursor=allocate_record(count=0),
        labels=np.zeros((target_count, draw_count), np.int32),
        group_counts=np.zeros(target_count, np.int64),
        weights=np.zeros(target_count),
        group_sizes=np.zeros(draw_count),
    )


def compile_partition_kernels() -> None:
    """Compile this module's kernels for callers in Python, before any round needs them."""
    draws, targets = np.zeros((1, 1)), allocate_sampled_targets(1, 1)
    workspace = allocate_monte_carlo_workspace(1, 1)
    store_partition(draws, np.arange(1), 0, 1.0, targets, workspace)
    write_partition_gains(draws, 0, True, targets, workspace, np.zeros(1))


@jit_kernel
def store_partition(
    draws: FloatMatrix,
    offered: IntArray,
    index: int,
    weight: float,
    targets: SampledTargets,
    workspace: MonteCarloWorkspace,
) -> None:
    """Group `draws` by their first best `offered` action, as partition `index` of `targets`.

    `weight` is its probability, and `workspace` is overwritten.
    """
    groups = workspace.action_rows
    for action in offered:
        groups[action] = -1
    group_count = 0
    for draw in range(len(draws)):
        max_reward = -math.inf
        optimal_action = 0
        for action in offered:
            if draws[draw, action] > max_reward:
                max_reward, optimal_action = draws[draw, action], action
        if groups[optimal_action] < 0:
            groups[optimal_action] = group_count
            group_count += 1
        targets.labels[index, draw] = groups[optimal_action]
    targets.group_counts[index] = group_count
    targets.weights[index] = weight
    targets.cursor.count = index + 1


@jit_kernel
def write_partition_gains(
    draws: FloatMatrix,
    index: int,
    unbiased: bool,
    targets: SampledTargets,
    workspace: MonteCarloWorkspace,
    out: FloatArray,
) -> None:
    """Write to `out` the gain of each column of `draws`, which belong to context `index`.

    `targets` holds the partitions. `unbiased` and `workspace` are as in `assess_table`.
    """
    draw_count, action_count = draws.shape
    mean, variance = workspace.mean, workspace.variance
    sums, sizes = workspace.deviation_sums, targets.group_sizes
    average_into(draws, mean)
    for arm in range(action_count):
        out[arm] = variance[arm] = 0.0
    for draw in range(draw_count * unbiased):
        for arm in range(action_count):
            variance[arm] += (draws[draw, arm] - mean[arm]) ** 2 * (1 / draw_count)
    total_weight = total_bias = 0.0
    for step in range(min(targets.cursor.count, _MAX_PARTITION_COUNT)):
        target = (index + step) % targets.cursor.count
        weight, group_count = targets.weights[target], targets.group_counts[target]
        total_weight += weight
        if group_count == 1:
            continue
        for group in range(group_count):
            sizes[group] = 0
            fill_zeros(sums[group, :action_count])
        for draw in range(draw_count):
            group = targets.labels[target, draw]
            sizes[group] += 1
            add_scaled(1.0, draws[draw], sums[group])
        bias_factor = compute_bias_factor(group_count, draw_count) if unbiased else 0.0
        total_bias += weight * bias_factor
        for group in range(group_count):
            scale = weight * (1 + bias_factor) / (sizes[group] * draw_count)
            for arm in range(action_count):
                out[arm] += scale * (sums[group, arm] - sizes[group] * mean[arm]) ** 2
    for arm in range(action_count):
        out[arm] = max(out[arm] - total_bias * variance[arm], 0.0) / total_weight
