"""What compiled code can ask of a belief, as one Protocol for each capability.

The methods do not allocate, and their output arrays are indexed by action. Their annotations are
also their machine signatures, so a policy compiles once and runs on every belief.
"""

from typing import Protocol, runtime_checkable

from numpy.random import Generator

from infodirected.core.assessment import (
    ActionValue,
    Assessment,
    AssessmentQuery,
    Candidates,
    PendingActions,
)
from infodirected.jit.dispatch import InterfaceType
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray


@runtime_checkable
class SupportsUpdates(Protocol):
    """A belief state that conditions on outcomes. Every belief has this capability."""

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Condition on an outcome, and return False if the posterior did not change.

        Args:
            arm: The observed arm. For a regression it may exceed the number of actions.
            action_features: The arm's feature vector, which is empty unless this is a regression.
            outcome: The outcome.
            weight: The positive power of its likelihood: n stands for n equal outcomes.
        """


@runtime_checkable
class SupportsRevision(Protocol):
    """A belief state that can replace an outcome that it has received."""

    def revise(
        self, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        """Replace `previous_outcome` of `arm`, which has `action_features`, with `outcome`."""


@runtime_checkable
class SupportsForgetting(Protocol):
    """A belief state that can discount its evidence."""

    def forget(self, factor: float) -> None:
        """Raise the likelihood of all outcomes so far to the power `factor`, from 0 to 1."""


@runtime_checkable
class SupportsRefit(Protocol):
    """A belief state that recomputes its noise and posterior from sufficient statistics."""

    def refit_posterior(self) -> None:
        """Complete a run of calls of `update`, `revise` and `forget`, if `Belief.needs_refit`."""


@runtime_checkable
class SupportsPendingActions(Protocol):
    """A belief state that values information still to come. Every belief has this capability."""

    def pending_factors_into(
        self, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        """Write the factor, from 0 to 1, by which pending outcomes reduce each arm's gain.

        Args:
            query: Gives the range of arms. `assess_into` has been called at its version.
            pending: The pending actions.
            out: Receives the factors.
        """


@runtime_checkable
class SupportsDraws(Protocol):
    """A belief state that can be sampled. Every belief has this capability."""

    def draw_into(self, rng: Generator, means: FloatArray) -> None:
        """Write the mean rewards under one posterior sample from `rng` to `means`."""


@runtime_checkable
class SupportsMeans(Protocol):
    """A belief state that has posterior means. Every belief has this capability."""

    def means_into(self, rng: Generator, out: FloatArray) -> None:
        """Write the posterior mean rewards to `out`. A sampled belief uses `rng`."""


@runtime_checkable
class SupportsAssessment(Protocol):
    """A belief state that computes regret and gain. Every belief has this capability."""

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the answer to `query` to `out`. A sampled belief uses `rng`."""


@runtime_checkable
class SupportsCandidates(Protocol):
    """A belief state that can rule out most actions faster than it can assess them all.

    Its queries are for a context's own action set, under bandit feedback.
    """

    def assess_greedy_action(self, query: AssessmentQuery) -> ActionValue:
        """Return the regret and gain of an action of `query` that has the least regret."""

    def candidates_into(
        self, query: AssessmentQuery, greedy: ActionValue, price: float, out: Candidates
    ) -> int:
        """List every action whose regret − `price`·gain is at most that of `greedy`, with its ties.

        Args:
            query: The round.
            greedy: The result of `assess_greedy_action(query)`.
            price: Regret per unit of gain, which is finite and not negative.
            out: Receives those actions, and possibly others. It may omit a dominated action.

        Returns:
            The number of listed actions.
        """


@runtime_checkable
class SupportsOptimumDraws(Protocol):
    """A belief state that samples a context's optimal action, if `Belief.lists_candidates`."""

    def sample_optimal_action(self, query: AssessmentQuery, rng: Generator) -> int:
        """Return the index in `query.offered` of the best action under a sample from `rng`."""


