import io
import itertools
import math
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from cases import assert_close
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

import infodirected as ids
from infodirected_experiments import plots
from infodirected_experiments.findings import Run, Runs

# The means are (2, 5), and the standard errors are (1, 2).
RESULT = ids.Result(np.array([5, 10]), np.array([[1.0, 3.0], [3.0, 7.0]]))
SPECIAL_NAMES = ["_private", "$5 or $10", r"$\undefined$", r"a\$b", "x_1"]


def build_comparison(names):
    return ids.Comparison(dict.fromkeys(names, RESULT))


def build_runs(names):
    return Runs(Run(name, {"k": 2}, RESULT) for name in names)


def get_line_colors(axes):
    return {line.get_label(): to_hex(line.get_color()) for line in axes.lines}


def compute_min_distance(colors):
    return min(itertools.starmap(math.dist, itertools.combinations(map(to_rgb, colors), 2)))


def render_texts(figure):
    """Return the text elements of `figure` as SVG. Mathematics is split into child elements."""
    buffer = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format="svg")
    elements = ElementTree.fromstring(buffer.getvalue()).findall(".//{*}text")
    return {(element.text or "").lstrip("\N{ZERO WIDTH SPACE}") for element in elements}


def test_plot_regret_draws_mean_and_two_standard_errors():
    axes = build_comparison(["a"]).plot_regret()
    plt.close(axes.figure)
    assert_close(axes.lines[0].get_xydata(), [[5, 2], [10, 5]])
    vertices = set(map(tuple, axes.collections[0].get_paths()[0].vertices.round(9)))
    assert vertices == {(5, 0), (5, 4), (10, 1), (10, 9)}


def test_single_checkpoint_is_drawn_with_marker():
    axes = ids.Comparison({"a": RESULT.until(5)}).plot_regret(Figure().subplots())
    assert axes.lines[0].get_marker() == "o"


def test_plot_regret_rejects_array_of_axes():
    with pytest.raises(ValueError, match="axes must be one Matplotlib Axes; got ndarray"):
        build_comparison(["a"]).plot_regret(Figure().subplots(2))


@pytest.mark.parametrize("cycle", [mpl.rcParamsDefault["axes.prop_cycle"], mpl.cycler(lw=[1, 2])])
def test_plot_regret_colors_are_distinct_and_stable_across_subfigures(cycle):
    names = [f"policy {index}" for index in range(25)]
    with mpl.rc_context({"axes.prop_cycle": cycle}):
        left, right = (subfigure.subplots() for subfigure in Figure().subfigures(1, 2))
        assert build_comparison(names[:20]).plot_regret(left) is left
        build_comparison(names[:10:-1]).plot_regret(right)
    colors = get_line_colors(left) | get_line_colors(right)
    assert get_line_colors(left).items() <= colors.items()
    assert compute_min_distance(colors.values()) > 0.15


def test_experiment_colors_are_distinct_and_stable_across_panels():
    names = ["first", "second", "third", "ids", "thompson", "greedy", "optimal"]
    _, ((left, right),) = plots.panels(2)
    plots.draw_regret_curves(left, build_runs(names))
    plots.against(right, build_runs(names[::-1]), "k")
    assert get_line_colors(left) == get_line_colors(right)
    assert compute_min_distance(get_line_colors(left).values()) > 0.15


def test_plot_regret_displays_names_as_plain_text():
    axes = build_comparison(SPECIAL_NAMES).plot_regret(Figure().subplots())
    assert [text.get_text() for text in axes.get_legend().get_texts()] == SPECIAL_NAMES
    assert render_texts(axes.figure) >= set(SPECIAL_NAMES)
    axes.legend(loc="lower right")
    assert render_texts(axes.figure) >= set(SPECIAL_NAMES)


@pytest.mark.parametrize("draw", [plots.draw_regret_curves, plots.against, plots.draw_regret_bars])
def test_experiment_plot_displays_names_as_plain_text(draw):
    figure, ((axes,),) = plots.panels()
    draw(axes, build_runs(SPECIAL_NAMES), "k")
    assert render_texts(plots.with_legend(figure)) >= set(SPECIAL_NAMES)
