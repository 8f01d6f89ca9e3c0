"""Algorithm 2 of Russo and Van Roy (2014), for any family of independent arms.

Let hⱼ = fⱼ/Fⱼ and F̄ = ∏Fⱼ. Arm i is optimal with probability αᵢ = ∫hᵢF̄. Let μⱼ be the posterior
mean of arm j, and Mᵢⱼ its conditional mean given that arm i is optimal. Stein's identity expresses
all Mᵢⱼ through one symmetric Gram matrix Gᵢⱼ = ∫hᵢhⱼF̄:

    αᵢ(Mᵢⱼ − μⱼ) = −τⱼGᵢⱼ  for i ≠ j,        αⱼ(Mⱼⱼ − μⱼ) = τⱼ Σᵢ≠ⱼ Gᵢⱼ,

where τ is the variance of a Gaussian arm, or 1/(a + b) for a Beta arm in logit coordinates.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from infodirected.core.assessment import Assessment, AssessmentQuery
from infodirected.information.quadrature_grid import (
    MAX_NODES,
    QuadratureGrid,
    TabulatedArms,
    build_grid,
    get_row_start,
)
from infodirected.jit.decorators import jit_inline
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import (
    LANE_COUNT,
    LANE_INDICES,
    Lanes,
    abs_lanes,
    get_padded_length,
    load_lanes,
    reduce_any,
    reduce_sum,
    select_lanes,
    store_lanes,
    to_float32,
    to_float64,
)
from infodirected.numerics.vectors import compute_dot_product
from infodirected.utils.array_types import FloatArray, IntArray
from infodirected.utils.validation import make_read_only

# The trapezoid rule's aliasing error is the integrand's spectrum at one cycle per node. That is at
# most about the square of the spectrum at 7/16 cycles per node, which the nodes can measure.
_PHASES = 2 * np.pi * 7 / LANE_COUNT * np.arange(LANE_COUNT)
_COSINES = make_read_only(np.cos(_PHASES, dtype=np.float32))
_SINES = make_read_only(np.sin(_PHASES, dtype=np.float32))
_NEW_GRID_ALIASING_TOLERANCE = 1.5e-3
_REUSED_GRID_ALIASING_TOLERANCE = 4e-3
_ALL_SUBSETS = 2**62  # the `grid_context` of a grid that suits every action set
_MAX_SHARING_RATIO = 8  # of all arms to available arms
_PRUNING_THRESHOLD = 1e-9  # relative to the maximum over all arms but the most probable one


class QuadratureWorkspace(NamedTuple):
    """Buffers that `assess_arms` overwrites.

    Arms with identical posteriors form an equivalence class. Arrays that are indexed by class are
    padded for vector loads.

    Attributes:
        all_arms: The indices of all arms.
        max_cdf: F̄, the distribution function of the maximum, as float32 of shape (MAX_NODES,).
        gram_weights: F̄·scale/dz, with the type and shape of `max_cdf`.
        weighted_hazard: `gram_weights` times one arm's row of `grid.hazard`.
        gram: G·scale for each pair of classes, as float32. A diagonal entry refers to two distinct
            arms of one class.
        class_index: The class of each arm, or −1 for a pruned arm, of shape (arm_count,).
        representative_arm: One arm of each class.
        class_size: The number of arms in each class.
        alpha: α of one arm of each class, before normalization.
        mean: μ of each class.
        tau: τ of each class.
        weighted_shift: αⱼ(Mⱼⱼ − μⱼ) of each class j.
        unweighted_gain: The gain of each class, before multiplication by its gain weight.
    """

    all_arms: IntArray
    max_cdf: np.ndarray
    gram_weights: np.ndarray
    weighted_hazard: np.ndarray
    gram: np.ndarray
    class_index: IntArray
    representative_arm: IntArray
    class_size: FloatArray
    alpha: FloatArray
    mean: FloatArray
    tau: FloatArray
    weighted_shift: FloatArray
    unweighted_gain: FloatArray


class IndependentArms(TabulatedArms, Protocol):
    """A belief state that `assess_arms` can integrate."""

    @property
    def grid_context(self) -> IntArray:
        """The context that the grid suits, −1 for none or `_ALL_SUBSETS`, shape (1,)."""

    @property
    def workspace(self) -> QuadratureWorkspace:
        """The buffers of the quadrature."""

    @property
    def is_tabulation_slow(self) -> bool:
        """Whether `tabulate_arm` costs much more than integrating does."""

    def compute_mean_and_tau(self, arm: int) -> tuple[float, float]:
        """Return the posterior mean μ of `arm` and its coefficient τ in Stein's identity."""

    def compute_gain_weight(self, arm: int) -> float:
        """Return the factor that converts the expected divergence of `arm` to its gain."""

    def compute_divergence(self, shift: Lanes, mean: Lanes, uses_kl: bool) -> Lanes:
        """Return the divergence of `mean + shift` from `mean`: KL if `uses_kl`, else `shift`²."""


