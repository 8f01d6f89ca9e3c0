"""A policy wrapper that records the regret, gain and information ratio of every round."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.core.assessment import Assessment, GainType, allocate_assessment, view_assessment
from infodirected.core.belief import Belief
from infodirected.core.belief_state import (
    BELIEF_INTERFACE,
    BeliefState,
    SupportsAssessment,
    SupportsFeatures,
    SupportsRefit,
    SupportsUpdates,
)
from infodirected.core.policy_state import Report, SupportsChoice, SupportsFeedback
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.information.action_values import gather_regret_and_gain
from infodirected.information.ratio import compute_information_ratio
from infodirected.jit.dispatch import create_handle
from infodirected.runners.step import (
    BoundPolicy,
    allocate_report,
    create_policy_handle,
    write_report,
)
from infodirected.utils.array_types import FloatArray, FloatMatrix


class TraceBuffers(NamedTuple):
    """The fields of `Trace` that a recorder writes, each of shape (trials, horizon)."""

    regret: FloatMatrix
    gain: FloatMatrix
    ratio: FloatMatrix
    entropy: FloatMatrix


class Recorder(NamedTuple):
    """A policy state that forwards to another one, and evaluates each of its choices.

    It has its own copy of the belief and its own random stream, so it cannot change a trial.

    Attributes:
        recorded: The policy to record.
        belief: A second belief that receives the same outcomes.
        rng: The source of that belief's draws.
        uses_kl: Whether the recorded gain is the mutual information.
        trial_cursor: The trial loop's cursor.
        assessment: Buffer for the output of `belief`, indexed by arm.
        regret: Buffer for the regret of each available action.
        gain: Buffer for the gain of each available action.
        report: Buffers for the policy's report.
        trace: The output.
    """

    recorded: BoundPolicy
    belief: BeliefState
    rng: Generator
    uses_kl: bool
    trial_cursor: Any
    assessment: Assessment
    regret: FloatArray
    gain: FloatArray
    report: Report
    trace: TraceBuffers

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Forward `belief`, `turn`, `rng` and `probabilities` to the policy, and record it."""
        self.recorded.policy.choose(belief, turn, rng, probabilities)
        if self.recorded.needs_refit:
            self.belief.refit_posterior()
        if turn.has_round_features:
            self.belief.set_features(turn.features)
        write_report(self.recorded, self.belief, self.rng, self.report)
        query = turn.build_query(GainType(self.uses_kl, False, False), True)
        assessment = view_assessment(self.assessment)
        self.belief.assess_into(query, self.rng, assessment)
        gather_regret_and_gain(assessment, turn.structure, query, self.regret, self.gain)
        regret = gain = entropy = 0.0
        for i in range(len(query.offered)):
            regret += self.report.probabilities[i] * self.regret[i]
            gain += self.report.probabilities[i] * self.gain[i]
            p_best = assessment.p_best[query.offered[i]]
            entropy -= p_best * math.log(p_best) if p_best > 0 else 0.0
        regret /= turn.slate_size
        index = self.trial_cursor.trial, turn.t - 1
        self.trace.regret[index] = regret
        self.trace.gain[index] = gain
        self.trace.ratio[index] = compute_information_ratio(regret, gain, 2.0, 0.0)
        self.trace.entropy[index] = entropy if turn.slate_size == 1 else math.nan

    def update(self, arm: int, action_features: FloatArray, outcome: float) -> None:
        """Forward `outcome` of `arm`, with its `action_features`, to the belief and the policy."""
        self.belief.update(arm, action_features, outcome, 1.0)
        if self.recorded.has_feedback:
            self.recorded.policy.update(arm, action_features, outcome)


def attach_recorder(
    bound: BoundPolicy,
    belief: Belief,
    setup: ProblemSetup,
    rng: Generator,
    uses_kl: bool,
    trial_cursor: Any,
    trace: TraceBuffers,
) -> BoundPolicy:
    """Return `bound` with its policy wrapped in a `Recorder`.

    `belief` is a second copy of the prior, for the problem `setup`. `rng`, `uses_kl`,
    `trial_cursor` and `trace` set the recorder's fields.
    """
    capabilities = [
        SupportsUpdates,
        SupportsAssessment,
        *[SupportsFeatures] * setup.has_round_features,
        *[SupportsRefit] * belief.needs_refit,
    ]
    capacity = setup.action_capacity
    recorder = Recorder(
        recorded=bound,
        belief=create_handle(
            belief.create_state(setup._replace(uses_kl=uses_kl)), BELIEF_INTERFACE, capabilities
        ),
        rng=rng,
        uses_kl=uses_kl,
        trial_cursor=trial_cursor,
        assessment=allocate_assessment(capacity),
        regret=np.zeros(capacity),
        gain=np.zeros(capacity),
        report=allocate_report(capacity),
        trace=trace,
    )
    policy = create_policy_handle(recorder, bound.belief, [SupportsChoice, SupportsFeedback])
    return bound._replace(policy=policy, has_report=False, has_feedback=True)
