"""The lasso on repeated rows, by cyclic coordinate descent."""

import math

from infodirected.jit.decorators import jit_kernel
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.sparse_rows import CompressedMatrix
from infodirected.utils.array_types import FloatArray

_MAX_SWEEPS = 1000
_TOLERANCE = 1e-12  # on a sweep's squared change in the fit, relative to that of all sweeps


@jit_kernel
def fit_lasso(
    columns: CompressedMatrix,
    counts: FloatArray,
    residuals: FloatArray,
    penalty: float,
    out: FloatArray,
) -> None:
    """Minimize Σ (y − a·θ)² + `penalty`·‖θ‖₁ over θ, where the sum is over all outcomes y.

    Args:
        columns: The distinct feature vectors a, as the rows of a CSC matrix.
        counts: Number of outcomes of each row.
        residuals: The sum of each row's outcomes. It receives the sum of their residuals.
        penalty: Non-negative.
        out: Receives θ.
    """
    fill_zeros(out)
    total_change = 0.0
    for _ in range(_MAX_SWEEPS):
        change = 0.0
        for feature in range(len(out)):
            entries = range(columns.indptr[feature], columns.indptr[feature + 1])
            curvature = correlation = 0.0
            for entry in entries:
                row, value = columns.indices[entry], columns.values[entry]
                curvature += counts[row] * value * value
                correlation += residuals[row] * value
            correlation += curvature * out[feature]
            shrunk = math.copysign(max(abs(correlation) - penalty / 2, 0.0), correlation)
            step = shrunk / curvature - out[feature] if curvature else 0.0
            if step:
                out[feature] = shrunk / curvature
                change += curvature * step * step
                for entry in entries:
                    row = columns.indices[entry]
                    residuals[row] -= step * counts[row] * columns.values[entry]
        total_change += change
        if change <= _TOLERANCE * total_change:
            return
