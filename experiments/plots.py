"""The shared figure style, the color of each policy, and common plot elements."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import rcParams, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from infodirected.analysis.colors import Palette
from infodirected.analysis.plotting import (
    ERROR_BAND_HALF_WIDTH,
    add_legend,
    draw_error_band,
    draw_regret_curve,
    escape_label,
)
from infodirected_experiments.findings import Runs

FIGURE_WIDTH = 7.0  # inches; the printed width of a figure in the report
FOREGROUND_COLOR = "#333333"
POINT_STYLE: dict[str, Any] = {"marker": "o", "markersize": 3}
HOLLOW_STYLE: dict[str, Any] = {"markerfacecolor": "none", "markeredgewidth": 0.8}

# Policy name -> keyword arguments of `Axes.plot` that override the policy's style.
type StyleOverrides = Mapping[str, Mapping[str, Any]]

style.use(["seaborn-v0_8-paper", "seaborn-v0_8-whitegrid", "seaborn-v0_8-colorblind"])
rcParams.update(
    {
        "font.family": "DejaVu Sans",
        **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize"], 8.0),
        **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 7.5),
        **dict.fromkeys(["axes.labelpad", "xtick.major.pad", "ytick.major.pad"], 2.5),
        "axes.titlepad": 4,
        "grid.color": "#E4E4E4",
        "grid.linewidth": 0.6,
        "legend.borderaxespad": 0.1,
        "legend.borderpad": 0.2,
        "legend.columnspacing": 1.3,
        "legend.handletextpad": 0.5,
        "legend.labelspacing": 0.25,
        "lines.linewidth": 1.2,
    }
)

# Legend label and color of each policy, from the Okabe–Ito and Paul Tol palettes. Policies with
# the same color never appear in the same plot.
_POLICY_STYLES = {
    "ids": ("IDS", "#0072B2"),
    "ids_variance": ("IDS, variance gain", "#56B4E9"),
    "ids_undiscounted": ("IDS, no discount for pending outcomes", "#D55E00"),
    "conditional": ("conditional IDS", "#0072B2"),
    "contextual": ("contextual IDS", "#D55E00"),
    "conditional_about_policy": ("conditional ratio, policy target", "#56B4E9"),
    "contextual_about_action": ("marginal ratio, action target", "#CC79A7"),
    "contextual_slack": ("contextual IDS, slack α = 1/√T", "#E69F00"),
    "contextual_parameter": ("contextual IDS, target θ", "#CC79A7"),
    "ts_ucb": ("TS-UCB", "#E69F00"),
    "dense_ids": ("IDS, dense prior", "#882255"),
    "thompson": ("Thompson", "#009E73"),
    "greedy": ("greedy", "#999999"),
    "bayes_ucb": ("Bayes-UCB", "#E69F00"),
    "ucb1": ("UCB1", "#882255"),
    "ucb_tuned": ("UCB-Tuned", "#999933"),
    "moss": ("MOSS", "#332288"),
    "gp_ucb": ("GP-UCB", "#882255"),
    "gp_ucb_tuned": ("tuned GP-UCB", "#999933"),
    "knowledge_gradient": ("knowledge gradient", "#CC79A7"),
    "optimal": ("Bayes-optimal", "#000000"),
    "optimistic_gittins": ("optimistic Gittins", "#D55E00"),
    "kl_ucb": ("KL-UCB", "#44AA99"),
    "lin_ucb": ("LinUCB", "#332288"),
    "lin_ucb_unit": ("LinUCB, radius 1", "#88CCEE"),
    "frequentist_ids": ("frequentist IDS", "#AA4499"),
    "frequentist_ids_parameter": ("frequentist IDS, target θ", "#661100"),
    "frequentist_ids_unit": ("frequentist IDS, radius 1", "#DDCC77"),
    "lin_ucb_published": ("LinUCB, radius √10", "#117733"),
    "exp3g": ("Exp3.G", "#117733"),
    "exp3g_strong": ("Exp3.G, √T tuning", "#999933"),
    "exp3g_weak": ("Exp3.G, $T^{2/3}$ tuning", "#882255"),
    "explore_then_commit": ("explore then commit", "#332288"),
}
# The curves of these policies overlap another policy's curve, and would hide it if solid.
_DASHED_POLICIES = {"ids_variance", "gp_ucb_tuned"}
# One palette for the process gives a name the same color in every subplot and figure.
_USER_PALETTE = Palette([FOREGROUND_COLOR, *(color for _, color in _POLICY_STYLES.values())])


def get_style(policy: str) -> dict[str, Any]:
    """Return Matplotlib's `label`, `color` and `linestyle` for the policy named `policy`.

    A policy with no predefined style is labeled with its name as plain text, and has a color that
    no other policy has.
    """
    if policy in _POLICY_STYLES:
        label, color = _POLICY_STYLES[policy]
    else:
        name = str(policy)  # `lab.sweep` accepts any key
        label, color = escape_label(name), _USER_PALETTE.get_color(name)
    linestyle = "--" if policy in _DASHED_POLICIES else "-"
    return {"label": label, "color": color, "linestyle": linestyle}


def _override_style(policy: str, styles: StyleOverrides | None) -> dict[str, Any]:
    return {**get_style(policy), **(styles or {}).get(policy, {})}


def panels(
    columns: int = 1, rows: int = 1, height: float = 2.1, share_y: bool = False
) -> tuple[Figure, Any]:
    """Create a figure with a grid of subplots.

    Args:
        columns: Number of columns. With more than 4, the figure is wider than `FIGURE_WIDTH`,
            unless `share_y` is true.
        rows: Number of rows.
        height: Height of each row, in inches.
        share_y: Whether the subplots of a row have one y axis.

    Returns:
        The figure, and an array of axes with shape (rows, columns).
    """
    width = FIGURE_WIDTH * (1 if share_y else max(1, columns / 4))
    figure = Figure((width, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, sharey="row" if share_y else False, squeeze=False)


def draw_regret_curves(
    axes: Axes, runs: Runs, title: str = "", styles: StyleOverrides | None = None
) -> None:
    """Plot mean cumulative regret against the round number.

    Args:
        axes: Target axes.
        runs: Runs to plot, one curve each.
        title: Title of the axes.
        styles: Keyword arguments of `Axes.plot` by policy, to distinguish curves that coincide.
    """
    for run in runs:
        draw_regret_curve(axes, run.result, **_override_style(run.policy, styles))
    axes.set(xlabel="round t", title=title)


def against(
    axes: Axes,
    runs: Runs,
    label: str,
    title: str = "",
    log: bool = False,
    styles: StyleOverrides | None = None,
) -> None:
    """Plot mean final regret against a setting, with one curve per policy.

    Args:
        axes: Target axes.
        runs: Runs to plot, one point each.
        label: Name of the numeric setting on the x axis.
        title: Title of the axes.
        log: Whether the x axis is logarithmic.
        styles: As in `draw_regret_curves`.
    """
    for policy in runs.get_values("policy"):
        policy_runs = sorted(runs.filter_by(policy=policy), key=lambda run: run.labels[label])
        x, mean, stderr = np.array(
            [(run.labels[label], run.result.mean, run.result.stderr) for run in policy_runs]
        ).T
        draw_error_band(axes, x, mean, stderr, **POINT_STYLE | _override_style(policy, styles))
    axes.set(xlabel=label, ylabel="regret", title=title)
    if log:
        set_log_x_ticks(axes, runs.get_values(label))


def draw_error_bars(axes: Axes, x: Any, mean: Any, stderr: Any, **style: Any) -> None:
    """Draw points with error bars of ± 2 standard errors.

    Args:
        axes: Target axes.
        x: Horizontal coordinates, shape (points,).
        mean: Vertical coordinates, shape (points,).
        stderr: Standard error of `mean`, shape (points,).
        **style: Keyword arguments of `Axes.errorbar`.
    """
    axes.errorbar(x, mean, ERROR_BAND_HALF_WIDTH * stderr, elinewidth=0.8, **POINT_STYLE | style)


def set_log_x_ticks(axes: Axes, values: list[Any]) -> None:
    """Make the x axis of `axes` logarithmic, with ticks only at `values`."""
    axes.set_xscale("log")
    axes.set_xticks(values, [f"{value:.4g}" if value >= 1 else f"{value:.2g}" for value in values])
    axes.xaxis.set_minor_locator(NullLocator())


def set_log_y_axis(axes: Axes) -> None:
    """Make the y axis of `axes` logarithmic, with ticks at 1, 2 and 5 times each power of 10."""
    axes.set_yscale("log")
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")


def draw_reference_line(axes: Axes, x: Any, y: Any, label: str, linestyle: str = "--") -> None:
    """Draw a theoretical curve, such as a bound, in `FOREGROUND_COLOR`.

    Args:
        axes: Target axes.
        x: Horizontal coordinates, shape (points,).
        y: Vertical coordinates, shape (points,).
        label: Legend label.
        linestyle: Matplotlib line style.
    """
    axes.plot(x, y, color=FOREGROUND_COLOR, linestyle=linestyle, linewidth=1, label=label)


def draw_regret_bars(axes: Axes, runs: Runs, label: str, title: str = "") -> None:
    """Draw a grouped bar chart of mean final regret, with error bars of ± 2 standard errors.

    Args:
        axes: Target axes.
        runs: Exactly one run per policy and value of `label`.
        label: Name of the setting whose values define the groups.
        title: Title of the axes.
    """
    groups = runs.get_values(label)
    policies = runs.get_values("policy")
    width = 0.8 / len(policies)
    for index, policy in enumerate(policies):
        results = [runs.one(policy=policy, **{label: group}) for group in groups]
        x = np.arange(len(groups)) + width * (index + 0.5) - 0.4
        margins = [ERROR_BAND_HALF_WIDTH * result.stderr for result in results]
        axes.bar(x, [result.mean for result in results], width, yerr=margins, **get_style(policy))
    axes.set_xticks(range(len(groups)), groups)
    axes.set(xlabel=label, ylabel="regret", title=title)
    axes.grid(axis="x", visible=False)


def with_legend(figure: Figure, columns: int = 4) -> Figure:
    """Add one legend below the subplots, with one entry per distinct label.

    A y label that repeats the label of the subplot to its left is removed.

    Args:
        figure: Figure to modify.
        columns: Number of legend columns.

    Returns:
        The same figure.
    """
    for left, right in reversed(list(itertools.pairwise(figure.axes))):
        spec = right.get_subplotspec()
        if spec and not spec.is_first_col() and right.get_ylabel() == left.get_ylabel():
            right.set_ylabel("")
    add_legend(figure, figure.axes, loc="outside lower center", ncols=columns, frameon=False)
    return figure
