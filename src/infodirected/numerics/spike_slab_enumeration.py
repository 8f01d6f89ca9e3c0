"""The exact posterior over the support of a spike-and-slab regression with few features.

A support is identified by an integer, whose bit j says whether it includes feature j.
"""

import math

import numpy as np

from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.numerics.spike_slab_gibbs import (
    GibbsState,
    compute_log_evidence,
    compute_support_log_odds,
    factorize_precision,
)
from infodirected.utils.array_types import FloatArray

MAX_ENUMERATED_FEATURES = 7  # with more, the sweeps of one Thompson draw take less time


def allocate_support_probabilities(feature_count: int, infers_noise: bool) -> FloatArray:
    """Return an entry for each support of `feature_count` features, if those can be enumerated.

    The result is empty if there are too many, or if the sampler `infers_noise`.
    """
    is_enumerable = feature_count <= MAX_ENUMERATED_FEATURES and not infers_noise
    return np.zeros(2**feature_count if is_enumerable else 0)


@jit_inline
def load_support(state: GibbsState, support_bits: int) -> None:
    """Give `state` the support `support_bits`, and factorize it with σ² = 1."""
    for feature in range(len(state.support)):
        state.support[feature] = support_bits >> feature & 1
    factorize_precision(state, 1.0)


@jit_function
def compute_support_probabilities(state: GibbsState, out: FloatArray) -> None:
    """Write each support's posterior probability, given the data of `state`, to `out`."""
    maximum = -math.inf
    for support_bits in range(len(out)):
        load_support(state, support_bits)
        out[support_bits] = compute_log_evidence(state) + compute_support_log_odds(state)
        maximum = max(maximum, out[support_bits])
    total = 0.0
    for support_bits in range(len(out)):
        # The maximum can overflow, and inf − inf is NaN.
        is_maximum = out[support_bits] == maximum
        out[support_bits] = 1.0 if is_maximum else math.exp(out[support_bits] - maximum)
        total += out[support_bits]
    for support_bits in range(len(out)):
        out[support_bits] /= total
