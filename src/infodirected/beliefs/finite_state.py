"""The compiled state of `Finite`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.beliefs.finite_hypotheses import (
    IMPOSSIBLE_OUTCOME_MESSAGE,
    MIN_POSTERIOR_COUNT,
    MIN_PROBABILITY,
    add_evidence,
    combine_evidence,
    discount_evidence,
)
from infodirected.core.assessment import (
    Assessment,
    AssessmentQuery,
    PendingActions,
    check_output_length,
    copy_into,
)
from infodirected.information.optimal_actions import OptimalActionGroups, compute_p_best_into
from infodirected.information.pending import compute_pending_factor
from infodirected.information.restricted_groups import RestrictedGroups, select_groups
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.numerics.categorical import sample_categorical
from infodirected.numerics.maxima import find_maximum
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.vectors import add_scaled
from infodirected.utils.array_types import FloatArray, IntArray

_ROUNDING_TOLERANCE = 1e-14  # a smaller relative difference is rounding error, and has zero gain
_SERIES_THRESHOLD = 1e-4  # a KL term with a smaller relative difference uses its Taylor series


class FiniteModel(NamedTuple):
    """The constants of a `FiniteState`.

    Attributes:
        likelihood: Outcome probabilities, shape (hypotheses, actions, outcomes).
        flat_likelihood: A view of `likelihood`, shape (hypotheses, actions * outcomes).
        rewards: Reward of each outcome, shape (actions, outcomes).
        means: Mean rewards, shape (hypotheses, actions).
        rounding_errors: Bounds on the rounding errors of `means`, with the same shape.
        max_rounding_error: Their maximum.
        descending_order: Hypothesis indices by decreasing mean, shape (actions, hypotheses).
        groups: The hypotheses, grouped by optimal action and by optimal policy.
    """

    likelihood: FloatArray
    flat_likelihood: FloatArray
    rewards: FloatArray
    means: FloatArray
    rounding_errors: FloatArray
    max_rounding_error: float
    descending_order: IntArray
    groups: OptimalActionGroups


class FiniteWorkspace(NamedTuple):
    """Cached and temporary arrays.

    A gain compares expectations of a statistic S: a row of `flat_likelihood` for the KL gain, and a
    row of `means` for the variance gain.

    Attributes:
        marginal: E[S] under the posterior, of capacity actions * outcomes.
        joint: E[S · 1{target = v}], for one value v of the target, of the same capacity.
        posterior_counts: Cached τ of each action. See `information.pending`.
        cache_keys: For each action, the version and gain type of that τ, or −1.
    """

    marginal: FloatArray
    joint: FloatArray
    posterior_counts: FloatArray
    cache_keys: IntArray


def allocate_workspace(action_count: int, outcome_count: int) -> FiniteWorkspace:
    """Return a workspace for `action_count` actions with `outcome_count` outcomes each."""
    return FiniteWorkspace(
        marginal=np.zeros(action_count * outcome_count),
        joint=np.zeros(action_count * outcome_count),
        posterior_counts=np.zeros(action_count),
        cache_keys=np.full(action_count, -1),
    )


class FiniteState(NamedTuple):
    """The compiled state of a `Finite` belief.

    Attributes:
        log_weights: Unnormalized log posterior, shared with the belief, shape (hypotheses,).
        prior_log_weights: This and the next three are as in `Evidence`. They are empty unless
            `refit_posterior` is in use.
        log_likelihoods: See `prior_log_weights`.
        conflict_weights: See `prior_log_weights`.
        outcome_counts: Shape (actions * outcomes,), and empty unless `forget` is in use.
        posterior: Normalized posterior probabilities, shape (hypotheses,).
        model: Constants.
        restricted: The groups of a restricted action set.
        workspace: Temporary arrays.
    """

    log_weights: FloatArray
    prior_log_weights: FloatArray
    log_likelihoods: FloatArray
    conflict_weights: FloatArray
    outcome_counts: FloatArray
    posterior: FloatArray
    model: FiniteModel
    restricted: RestrictedGroups
    workspace: FiniteWorkspace

    @property
    def groups(self) -> OptimalActionGroups:
        """The groups of the fixed contexts."""
        return self.model.groups

    @property
    def max_rounding_error(self) -> float:
        """An upper bound on `compute_rounding_error`."""
        return self.model.max_rounding_error

    def compute_rounding_error(self, h: int, action: int) -> float:
        """Return a bound on the rounding error in the mean reward of `action` under `h`."""
        return self.model.rounding_errors[h, action]

    def compute_hypothesis_means(self, h: int, first_arm: int, stop_arm: int) -> FloatArray:
        """Return all mean rewards under `h`, whatever `first_arm` and `stop_arm` are."""
        return self.model.means[h]

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Condition on outcome index `outcome` of `arm`, and return whether the posterior changed.

        `weight` is the power of its likelihood, and `action_features` is unused.

        Raises:
            ValueError: If `outcome` has zero posterior predictive probability.
        """
        if len(self.log_likelihoods):
            _add_outcome(self, arm, int(outcome), weight)
            return True
        likelihoods = self.model.likelihood[:, arm, int(outcome)]
        min_likelihood = 1.0
        max_likelihood = 0.0
        for h in range(len(likelihoods)):
            if self.log_weights[h] > -math.inf:
                min_likelihood = min(min_likelihood, likelihoods[h])
                max_likelihood = max(max_likelihood, likelihoods[h])
        if max_likelihood == 0:
            raise ValueError(IMPOSSIBLE_OUTCOME_MESSAGE)
        if min_likelihood == max_likelihood:
            return False
        for h in range(len(likelihoods)):
            self.log_weights[h] += weight * np.log(likelihoods[h])
        _normalize_posterior(self)
        return True

    def revise(
        self, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        """Replace `previous_outcome` of `arm` with `outcome`. `action_features` is unused.

        Raises:
            ValueError: If `previous_outcome` cannot be undone, or `outcome` is then impossible.
        """
        weight = 1.0
        if len(self.outcome_counts):  # part of it may have been forgotten
            index = arm * self.model.rewards.shape[1] + int(previous_outcome)
            weight = min(self.outcome_counts[index], 1.0)
        _add_outcome(self, arm, int(previous_outcome), -weight)
        _add_outcome(self, arm, int(outcome), 1.0)

    def forget(self, factor: float) -> None:
        """Multiply the weight of every outcome by `factor`."""
        discount_evidence(self, factor)

    def refit_posterior(self) -> None:
        """Recompute the posterior from the prior and the evidence."""
        combine_evidence(self)
        _normalize_posterior(self)

    def pending_factors_into(
        self, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        """Write to `out` the factors of `query` for the `pending` actions."""
        workspace = self.workspace
        uses_kl = query.gain_type.uses_kl
        cache_key = 2 * query.version + uses_kl
        for arm in range(query.first_arm, query.stop_arm):
            if pending.counts[arm] and workspace.cache_keys[arm] != cache_key:
                workspace.posterior_counts[arm] = _compute_posterior_count(self, arm, uses_kl)
                workspace.cache_keys[arm] = cache_key
            out[arm] = compute_pending_factor(pending.counts[arm], workspace.posterior_counts[arm])

    def draw_into(self, rng: Generator, means: FloatArray) -> None:
        """Sample a hypothesis from the posterior with `rng`, and write its mean rewards to `means`.

        If `means` is longer than the action count, the next entry receives the hypothesis's index,
        which `sample_outcome` reads.
        """
        h = sample_categorical(self.posterior, rng.random())
        action_count = self.model.means.shape[1]
        copy_into(self.model.means[h], means)
        if len(means) > action_count:
            means[action_count] = h

    def sample_outcome(self, arm: int, truth: FloatArray, rng: Generator) -> float:
        """Sample an outcome index of `arm` with `rng`, given the `truth` that `draw_into` wrote."""
        action_count = self.model.means.shape[1]
        h = int(truth[action_count])
        return float(sample_categorical(self.model.likelihood[h, arm], rng.random()))

    def means_into(self, rng: Generator, out: FloatArray) -> None:
        """Write each action's posterior mean reward to `out`. `rng` is unused."""
        check_output_length(out, self.model.means.shape[1])
        fill_zeros(out)
        for h in range(len(self.posterior)):
            _add_if_nonzero(self.posterior[h], self.model.means[h], out)

    def quantiles_into(self, tail: float, offered: IntArray, out: FloatArray) -> None:
        """Write the 1 − `tail` quantile of each action's mean to `out`. `offered` is unused."""
        for action in range(self.model.means.shape[1]):
            tail_probability = 0.0
            for h in self.model.descending_order[action]:
                tail_probability += self.posterior[h]
                out[action] = self.model.means[h, action]
                if tail_probability > tail:
                    break

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Write the regret, gain and `p_best` that `query` selects to `out`. `rng` is unused.

        The gain is equation 7 of Russo and Van Roy (2014), over the values v of the target:
        g(a) = Σᵥ P(v) D(P(Yₐ | v) ‖ P(Yₐ)), where Yₐ is the outcome of action a. D is the KL
        divergence or, for the variance gain, the squared difference of the mean rewards.
        """
        action_groups, context, groups, target = select_groups(self, query)
        posterior = self.posterior
        compute_p_best_into(action_groups, context, query.offered, posterior, 1.0, out.p_best)
        # The variance gain depends on an outcome distribution only through its mean reward.
        statistics = self.model.flat_likelihood if query.gain_type.uses_kl else self.model.means
        columns_per_arm = statistics.shape[1] // self.model.means.shape[1]
        arms = slice(query.first_arm, query.stop_arm)
        columns = slice(query.first_arm * columns_per_arm, query.stop_arm * columns_per_arm)
        marginal = self.workspace.marginal[columns]
        joint = self.workspace.joint[columns]
        regret = out.regret[arms]
        gain = out.gain[arms]
        fill_zeros(marginal)
        fill_zeros(regret)
        fill_zeros(gain)
        for h in range(len(posterior)):
            _add_if_nonzero(posterior[h], statistics[h, columns], marginal)
            max_mean = action_groups.max_means[context, h]
            means = self.model.means[h, arms]
            for arm in range(len(means)):
                regret[arm] += posterior[h] * (max_mean - means[arm])

        for group in range(groups.group_starts[target], groups.group_starts[target + 1]):
            group_probability = 0.0
            fill_zeros(joint)
            for entry in range(groups.entry_starts[group], groups.entry_starts[group + 1]):
                h = groups.hypothesis_indices[entry]
                probability = groups.tie_fractions[entry] * posterior[h]
                group_probability += probability
                _add_if_nonzero(probability, statistics[h, columns], joint)
            if group_probability > MIN_PROBABILITY:
                for arm in range(len(gain)):
                    arm_columns = slice(arm * columns_per_arm, (arm + 1) * columns_per_arm)
                    gain[arm] += _compute_weighted_divergence(
                        joint[arm_columns],
                        marginal[arm_columns],
                        group_probability,
                        query.gain_type.uses_kl,
                    )


@jit_function
def _add_outcome(state: FiniteState, arm: int, outcome: int, weight: float) -> None:
    add_evidence(state, state.model.likelihood[:, arm, outcome], weight)
    if len(state.outcome_counts):
        state.outcome_counts[arm * state.model.rewards.shape[1] + outcome] += weight


@jit_inline
def _normalize_posterior(state: FiniteState) -> None:
    """Shift the log weights to a maximum of 0, and recompute `posterior` from them."""
    max_log_weight = find_maximum(state.log_weights)
    total_weight = 0.0
    for h in range(len(state.posterior)):
        state.log_weights[h] -= max_log_weight
        state.posterior[h] = math.exp(state.log_weights[h])
        total_weight += state.posterior[h]
    for h in range(len(state.posterior)):
        state.posterior[h] /= total_weight


@jit_inline
def _compute_posterior_count(state: FiniteState, arm: int, uses_kl: bool) -> float:
    """Return τ = E[Var(X | h)] / Var(E[X | h]), where X is the reward of `arm` under hypothesis h.

    The KL gain also values an outcome that says nothing about the reward. So with `uses_kl`, τ is
    the minimum over the reward and the indicator of each outcome.
    """
    model = state.model
    posterior = state.posterior
    outcome_count = model.rewards.shape[1]
    mean = 0.0
    for h in range(len(posterior)):
        mean += posterior[h] * model.means[h, arm]
    within = between = 0.0
    for h in range(len(posterior)):
        between += posterior[h] * (model.means[h, arm] - mean) ** 2
        for y in range(outcome_count):
            deviation = model.rewards[arm, y] - model.means[h, arm]
            within += posterior[h] * model.likelihood[h, arm, y] * deviation**2
    # Under a constant reward, both sums are rounding errors.
    is_significant = between > (_ROUNDING_TOLERANCE * mean) ** 2
    posterior_count = within / between if is_significant else math.inf
    for y in range(outcome_count * uses_kl):
        mean = within = between = 0.0
        for h in range(len(posterior)):
            mean += posterior[h] * model.likelihood[h, arm, y]
        for h in range(len(posterior)):
            probability = model.likelihood[h, arm, y]
            within += posterior[h] * probability * (1 - probability)
            between += posterior[h] * (probability - mean) ** 2
        if between > (_ROUNDING_TOLERANCE * mean) ** 2:
            posterior_count = min(posterior_count, within / between)
    return max(posterior_count, MIN_POSTERIOR_COUNT)


@jit_inline
def _add_if_nonzero(weight: float, values: FloatArray, out: FloatArray) -> None:
    if weight:
        add_scaled(weight, values, out)


@jit_inline
def _compute_weighted_divergence(
    joint: FloatArray, marginal: FloatArray, probability: float, uses_kl: bool
) -> float:
    """Return `probability` times the divergence of `joint / probability` from `marginal`."""
    if not uses_kl:
        difference = joint[0] / probability - marginal[0]
        is_significant = abs(difference) > _ROUNDING_TOLERANCE * abs(marginal[0])
        return probability * difference**2 if is_significant else 0.0
    divergence = 0.0
    for y in range(len(joint)):
        # With r the relative difference, each term is marginal[y]·[(1 + r) ln(1 + r) − r]. It is
        # nonnegative, so the sum has no cancellation.
        r = joint[y] / probability / marginal[y] - 1 if marginal[y] > MIN_PROBABILITY else 0.0
        if abs(r) > _SERIES_THRESHOLD:
            divergence += marginal[y] * ((1 + r) * math.log1p(r) - r if r > -1 else 1.0)
        elif abs(r) > _ROUNDING_TOLERANCE:
            divergence += marginal[y] * r * r * (1 / 2 - r / 6 + r * r / 12)
    return probability * divergence
