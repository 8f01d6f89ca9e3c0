"""The state of `BlockSparseLinear` for the mutual information, with at most two blocks.

An action's mean reward then has at most three equally spaced values, so its mean and variance give
its distribution. The mutual information is at most ½ ln(1 + variance gain), which lets the search
for candidates run on the variance gain.
"""

import math

import numpy as np
from numpy.random import Generator

from infodirected.beliefs.block_sparse_arrays import PROBE_MEAN, BlockLayout
from infodirected.beliefs.block_sparse_candidates import assess_greedy_action, list_candidates
from infodirected.beliefs.block_sparse_moments import get_first_probe
from infodirected.beliefs.block_sparse_state import BlockSparseState, assess_actions
from infodirected.core.assessment import ActionValue, Assessment, AssessmentQuery, Candidates
from infodirected.jit.decorators import jit_function
from infodirected.jit.simd import LANE_COUNT, load_lanes, reduce_sum, to_float64
from infodirected.numerics.divergence import compute_divergence_terms
from infodirected.utils.array_types import FloatArray

_NODES = 0.55 * (np.arange(2 * LANE_COUNT) - (LANE_COUNT - 0.5))  # in standard deviations of noise
_BOUND_MARGIN = 1 - 1e-5  # above the quadrature's error
_TIE_TOLERANCE = 1e-13


def has_three_point_means(layout: BlockLayout, noise_variance: float) -> bool:
    """Return whether `layout` has few enough means, close enough for `noise_variance`."""
    return layout.block_count <= 2 and (layout.block_count * layout.gap) ** 2 <= noise_variance


def tabulate_densities(layout: BlockLayout, noise_variance: float) -> FloatArray:
    """Return P(node | mean) for `layout` and `noise_variance`, by (is a probe, mean, node)."""
    spacing = layout.gap / math.sqrt(noise_variance)
    means = spacing * np.outer([1, 2], np.arange(3) - layout.block_count / 2)
    densities = np.exp(-0.5 * (_NODES - means[..., None]) ** 2)
    return densities / densities.sum(axis=-1, keepdims=True)


class BlockSparseInformationState(BlockSparseState):
    """A `BlockSparseState` that converts its variance gains if a query `uses_kl`."""

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the regret, gain and `p_best` that `query` selects to `out`. `rng` is unused."""
        assess_actions(self, query, rng, out)
        if query.gain_type.uses_kl and not query.is_restricted:
            for action in query.offered:
                value = ActionValue(out.regret[action], out.gain[action])
                out.gain[action] = _convert_gain(self, query, action, value)

    def assess_greedy_action(self, query: AssessmentQuery) -> ActionValue:
        """Return the regret and the KL gain of an action of `query` with the minimum regret."""
        value = assess_greedy_action(self, query)
        return ActionValue(value.regret, _convert_gain(self, query, 0, value))

    def candidates_into(
        self, query: AssessmentQuery, greedy: ActionValue, price: float, out: Candidates
    ) -> int:
        """Write to `out` the actions of `query` that match `greedy` at `price`; count them."""
        bound = ActionValue(greedy.regret, _BOUND_MARGIN * math.expm1(2 * greedy.gain))
        count = list_candidates(self, query, bound, price / 2, out)
        previous = ActionValue(-1.0, 0.0)
        for i in range(count):
            value = ActionValue(out.regret[i], out.gain[i])
            is_tied = abs(value.regret - previous.regret) <= _TIE_TOLERANCE * value.regret
            if is_tied and abs(value.gain - previous.gain) <= _TIE_TOLERANCE * value.gain:
                out.gain[i] = out.gain[i - 1]
            else:
                out.gain[i] = _convert_gain(self, query, query.offered[out.indices[i]], value)
                previous = value
        return count


@jit_function
def _convert_gain(
    state: BlockSparseState, query: AssessmentQuery, action: int, value: ActionValue
) -> float:
    """Return the mutual information of `action`, whose `value` has the variance gain."""
    if value.gain == 0:
        return 0.0
    layout = state.layout
    is_probe = action >= get_first_probe(state)
    spacing = layout.gap * (1 + is_probe)
    min_mean = PROBE_MEAN - layout.block_count * layout.gap if is_probe else 0.0
    mean = (state.optima.max_means[query.context] - value.regret - min_mean) / spacing
    second_moment = value.gain * state.noise_variance[0] / spacing**2 + mean * mean
    high = max((second_moment - mean) / 2, 0.0) if layout.block_count == 2 else 0.0
    middle = max(mean - 2 * high, 0.0)
    low = max(1 - middle - high, 0.0)
    densities = state.workspace.densities[int(is_probe)]
    terms = to_float64(0.0)
    for node in range(0, densities.shape[1], LANE_COUNT):
        marginal = (
            low * load_lanes(densities, (0, node))
            + middle * load_lanes(densities, (1, node))
            + high * load_lanes(densities, (2, node))
        )
        for index in range(layout.block_count + 1):
            conditional = load_lanes(densities, (index, node))
            terms += (low, middle, high)[index] * compute_divergence_terms(conditional, marginal)
    return reduce_sum(terms)
