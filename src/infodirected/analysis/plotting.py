"""Regret curves with error bands, and legends that display names as plain text."""

from collections.abc import Iterable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from infodirected.analysis.colors import Palette
from infodirected.core.result import Result, compute_standard_error
from infodirected.utils.validation import check_argument

ERROR_BAND_HALF_WIDTH = 2  # in standard errors
_ESCAPE_PREFIX = "\N{ZERO WIDTH SPACE}"
_figure_palettes: WeakKeyDictionary[Figure, Palette] = WeakKeyDictionary()


def plot_regret_curves(results: Mapping[str, Result], axes: Axes | None) -> Axes:
    """Plot `results`, by policy name, on `axes` or a new figure, and return the axes.

    Raises:
        ValueError: If `axes` is neither None nor a Matplotlib `Axes`.
    """
    if axes is None:
        _, axes = plt.subplots(layout="constrained")
    check_argument(
        isinstance(axes, Axes), f"axes must be one Matplotlib Axes; got {type(axes).__name__}"
    )
    figure: Any = axes.get_figure(root=True)
    palette = _figure_palettes.setdefault(figure, Palette())
    for name, result in results.items():
        draw_regret_curve(axes, result, label=escape_label(name), color=palette.get_color(name))
    add_legend(axes, [axes])
    return axes


def draw_regret_curve(axes: Axes, result: Result, **style: Any) -> None:
    """Plot mean cumulative regret against the round number, with an error band.

    Args:
        axes: Target axes, whose axis labels are set.
        result: The trials to average.
        **style: Keyword arguments of `Axes.plot`.
    """
    if len(result.times) == 1:  # a line through one point is invisible
        style.setdefault("marker", "o")
    curves = result.curves
    draw_error_band(axes, result.times, curves.mean(0), compute_standard_error(curves), **style)
    axes.set(xlabel="round", ylabel="regret")


def draw_error_band(
    axes: Axes, x: ArrayLike, mean: ArrayLike, standard_error: ArrayLike, **style: Any
) -> None:
    """Draw a line with a band of ± 2 standard errors.

    Args:
        axes: Target axes.
        x: Horizontal coordinates, shape (points,).
        mean: Vertical coordinates, shape (points,).
        standard_error: Standard error of `mean`, shape (points,).
        **style: Keyword arguments of `Axes.plot`.
    """
    mean = np.asarray(mean)
    margin = ERROR_BAND_HALF_WIDTH * np.asarray(standard_error)
    (line,) = axes.plot(x, mean, **style)
    axes.fill_between(x, mean - margin, mean + margin, color=line.get_color(), alpha=0.2, lw=0)


def escape_label(name: str) -> str:
    """Return an artist label that any legend displays as `name`.

    Matplotlib omits a label that starts with an underscore, and parses `$...$` as mathematics.
    """
    needs_escape = name.startswith(("_", _ESCAPE_PREFIX)) or "$" in name
    return _ESCAPE_PREFIX + name.replace("$", r"\$") if needs_escape else name


def add_legend(parent: Axes | Figure, source_axes: Iterable[Axes], **options: Any) -> None:
    """Add a legend with one entry per distinct label.

    Args:
        parent: Owner of the legend.
        source_axes: Axes whose labeled artists are listed.
        **options: Keyword arguments of `parent.legend`.
    """
    handles_by_label: dict[str, Any] = {}
    for axes in source_axes:
        handles, labels = axes.get_legend_handles_labels()
        handles_by_label |= zip(labels, handles, strict=True)
    legend = parent.legend(list(handles_by_label.values()), list(handles_by_label), **options)
    for text in legend.get_texts():
        # Restoring the name makes the text independent of the `text.*` settings of rcParams.
        if (label := text.get_text()).startswith(_ESCAPE_PREFIX):
            name = label.removeprefix(_ESCAPE_PREFIX).replace(r"\$", "$")
            text.set(text=name, parse_math=False, usetex=False)