def allocate_workspace(arm_count: int) -> QuadratureWorkspace:
    """Return the buffers that `assess_arms` needs for `arm_count` arms."""
    capacity = get_padded_length(arm_count)
    return QuadratureWorkspace(
        all_arms=np.arange(arm_count),
        max_cdf=allocate_aligned(MAX_NODES, dtype=np.float32),
        gram_weights=allocate_aligned(MAX_NODES, dtype=np.float32),
        weighted_hazard=allocate_aligned(MAX_NODES, dtype=np.float32),
        gram=allocate_aligned(arm_count, capacity, dtype=np.float32),
        class_index=np.zeros(arm_count, np.int64),
        representative_arm=np.zeros(arm_count, np.int64),
        class_size=allocate_aligned(capacity),
        alpha=allocate_aligned(capacity),
        mean=allocate_aligned(capacity),
        tau=allocate_aligned(capacity),
        weighted_shift=allocate_aligned(capacity),
        unweighted_gain=allocate_aligned(capacity),
    )


@jit_inline
def assess_arms(
    arms: IndependentArms, query: AssessmentQuery, needs_gain: bool, out: Assessment
) -> int:
    """Compute each offered arm's regret, gain and probability of being optimal.

    The grid is rebuilt if it is not valid for `query.context`, and refined until the aliasing
    estimate is within tolerance or the refinement reaches its limit.

    Args:
        arms: The belief state. Its grid, workspace and `grid_context` are overwritten.
        query: The offered arms and the type of gain.
        needs_gain: If not, `out.gain` is undefined, and the cost is linear in the class count.
        out: Output arrays, indexed by arm.

    Returns:
        The number of classes in the workspace.
    """
    grid = arms.grid
    workspace = arms.workspace
    offered = query.offered
    grid_context = arms.grid_context[0]
    is_tabulated = grid_context == _ALL_SUBSETS or (
        grid_context == query.context and not query.is_restricted
    )
    # Where tabulating is slow, one grid for all arms serves action sets that change.
    all_arms = workspace.all_arms
    covers_subsets = arms.is_tabulation_slow and len(offered) < len(
        all_arms
    ) <= _MAX_SHARING_RATIO * len(offered)
    refinement = 0.0  # 0 while the existing grid is reused
    while True:
        if is_tabulated:
            aliasing = _tabulate_max_cdf(grid, workspace, offered)
            if aliasing <= (
                _NEW_GRID_ALIASING_TOLERANCE if refinement else _REUSED_GRID_ALIASING_TOLERANCE
            ):
                break
            if refinement and (grid.parameters[0].node_count == MAX_NODES or refinement > 64):
                break
        refinement = 1.5 * refinement if refinement else 1.0
        is_tabulated = build_grid(
            arms, all_arms if covers_subsets else offered, refinement, covers_subsets
        )
        if not is_tabulated:
            covers_subsets, refinement = False, 0.0
        elif covers_subsets:
            arms.grid_context[0] = _ALL_SUBSETS
        else:
            arms.grid_context[0] = -1 if query.is_restricted else query.context

    # Skip the leading blocks of nodes, in which F̄ is negligible.
    first_node = 0
    while (
        first_node + LANE_COUNT < grid.parameters[0].node_count
        and workspace.max_cdf[first_node + LANE_COUNT] < 1e-20
    ):
        first_node += LANE_COUNT
    class_count = _group_candidate_arms(arms, query.offered, first_node, out.p_best)
    if needs_gain:
        _compute_gram_matrix(grid, workspace, class_count, first_node)
        total_shift = _compute_class_gains(arms, class_count, query.gain_type.uses_kl)
    else:
        total_shift = _compute_total_shift(grid, workspace, class_count, first_node)
    _write_assessment(arms, query, class_count, total_shift, out)
    return class_count


