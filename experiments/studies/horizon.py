"""IDS, which ignores the horizon, against the knowledge gradient, which is rerun for each."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import infodirected as ids
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.instances import published
from infodirected_experiments.lab import ExperimentRunner

HORIZONS = 10, 25, 50, 75, 100, 250, 500, 750, 1000
PROBLEMS: dict[str, Any] = {
    "gaussian": (ids.problems.gaussian_arms, {"k": 10}),
    **{
        name: (ids.problems.random_linear, {"d": 5, "k": 30, "variance": variance})
        for variance, name in published.LINEAR_PRIORS.items()
    },
}
# Mean regret by problem and policy, at the leading entries of HORIZONS. The last entries repeat
# results that the experiments `gaussian` and `linear` judge, so here they are only plotted.
PUBLISHED: dict[str, dict[str, tuple[float, ...]]] = {
    "gaussian": {
        "ids": (9.79, 15.71, 21.10, 24.56, 27.13, 36.52, 44.65, 49.85, 53.66),
        "knowledge_gradient": (9.08, 15.26, 19.94, 23.79, 25.52, 34.62, 44.32, 50.63, 62.87),
    },
    "linear": {
        "ids": (5.81, 10.10, 14.75, 18.07, 20.80, 31.63),
        "knowledge_gradient": (5.72, 9.99, 14.33, 18.47, 22.09, 37.37),
    },
}

Settings = config.Settings


def run(settings: config.Settings, lab: ExperimentRunner) -> Findings:
    """Simulate each published horizon up to `settings.horizon` on `lab`, and judge its means."""
    runs = Runs()
    claims = []
    point_tables = []
    for problem, (build_belief, cell) in PROBLEMS.items():
        table = PUBLISHED[problem.partition("_")[0]]
        published_times = HORIZONS[: len(table["ids"])]
        times = sorted({min(t, settings.horizon) for t in published_times})
        problem_runs = lab.sweep(
            build_belief, {"ids": ids.IDS()}, [cell], horizon=times[-1], checkpoints=times
        )
        problem_runs = problem_runs.until(*times)
        for t in times:
            problem_runs += lab.sweep(
                build_belief, {"knowledge_gradient": ids.KnowledgeGradient()}, [cell], horizon=t
            )
        for index, t in enumerate(published_times):
            means: published.Means = {policy: (row[index], None) for policy, row in table.items()}
            mean_claims, points = published.compare_means(
                f"horizon_{problem}_T{t}", problem_runs, means, t, is_covered=True
            )
            if t != published_times[-1]:
                kind = verdicts.ADJUSTED if problem == "linear_unit_prior" else verdicts.PUBLISHED
                claims += [claim.with_kind(kind) for claim in mean_claims]
            point_tables.append(points.assign(problem=problem))
        runs += problem_runs.with_labels(problem=problem)
    claims.append(judge_thompson_control(settings, lab))
    return Findings(runs, claims, details={"published": pd.concat(point_tables)})


def judge_thompson_control(settings: config.Settings, lab: ExperimentRunner) -> verdicts.Claim:
    """Judge at `settings` on `lab` that Thompson sampling contradicts the Gaussian IDS means."""
    build_belief, cell = PROBLEMS["gaussian"]
    times = sorted({min(t, settings.horizon) for t in HORIZONS[:-1]})
    runs = lab.sweep(
        build_belief, {"thompson": ids.Thompson()}, [cell], horizon=times[-1], checkpoints=times
    )
    runs = published.substitute_for_ids(runs.until(*times), "thompson")
    checks = []
    for t, mean in zip(HORIZONS[:-1], PUBLISHED["gaussian"]["ids"][:-1], strict=True):
        checks += published.compare_means(f"T{t}", runs, {"ids": (mean, None)}, t, True)[0]
    return published.judge_substitute("horizon_gaussian", "thompson", checks)


def draw_regret(findings: Findings) -> Figure:
    """Draw the final regret in `findings` against the horizon, with one panel per problem."""
    figure, (row,) = plots.panels(3, height=2.2)
    points = findings.details["published"]
    styles = {policy: {"marker": ""} for policy in findings.runs.get_values("policy")}
    for axes, problem in zip(row, PROBLEMS, strict=True):
        title = published.LINEAR_TITLES.get(problem, "Gaussian arms")
        plots.against(
            axes, findings.runs.filter_by(problem=problem), "horizon", title, styles=styles
        )
        axes.set(xscale="log", xlabel="horizon T")
        axes.xaxis.set_major_formatter("{x:g}")
        published.draw_markers(axes, points[points.problem == problem])
    return plots.with_legend(figure)


FIGURES = {"horizon": draw_regret}
