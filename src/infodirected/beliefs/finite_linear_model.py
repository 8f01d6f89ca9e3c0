"""The constants of `FiniteLinear`, in the form that its compiled state reads."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from infodirected.information.optimal_actions import compute_relative_error
from infodirected.jit.simd import pad_array
from infodirected.numerics.action_matrix import ActionMatrix, build_action_matrix
from infodirected.numerics.sparse_rows import (
    CompressedMatrix,
    PairRanges,
    compute_pair_ranges,
    to_compressed_matrix,
)
from infodirected.utils.array_types import FloatArray
from infodirected.utils.validation import MAX_MAGNITUDE, check_argument, check_limit

MAX_COUPLED_FEATURES = 10_000
_MAX_MEAN_MAGNITUDE = MAX_MAGNITUDE**1.25  # its square must stay finite in weighted sums


class FiniteLinearModel(NamedTuple):
    """The constants of a `FiniteLinearState`, restricted to the features that vary.

    Under hypothesis h, action a has mean reward `reward_offsets[a] + actions[a] · hypotheses[h]`.
    The second term is the centered reward.

    Attributes:
        feature_count: Number of columns of `hypotheses` and `actions`.
        hypotheses: Centered values of θ, shape (hypotheses, features).
        hypothesis_columns: `hypotheses` in CSC form.
        pair_ranges: For each feature, the later features that share a hypothesis with it.
        is_coupled: Whether any row of `hypotheses` or `actions` has two or more entries.
        actions: Feature vectors, shape (actions, features).
        reward_offsets: Part of each mean reward that is common to all hypotheses. Padded.
        relative_precision: Noise variance of action 0 over that of each action, or 1 if they are 0.
            Padded.
        feature_scales: Maximum magnitude of each feature over the actions. Padded.
        reward_bounds: Bound on the magnitude of each action's centered reward, shape (actions,).
        offset_magnitudes: Σ|product| over the products in each reward offset, shape (actions,).
        relative_error: Bound on the rounding error of a mean reward, relative to its Σ|product|.
        max_rounding_error: Bound on the rounding error of every mean reward.
        initial_noise_variance: Where an estimate of the noise variance starts.
    """

    feature_count: int
    hypotheses: CompressedMatrix
    hypothesis_columns: CompressedMatrix
    pair_ranges: PairRanges
    is_coupled: bool
    actions: ActionMatrix
    reward_offsets: FloatArray
    relative_precision: FloatArray
    feature_scales: FloatArray
    reward_bounds: FloatArray
    offset_magnitudes: FloatArray
    relative_error: float
    max_rounding_error: float
    initial_noise_variance: float


def build_model(
    hypotheses: sparse.csr_array, actions: sparse.csr_array, noise_variance: FloatArray
) -> FiniteLinearModel:
    """Move the part common to all hypotheses into an offset, to avoid cancellation.

    Args:
        hypotheses: Canonical matrix of shape (hypotheses, features).
        actions: Canonical matrix of shape (actions, features).
        noise_variance: Shape (actions,).

    Raises:
        ValueError: If too many features vary, or a mean reward could overflow.
    """
    lower, upper = _compute_column_ranges(hypotheses)
    # No value grows by subtracting the one nearest to 0, so no small value loses precision.
    center = np.clip(0, lower, upper)
    # Feature 0 is always included, so that the matrices have at least one column.
    is_varying = lower < upper
    is_varying[0] = True
    varying_features = np.flatnonzero(is_varying)
    centered = hypotheses.copy()
    centered.data -= center[centered.indices]
    centered.eliminate_zeros()
    centered = centered[:, varying_features]
    varying_actions = actions[:, varying_features]
    is_coupled = max(np.diff(matrix.indptr).max() for matrix in (centered, varying_actions)) > 1
    if is_coupled:
        check_limit("the number of features", len(varying_features), MAX_COUPLED_FEATURES)

    magnitudes = abs(actions)
    reward_bounds = magnitudes @ np.maximum(upper - center, center - lower)
    offset_magnitudes = magnitudes @ np.abs(center)
    max_magnitude = float((reward_bounds + offset_magnitudes).max())
    check_argument(
        max_magnitude <= _MAX_MEAN_MAGNITUDE,
        f"the products of hypotheses and actions must be within ±{_MAX_MEAN_MAGNITUDE:g}; "
        f"got {max_magnitude:g}",
    )
    term_count = min(np.diff(matrix.indptr).max() for matrix in (hypotheses, actions))
    relative_error = compute_relative_error(int(term_count))
    squared_range = float((magnitudes.power(2) @ (upper - lower) ** 2).max())
    is_noisy = noise_variance[0] > 0
    return FiniteLinearModel(
        feature_count=len(varying_features),
        hypotheses=to_compressed_matrix(centered),
        hypothesis_columns=to_compressed_matrix(centered.tocsc()),
        pair_ranges=compute_pair_ranges(centered),
        is_coupled=bool(is_coupled),
        actions=build_action_matrix(varying_actions),
        reward_offsets=pad_array(actions @ center),
        relative_precision=pad_array(
            noise_variance[0] / noise_variance if is_noisy else np.ones(len(noise_variance))
        ),
        feature_scales=pad_array(_compute_column_ranges(magnitudes)[1][varying_features]),
        reward_bounds=reward_bounds,
        offset_magnitudes=offset_magnitudes,
        relative_error=relative_error,
        max_rounding_error=relative_error * max_magnitude,
        initial_noise_variance=squared_range if squared_range >= 1 / MAX_MAGNITUDE else 1.0,
    )


def _compute_column_ranges(matrix: sparse.csr_array) -> tuple[FloatArray, FloatArray]:
    """Return the minimum and the maximum of each column, including its implicit zeros."""
    row_count, column_count = matrix.shape
    is_full = np.bincount(matrix.indices, minlength=column_count) == row_count
    lower = np.where(is_full, np.inf, 0.0)
    upper = np.where(is_full, -np.inf, 0.0)
    np.minimum.at(lower, matrix.indices, matrix.data)
    np.maximum.at(upper, matrix.indices, matrix.data)
    return lower, upper
