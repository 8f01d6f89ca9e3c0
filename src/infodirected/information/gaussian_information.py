"""The mutual information between the optimal arm and an outcome, for independent Gaussian arms.

An outcome of arm j leaves it with a known standard deviation s′ and a random mean m. The gain is
E KL(α(m) ‖ α), which is equation 7 of Russo and Van Roy (2014) read the other way round. Another
arm i is then optimal with probability

    αᵢ(m) = ∫ hᵢ(z) G(z) Φ((z − m)/s′) dz,    for hᵢ = fᵢ/Fᵢ and G = Πₖ≠ⱼ Fₖ.

Both integrals use the trapezoid rule, in double precision because α(m) − α can be tiny.
"""

import math
from typing import Any, NamedTuple, Protocol

from infodirected.information.independent_arms import QuadratureWorkspace
from infodirected.information.quadrature_grid import MAX_NODES, write_sinh_nodes
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.memory import allocate_aligned, allocate_record
from infodirected.jit.simd import (
    LANE_COUNT,
    Lanes,
    abs_lanes,
    get_padded_length,
    load_lanes,
    reduce_any,
    reduce_sum,
    select_lanes,
    store_lanes,
    to_float64,
)
from infodirected.numerics.divergence import compute_divergence_terms
from infodirected.numerics.normal import compute_density_and_cdf
from infodirected.numerics.simd_math import max_lanes
from infodirected.utils.array_types import FloatArray, IntArray

_RADIUS = 9.0  # in standard deviations
# An arm is *sharp* above this ratio of its deviation to the noise. Its s′ is then not resolved.
_MAX_RESOLVED_RATIO = 4.0
_NEGLIGIBLE_CDF = 1e-20
_MIN_STEP_WIDTH = 1.1  # of Φ, in node spacings


class InformationWorkspace(NamedTuple):
    """Buffers for `write_mutual_information`. Classes are those of `QuadratureWorkspace`.

    Attributes:
        grid: Record of the `node_count`, the `center`, and the `first_node` at which G matters.
        offset: z − center, shape (MAX_NODES,).
        spacing: dz.
        cdf: F of each class, as packed rows.
        hazard: h·dz, in the same layout.
        others_cdf: G.
        others_density: G′·dz.
        weights: G·Φ.
        counts: Number of other arms in each class, and then 1 for arm j itself.
        reference: α of one arm, in the same order.
        probabilities: α(m), in the same order.
        totals: Its weighted sum over m.
    """

    grid: Any
    offset: FloatArray
    spacing: FloatArray
    cdf: FloatArray
    hazard: FloatArray
    others_cdf: FloatArray
    others_density: FloatArray
    weights: FloatArray
    counts: FloatArray
    reference: FloatArray
    probabilities: FloatArray
    totals: FloatArray


class GaussianArms(Protocol):
    """The fields of a Gaussian state that this module reads."""

    @property
    def mean(self) -> FloatArray: ...  # noqa: D102
    @property
    def variance(self) -> FloatArray: ...  # noqa: D102
    @property
    def noise_variance(self) -> FloatArray: ...  # noqa: D102
    @property
    def workspace(self) -> QuadratureWorkspace: ...  # noqa: D102
    @property
    def extra_workspace(self) -> InformationWorkspace: ...  # noqa: D102


def allocate_information_workspace(arm_count: int) -> InformationWorkspace:
    """Return the buffers for `arm_count` arms."""
    by_node = allocate_aligned(5, MAX_NODES)
    by_class = allocate_aligned(4, get_padded_length(arm_count + 1))
    tables = allocate_aligned(2, arm_count * MAX_NODES)
    return InformationWorkspace(
        allocate_record(node_count=0, center=0.0, first_node=0),
        *by_node[:2],
        *tables,
        *by_node[2:],
        *by_class,
    )


@jit_inline
def write_mutual_information(
    arms: GaussianArms, offered: IntArray, class_count: int, out: FloatArray
) -> None:
    """Write the gain of each `offered` arm to `out`, once `assess_arms` found `class_count`."""
    classes = arms.workspace
    _tabulate_classes(arms, offered, class_count)
    for arm in offered:
        index = classes.class_index[arm]
        if index < 0 or (class_count == 1 and classes.class_size[0] == 1):
            out[arm] = 0.0
            continue
        representative = classes.representative_arm[index]
        is_equal = arms.noise_variance[arm] == arms.noise_variance[representative]
        if arm != representative and is_equal:
            out[arm] = out[representative]
        else:
            out[arm] = _integrate_over_outcomes(arms, arm, class_count)


@jit_inline
def _get_signal_ratio(arms: GaussianArms, arm: int) -> float:
    return math.sqrt(arms.variance[arm] / arms.noise_variance[arm])


