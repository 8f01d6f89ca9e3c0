"""Products with Sylvester's Hadamard matrix, whose entry (i, j) is (−1)^popcount(i & j)."""

import numpy as np

from infodirected.jit.decorators import jit_function
from infodirected.utils.array_types import FloatArray, FloatMatrix


def build_hadamard_matrix(row_count: int, column_count: int) -> FloatMatrix:
    """Return the first `row_count` rows and `column_count` columns of the matrix."""
    bit_counts = np.bitwise_count(np.arange(row_count)[:, None] & np.arange(column_count))
    return np.where(bit_counts % 2, -1.0, 1.0)


@jit_function
def multiply_hadamard(values: FloatArray) -> None:
    """Multiply `values`, whose length is a power of 2, by the matrix in place (a fast WHT)."""
    half = 1
    if len(values) >= 4:  # the first two passes are too short to vectorize
        for block in range(len(values) // 4):
            i = 4 * max(block, 0)  # lets LLVM remove the handling of negative indices
            a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
            values[i], values[i + 1] = (a + b) + (c + d), (a - b) + (c - d)
            values[i + 2], values[i + 3] = (a + b) - (c + d), (a - b) - (c - d)
        half = 4
    while half < len(values):
        for start in range(0, len(values), 2 * half):
            low = values[start : start + half]
            high = values[start + half : start + 2 * half]
            for i in range(half):
                low[i], high[i] = low[i] + high[i], low[i] - high[i]
        half *= 2
