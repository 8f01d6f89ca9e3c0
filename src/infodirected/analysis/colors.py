"""Assignment of distinguishable colors to any number of names."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
lazy import matplotlib as mpl
lazy from matplotlib.colors import to_hex, to_rgba_array

from infodirected.utils.array_types import FloatArray, FloatMatrix

_CHANNEL_WEIGHTS = np.array([2, 4, 3]) / 9  # weighted RGB approximates perceived distance
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])
_MIN_CYCLE_DISTANCE = 0.14  # accepts all of Matplotlib's default cycle
_LUMA_RANGE = 0.2, 0.7  # visible on light and dark backgrounds
_CHANNEL_LEVELS = np.linspace(0, 0.9, 16)


class Palette:
    """Assigns each name a color on first use, and returns the same color afterward.

    Colors come from Matplotlib's property cycle, skipping any that are very light or dark, or
    resemble a used color. After those, each is the point of an RGB grid that is farthest from all
    used colors.

    Args:
        reserved_colors: Colors that count as used from the start.
    """

    def __init__(self, reserved_colors: Iterable[str] = ()) -> None:
        self._reserved_colors = list(reserved_colors)
        self._colors: dict[str, str] = {}

    def get_color(self, name: str) -> str:
        """Return the color of `name`, as a hexadecimal string."""
        if name not in self._colors:
            self._colors[name] = _select_color([*self._reserved_colors, *self._colors.values()])
        return self._colors[name]


def _select_color(used_colors: list[str]) -> str:
    cycle: Any = mpl.rcParams["axes.prop_cycle"].by_key().get("color", [])
    for color in _filter_visible(to_rgba_array(cycle)[:, :3]):
        if _compute_min_distances(color[None], used_colors)[0] >= _MIN_CYCLE_DISTANCE:
            return to_hex(color)
    grid = _filter_visible(np.array(list(itertools.product(_CHANNEL_LEVELS, repeat=3))))
    return to_hex(grid[_compute_min_distances(grid, used_colors).argmax()])


def _filter_visible(colors: FloatMatrix) -> FloatMatrix:
    """Return the RGB rows of `colors` whose luma is within `_LUMA_RANGE`."""
    luma = colors @ _LUMA_WEIGHTS
    return colors[(luma >= _LUMA_RANGE[0]) & (luma <= _LUMA_RANGE[1])]


def _compute_min_distances(candidates: FloatMatrix, used_colors: list[str]) -> FloatArray:
    """Return the distance from each RGB row of `candidates` to the nearest of `used_colors`."""
    differences = candidates[:, None] - to_rgba_array(used_colors)[:, :3]
    return np.sqrt(differences**2 @ _CHANNEL_WEIGHTS).min(axis=1, initial=np.inf)