@jit_inline
def _get_required_width(arms: GaussianArms, arm: int) -> float:
    """Return s′, or the narrowest width that the grid resolves for `arm`."""
    ratio = min(_get_signal_ratio(arms, arm), _MAX_RESOLVED_RATIO)
    return math.sqrt(arms.variance[arm] / (1 + ratio * ratio))


@jit_function
def _tabulate_classes(arms: GaussianArms, offered: IntArray, class_count: int) -> None:
    """Place nodes that resolve every arm that can be optimal, and tabulate each class on them."""
    classes = arms.workspace
    workspace = arms.extra_workspace
    center = candidate_count = 0.0
    scale = math.inf
    for arm in offered:
        if classes.class_index[arm] >= 0:
            candidate_count += 1
            if 4 * _get_required_width(arms, arm) < scale:
                center, scale = arms.mean[arm], 4 * _get_required_width(arms, arm)
    lower, upper, step = 0.0, 0.0, math.inf
    # The maximum of many arms is narrower than each of them.
    relative_spacing = 0.9 / math.sqrt(1 + math.log(candidate_count))
    for arm in offered:
        if classes.class_index[arm] >= 0:
            offset, std = arms.mean[arm] - center, math.sqrt(arms.variance[arm])
            lower, upper = min(lower, offset - _RADIUS * std), max(upper, offset + _RADIUS * std)
            width = _get_required_width(arms, arm)
            step = min(step, width / math.hypot(scale, abs(offset) + 3 * std))
            if _get_signal_ratio(arms, arm) > _MAX_RESOLVED_RATIO:
                relative_spacing = min(relative_spacing, 0.2)
    u_min, u_max = math.asinh(lower / scale), math.asinh(upper / scale)
    required_count = min((u_max - u_min) / (relative_spacing * step), MAX_NODES)
    node_count = LANE_COUNT * math.ceil(required_count / LANE_COUNT)
    step = (u_max - u_min) / (node_count - 1)
    write_sinh_nodes(u_min, step, scale, node_count, workspace.offset, workspace.spacing)
    workspace.grid.node_count = node_count
    workspace.grid.center = center
    for index in range(class_count):
        inverse_std = 1 / math.sqrt(classes.tau[index])
        for node in range(0, node_count, LANE_COUNT):
            distance = load_lanes(workspace.offset, node) + (center - classes.mean[index])
            density, cdf = compute_density_and_cdf(distance * inverse_std)
            cdf = max_lanes(cdf, 1e-100)
            hazard = density * inverse_std * load_lanes(workspace.spacing, node) / cdf
            store_lanes(workspace.cdf, index * node_count + node, cdf)
            store_lanes(workspace.hazard, index * node_count + node, hazard)


