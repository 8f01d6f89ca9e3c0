"""The compiled state of `NeuralEnsemble`, which predicts and stores outcomes.

It evaluates the networks itself, with a member in each SIMD lane. A call into JAX would cost more
than that does, and contextual IDS needs dozens in a round.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.core.assessment import Assessment, AssessmentQuery, PendingActions, copy_into
from infodirected.information.monte_carlo import MonteCarloWorkspace, assess_table, average_into
from infodirected.information.pending import compute_pending_factor
from infodirected.information.sampled_targets import (
    SampledTargets,
    store_partition,
    write_partition_gains,
)
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.simd import LANE_COUNT, load_lanes, store_lanes, to_float32
from infodirected.numerics.simd_math import max_lanes
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray

MAX_VALUE = 1e6  # of a feature or an outcome; Adam squares single-precision gradients


class NeuralWorkspace(NamedTuple):
    """The constants and buffers of `NeuralState`.

    Attributes:
        layer_sizes: The widths, from the features to the actions.
        prior_parameters: The fixed prior networks, in the layout of `neural_training.py`.
        context: The current features.
        activations: Two layers' values, shape (2, maximum width, `LANE_COUNT`).
        draws: Each member's mean rewards, shape (members, actions).
        monte_carlo: Buffers for `assess_table`.
        targets: The optimal actions of recent rounds.
        target_draws: The `draws` of each of those rounds.
    """

    layer_sizes: IntArray
    prior_parameters: np.ndarray
    context: FloatArray
    activations: np.ndarray
    draws: FloatMatrix
    monte_carlo: MonteCarloWorkspace
    targets: SampledTargets
    target_draws: FloatArray


class NeuralState(NamedTuple):
    """The state of `NeuralEnsemble`. Its members are the posterior's equally likely hypotheses.

    Attributes:
        training_state: The trained parameters and Adam's two moments, as three rows.
        memory: A ring buffer of outcomes. A row has the context, the action, and for each member
            the outcome less its prior network's prediction.
        counts: The numbers of outcomes and of training steps.
        workspace: The rest.
    """

    training_state: np.ndarray
    memory: np.ndarray
    counts: IntArray
    workspace: NeuralWorkspace

    def set_features(self, features: FloatMatrix) -> None:
        """Replace the context with the one that each row of `features` repeats."""
        _check_values(features[0], 0.0)
        copy_into(features[0], self.workspace.context)

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Store `outcome` of `arm` in the context `action_features`, with `weight` 1."""
        _check_values(action_features, outcome)
        workspace = self.workspace
        _evaluate_networks(workspace, workspace.prior_parameters, action_features, 0.0)
        row = self.memory[self.counts[0] % len(self.memory)]
        feature_count = len(action_features)
        for i in range(feature_count):
            row[i] = action_features[i]
        row[feature_count] = arm
        for member in range(len(workspace.draws)):
            row[feature_count + 1 + member] = outcome - workspace.draws[member, arm]
        self.counts[0] += 1
        return True

    def predict_draws(self) -> FloatMatrix:
        """Return each member's mean rewards in the current context, shape (members, actions)."""
        workspace = self.workspace
        _evaluate_networks(workspace, workspace.prior_parameters, workspace.context, 0.0)
        _evaluate_networks(workspace, self.training_state[0], workspace.context, 1.0)
        return workspace.draws

    def draw_into(self, rng: Generator, means: FloatArray) -> None:
        """Write the mean rewards of a member, drawn with `rng`, to `means`."""
        draws = self.predict_draws()
        copy_into(draws[int(rng.random() * len(draws))], means)

    def means_into(self, rng: Generator, out: FloatArray) -> None:
        """Write the members' mean prediction to `out`. `rng` is unused."""
        average_into(self.predict_draws(), out)

    def upper_bounds_into(self, deviations: float, out: FloatArray) -> None:
        """Write the members' mean plus `deviations` standard deviations to `out`."""
        draws = self.predict_draws()
        average_into(draws, out)
        for arm in range(draws.shape[1]):
            variance = 0.0
            for member in range(len(draws)):
                variance += (draws[member, arm] - out[arm]) ** 2 / len(draws)
            out[arm] += deviations * math.sqrt(variance)

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the answer to `query` to `out`. `rng` is unused."""
        assess_table(self.predict_draws(), query, False, self.workspace.monte_carlo, out)

    def add_target(self, query: AssessmentQuery, index: int, weight: float) -> None:
        """Make the optimal action of `query` target `index`, with this `weight`."""
        workspace = self.workspace
        store_partition(
            workspace.draws, query.offered, index, weight, workspace.targets, workspace.monte_carlo
        )
        for member in range(len(workspace.draws)):
            copy_into(workspace.draws[member], workspace.target_draws[index, member])

    def target_gains_into(self, query: AssessmentQuery, index: int, out: FloatArray) -> None:
        """Write to `out` the gains of `query`, which is that of target `index`."""
        workspace = self.workspace
        write_partition_gains(
            workspace.target_draws[index],
            index,
            False,
            workspace.targets,
            workspace.monte_carlo,
            out,
        )

    def pending_factors_into(
        self, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        """Write to `out` the factors of `query` for the `pending` actions, at τ = 1 + pulls."""
        for arm in range(query.first_arm, query.stop_arm):
            out[arm] = compute_pending_factor(pending.counts[arm], 1 + pending.pulls[arm])


@jit_inline
def _check_values(features: FloatArray, outcome: float) -> None:
    max_value = abs(outcome)
    for value in features:
        max_value = max(max_value, abs(value))
    if max_value > MAX_VALUE:
        raise ValueError("features and outcomes must be within ±1e6 for NeuralEnsemble: scale them")


@jit_function
def _evaluate_networks(
    workspace: NeuralWorkspace, parameters: np.ndarray, context: FloatArray, kept_weight: float
) -> None:
    """Set `workspace.draws` to `kept_weight` times itself, plus the outputs for `context`."""
    sizes, activations, draws = workspace.layer_sizes, workspace.activations, workspace.draws
    member_count = len(draws)
    for first_member in range(0, member_count, LANE_COUNT):
        for i in range(len(context)):
            store_lanes(activations, (0, i, 0), to_float32(context[i]))
        start = first_member
        for layer in range(len(sizes) - 1):
            inputs, outputs = activations[layer % 2], activations[1 - layer % 2]
            input_count, output_count = sizes[layer], sizes[layer + 1]
            stride = output_count * member_count
            lower_limit = -math.inf if layer == len(sizes) - 2 else 0.0
            for j in range(output_count):
                index = start + j * member_count
                total = load_lanes(parameters, index + input_count * stride)
                for i in range(input_count):
                    total += load_lanes(inputs, (i, 0)) * load_lanes(parameters, index + i * stride)
                store_lanes(outputs, (j, 0), max_lanes(total, lower_limit))
            start += (input_count + 1) * stride
        outputs = activations[(len(sizes) - 1) % 2]
        for lane in range(min(LANE_COUNT, member_count - first_member)):
            row = draws[first_member + lane]
            for arm in range(len(row)):
                row[arm] = kept_weight * row[arm] + outputs[arm, lane]
