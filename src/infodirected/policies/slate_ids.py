"""IDS over slates, none of which is ever listed.

A slate's regret and gain are linear in its arms. So at a price of information, the best slate is
the top arms by price·gain − regret/m, and each price gives a vertex of the slates' lower hull. The
search bisects that hull by the slopes of its chords, down to the edge that minimizes the ratio.
"""

from numpy.random import Generator

from infodirected.core.assessment import ActionValue
from infodirected.core.belief_state import BeliefState
from infodirected.core.policy import select_maxima
from infodirected.core.round_info import RoundInfo
from infodirected.information.ratio import (
    compute_information_ratio,
    compute_optimal_step,
    compute_price,
)
from infodirected.jit.decorators import jit_function
from infodirected.policies.ids_state import IDSState
from infodirected.utils.array_types import FloatArray

_TOLERANCE = 1e-12  # a smaller relative improvement on a chord is rounding error


class SlateIDSState(IDSState):
    """The state of `IDS` for slates of more than one arm."""

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write the arms' inclusion `probabilities` for `belief`, `turn` and `rng`."""
        self.assess_contexts(belief, turn, rng)
        left = _find_vertex(self, turn, 0.0, probabilities)
        left_price = 0.0
        right_price = compute_price(left.regret, left.gain, self.power, self.slack)
        right = _find_vertex(self, turn, right_price, probabilities)
        weight = 0.0
        while right.gain > left.gain:
            slope = max(right.regret - left.regret, 0.0) / (right.gain - left.gain)
            middle = _find_vertex(self, turn, slope, probabilities)
            improvement = left.regret - middle.regret + slope * (middle.gain - left.gain)
            is_vertex = left.gain < middle.gain < right.gain
            if not is_vertex or improvement <= _TOLERANCE * (right.regret + slope * right.gain):
                step = compute_optimal_step(left.regret, left.gain, slope, self.power, self.slack)
                weight = min(step / (right.gain - left.gain), 1.0) if step > 0 else 0.0
                break
            if slope < compute_price(middle.regret, middle.gain, self.power, self.slack):
                left, left_price = middle, slope
            else:
                right, right_price = middle, slope
        right_probabilities = self.workspace.candidate_probabilities[: len(probabilities)]
        _find_vertex(self, turn, right_price, right_probabilities)
        _find_vertex(self, turn, left_price, probabilities)
        for i in range(len(probabilities)):
            probabilities[i] += weight * (right_probabilities[i] - probabilities[i])
        self.workspace.ratios[turn.context] = compute_information_ratio(
            left.regret + weight * (right.regret - left.regret),
            left.gain + weight * (right.gain - left.gain),
            self.power,
            self.slack,
        )


@jit_function
def _find_vertex(state: IDSState, turn: RoundInfo, price: float, out: FloatArray) -> ActionValue:
    """Write the inclusion probabilities of the best slates at `price`, and return their value."""
    offered = turn.offered
    start = state.workspace.starts[turn.context]
    regrets, gains = state.workspace.regret[start:], state.get_gain(turn)[start:]
    scores = turn.desk.scores
    for i in range(len(offered)):
        scores[offered[i]] = price * turn.slate_size * gains[i] - regrets[i]
    select_maxima(scores, offered, turn.slate_size, out)
    regret = gain = 0.0
    for i in range(len(offered)):
        regret += out[i] * regrets[i]
        gain += out[i] * gains[i]
    return ActionValue(max(regret / turn.slate_size, 0.0), gain)