@jit_function
def _integrate_over_outcomes(arms: GaussianArms, arm: int, class_count: int) -> float:
    """Return E KL(α(m) ‖ E α(m)) for `arm`."""
    workspace = arms.extra_workspace
    dominant_index = _prepare_arm(arms, arm, class_count)
    ratio = _get_signal_ratio(arms, arm)
    posterior_std = math.sqrt(arms.variance[arm] / (1 + ratio * ratio))
    shift_std = posterior_std * ratio
    mean = arms.mean[arm] - workspace.grid.center
    # The α(m) of a sharp arm varies on the scales of the other arms, which the grid resolves.
    is_sharp = ratio > _MAX_RESOLVED_RATIO
    step = 1 / math.sqrt(1 + 3 * ratio * ratio)
    # An improbable arm becomes optimal only after a rare outcome.
    alpha = workspace.reference[class_count]
    tail_quantile = math.sqrt(-2 * math.log(abs(alpha * (1 - alpha)) + 1e-12))
    radius = min(5 + tail_quantile * min(2 * ratio, 0.6), _RADIUS)
    point_count = workspace.grid.node_count if is_sharp else 2 * math.ceil(radius / step) + 1
    divergences = to_float64(0.0)
    total_weight = 0.0
    for point in range(point_count):
        y, weight, width = step * (point - point_count // 2), 1.0, posterior_std
        if is_sharp:
            y, weight = (workspace.offset[point] - mean) / shift_std, workspace.spacing[point]
            width = max(posterior_std, _MIN_STEP_WIDTH * weight)
            if abs(y) > _RADIUS:
                continue
        weight *= math.exp(-0.5 * y * y)
        total_weight += weight
        correction = 0.5 * (1 - (posterior_std / width) ** 2)
        _update_probabilities(
            workspace, class_count, dominant_index, mean + shift_std * y, width, correction
        )
        for i in range(0, class_count + 1, LANE_COUNT):
            probabilities = load_lanes(workspace.probabilities, i)
            terms = compute_divergence_terms(probabilities, load_lanes(workspace.reference, i))
            divergences += weight * load_lanes(workspace.counts, i) * terms
            total = load_lanes(workspace.totals, i) + weight * probabilities
            store_lanes(workspace.totals, i, total)
    # The reference has single precision. Subtracting the mean's divergence removes its error.
    for i in range(0, class_count + 1, LANE_COUNT):
        average = load_lanes(workspace.totals, i) / total_weight
        terms = compute_divergence_terms(average, load_lanes(workspace.reference, i))
        divergences -= total_weight * load_lanes(workspace.counts, i) * terms
    return max(reduce_sum(divergences) / total_weight, 0.0)


@jit_inline
def _prepare_arm(arms: GaussianArms, arm: int, class_count: int) -> int:
    """Write G and the reference for `arm`. Return the entry whose α is near 1, or −1."""
    classes = arms.workspace
    workspace = arms.extra_workspace
    own_class = classes.class_index[arm]
    dominant_index = -1
    for i in range(len(workspace.counts)):
        index = i if i < class_count else own_class
        count = classes.class_size[index] - (i == own_class) if i < class_count else 1.0
        workspace.counts[i] = count if i <= class_count else 0.0
        workspace.reference[i] = workspace.probabilities[i] = classes.alpha[index]
        workspace.totals[i] = 0.0
        if (
            workspace.counts[i] == 1
            and classes.class_size[index] == 1
            and classes.alpha[index] > 0.6
        ):
            dominant_index = i
    node_count = workspace.grid.node_count
    workspace.grid.first_node = 0
    for node in range(0, node_count, LANE_COUNT):
        product = to_float64(1.0)
        hazard = to_float64(0.0)
        for index in range(class_count):
            cdf = load_lanes(workspace.cdf, index * node_count + node)
            hazard += workspace.counts[index] * load_lanes(
                workspace.hazard, index * node_count + node
            )
            for _ in range(int(workspace.counts[index])):
                product = max_lanes(product * cdf, 1e-150)  # subnormal numbers are slow
        if not reduce_any(product > _NEGLIGIBLE_CDF):
            workspace.grid.first_node = node + LANE_COUNT
        store_lanes(workspace.others_cdf, node, product)
        store_lanes(
            workspace.others_density, node, select_lanes(product > 1e-150, product * hazard, 0.0)
        )
    return dominant_index


@jit_inline
def _compute_step(t: Lanes, correction: float) -> tuple[Lanes, Lanes]:
    """Return Φ and 1 − Φ at `t`, narrowed by a Hermite series to the variance 1 − 2·correction."""
    density, tail = compute_density_and_cdf(0.0 - abs_lanes(t))
    if correction:
        square = t * t
        fifth = (square - 10.0) * square + 15.0
        series = 1.0 - correction / 2 * (square - 3.0 - correction / 3 * fifth)
        tail -= correction * series * abs_lanes(t) * density
    return select_lanes(t > 0.0, 1.0 - tail, tail), select_lanes(t > 0.0, tail, 1.0 - tail)


@jit_inline
def _update_probabilities(
    workspace: InformationWorkspace,
    class_count: int,
    dominant_index: int,
    mean: float,
    width: float,
    correction: float,
) -> None:
    """Write α(m) for m = center + `mean`. Integrating by parts gives arm j's own entry."""
    node_count = workspace.grid.node_count
    first_node = max(workspace.grid.first_node, 0)
    own_probability = to_float64(0.0)
    for node in range(first_node, node_count, LANE_COUNT):
        t = (load_lanes(workspace.offset, node) - mean) * (1 / width)
        below, above = _compute_step(t, correction)
        others_cdf = load_lanes(workspace.others_cdf, node)
        store_lanes(workspace.weights, node, others_cdf * below)
        own_probability += load_lanes(workspace.others_density, node) * above
    total = workspace.probabilities[class_count] = max(reduce_sum(own_probability), 0.0)
    for index in range(class_count):
        lane_sums = to_float64(0.0)
        for node in range(first_node, node_count if workspace.counts[index] else 0, LANE_COUNT):
            hazard = load_lanes(workspace.hazard, index * node_count + node)
            lane_sums += hazard * load_lanes(workspace.weights, node)
        workspace.probabilities[index] = max(reduce_sum(lane_sums), 0.0)
        total += (
            workspace.counts[index] * workspace.probabilities[index] * (index != dominant_index)
        )
    if dominant_index >= 0:  # as a complement, its change has the relative accuracy of the others
        own_term = workspace.probabilities[class_count] if dominant_index == class_count else 0.0
        workspace.probabilities[dominant_index] = max(1 - (total - own_term), 0.0)
