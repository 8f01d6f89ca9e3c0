"""The compiled state of a `BetaBernoulli` belief."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.beliefs.beta_indices import write_expectiles, write_quantiles
from infodirected.core.assessment import (
    Assessment,
    AssessmentQuery,
    PendingActions,
    check_output_length,
)
from infodirected.information.independent_arms import (
    QuadratureWorkspace,
    assess_arms,
    compute_mean,
    find_two_largest_means,
)
from infodirected.information.monte_carlo import find_greedy_action
from infodirected.information.pending import compute_pending_factor
from infodirected.information.quadrature_grid import (
    MAX_NODES,
    TAIL_EXPONENT,
    QuadratureGrid,
    get_row_start,
    is_grid_valid,
    store_distribution,
)
from infodirected.information.slate_assessment import SlateMethods
from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import (
    LANE_COUNT,
    Lanes,
    load_lanes,
    select_lanes,
    store_lanes,
    to_float32,
    to_float64,
)
from infodirected.numerics.beta import (
    compute_bernoulli_kl,
    compute_log_beta,
    compute_logistic,
    compute_mills_ratio,
)
from infodirected.numerics.simd_math import exp_lanes, max_lanes
from infodirected.utils.array_types import FloatArray, IntArray


class _BetaTables(NamedTuple):
    """Values at the quadrature nodes z, in the double precision that the recurrence needs.

    Attributes:
        x: The logistic function of z, of shape (MAX_NODES,).
        y: 1 − x.
        log_x: ln x.
        log_y: ln y.
        density: Each arm's density of z. See `get_row_start` for the layout.
        cdf: Each arm's distribution function, in the same layout.
        recurrence_limit: The value of √a + √b above which each arm is tabulated again, or 0
            if it is not tabulated on the current grid.
    """

    x: FloatArray
    y: FloatArray
    log_x: FloatArray
    log_y: FloatArray
    density: FloatArray
    cdf: FloatArray
    recurrence_limit: FloatArray


def allocate_tables(arm_count: int) -> _BetaTables:
    """Return the tables of a `BetaState` with `arm_count` arms."""
    return _BetaTables(
        x=allocate_aligned(MAX_NODES),
        y=allocate_aligned(MAX_NODES),
        log_x=allocate_aligned(MAX_NODES),
        log_y=allocate_aligned(MAX_NODES),
        density=allocate_aligned(arm_count * MAX_NODES),
        cdf=allocate_aligned(arm_count * MAX_NODES),
        recurrence_limit=np.zeros(arm_count),
    )


class BetaState(NamedTuple):
    """The compiled state of `BetaBernoulli`. It implements `IndependentArms` in logit coordinates.

    The `cached_` arrays hold each arm's values from the last quantiles or expectiles, padded for
    vector loads. They are top-level fields so that they are restored between trials.

    Attributes:
        a: Success pseudocounts, of shape (arm_count,).
        b: Failure pseudocounts, of shape (arm_count,).
        prior_a: The value to which `forget` returns `a`. It is empty if nothing is forgotten.
        prior_b: The same for `b`.
        grid_context: The context for which `grid` is valid, or −1 for none, of shape (1,).
        cached_a: The value of `a`.
        cached_b: The value of `b`.
        cached_log_beta: ln B(a, b).
        cached_logit: The logit of the quantile, which initializes the next Newton iteration.
        cached_index: The quantile or the expectile.
        grid: The quadrature nodes and the tabulated posteriors.
        workspace: The buffers of `assess_arms`.
        tables: Double-precision values at the nodes.
        extra_workspace: The buffers of a subclass for slates.
    """

    a: FloatArray
    b: FloatArray
    prior_a: FloatArray
    prior_b: FloatArray
    grid_context: IntArray
    cached_a: FloatArray
    cached_b: FloatArray
    cached_log_beta: FloatArray
    cached_logit: FloatArray
    cached_index: FloatArray
    grid: QuadratureGrid
    workspace: QuadratureWorkspace
    tables: _BetaTables
    extra_workspace: Any

    def update(self, arm: int, action_features: FloatArray, outcome: float, weight: float) -> bool:
        """Condition the posterior on one observation.

        Args:
            arm: Index of the observed arm.
            action_features: Unused.
            outcome: The reward, 0 or 1.
            weight: The number of such observations.

        Returns:
            True, because every observation changes the posterior.
        """
        a, b = self.a[arm], self.b[arm]
        self.a[arm] += weight * outcome
        self.b[arm] += weight * (1 - outcome)
        if self.grid_context[0] < 0:
            return True
        tables = self.tables
        if not is_grid_valid(self, arm):
            self.grid_context[0] = -1
        elif (
            weight != 1
            or math.sqrt(self.a[arm]) + math.sqrt(self.b[arm]) > tables.recurrence_limit[arm]
        ):
            # Cancellation limits the recurrence to a shift of two standard deviations.
            _tabulate_posterior(self, arm)
        else:
            # F(a + 1, b) = F − f/a and F(a, b + 1) = F + f/b, where f is the density of z.
            likelihood = tables.x if outcome else tables.y
            cdf_coefficient = -1 / a if outcome else 1 / b
            normalization = (a + b) * abs(cdf_coefficient)
            row_start = get_row_start(self.grid, arm)
            for node in range(0, self.grid.parameters[0].node_count, LANE_COUNT):
                density = load_lanes(tables.density, row_start + node)
                cdf = load_lanes(tables.cdf, row_start + node) + cdf_coefficient * density
                density *= normalization * load_lanes(likelihood, node)
                _store_posterior(self, arm, node, density, cdf)
        return True

    def revise(
        self, arm: int, action_features: FloatArray, previous_outcome: float, outcome: float
    ) -> None:
        """Replace `previous_outcome` of `arm` with `outcome`. `action_features` is unused."""
        change = outcome - previous_outcome
        if len(self.prior_a):  # part of that count may have been forgotten
            change = min(
                max(change, self.prior_a[arm] - self.a[arm]), self.b[arm] - self.prior_b[arm]
            )
        self.a[arm] += change
        self.b[arm] -= change
        self.grid_context[0] = -1

    def forget(self, factor: float) -> None:
        """Multiply the observed counts by `factor`."""
        for arm in range(len(self.a)):
            self.a[arm] = self.prior_a[arm] + factor * (self.a[arm] - self.prior_a[arm])
            self.b[arm] = self.prior_b[arm] + factor * (self.b[arm] - self.prior_b[arm])
        self.grid_context[0] = -1

    def pending_factors_into(
        self, query: AssessmentQuery, pending: PendingActions, out: FloatArray
    ) -> None:
        """Write to `out` the factors of `query` for the `pending` actions, with τ = a + b."""
        for arm in range(query.first_arm, query.stop_arm):
            out[arm] = compute_pending_factor(pending.counts[arm], self.a[arm] + self.b[arm])

    def draw_into(self, rng: Generator, means: FloatArray) -> None:
        """Sample each arm's success probability with `rng`, and write it to `means[arm]`."""
        check_output_length(means, len(self.a))
        for arm in range(len(self.a)):
            means[arm] = rng.beta(self.a[arm], self.b[arm])

    def sample_outcome(self, arm: int, truth: FloatArray, rng: Generator) -> float:
        """Sample a reward from Bernoulli(truth[arm]) with `rng`."""
        return 1.0 if rng.random() < truth[arm] else 0.0

    def assess_into(self, query: AssessmentQuery, rng: Generator, out: Assessment) -> None:
        """Compute each offered arm's regret, gain and probability of being optimal.

        Args:
            query: The offered arms and the type of gain. With `targets_policy`, the gain is the
                posterior variance.
            rng: Unused, because the quadrature is deterministic.
            out: Output arrays, indexed by arm.
        """
        assess_arms(self, query, not query.gain_type.targets_policy, out)
        if query.gain_type.targets_policy:
            for arm in range(query.first_arm, query.stop_arm):
                mean = compute_mean(self, arm)
                out.gain[arm] = mean * (1 - mean) / (self.a[arm] + self.b[arm] + 1)

    def means_into(self, rng: Generator, out: FloatArray) -> None:
        """Write each arm's posterior mean to `out[arm]`. `rng` is unused."""
        check_output_length(out, len(self.a))
        for arm in range(len(self.a)):
            out[arm] = compute_mean(self, arm)

    def quantiles_into(self, tail: float, offered: IntArray, out: FloatArray) -> None:
        """Compute each arm's upper posterior quantile.

        Args:
            tail: Probability above the quantile, in (0, 0.5].
            offered: Indices of the arms among which a tie for the maximum must be exact.
            out: Output array, indexed by arm.
        """
        write_quantiles(self, tail, offered, out)

    def expectiles_into(self, odds: float, offered: IntArray, out: FloatArray) -> None:
        """Write each arm's expectile at these `odds` to `out`, with exact ties among `offered`."""
        write_expectiles(self, odds, offered, out)

    def find_boundary_arm(self, scores: FloatArray, offered: IntArray) -> int:
        """Return the `offered` arm with the maximum of `scores`."""
        return find_greedy_action(scores, offered)

    def lookahead_into(self, offered: IntArray, out: FloatArray) -> None:
        """Compute the expected increase in the maximum posterior mean from one observation.

        Args:
            offered: Indices of the arms to evaluate and to maximize over.
            out: Output array, indexed by arm.
        """
        last_included, first_excluded = self.find_boundary_means(offered)
        for arm in offered:
            a = self.a[arm]
            count = a + self.b[arm]
            mean = compute_mean(self, arm)
            if mean >= last_included:
                out[arm] = (1 - mean) * max(first_excluded - a / (count + 1), 0.0)
            else:
                out[arm] = mean * max((a + 1) / (count + 1) - last_included, 0.0)

    def find_boundary_means(self, offered: IntArray) -> tuple[float, float]:
        """Return the largest and the second largest mean of the `offered` arms."""
        return find_two_largest_means(self, offered)

    # The methods of the `IndependentArms` protocol.

    @property
    def is_tabulation_slow(self) -> bool:
        """True: each node takes a continued fraction."""
        return True

    def compute_mean_and_tau(self, arm: int) -> tuple[float, float]:
        """Return μ = a/(a + b) and τ = 1/(a + b) for `arm`."""
        count = self.a[arm] + self.b[arm]
        return self.a[arm] / count, 1 / count

    def compute_gain_weight(self, arm: int) -> float:
        """Return 1 for every `arm`."""
        return 1.0

    def compute_divergence(self, shift: Lanes, mean: Lanes, uses_kl: bool) -> Lanes:
        """Return the Bernoulli KL of `mean + shift` from `mean` if `uses_kl`, else `shift`²."""
        return compute_bernoulli_kl(shift, mean) if uses_kl else shift * shift

    def compute_center_and_width(self, arm: int) -> tuple[float, float]:
        """Return the Laplace approximation of the logit of Beta(a + 1, b + 1) for `arm`."""
        a, b = self.a[arm] + 1, self.b[arm] + 1
        return math.log(a / b), math.sqrt(1 / a + 1 / b)

    def compute_lower_limit(self, arm: int) -> float:
        """Return a logit below which the density of `arm` is negligible."""
        # A loose limit wastes nodes. Newton's method on the convex −ln f does not overshoot.
        a, b = self.a[arm], self.b[arm]
        z = -_compute_chernoff_bound(b, a)
        log_peak = a * math.log(a / (a + b)) + b * math.log(b / (a + b))
        for _ in range(3):
            odds = math.exp(z)
            log_peak_ratio = log_peak - a * z + (a + b) * math.log1p(odds)
            z += (log_peak_ratio - TAIL_EXPONENT) / (a - (a + b) * odds / (1 + odds))
        return z

    def compute_upper_limit(self, arm: int) -> float:
        """Return a logit above which the density of `arm` is negligible."""
        return _compute_chernoff_bound(self.a[arm], self.b[arm])

    def update_node_tables(self) -> None:
        """Evaluate the logistic function at the nodes, and invalidate every arm's tables."""
        parameters = self.grid.parameters[0]
        tables = self.tables
        for node in range(0, parameters.node_count, LANE_COUNT):
            z = parameters.center + load_lanes(self.grid.offset, node)
            x, y, log_x, log_y = compute_logistic(z)
            store_lanes(tables.x, node, x)
            store_lanes(tables.y, node, y)
            store_lanes(tables.log_x, node, log_x)
            store_lanes(tables.log_y, node, log_y)
        for arm in range(len(self.a)):
            tables.recurrence_limit[arm] = 0.0

    def compute_survival(self, arm: int, node: int) -> Lanes:
        """Return 1 − F of `arm`, on the block that starts at `node`."""
        cdf = load_lanes(self.tables.cdf, get_row_start(self.grid, arm) + node)
        return to_float32(max_lanes(1.0 - cdf, 1e-18))

    def tabulate_arm(self, arm: int) -> None:
        """Evaluate the density and the distribution function of `arm` at every node."""
        tables = self.tables
        previous = arm - 1
        if not (
            arm > 0
            and tables.recurrence_limit[previous] > 0
            and self.a[arm] == self.a[previous]
            and self.b[arm] == self.b[previous]
        ):
            _tabulate_posterior(self, arm)
            return
        # Most of a large number of arms still have their common prior.
        row_start = get_row_start(self.grid, previous)
        for node in range(0, self.grid.parameters[0].node_count, LANE_COUNT):
            density = load_lanes(tables.density, row_start + node)
            _store_posterior(self, arm, node, density, load_lanes(tables.cdf, row_start + node))
        tables.recurrence_limit[arm] = tables.recurrence_limit[previous]


