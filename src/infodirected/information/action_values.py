"""The regret and gain of a round's available actions, from a belief's assessment of its arms."""

import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from infodirected.core.assessment import Assessment, AssessmentQuery, GainType
from infodirected.core.belief_state import SupportsAssessment
from infodirected.core.contexts import FeedbackStructure, get_observed_arms
from infodirected.core.round_info import RoundInfo
from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.jit.simd import LANE_COUNT, load_lanes, reduce_sum, to_float64
from infodirected.utils.array_types import FloatArray, IntArray


@register_jitable
def assess_round(belief: SupportsAssessment, turn: RoundInfo, rng: Generator) -> Assessment:
    """Assess a round's available actions, from the `choose` method of your own policy.

    Both Python and compiled code can call this function.

    Args:
        belief: The belief that `choose` received.
        turn: The round that `choose` received.
        rng: The generator that `choose` received.

    Returns:
        The `regret`, the variance `gain` and the `p_best` of each action of `turn.offered`. Under
        a feedback graph, an action's gain is the sum over the arms that it observes.
    """
    query = turn.build_query(GainType(False, False, False), True)
    by_arm = np.zeros((3, len(turn.noise_variances) + LANE_COUNT))
    arms = Assessment(by_arm[0], by_arm[1], by_arm[2])
    belief.assess_into(query, rng, arms)
    by_action = np.zeros((3, len(query.offered)))
    actions = Assessment(by_action[0], by_action[1], by_action[2])
    gather_regret_and_gain(arms, turn.structure, query, actions.regret, actions.gain)
    _gather_values(arms.p_best, query.offered, actions.p_best)
    return actions


@jit_inline
def gather_regret_and_gain(
    assessment: Assessment,
    structure: FeedbackStructure,
    query: AssessmentQuery,
    regret: FloatArray,
    gain: FloatArray,
) -> None:
    """Convert a per-arm assessment to the regret and gain of the available actions.

    Args:
        assessment: The answer to `query`, indexed by arm.
        structure: Contexts and feedback graph.
        query: Gives the available actions.
        regret: Output, with one entry per action of `query.offered`.
        gain: Output in the same layout. An action's gain is the sum over its observed arms.
    """
    _gather_values(assessment.regret, query.offered, regret)
    gather_gain(assessment.gain, structure, query, gain)


@jit_inline
def gather_gain(
    arm_gains: FloatArray, structure: FeedbackStructure, query: AssessmentQuery, gain: FloatArray
) -> None:
    """Write to `gain` the total `arm_gains` that each action of `query` sees in `structure`."""
    actions = query.offered
    _gather_values(arm_gains, actions, gain)
    row_starts = structure.side_observation_starts
    side_observations = structure.side_observations[
        row_starts[query.context] : row_starts[query.context + 1]
    ]
    # The list of side observations indexes the context's own action set.
    sums_all = query.is_restricted and len(side_observations) > 0
    for entry in range(len(actions) if sums_all else len(side_observations)):
        i = entry if sums_all else side_observations[entry]
        gain[i] = _sum_values(arm_gains, get_observed_arms(structure, actions[i]))


@jit_kernel
def _sum_values(values: FloatArray, arms: IntArray) -> float:
    """Return the sum of `values[arms]`, for strictly increasing `arms`."""
    total = 0.0
    vector_length = 0
    if len(arms) >= LANE_COUNT and arms[-1] - arms[0] < len(arms):  # a contiguous range
        vector_length = len(arms) - len(arms) % LANE_COUNT
        lane_sums = to_float64(0.0)
        for arm in range(arms[0], arms[0] + vector_length, LANE_COUNT):
            lane_sums += load_lanes(values, arm)
        total = reduce_sum(lane_sums)
    for arm in arms[vector_length:]:
        total += values[arm]
    return total


@jit_inline
def _gather_values(values: FloatArray, actions: IntArray, out: FloatArray) -> None:
    """Write `values[actions]` to `out`, for strictly increasing `actions`."""
    if actions[-1] - actions[0] < len(actions):  # a contiguous range, whose copy vectorizes
        values = values[actions[0] :]
        for i in range(len(actions)):
            out[i] = values[i]
    else:
        for i in range(len(actions)):
            out[i] = values[actions[i]]