@jit_inline
def _tabulate_max_cdf(
    grid: QuadratureGrid, workspace: QuadratureWorkspace, offered: IntArray
) -> float:
    """Tabulate F̄; return the aliasing estimate of ΣᵢⱼhᵢhⱼF̄, or inf if the grid truncates F̄."""
    parameters = grid.parameters[0]
    lane_sums = to_float32(0.0)
    for node in range(0, parameters.node_count, LANE_COUNT):
        max_cdf = to_float32(1.0)
        hazard_sum = to_float32(0.0)
        pairwise_sum = to_float32(0.0)
        for arm in offered:
            index = get_row_start(grid, arm) + node
            hazard = load_lanes(grid.hazard, index)
            pairwise_sum += hazard * hazard_sum
            hazard_sum += hazard
            max_cdf *= load_lanes(grid.cdf, index)
        max_cdf = select_lanes(max_cdf > 1e-30, max_cdf, 0.0)
        lane_sums += max_cdf * pairwise_sum
        store_lanes(workspace.max_cdf, node, max_cdf)
        spacing = to_float32(load_lanes(grid.spacing, node) * (1 / parameters.scale))
        store_lanes(workspace.gram_weights, node, max_cdf / spacing)
    if workspace.max_cdf[0] > 1e-7 * reduce_sum(lane_sums) + 1e-16:
        return math.inf
    return estimate_aliasing(lane_sums)


@jit_inline
def estimate_aliasing(lane_sums: Lanes) -> float:
    """Return an integrand's relative spectrum near the Nyquist frequency, from its `lane_sums`."""
    total = reduce_sum(lane_sums)
    real = reduce_sum(lane_sums * load_lanes(_COSINES, 0))
    imaginary = reduce_sum(lane_sums * load_lanes(_SINES, 0))
    return math.sqrt(float(real) ** 2 + float(imaginary) ** 2) / (total + 1e-13)


@jit_inline
def _integrate_hazard(
    grid: QuadratureGrid, weights: np.ndarray, arm: int, first_node: int
) -> float:
    """Return the dot product of `weights` and the hazards of `arm`, from `first_node`."""
    row_start = get_row_start(grid, arm)
    lane_sums = to_float32(0.0)
    for node in range(first_node, grid.parameters[0].node_count, LANE_COUNT):
        lane_sums += load_lanes(weights, node) * load_lanes(grid.hazard, row_start + node)
    return reduce_sum(lane_sums)


@jit_inline
def _estimate_gain(arms: IndependentArms, arm: int, alpha: float) -> float:
    """Return α·τ·weight, the order of magnitude of the gain of `arm`."""
    _, tau = arms.compute_mean_and_tau(arm)
    return alpha * tau * arms.compute_gain_weight(arm)


