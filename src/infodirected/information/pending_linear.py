"""The reduction in gain by pending outcomes, under a Gaussian posterior on a linear model.

Let Σ′ be the covariance that the posterior will have once they arrive, which does not depend on
their values. The gain of action a is multiplied by (aᵀΣ′a / aᵀΣa)². For independent arms that is
the factor of `pending.py`.
"""

from typing import NamedTuple

import numpy as np

from infodirected.core.assessment import AssessmentQuery
from infodirected.information.gaussian_rewards import GaussianRewards
from infodirected.jit.decorators import jit_inline
from infodirected.numerics.least_squares import eliminate_columns, solve_transposed
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.vectors import add_scaled
from infodirected.utils.array_types import FloatArray, FloatMatrix


class PendingWorkspace(NamedTuple):
    """Buffers for `compute_linear_factors`.

    Attributes:
        product_row: One row of PR, shape (features,).
        precision: I + RᵀPR/σ², and then its Cholesky factor U, shape (features, features).
        min_pivots: Ones, shape (features,).
        loadings: U⁻ᵀRᵀa for each action a, shape (features, actions).
    """

    product_row: FloatArray
    precision: FloatMatrix
    min_pivots: FloatArray
    loadings: FloatArray


def allocate_pending_workspace(feature_count: int, action_count: int) -> PendingWorkspace:
    """Return the buffers for `feature_count` features and `action_count` actions."""
    return PendingWorkspace(
        product_row=np.zeros(feature_count),
        precision=np.zeros((feature_count, feature_count)),
        min_pivots=np.ones(feature_count),
        loadings=np.zeros((feature_count, action_count)),
    )


@jit_inline
def compute_linear_factors(
    factor: FloatMatrix,
    gram: FloatMatrix,
    noise_precision: float,
    rewards: GaussianRewards,
    query: AssessmentQuery,
    workspace: PendingWorkspace,
    out: FloatArray,
) -> None:
    """Write (aᵀΣ′a / aᵀΣa)² for each arm of `query`, where Σ′ = R(I + RᵀPR/σ²)⁻¹Rᵀ.

    Args:
        factor: R, with Σ = RRᵀ. Only as many last columns as `rewards` has loadings are not 0.
        gram: P, the Gram matrix of the pending features.
        noise_precision: 1/σ².
        rewards: Gives Rᵀa and aᵀΣa for the arms of `query`.
        query: Gives the range of arms.
        workspace: Buffers.
        out: Receives the factors, by arm.
    """
    size = len(rewards.loadings)
    precision = workspace.precision
    factor_pending_precision(factor, gram, noise_precision, workspace)
    first_arm = query.first_arm
    arm_count = query.stop_arm - first_arm
    loadings = workspace.loadings
    for k in range(size):
        for i in range(arm_count):
            loadings[k, i] = rewards.loadings[k, first_arm + i]
    solve_transposed(precision, size, loadings, arm_count)
    factors = out[first_arm : query.stop_arm]
    fill_zeros(factors)
    for k in range(size):
        for i in range(arm_count):
            factors[i] += loadings[k, i] * loadings[k, i]
    for i in range(arm_count):
        variance = rewards.variance[first_arm + i]
        ratio = factors[i] / variance if factors[i] < variance else 1.0
        factors[i] = ratio * ratio


@jit_inline
def factor_pending_precision(
    factor: FloatMatrix, gram: FloatMatrix, noise_precision: float, workspace: PendingWorkspace
) -> None:
    """Write U, with UᵀU = I + RᵀPR/σ², to `workspace.precision`.

    `factor`, `gram` and `noise_precision` are as in `compute_linear_factors`.
    """
    size = len(workspace.precision)
    first_column = len(factor) - size
    precision = workspace.precision
    for i in range(size):
        fill_zeros(precision[i])
        precision[i, i] = 1.0
    for k in range(len(factor)):
        if gram[k, k] > 0:
            fill_zeros(workspace.product_row)
            for j in range(len(factor)):
                if gram[k, j]:
                    add_scaled(
                        gram[k, j] * noise_precision,
                        factor[j, first_column:],
                        workspace.product_row,
                    )
            for i in range(size):
                weight = factor[k, first_column + i]
                if weight:
                    add_scaled(weight, workspace.product_row[i:], precision[i, i:])
    eliminate_columns(precision, size, workspace.min_pivots, False)
