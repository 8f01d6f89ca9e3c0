"""The states of users' beliefs. They validate every value that a model returns.

They run compiled if the model is `compiled`, and otherwise as Python. A state is a base class plus
one mixin for each optional method that the model has.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from infodirected.core.assessment import Assessment, AssessmentQuery, PendingActions, copy_into
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.monte_carlo import (
    MonteCarloWorkspace,
    allocate_monte_carlo_workspace,
    assess_table,
    average_into,
)
from infodirected.information.pending import compute_pending_factor, count_similar_actions
from infodirected.information.sampled_targets import (
    SampledTargets,
    allocate_sampled_targets,
    store_partition,
    write_partition_gains,
)
from infodirected.jit.decorators import jit_kernel
from infodirected.jit.memory import allocate_record
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray


class AdapterWorkspace(NamedTuple):
    """The buffers of a user's belief.

    Attributes:
        cursor: Record with the current `action_count`, and the posterior version of `parameters`.
        features: The current actions, shape (action capacity, features).
        parameters: Draws of θ, which every context of a round shares, shape (draws, parameters).
        monte_carlo: Buffers for `assess_table`.
        targets: The optimal actions of recent rounds under `parameters`.
    """

    cursor: Any
    features: FloatMatrix
    parameters: FloatMatrix
    monte_carlo: MonteCarloWorkspace
    targets: SampledTargets


def allocate_workspace(
    setup: ProblemSetup, actions: FloatMatrix, draw_count: int, parameter_count: int
) -> AdapterWorkspace:
    """Return buffers for `setup`, own `actions`, and `draw_count` × `parameter_count` draws."""
    capacity = setup.action_capacity
    return AdapterWorkspace(
        cursor=allocate_record(action_count=capacity, parameters_version=0),
        features=np.zeros((capacity, actions.shape[1]))
        if setup.has_round_features
        else actions.copy(),
        parameters=np.zeros((draw_count, parameter_count)),
        monte_carlo=allocate_monte_carlo_workspace(draw_count, capacity),
        targets=allocate_sampled_targets(setup.target_count, draw_count),
    )


class _AdapterFields(NamedTuple):
    inner: Any  # the user's model
    draw_count: int
    workspace: AdapterWorkspace


class _AdapterState(_AdapterFields):
    def sample_means(self, rng: Generator, count: int) -> FloatMatrix:
        raise NotImplementedError

    def draw_into(self, rng: Generator, means: FloatArray) -> None:
        average_into(self.sample_means(rng, 1), means)

    def means_into(self, rng: Generator, out: FloatArray) -> None:
        average_into(self.sample_means(rng, self.draw_count), out)

    def pending_factors_into(
        self, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        _compute_pending_factors(self.workspace, query, pending, out)

    def sample_outcome(self, arm: int, truth: FloatArray, rng: Generator) -> float:
        outcome = float(self.inner.outcome(arm, truth[arm], rng))
        if not math.isfinite(outcome):
            raise ValueError("outcome(arm, mean, rng) must return a finite number")
        return outcome


class ArmAdapterState(_AdapterState):
    """The state of an `ArmModel`."""

    def sample_means(self, rng: Generator, count: int) -> FloatMatrix:
        """Return `count` draws of the mean rewards from `rng`, shape (count, actions)."""
        draws = _convert_to_floats(self.inner.draw(rng, count))
        if draws.shape != (count, self.workspace.cursor.action_count) or not _are_finite(draws):
            raise ValueError("draw(rng, count) must return finite means, of shape (count, actions)")
        return draws

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Condition the model on `outcome` of `arm`, with no `action_features`, `weight` 1."""
        if self.inner.update(arm, outcome) is not None:
            raise ValueError("update(arm, outcome) must modify the belief in place and return None")
        return True

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write a bias-corrected estimate for `query` to `out`, using draws from `rng`."""
        assess_table(
            self.sample_means(rng, self.draw_count), query, True, self.workspace.monte_carlo, out
        )


class RegressionAdapterState(_AdapterState):
    """The state of a `RegressionModel`."""

    @property
    def features(self) -> FloatMatrix:
        """The current actions, shape (actions, features)."""
        return self.workspace.features[: self.workspace.cursor.action_count]

    def set_features(self, features: FloatMatrix) -> None:
        """Replace the actions with the rows of `features`."""
        self.workspace.cursor.action_count = len(features)
        _copy_rows(features, self.workspace.features)

    def sample_parameters(self, rng: Generator, count: int) -> FloatMatrix:
        """Return `count` draws of θ from `rng`, shape (count, parameters)."""
        draws = _convert_to_floats(self.inner.draw_parameters(rng, count))
        if draws.shape != (count, self.workspace.parameters.shape[1]) or not _are_finite(draws):
            raise ValueError(
                "draw_parameters(rng, count) must return finite values, "
                "of shape (count, parameters)"
            )
        return draws

    def predict_means(self, parameters: FloatMatrix) -> FloatMatrix:
        """Return θ·x for each row θ of `parameters` and each action x, shape (draws, actions)."""
        return parameters @ self.features.T

    def sample_means(self, rng: Generator, count: int) -> FloatMatrix:
        """Return `count` draws of the mean rewards from `rng`, shape (count, actions)."""
        return self.predict_means(self.sample_parameters(rng, count))

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Condition the model on `outcome` and `action_features` of `arm`, with `weight` 1."""
        if self.inner.update(action_features.copy(), outcome) is not None:
            raise ValueError(
                "update(action_features, outcome) must modify the belief in place and return None"
            )
        return True

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write a bias-corrected estimate for `query` to `out`, using draws from `rng`."""
        workspace = self.workspace
        if workspace.cursor.parameters_version != query.version:
            _copy_rows(self.sample_parameters(rng, self.draw_count), workspace.parameters)
            workspace.cursor.parameters_version = query.version
        assess_table(
            self.predict_means(workspace.parameters), query, True, workspace.monte_carlo, out
        )

    def add_target(self, query: AssessmentQuery, index: int, weight: float) -> None:
        """Make the optimal action of `query` target `index`, with this `weight`."""
        workspace = self.workspace
        draws = self.predict_means(workspace.parameters)
        store_partition(
            draws, query.offered, index, weight, workspace.targets, workspace.monte_carlo
        )

    def target_gains_into(self, query: AssessmentQuery, index: int, out: FloatArray) -> None:
        """Write to `out` the gains of `query`, which is that of target `index`."""
        workspace = self.workspace
        draws = self.predict_means(workspace.parameters)
        write_partition_gains(draws, index, True, workspace.targets, workspace.monte_carlo, out)


class _ForgettingMixin(_AdapterState):
    def forget(self, factor: float) -> None:
        self.inner.forget(factor)


class _ArmRevisionMixin(ArmAdapterState):
    def revise(
        self, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        self.inner.revise(arm, previous_outcome, outcome)


class _RegressionRevisionMixin(RegressionAdapterState):
    def revise(
        self, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        self.inner.revise(action_features.copy(), previous_outcome, outcome)


class _PredictionMixin(RegressionAdapterState):
    def predict_means(self, parameters: FloatMatrix) -> FloatMatrix:
        means = _convert_to_floats(self.inner.predict_means(parameters, self.features))
        if means.shape != (len(parameters), len(self.features)) or not _are_finite(means):
            raise ValueError(
                "predict_means(parameters, features) must return finite means, "
                "of shape (draws, actions)"
            )
        return means


class _ArmQuantileMixin(ArmAdapterState):
    def quantiles_into(self, tail: float, offered: IntArray, out: FloatArray) -> None:
        _copy_scores(self.workspace, self.inner.compute_quantiles(1 - tail), out)


class _ArmUpperBoundMixin(ArmAdapterState):
    def upper_bounds_into(self, deviations: float, out: FloatArray) -> None:
        _copy_scores(self.workspace, self.inner.compute_upper_bounds(deviations), out)


class _RegressionQuantileMixin(RegressionAdapterState):
    def quantiles_into(self, tail: float, offered: IntArray, out: FloatArray) -> None:
        _copy_scores(self.workspace, self.inner.compute_quantiles(1 - tail, self.features), out)


class _RegressionUpperBoundMixin(RegressionAdapterState):
    def upper_bounds_into(self, deviations: float, out: FloatArray) -> None:
        _copy_scores(
            self.workspace, self.inner.compute_upper_bounds(deviations, self.features), out
        )


# By the name of the model's method.
ARM_MIXINS: dict[str, type] = {
    "revise": _ArmRevisionMixin,
    "forget": _ForgettingMixin,
    "compute_quantiles": _ArmQuantileMixin,
    "compute_upper_bounds": _ArmUpperBoundMixin,
}
REGRESSION_MIXINS: dict[str, type] = {
    "predict_means": _PredictionMixin,
    "revise": _RegressionRevisionMixin,
    "forget": _ForgettingMixin,
    "compute_quantiles": _RegressionQuantileMixin,
    "compute_upper_bounds": _RegressionUpperBoundMixin,
}


@register_jitable
def _convert_to_floats(values: Any) -> FloatArray:
    return np.ascontiguousarray(np.asarray(values, np.float64))


@register_jitable
def _copy_scores(workspace: AdapterWorkspace, values: Any, out: FloatArray) -> None:
    scores = _convert_to_floats(values)
    if scores.shape != (workspace.cursor.action_count,) or np.isnan(scores).any():
        raise ValueError(
            "compute_quantiles and compute_upper_bounds must return one number per action, "
            "and no NaN"
        )
    copy_into(scores, out)


@jit_kernel
def _compute_pending_factors(
    workspace: AdapterWorkspace, query: AssessmentQuery, pending: PendingActions, out: FloatArray
) -> None:
    """Take τ as one more than the number of observed outcomes of similar actions.

    A user's model need not know the variance of an outcome, on which the exact τ depends.
    """
    has_round_features = len(pending.gram) > 0
    total_pulls = 0.0
    for pulls in pending.pulls:
        total_pulls += pulls
    for arm in range(query.first_arm, query.stop_arm):
        count, pulls = pending.counts[arm], pending.pulls[arm]
        if has_round_features:
            count = count_similar_actions(pending.gram, workspace.features[arm])
            pulls = total_pulls / len(pending.gram)
        out[arm] = compute_pending_factor(count, 1 + pulls)


@jit_kernel
def _are_finite(values: FloatMatrix) -> bool:
    are_finite = True
    for value in values.flat:
        are_finite &= math.isfinite(value)
    return are_finite


@jit_kernel
def _copy_rows(rows: FloatMatrix, out: FloatMatrix) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            out[row, column] = rows[row, column]