@jit_inline
def _group_candidate_arms(
    arms: IndependentArms, offered: IntArray, first_node: int, alpha: FloatArray
) -> int:
    """Write `alpha`, prune negligible arms, group the rest, and return the class count.

    Grouping identical posteriors saves time, and makes their results exactly equal.
    """
    workspace = arms.workspace
    most_probable_arm = offered[0]
    for arm in offered:
        alpha[arm] = _integrate_hazard(arms.grid, workspace.max_cdf, arm, first_node)
        if alpha[arm] > alpha[most_probable_arm]:
            most_probable_arm = arm
    # An improbable arm is still a candidate if it is much wider than the probable ones.
    max_alpha = max_gain = 0.0
    for arm in offered:
        if arm != most_probable_arm:
            max_alpha = max(max_alpha, alpha[arm])
            max_gain = max(max_gain, _estimate_gain(arms, arm, alpha[arm]))

    class_count = 0
    for arm in offered:
        workspace.class_index[arm] = -1
        is_candidate = (
            alpha[arm] > _PRUNING_THRESHOLD * max_alpha
            or _estimate_gain(arms, arm, alpha[arm]) > _PRUNING_THRESHOLD * max_gain
        )
        if arm != most_probable_arm and not (is_candidate and alpha[arm] > 1e-30):
            continue
        mean, tau = arms.compute_mean_and_tau(arm)
        index = 0
        while index + LANE_COUNT <= class_count and not reduce_any(
            abs_lanes(load_lanes(workspace.mean, index) - mean) < 1e-300
        ):
            index += LANE_COUNT
        while index < class_count and (
            workspace.mean[index] != mean or workspace.tau[index] != tau
        ):
            index += 1
        if index == class_count:
            class_count += 1
            workspace.representative_arm[index] = arm
            workspace.class_size[index] = 0
            workspace.alpha[index] = alpha[arm]
            workspace.mean[index] = mean
            workspace.tau[index] = tau
        workspace.class_size[index] += 1
        workspace.class_index[arm] = index
    return class_count


@jit_inline
def _compute_gram_matrix(
    grid: QuadratureGrid, workspace: QuadratureWorkspace, class_count: int, first_node: int
) -> None:
    gram = workspace.gram
    weighted_hazard = workspace.weighted_hazard
    for i in range(class_count):
        arm = workspace.representative_arm[i]
        row_start = get_row_start(grid, arm)
        for node in range(first_node, grid.parameters[0].node_count, LANE_COUNT):
            weights = load_lanes(workspace.gram_weights, node)
            store_lanes(weighted_hazard, node, weights * load_lanes(grid.hazard, row_start + node))
        if workspace.class_size[i] > 1:
            gram[i, i] = _integrate_hazard(grid, weighted_hazard, arm, first_node)
        else:
            gram[i, i] = 0.0
        for j in range(i):
            other_arm = workspace.representative_arm[j]
            gram[i, j] = gram[j, i] = _integrate_hazard(
                grid, weighted_hazard, other_arm, first_node
            )


@jit_inline
def _compute_total_shift(
    grid: QuadratureGrid, workspace: QuadratureWorkspace, class_count: int, first_node: int
) -> float:
    """Return Σⱼ αⱼ(Mⱼⱼ − μⱼ) = Σᵢ<ⱼ (τᵢ + τⱼ) ∫hᵢhⱼF̄ by running sums, with no Gram matrix."""
    parameters = grid.parameters[0]
    lane_sums = to_float64(0.0)
    for node in range(first_node, parameters.node_count, LANE_COUNT):
        hazard_sum = weighted_sum = pair_sum = to_float64(0.0)
        for j in range(class_count):
            index = get_row_start(grid, workspace.representative_arm[j]) + node
            hazard = to_float64(load_lanes(grid.hazard, index))
            size, tau = workspace.class_size[j], workspace.tau[j]
            pair_sum += size * hazard * (tau * (hazard_sum + (size - 1) * hazard) + weighted_sum)
            hazard_sum += size * hazard
            weighted_sum += size * tau * hazard
        lane_sums += pair_sum * to_float64(load_lanes(workspace.gram_weights, node))
    return reduce_sum(lane_sums) / parameters.scale