@runtime_checkable
class SupportsOutcomes(Protocol):
    """A belief state that can simulate its own model."""

    def sample_outcome(self, arm: int, truth: FloatArray, rng: Generator) -> float:
        """Sample an outcome of `arm` with `rng`. `truth` is an output of `draw_into`."""


@runtime_checkable
class SupportsFeatures(Protocol):
    """The state of a regression belief, whose actions can change in every round."""

    def set_features(self, features: FloatMatrix) -> None:
        """Replace the actions with the rows of `features`, of shape (actions, features)."""


@runtime_checkable
class SupportsTargets(Protocol):
    """A regression that averages the variance gain over the optimal actions of several rounds."""

    def add_target(self, query: AssessmentQuery, index: int, weight: float) -> None:
        """Make the optimal action of `query`, just assessed, target `index` with this `weight`.

        Indices increase from 0, which discards the earlier targets. The weights sum to 1.
        """

    def target_gains_into(self, query: AssessmentQuery, index: int, out: FloatArray) -> None:
        """Write Σ weight·Var E[mean reward | target] to `out`, scaled as `assess_into` scales it.

        `query` and the current features are those of target `index`.
        """


@runtime_checkable
class SupportsQuantiles(Protocol):
    """A belief state that has posterior quantiles of each mean reward."""

    def quantiles_into(self, tail: float, offered: IntArray, out: FloatArray) -> None:
        """Write the 1 − `tail` quantile of each `offered` action's mean reward to `out[action]`."""


@runtime_checkable
class SupportsUpperBounds(Protocol):
    """A belief state that has a posterior standard deviation for each mean reward."""

    def upper_bounds_into(self, deviations: float, out: FloatArray) -> None:
        """Write each action's posterior mean plus `deviations` standard deviations to `out`."""


@runtime_checkable
class SupportsExpectiles(Protocol):
    """A belief state that has posterior expectiles of each mean reward θ."""

    def expectiles_into(self, odds: float, offered: IntArray, out: FloatArray) -> None:
        """Write to `out[a]` the λ with λ − E[θ] = `odds`·E[(θ − λ)⁺], for each `offered` a."""


@runtime_checkable
class SupportsMoments(Protocol):
    """A belief state whose mean rewards are jointly Gaussian, and have Gaussian noise."""

    def moments_into(self, means: FloatArray, variances: FloatArray) -> None:
        """Write the posterior `means` and `variances` of the mean rewards."""


@runtime_checkable
class SupportsCovariances(Protocol):
    """A belief state that has the covariances of its mean rewards, after `moments_into`."""

    def covariances_into(self, arm: int, out: FloatArray) -> None:
        """Write each mean reward's covariance with that of `arm` to the padded `out`."""


@runtime_checkable
class SupportsPrecisionRatio(Protocol):
    """A belief state that measures the total precision that its outcomes have added."""

    def compute_log_precision_ratio(self) -> float:
        """Return ln(det V / det V₀), for the posterior and prior precision matrices V and V₀."""


@runtime_checkable
class SupportsLookahead(Protocol):
    """A belief state that can compute the one-step knowledge gradient."""

    def lookahead_into(self, offered: IntArray, out: FloatArray) -> None:
        """Write to `out[a]` the expected increase in the best `offered` mean after playing a."""


class BeliefState(
    SupportsUpdates,
    SupportsRevision,
    SupportsForgetting,
    SupportsRefit,
    SupportsPendingActions,
    SupportsDraws,
    SupportsMeans,
    SupportsAssessment,
    SupportsCandidates,
    SupportsOptimumDraws,
    SupportsOutcomes,
    SupportsFeatures,
    SupportsTargets,
    SupportsQuantiles,
    SupportsUpperBounds,
    SupportsExpectiles,
    SupportsMoments,
    SupportsCovariances,
    SupportsPrecisionRatio,
    SupportsLookahead,
    Protocol,
):
    """Any belief state. A caller may use only the capabilities that it has declared."""


BELIEF_INTERFACE = InterfaceType(BeliefState, {})
