"""The current round, as a policy sees it."""

from typing import Any, NamedTuple

import numpy as np

from infodirected.core.assessment import AssessmentQuery, GainType
from infodirected.core.contexts import FeedbackStructure
from infodirected.core.problem_setup import ProblemSetup
from infodirected.jit.memory import allocate_record
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray


class ArmStatistics(NamedTuple):
    """The value of `turn.desk`. Every field has shape (actions,).

    Attributes:
        pulls: Number of observed outcomes of each arm.
        totals: Sum of the observed outcomes of each arm.
        scores: Buffer for the policy's score of each action.
    """

    pulls: FloatArray
    totals: FloatArray
    scores: FloatArray


class RoundInfo(NamedTuple):
    """The `turn` argument of a policy's `choose` method.

    A policy reads `horizon`, `slate_size`, `structure` and the properties. The runner writes the
    other fields.

    Attributes:
        horizon: Number of rounds, or 0 if it is unknown, as in an `Agent`.
        slate_size: Number of arms that a round selects.
        structure: All contexts and the feedback graph.
        has_round_features: Whether every round brings the features of its own actions.
        cursor: Record of the round's scalars. Its `version` starts at 1, and increases whenever
            the posterior may have changed. `is_repeat` means that the previous round had the same
            number, actions and version, and that `probabilities` still holds its result.
        action_sets: `structure.offered_actions`, followed by space for one restricted action set.
        feature_buffer: Features, shape (action capacity, features).
        noise_variances: Noise variances, shape (action capacity,).
        statistics: Per-arm statistics, each of shape (action capacity,).
        pending_buffer: Number of pending outcomes of each arm, shape (action capacity,).
        pending_gram: As in `PendingActions`.
    """

    horizon: int
    slate_size: int
    structure: FeedbackStructure
    has_round_features: bool
    cursor: Any
    action_sets: IntArray
    feature_buffer: FloatMatrix
    noise_variances: FloatArray
    statistics: ArmStatistics
    pending_buffer: FloatArray
    pending_gram: FloatMatrix

    @property
    def t(self) -> int:
        """The round number, starting at 1."""
        return int(self.cursor.t)

    @property
    def context(self) -> int:
        """The index of the round's context."""
        return int(self.cursor.context)

    @property
    def offered(self) -> IntArray:
        """The available actions, in ascending order."""
        return self.action_sets[self.cursor.offer_start : self.cursor.offer_stop]

    @property
    def features(self) -> FloatMatrix:
        """Every action's features, shape (actions, features). Only a regression has columns."""
        return self.feature_buffer[: self.cursor.action_count]

    @property
    def noise_variance(self) -> FloatArray:
        """Every action's noise variance, shape (actions,). Without one: NaN, or 1 if logistic."""
        return self.noise_variances[: self.cursor.action_count]

    @property
    def pending_counts(self) -> FloatArray:
        """The number of each arm's outcomes that are still to come, shape (actions,)."""
        return self.pending_buffer[: self.cursor.action_count]

    @property
    def desk(self) -> ArmStatistics:
        """The per-arm statistics."""
        count = self.cursor.action_count
        statistics = self.statistics
        return ArmStatistics(
            statistics.pulls[:count], statistics.totals[:count], statistics.scores[:count]
        )

    def build_query(self, gain_type: GainType, needs_p_best: bool) -> AssessmentQuery:
        """Return the query for this round's actions, with this `gain_type` and `needs_p_best`."""
        cursor = self.cursor
        return AssessmentQuery(
            self.context,
            self.offered,
            bool(cursor.is_restricted),
            int(self.structure.first_arms[cursor.context]),
            int(min(self.structure.stop_arms[cursor.context], cursor.action_count)),
            gain_type,
            needs_p_best,
            int(cursor.version),
        )


def allocate_round_info(
    setup: ProblemSetup,
    own_features: FloatMatrix,
    noise_variances: FloatArray,
    gram_shape: tuple[int, int] = (0, 0),
) -> RoundInfo:
    """Return the buffers of all rounds under `setup`.

    Args:
        setup: The problem.
        own_features: The belief's own actions, which are used unless rounds bring theirs.
        noise_variances: Noise variance of each action, which is shared.
        gram_shape: Shape of `pending_gram`.
    """
    capacity = setup.action_capacity
    cursor = allocate_record(
        t=0,
        context=0,
        offer_start=0,
        offer_stop=0,
        action_count=capacity,
        is_restricted=False,
        is_repeat=False,
        pending_count=0.0,
        version=1,
    )
    if setup.has_round_features:
        own_features = np.zeros((capacity, own_features.shape[1]))
    return RoundInfo(
        horizon=setup.horizon or 0,
        slate_size=setup.slate_size,
        structure=setup.structure,
        has_round_features=setup.has_round_features,
        cursor=cursor,
        action_sets=np.concatenate([setup.structure.offered_actions, np.zeros(capacity, np.int64)]),
        feature_buffer=own_features.copy(),  # compiled policies ignore the read-only flag
        noise_variances=noise_variances,
        statistics=ArmStatistics(*np.zeros((len(ArmStatistics._fields), capacity))),
        pending_buffer=np.zeros(capacity),
        pending_gram=np.zeros(gram_shape),
    )