@jit_inline
def _compute_class_gains(arms: IndependentArms, class_count: int, uses_kl: bool) -> float:
    """Compute gⱼ = Σᵢ αᵢ·divergence(Mᵢⱼ, μⱼ) for each class j, and return Σⱼ αⱼ(Mⱼⱼ − μⱼ)."""
    workspace = arms.workspace
    inverse_scale = 1 / arms.grid.parameters[0].scale
    for j in range(0, class_count, LANE_COUNT):
        mean = load_lanes(workspace.mean, j)
        tau = load_lanes(workspace.tau, j) * inverse_scale
        class_indices = load_lanes(LANE_INDICES, 0) + j
        weighted_shift = to_float64(0.0)
        gain = to_float64(0.0)
        for i in range(class_count):
            alpha_i = workspace.alpha[i]
            tau_gram = tau * load_lanes(workspace.gram, (i, j))
            is_same_class = abs_lanes(class_indices - i) < 0.5
            competitor_count = workspace.class_size[i] - select_lanes(
                is_same_class, to_float64(1.0), 0.0
            )
            weighted_shift += competitor_count * tau_gram
            shift = tau_gram * (-1 / alpha_i)
            gain += competitor_count * alpha_i * arms.compute_divergence(shift, mean, uses_kl)
        alpha_j = load_lanes(workspace.alpha, j)
        store_lanes(workspace.weighted_shift, j, weighted_shift)
        gain += alpha_j * arms.compute_divergence(weighted_shift / alpha_j, mean, uses_kl)
        store_lanes(workspace.unweighted_gain, j, gain)
    return compute_dot_product(workspace.class_size[:class_count], workspace.weighted_shift)


@jit_inline
def _write_assessment(
    arms: IndependentArms,
    query: AssessmentQuery,
    class_count: int,
    total_shift: float,
    out: Assessment,
) -> None:
    workspace = arms.workspace
    max_mean = -math.inf
    for arm in query.offered:
        max_mean = max(max_mean, compute_mean(arms, arm))
    # The greedy arm's regret E[max] − max_mean, as a sum of terms that all vanish with the α of
    # its competitors.
    greedy_regret, alpha_sum = total_shift, 0.0
    for index in range(class_count):
        class_size = workspace.class_size[index]
        alpha = workspace.alpha[index]
        greedy_regret += class_size * alpha * (workspace.mean[index] - max_mean)
        alpha_sum += class_size * alpha
    for arm in range(query.first_arm, query.stop_arm):
        out.gain[arm] = 0.0
    for arm in query.offered:
        index = workspace.class_index[arm]
        out.regret[arm] = max(greedy_regret, 0.0) + (max_mean - compute_mean(arms, arm))
        if index >= 0:
            gain = max(workspace.unweighted_gain[index], 0.0)
            out.gain[arm] = gain * arms.compute_gain_weight(arm)
            out.p_best[arm] = workspace.alpha[index] / alpha_sum
        else:
            out.p_best[arm] = 0.0


@jit_inline
def write_conditional_shifts(
    arms: IndependentArms, offered: IntArray, optimal_arm: int, out: FloatArray
) -> None:
    """Write Mᵢⱼ − μⱼ to `out[j]`, for each unpruned `offered` arm j of `arms`.

    Arm i is `optimal_arm`. The call must follow `assess_arms`, which must not have pruned it.
    """
    workspace = arms.workspace
    i = workspace.class_index[optimal_arm]
    scale = -1 / (workspace.alpha[i] * arms.grid.parameters[0].scale)
    for arm in offered:
        j = workspace.class_index[arm]
        if j >= 0:
            out[arm] = scale * workspace.tau[j] * workspace.gram[i, j]
    out[optimal_arm] = workspace.weighted_shift[i] / workspace.alpha[i]


@jit_inline
def compute_mean(arms: IndependentArms, arm: int) -> float:
    """Return the posterior mean of `arm` in the state `arms`."""
    mean, _ = arms.compute_mean_and_tau(arm)
    return mean


@jit_inline
def find_two_largest_means(arms: IndependentArms, offered: IntArray) -> tuple[float, float]:
    """Return the largest and the second largest posterior mean.

    Args:
        arms: The belief state.
        offered: Indices of the arms to compare. With one arm, the second result is −inf.
    """
    largest = second_largest = -math.inf
    for arm in offered:
        mean = compute_mean(arms, arm)
        second_largest = max(second_largest, min(largest, mean))
        largest = max(largest, mean)
    return largest, second_largest
