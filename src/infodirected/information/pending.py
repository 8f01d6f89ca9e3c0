"""The reduction in an action's gain by outcomes that are still to come.

The information from n outcomes of one action saturates, as g·n/(1 + n/τ). Here τ is the number of
outcomes that the posterior is worth: the outcome's variance given the truth, over the posterior
variance of the action's mean. The gain of one more outcome is the slope, g/(1 + n/τ)².
"""

import math

from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.utils.array_types import FloatArray, FloatMatrix


@jit_inline
def compute_pending_factor(pending_count: float, posterior_count: float) -> float:
    """Return 1/(1 + n/τ)², for n = `pending_count` and τ = `posterior_count` from 0 to inf."""
    if pending_count == 0:
        return 1.0
    root = 1 / (1 + pending_count / posterior_count)
    return root * root


@jit_kernel
def count_similar_actions(gram: FloatMatrix, features: FloatArray) -> float:
    """Return aᵀ·`gram`·a/(aᵀa)² for a = `features`.

    It counts a pending action as 1 if it equals a, and as 0 if it is orthogonal to a.
    """
    quadratic_form = squared_norm = 0.0
    for i in range(len(features)):
        squared_norm += features[i] * features[i]
        for j in range(len(features) if features[i] else 0):
            quadratic_form += features[i] * gram[i, j] * features[j]
    return quadratic_form / squared_norm / squared_norm if quadratic_form > 0 else 0.0


@jit_inline
def extract_rank_one_change(previous: FloatMatrix, gram: FloatMatrix, out: FloatArray) -> float:
    """Write ±x to `out`, assuming that `gram` = `previous` + xxᵀ, and return max xᵢ².

    The caller must check the assumption. `previous` may have further rows.
    """
    pivot = 0
    max_square = 0.0
    for i in range(len(gram)):
        if gram[i, i] - previous[i, i] > max_square:
            max_square = gram[i, i] - previous[i, i]
            pivot = i
    scale = 1 / math.sqrt(max_square) if max_square else 0.0
    for j in range(len(gram)):
        out[j] = scale * (gram[pivot, j] - previous[pivot, j])
    return max_square