class BetaSlateState(SlateMethods, BetaState):
    """The state for rounds that select several arms."""


@jit_inline
def _compute_chernoff_bound(a: float, b: float) -> float:
    """Return a logit above which the density is at most exp(−TAIL_EXPONENT) times its maximum."""
    return math.log(a / b) + math.sqrt(2 * TAIL_EXPONENT * (1 / a + 1 / b)) + TAIL_EXPONENT / b


@jit_inline
def _store_posterior(state: BetaState, arm: int, node: int, density: Lanes, cdf: Lanes) -> None:
    index = get_row_start(state.grid, arm) + node
    store_lanes(state.tables.density, index, density)
    store_lanes(state.tables.cdf, index, cdf)
    store_distribution(state.grid, arm, node, density, cdf)


@jit_kernel
def _tabulate_posterior(state: BetaState, arm: int) -> None:
    a, b = state.a[arm], state.b[arm]
    tables = state.tables
    log_beta = compute_log_beta(a, b)
    for node in range(0, state.grid.parameters[0].node_count, LANE_COUNT):
        log_x, log_y = load_lanes(tables.log_x, node), load_lanes(tables.log_y, node)
        density = exp_lanes(a * log_x + b * log_y - log_beta)
        x, y = load_lanes(tables.x, node), load_lanes(tables.y, node)
        is_upper_tail, mills_ratio = compute_mills_ratio(to_float64(a), to_float64(b), x, y)
        cdf = select_lanes(is_upper_tail, 1.0 - density * mills_ratio, density * mills_ratio)
        _store_posterior(state, arm, node, density, cdf)
    tables.recurrence_limit[arm] = math.sqrt(a) + math.sqrt(b) + 1
