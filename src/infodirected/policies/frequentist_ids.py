"""Frequentist information-directed sampling, of Kirschner and Krause (COLT 2018), section 6."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.core.assessment import copy_into
from infodirected.core.belief import Belief
from infodirected.core.belief_state import BeliefState, SupportsCovariances, SupportsMoments
from infodirected.core.policy import select_maxima
from infodirected.core.policy_state import Report
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.information.ratio import (
    RatioWorkspace,
    allocate_ratio_workspace,
    minimize_ratio_into,
    write_distribution,
)
from infodirected.jit.simd import LANE_COUNT
from infodirected.numerics.categorical import sample_categorical
from infodirected.policies.lin_ucb import ConfidencePolicy, ConfidenceRadius
from infodirected.utils.array_types import FloatArray, IntArray
from infodirected.utils.validation import check_choice

_TARGETS = "action", "parameter"


@dataclass(frozen=True)
class FrequentistIDS(ConfidencePolicy):
    """Minimize the information ratio, with a confidence bound in place of the expected regret.

    The regret of action a is the maximum upper bound of `LinUCB`, less the lower bound of a. It
    supports `Gaussian`, `LinearGaussian` and `DisjointLinear`, without a feedback graph.

    Args:
        radius: As in `LinUCB`.
        failure_probability: As in `LinUCB`.
        norm_bound: As in `LinUCB`.
        target: What the gain is about. "action" is the paper's IDS-UCB: the decrease in the log
            variance of the action with the maximum upper bound. "parameter" is its IDS-F:
            ln(1 + posterior variance / noise variance).

    Raises:
        ValueError: If an argument is invalid.
    """

    target: str = "action"
    required_capabilities = SupportsMoments, SupportsCovariances
    supports_slates = False
    supported_beliefs = "use Gaussian, LinearGaussian or DisjointLinear"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("target", self.target, _TARGETS)

    def create_state(self, belief: Belief, setup: ProblemSetup) -> FrequentistIDSState:
        """Return a state for `belief`, or raise ValueError if `setup` has a feedback graph."""
        reason = "its gain does not support a feedback graph"
        self.check_compatibility(not setup.structure.has_graph(), belief, reason)
        capacity = setup.action_capacity
        means, variances, covariances, regret, gain = np.zeros((5, capacity + LANE_COUNT))
        workspace = _Workspace(
            means=means,
            variances=variances,
            covariances=covariances,
            regret=regret,
            gain=gain,
            offsets=np.zeros(2, np.int64),
            ratio=np.zeros(1),
            solution=allocate_ratio_workspace(capacity, 1),
        )
        return FrequentistIDSState(self.target == "action", self.build_radius(), workspace)


class _Workspace(NamedTuple):
    means: FloatArray  # this and the next two are indexed by action
    variances: FloatArray
    covariances: FloatArray
    regret: FloatArray  # this and the next are indexed as `turn.offered` is
    gain: FloatArray
    offsets: IntArray  # the start and the stop of those two
    ratio: FloatArray  # shape (1,)
    solution: RatioWorkspace


class FrequentistIDSState(NamedTuple):
    """The state of `FrequentistIDS`.

    Attributes:
        targets_action: Whether the gain is about the action with the maximum upper bound.
        confidence: The radius of the bounds.
        workspace: Buffers, which hold the last round's regrets, gains and ratio.
    """

    targets_action: bool
    confidence: ConfidenceRadius
    workspace: _Workspace

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write the minimizer for `belief` and `turn` to `probabilities`; `rng` is unused."""
        if turn.cursor.is_repeat:
            return
        workspace = self.workspace
        means, variances = workspace.means, workspace.variances
        offered = turn.offered
        upper_bounds = turn.desk.scores
        radius = self.confidence.compute_radius(belief)
        belief.moments_into(means, variances)
        for action in offered:
            upper_bounds[action] = means[action] + radius * math.sqrt(variances[action])
        select_maxima(upper_bounds, offered, 1, probabilities)
        target = offered[sample_categorical(probabilities, 0.0)]  # the first that ties
        if self.targets_action:
            belief.covariances_into(target, workspace.covariances)
        regret, gain = workspace.regret[: len(offered)], workspace.gain[: len(offered)]
        for i in range(len(offered)):
            action = offered[i]
            lower_bound = 2 * means[action] - upper_bounds[action]
            regret[i] = max(upper_bounds[target] - lower_bound, 0.0)
            # The target explains this part of the action's variance, and the rest acts as noise.
            signal = variances[action]
            if self.targets_action and not probabilities[i]:  # a tied action is its own target
                covariance = workspace.covariances[action]
                slope = covariance / variances[target] if variances[target] else 0.0
                signal = min(slope * covariance, signal)
            noise = turn.noise_variances[action] + (variances[action] - signal)
            gain[i] = math.log1p(signal / noise)
        offsets, solution = workspace.offsets, workspace.solution
        offsets[1] = len(offered)
        workspace.ratio[0] = minimize_ratio_into(
            regret, gain, offsets[:1], offsets[1:], turn.structure.weights, 0, 1, 2.0, 0.0, solution
        )
        write_distribution(regret, gain, solution, 0, probabilities)

    def report_into(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, report: Report
    ) -> float:
        """Copy the regret bounds and gains of `turn` to `report`. `belief` and `rng` are unused."""
        copy_into(self.workspace.regret[: len(turn.offered)], report.regret)
        copy_into(self.workspace.gain[: len(turn.offered)], report.gain)
        return self.workspace.ratio[0]
