"""An adaptive quadrature grid for a set of independent arms.

The nodes are z = center + scale·sinh(u), at evenly spaced u. They are densest at the narrowest arm
that can be optimal, and their spacing grows geometrically. About a hundred nodes therefore cover
arms whose widths differ by orders of magnitude, and the trapezoid rule in u converges
exponentially.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from infodirected.jit.decorators import jit_inline, jit_kernel
from infodirected.jit.memory import allocate_aligned
from infodirected.jit.simd import (
    LANE_COUNT,
    LANE_INDICES,
    Lanes,
    load_lanes,
    select_lanes,
    store_lanes,
    to_float32,
)
from infodirected.numerics.simd_math import exp_lanes, max_lanes
from infodirected.utils.array_types import FloatArray, IntArray

TAIL_EXPONENT = 41.0  # tails with a probability below about exp(−TAIL_EXPONENT) are truncated
MAX_ARMS = 10_000
MAX_NODES = 2064
_MAX_SHARED_NODES = 1024  # beyond this, a new grid for each subset costs less
# Node spacing within two widths of an arm's center, as a multiple of that width.
_NEW_GRID_SPACING = 0.5
_MAX_GRID_SPACING = 1.0
_GRID_PARAMETERS_DTYPE = np.dtype(
    [
        ("node_count", "i8"),
        ("center", "f8"),
        ("scale", "f8"),
        ("step", "f8"),
        ("lower_limit", "f8"),
        ("upper_limit", "f8"),
    ]
)


class QuadratureGrid(NamedTuple):
    """Quadrature nodes, and each arm's distribution tabulated at them.

    Attributes:
        parameters: One record with the `node_count` (a multiple of `LANE_COUNT`), the `center` and
            `scale` of the sinh map, the `step` in u, and the `lower_limit` and `upper_limit` in z.
        offset: z − center, of shape (MAX_NODES,).
        spacing: The quadrature weight dz, of shape (MAX_NODES,).
        cdf: The distribution function F, as a float32 table. See `get_row_start`.
        hazard: The weighted reversed hazard rate dz·f/F, with the type and shape of `cdf`.
    """

    parameters: np.ndarray
    offset: FloatArray
    spacing: FloatArray
    cdf: np.ndarray
    hazard: np.ndarray


class TabulatedArms(Protocol):
    """A belief state whose arms can be tabulated on a `QuadratureGrid`.

    Centers, widths, limits and densities refer to the integration coordinate z.
    """

    @property
    def grid(self) -> QuadratureGrid:
        """The grid that stores the tabulated distributions."""

    def compute_center_and_width(self, arm: int) -> tuple[float, float]:
        """Return the location and the length scale of the curvature of the density of `arm`."""

    def compute_lower_limit(self, arm: int) -> float:
        """Return a point below which `arm` has a probability of about exp(−TAIL_EXPONENT)."""

    def compute_upper_limit(self, arm: int) -> float:
        """Return a point above which `arm` has a probability of about exp(−TAIL_EXPONENT)."""

    def update_node_tables(self) -> None:
        """Recompute any values that depend only on the nodes, after the grid is rebuilt."""

    def tabulate_arm(self, arm: int) -> None:
        """Call `store_distribution` for `arm` on every block of `LANE_COUNT` nodes."""


def allocate_grid(arm_count: int) -> QuadratureGrid:
    """Return a grid for `arm_count` arms that has no nodes until `build_grid` is called."""
    return QuadratureGrid(
        parameters=np.zeros(1, _GRID_PARAMETERS_DTYPE),
        offset=allocate_aligned(MAX_NODES),
        spacing=allocate_aligned(MAX_NODES),
        cdf=allocate_aligned(arm_count * MAX_NODES, dtype=np.float32),
        hazard=allocate_aligned(arm_count * MAX_NODES, dtype=np.float32),
    )


@jit_inline
def get_row_start(grid: QuadratureGrid, arm: int) -> int:
    """Return the index of the first node of `arm` in a table of capacity arm_count·MAX_NODES.

    Rows have the current length of `grid`, so the unused capacity is never paged in.
    """
    return arm * int(grid.parameters[0].node_count)


@jit_inline
def store_distribution(
    grid: QuadratureGrid, arm: int, node: int, density: Lanes, cdf: Lanes
) -> None:
    """Store the distribution of one arm at a block of `LANE_COUNT` nodes.

    Args:
        grid: The grid whose `cdf` and `hazard` are written.
        arm: Index of the arm.
        node: Index of the first node of the block.
        density: The density f at these nodes.
        cdf: The distribution function F at these nodes.
    """
    # The thresholds keep subnormal numbers, which are slow, out of every later product.
    clamped_cdf = max_lanes(to_float32(cdf), 1e-18)
    hazard = to_float32(density * load_lanes(grid.spacing, node)) / clamped_cdf
    index = get_row_start(grid, arm) + node
    store_lanes(grid.cdf, index, clamped_cdf)
    store_lanes(grid.hazard, index, select_lanes(hazard > 1e-18, hazard, 0.0))


@jit_inline
def compute_required_step(parameters: Any, center: float, width: float) -> float:
    """Return the step in u at which `parameters` resolves `width`, within `center` ± 2·width."""
    if center + 2 * width < parameters.lower_limit:
        return math.inf
    left_offset = max(center - 2 * width, parameters.lower_limit) - parameters.center
    max_distance = max(abs(left_offset), abs(center + 2 * width - parameters.center))
    return width / math.sqrt(parameters.scale**2 + max_distance**2)


@jit_inline
def is_grid_valid(arms: TabulatedArms, arm: int) -> bool:
    """Return whether the range and the resolution of the grid suffice after an update.

    Args:
        arms: A state whose grid has been built.
        arm: Index of the updated arm.
    """
    parameters = arms.grid.parameters[0]
    center, width = arms.compute_center_and_width(arm)
    max_step = _MAX_GRID_SPACING * compute_required_step(parameters, center, width)
    return parameters.step <= max_step and arms.compute_upper_limit(arm) <= parameters.upper_limit


@jit_kernel
def build_grid(
    arms: TabulatedArms, offered: IntArray, refinement: float, covers_subsets: bool
) -> bool:
    """Compute the nodes for the `offered` arms, and tabulate those arms.

    Args:
        arms: The state whose grid is overwritten.
        offered: Indices of the arms to cover.
        refinement: Multiplier of the default node count. The count is capped at `MAX_NODES`.
        covers_subsets: Whether the grid must also suit every subset of `offered`.

    Returns:
        False, with nothing tabulated, if covering the subsets would take too many nodes.
    """
    grid = arms.grid
    parameters = grid.parameters[0]
    # Below the maximum of the lower limits, the product of the distribution functions vanishes.
    select_sign = -1.0 if covers_subsets else 1.0
    signed_lower_limit = parameters.upper_limit = -math.inf
    for arm in offered:
        signed_lower_limit = max(signed_lower_limit, select_sign * arms.compute_lower_limit(arm))
        parameters.upper_limit = max(parameters.upper_limit, arms.compute_upper_limit(arm))
    parameters.lower_limit = select_sign * signed_lower_limit
    parameters.scale = math.inf
    for arm in offered:
        center, width = arms.compute_center_and_width(arm)
        if center + 2 * width >= parameters.lower_limit and 4 * width < parameters.scale:
            parameters.center = center
            parameters.scale = 4 * width
    required_step = math.inf
    for arm in offered:
        center, width = arms.compute_center_and_width(arm)
        required_step = min(required_step, compute_required_step(parameters, center, width))
    u_min, u_max, block_count = measure_grid(parameters, required_step, refinement)
    if covers_subsets and block_count * LANE_COUNT > _MAX_SHARED_NODES:
        return False
    tabulate_grid(arms, offered, u_min, u_max, block_count)
    return True


@jit_inline
def measure_grid(
    parameters: Any, required_step: float, refinement: float
) -> tuple[float, float, float]:
    """Return the range of u for `parameters`, and its blocks at `required_step` / `refinement`."""
    # The margins keep the grid valid under small changes of the posteriors.
    u_min = math.asinh((parameters.lower_limit - parameters.center) / parameters.scale - 0.25)
    u_max = math.asinh((parameters.upper_limit - parameters.center) / parameters.scale + 0.25) + 0.2
    return (
        u_min,
        u_max,
        (u_max - u_min) * refinement / (_NEW_GRID_SPACING * required_step * LANE_COUNT),
    )


@jit_inline
def tabulate_grid(
    arms: TabulatedArms, offered: IntArray, u_min: float, u_max: float, block_count: float
) -> None:
    """Place `block_count` blocks from `u_min` to `u_max`, and tabulate `offered` of `arms`."""
    grid = arms.grid
    parameters = grid.parameters[0]
    scale = parameters.scale
    parameters.node_count = LANE_COUNT * math.ceil(min(block_count, MAX_NODES / LANE_COUNT))
    parameters.step = (u_max - u_min) / (parameters.node_count - 1)
    parameters.upper_limit = parameters.center + scale * math.sinh(u_max)
    write_sinh_nodes(
        u_min, parameters.step, scale, parameters.node_count, grid.offset, grid.spacing
    )
    arms.update_node_tables()
    for arm in offered:
        arms.tabulate_arm(arm)


@jit_inline
def write_sinh_nodes(
    u_min: float, step: float, scale: float, count: int, offset: FloatArray, spacing: FloatArray
) -> None:
    """Write `offset` = `scale`·sinh(u) and its `spacing`, for `count` u from `u_min` by `step`."""
    for node in range(0, count, LANE_COUNT):
        half_exp = 0.5 * exp_lanes(u_min + step * (node + load_lanes(LANE_INDICES, 0)))
        half_inverse_exp = 0.25 / half_exp
        store_lanes(offset, node, scale * (half_exp - half_inverse_exp))
        store_lanes(spacing, node, scale * step * (half_exp + half_inverse_exp))
