"""The variance gain of a linear model about the optimal actions of several contexts.

For Lₛ = Cov E[θ | the optimal action of context s], the gain of action a is aᵀ(Σₛ wₛLₛ)a.
"""

from typing import NamedTuple

from infodirected.jit.decorators import jit_inline
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import get_padded_length
from infodirected.numerics.matrix_product import multiply_transposed_into
from infodirected.utils.array_types import FloatMatrix


class LinearTargets(NamedTuple):
    """The sum over contexts, and its buffers. Every last axis is padded.

    Attributes:
        information: Σₛ wₛLₛ, shape (dimensions, dimensions).
        rows: The input of `add_target_rows`, shape (actions + 1, dimensions).
        term: One Lₛ.
        products: For `compute_quadratic_forms`, shape (dimensions, actions).
    """

    information: FloatMatrix
    rows: FloatMatrix
    term: FloatMatrix
    products: FloatMatrix


def allocate_linear_targets(dimension_count: int, action_count: int) -> LinearTargets:
    """Return the buffers for `action_count` actions, which are empty if `dimension_count` is 0."""
    padded_count = get_padded_length(dimension_count) * bool(dimension_count)
    return LinearTargets(
        information=allocate_aligned(dimension_count, padded_count),
        rows=allocate_aligned(action_count + 1, padded_count),
        term=allocate_aligned(dimension_count, padded_count),
        products=allocate_aligned(dimension_count, get_padded_length(action_count)),
    )


@jit_inline
def add_target_rows(targets: LinearTargets, row_count: int, index: int, weight: float) -> None:
    """Add `weight`·MᵀM to `targets`, for its first `row_count` rows M. `index` 0 starts anew."""
    information = targets.information
    rows = targets.rows[:row_count]
    multiply_transposed_into(rows, 0, rows, 0, len(information), targets.term)
    for i in range(len(information)):
        totals, terms = information[i], targets.term[i]
        for j in range(len(information)):
            totals[j] = (totals[j] if index else 0.0) + weight * terms[j]
