"""The input and the output of a belief's assessment of the actions."""

from typing import NamedTuple

import numpy as np

from infodirected.core.contexts import FeedbackStructure, get_action_set
from infodirected.jit.decorators import jit_inline
from infodirected.jit.simd import LANE_COUNT
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import check_argument

GAIN_NAMES = "kl", "variance"


class Assessment(NamedTuple):
    """Posterior quantities of each action. Every field has shape (actions,).

    Attributes:
        regret: Expected regret Δ(a) = E[max θ − θ(a)], where θ is the vector of mean rewards.
        gain: Information gain g(a) about the optimal action.
        p_best: Probability α(a) that action a is optimal. Tied actions split it equally.
    """

    regret: FloatArray
    gain: FloatArray
    p_best: FloatArray


class GainType(NamedTuple):
    """What an information gain measures.

    Attributes:
        uses_kl: Whether it is the mutual information, instead of the variance gain.
        targets_policy: Whether it is about the optimal policy over all contexts, instead of one
            context's optimal action.
        targets_parameter: With `targets_policy`, whether the parameter must stand in for the
            policy. It always does unless `Belief.enumerates_policies`.
    """

    uses_kl: bool
    targets_policy: bool
    targets_parameter: bool


class AssessmentQuery(NamedTuple):
    """The input of a belief state's `assess_into`.

    The state writes `regret` and `p_best` for the `offered` actions, and `gain` for all arms in
    `range(first_arm, stop_arm)`, which includes arms observed only through a feedback graph.

    Attributes:
        context: Index of the context.
        offered: The available actions, in ascending order.
        is_restricted: Whether `offered` may differ from the context's own action set.
        first_arm: Minimum index of an arm that is available or observable in the context.
        stop_arm: One more than the maximum such index.
        gain_type: The gain to compute.
        needs_p_best: Whether the caller reads `p_best`.
        version: Cache key that changes whenever the posterior may have changed.
    """

    context: int
    offered: IntArray
    is_restricted: bool
    first_arm: int
    stop_arm: int
    gain_type: GainType
    needs_p_best: bool
    version: int


class ActionValue(NamedTuple):
    """The expected `regret` and the information `gain` of one action."""

    regret: float
    gain: float


class Candidates(NamedTuple):
    """Some of a round's actions.

    Attributes:
        indices: Their indices into the available actions, in ascending order.
        regret: The expected regret of each.
        gain: The information gain of each.
    """

    indices: IntArray
    regret: FloatArray
    gain: FloatArray


class PendingActions(NamedTuple):
    """The actions whose outcomes are still to come.

    Attributes:
        counts: Number of pending outcomes of each arm.
        gram: Σ xxᵀ over their features x, each divided by its noise variance relative to that of
            action 0. It is empty unless `Belief.uses_pending_gram`. If the belief
            `takes_context_vector`, each arm has its own undivided sum, and they are stacked.
        pulls: Number of outcomes of each arm that have arrived.
        totals: Their sum.
    """

    counts: FloatArray
    gram: FloatMatrix
    pulls: FloatArray
    totals: FloatArray


VARIANCE_GAIN = GainType(uses_kl=False, targets_policy=False, targets_parameter=False)


def allocate_assessment(action_count: int) -> Assessment:
    """Return a zeroed assessment of `action_count` actions, padded by `LANE_COUNT` for SIMD."""
    return Assessment(*np.zeros((len(Assessment._fields), action_count + LANE_COUNT)))


@jit_inline
def view_assessment(pinned: Assessment) -> Assessment:
    """Return the arrays of a `pinned` field as a tuple, which is what `assess_into` takes."""
    return Assessment(pinned.regret, pinned.gain, pinned.p_best)


@jit_inline
def build_query(
    structure: FeedbackStructure,
    context: int,
    gain_type: GainType,
    needs_p_best: bool,
    version: int,
) -> AssessmentQuery:
    """Return the query that assesses `context` of `structure`.

    `gain_type`, `needs_p_best` and `version` set the fields of the same names.
    """
    first_arm = int(structure.first_arms[context])
    stop_arm = int(structure.stop_arms[context])
    offered = get_action_set(structure, context)
    return AssessmentQuery(
        context, offered, False, first_arm, stop_arm, gain_type, needs_p_best, version
    )


@jit_inline
def check_output_length(out: FloatArray, action_count: int) -> None:
    """Raise ValueError if `out` has fewer than `action_count` entries.

    A user-defined policy may pass any array to a state, and kernels do not check bounds.
    """
    if len(out) < action_count:
        raise ValueError("out must have an entry for each of the belief's actions")


@jit_inline
def copy_into(values: FloatArray, out: FloatArray) -> None:
    """Copy `values` to the start of `out`, or raise ValueError if `out` is too short."""
    check_output_length(out, len(values))
    for action in range(len(values)):
        out[action] = values[action]


def check_information(information: str) -> None:
    """Raise ValueError unless `information` is "kl" or "variance"."""
    is_valid = isinstance(information, str) and information in GAIN_NAMES
    check_argument(is_valid, f"information must be 'kl' or 'variance'; got {information!r}")
