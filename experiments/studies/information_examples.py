"""Four problems on which IDS seeks information that Thompson sampling ignores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import infodirected as ids
from infodirected_experiments import config, plots, verdicts
from infodirected_experiments.findings import Findings, Run, Runs, build_claim_table
from infodirected_experiments.instances.policy_sets import IDS_AND_THOMPSON
from infodirected_experiments.lab import ExperimentRunner, grid
from infodirected_experiments.verdicts import ADJUSTED, PUBLISHED, Claim

_RATIO_TOLERANCE = 1e-4  # relative; the assortment's tie-breaking penalty is 10⁻⁶ a product


@dataclass
class Settings(config.Settings):
    """The common settings, and the sizes of the examples.

    Attributes:
        k: Numbers of arms in the revealing example.
        d: Dimensions in the bisection example.
        n: Numbers of customer types in the assortment example.
        m: Number of products in an assortment.
    """

    k: list[int]
    d: list[int]
    n: list[int]
    m: int


class Example(NamedTuple):
    """A problem whose expected regret has a closed form.

    Attributes:
        build_belief: Maps a cell's settings to the prior.
        size_name: Name of the setting that holds the size.
        size_label: Axis label of the size.
        compute_ids_regret: Maps a cell's settings to the expected regret of IDS.
        has_closed_form: Maps a size to whether the closed forms apply.
        count_ids_rounds: Maps a cell's settings to the published number of rounds in which IDS
            identifies the optimal action.
    """

    build_belief: Callable[..., ids.Finite]
    size_name: str
    size_label: str
    compute_ids_regret: Callable[..., float]
    has_closed_form: Callable[[int], bool]
    count_ids_rounds: Callable[..., int]


EXAMPLES = {
    "revealing": Example(
        build_belief=ids.problems.revealing,
        size_name="k",
        size_label="arms",
        compute_ids_regret=lambda k: 1 - sum(1 / i for i in range(1, k + 1)) / (2 * k),
        has_closed_form=lambda k: k >= 3,
        count_ids_rounds=lambda k: 1,
    ),
    "bisection": Example(
        build_belief=ids.problems.bisection,
        size_name="d",
        size_label="dimension d",
        compute_ids_regret=lambda d: math.log2(d) - 1 + 1 / d,
        has_closed_form=lambda d: d.bit_count() == 1,
        count_ids_rounds=lambda d: math.ceil(math.log2(d)),
    ),
    "assortment": Example(
        build_belief=ids.problems.assortment,
        size_name="n",
        size_label="customer types n",
        compute_ids_regret=lambda n, m: sum(max(0, 1 - j * m / n) for j in range(1, n)),
        has_closed_form=lambda n: True,
        count_ids_rounds=lambda n, m: math.ceil(n / m),
    ),
}


def _compute_search_entropy(n: int, m: int) -> float:
    """Return the entropy of finding which of `m` of `n` equally likely types is true, if any."""
    return ids.bounds.entropy([*[1 / n] * m, 1 - m / n])


def _compute_thompson_ratio(n: int) -> float:
    return (1 - 1 / n) ** 2 / _compute_search_entropy(n, 1)


# The first round's information ratio, by example, policy and kind of claim. The published formulas
# are as printed, and the adjusted ones are corrected.
RATIO_FORMULAS: dict[tuple[str, str, str], tuple[str, Callable[..., float]]] = {
    ("bisection", "thompson", PUBLISHED): ("as printed", lambda d: _compute_thompson_ratio(d)),
    ("bisection", "ids", PUBLISHED): (
        "(1 − 1/d)² / ln(d/2)",
        lambda d: (1 - 1 / d) ** 2 / math.log(d / 2),
    ),
    ("bisection", "ids", ADJUSTED): ("(1 − 1/d)² / ln 2", lambda d: (1 - 1 / d) ** 2 / math.log(2)),
    ("assortment", "thompson", PUBLISHED): ("as printed", lambda n, m: _compute_thompson_ratio(n)),
    ("assortment", "ids", PUBLISHED): (
        "numerator (1 − 1/m)²",
        lambda n, m: (1 - 1 / m) ** 2 / _compute_search_entropy(n, m),
    ),
    ("assortment", "ids", ADJUSTED): (
        "numerator (1 − m/n)²",
        lambda n, m: (1 - m / n) ** 2 / _compute_search_entropy(n, m),
    ),
}
# The printed formulas are right by coincidence at d = 4, and undefined at d = 2.
RATIO_CELLS = {"bisection": {"d": 8}, "assortment": {"n": 10, "m": 3}}


def compute_expected_regret(name: str, policy: str, cell: dict[str, int]) -> float:
    """Return the closed-form regret of `policy` on the example `name` with the settings `cell`."""
    example = EXAMPLES[name]
    if policy == "ids":
        return example.compute_ids_regret(**cell)
    return (cell[example.size_name] - 1) / 2  # Thompson sampling, in all three examples


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Simulate each example at the sizes in `settings` on `lab`, and judge its closed forms."""
    randomization_table = build_randomization_table()
    runs = Runs()
    claims = judge_randomization(randomization_table) + judge_ratio_formulas()
    parts = []
    checkpoints = list(range(1, min(settings.horizon, 1000) + 1))
    for name, example in EXAMPLES.items():
        sizes = {example.size_name: getattr(settings, example.size_name)}
        cells = grid(**sizes, m=[settings.m]) if name == "assortment" else grid(**sizes)
        example_runs = lab.sweep(
            example.build_belief, IDS_AND_THOMPSON, cells, checkpoints=checkpoints
        )
        example_claims, example_parts = judge_example(name, example_runs)
        claims += example_claims
        parts += example_parts
        runs += example_runs.with_labels(example=name)
    details = {"parts": build_claim_table(parts)}
    return Findings(runs, claims, {"randomization": randomization_table}, details)


def _judge_regret(name: str, run: Run, policy: str) -> Claim:
    """Judge `run`, on the example `name`, against the closed-form regret of `policy`."""
    size_name = EXAMPLES[name].size_name
    expected = compute_expected_regret(name, policy, run.setting)
    claim_id = f"{name}_{policy}_regret_{size_name}{run.setting[size_name]}"
    return verdicts.judge_closed_form(claim_id, run.result.regret, expected)


def _judge_round_count(name: str, run: Run) -> Claim:
    """Judge that no trial of `run` has regret after the rounds that IDS needs on example `name`."""
    example = EXAMPLES[name]
    has_regret = np.diff(run.result.curves, prepend=0) > 1e-9
    last_round = (has_regret * run.result.times).max()
    maximum = example.count_ids_rounds(**run.setting)
    claim_id = f"{name}_ids_rounds_{example.size_name}{run.setting[example.size_name]}"
    return verdicts.judge_exact(claim_id, f"at most {maximum}", last_round, last_round <= maximum)


def judge_example(name: str, runs: Runs) -> tuple[list[Claim], list[Claim]]:
    """Judge the example `name`, at every size in `runs` that has a closed form and enough rounds.

    Returns:
        The claims, and their parts at each size. Each control swaps the two policies.
    """
    example = EXAMPLES[name]
    covered_runs = Runs(
        run
        for run in reversed(runs)  # a combined claim quotes its first part: the largest size
        if example.has_closed_form(size := run.setting[example.size_name])
        and run.labels["horizon"] >= size
    )
    ids_runs, thompson_runs = (covered_runs.filter_by(policy=key) for key in IDS_AND_THOMPSON)
    round_parts = [_judge_round_count(name, run) for run in ids_runs]
    ids_parts = [_judge_regret(name, run, "ids") for run in ids_runs]
    thompson_parts = [_judge_regret(name, run, "thompson") for run in thompson_runs]
    claims = [
        verdicts.combine_claims(
            f"{name}_ids_rounds", "no regret after the published number of rounds", round_parts
        ).with_kind(PUBLISHED),
        verdicts.combine_claims(
            f"{name}_thompson_regret", "linear in the size: (size − 1)/2", thompson_parts
        ).with_kind(PUBLISHED),
        verdicts.combine_claims(f"{name}_ids_regret", "its closed form", ids_parts),
    ]
    controls = {
        "ids_rounds": [_judge_round_count(name, run) for run in thompson_runs],
        "thompson_regret": [_judge_regret(name, run, "thompson") for run in ids_runs],
    }
    for suffix, checks in controls.items():
        check = verdicts.combine_claims(suffix, "", checks)
        description = "violated by the other policy"
        claims.append(verdicts.judge_control(f"{name}_{suffix}_control", description, check))
    return claims, round_parts + ids_parts + thompson_parts


def judge_ratio_formulas() -> list[Claim]:
    """Judge each of `RATIO_FORMULAS` against the exact ratio under the prior."""
    claims = []
    for (name, policy, kind), (description, compute_ratio) in RATIO_FORMULAS.items():
        cell = RATIO_CELLS[name]
        regret, gain, p_best = EXAMPLES[name].build_belief(**cell).assess("kl")
        ratio = ids.minimize_ratio(regret, gain).ratio
        if policy == "thompson":
            ratio = float((p_best @ regret) ** 2 / (p_best @ gain))
        expected = compute_ratio(**cell)
        setting = ", ".join(f"{key} = {value}" for key, value in cell.items())
        claim = verdicts.judge_exact(
            f"{name}_{policy}_ratio" + ("_corrected" if kind == ADJUSTED else ""),
            f"{description}: {expected:.4g} at {setting}",
            ratio,
            math.isclose(ratio, expected, rel_tol=_RATIO_TOLERANCE),
        )
        claims.append(claim.with_kind(kind))
    return claims


def build_randomization_table() -> pd.DataFrame:
    """Tabulate the optimal mixture, its ratio and the best single action's ratio, against p."""
    rows = []
    for p in 1e-4, 1e-3, 0.01, 0.05, 0.1, 0.2, 0.3:
        belief = ids.problems.randomization(p)
        regret, gain, _ = belief.assess("kl")
        mixture = ids.minimize_ratio(regret, gain)
        pure_ratio = min(
            ids.minimize_ratio([action_regret], [action_gain]).ratio
            for action_regret, action_gain in zip(regret, gain, strict=True)
        )
        rows.append((p, mixture.probabilities[1], mixture.ratio, pure_ratio))
    return pd.DataFrame(rows, columns=["p", "explores", "ratio", "best_pure_ratio"])


def _judge_unbounded_ratio(probabilities: pd.Series, ratios: pd.Series) -> Claim:
    """Judge that `ratios` is proportional to 1/p at the three smallest `probabilities`."""
    slope = np.polyfit(np.log(probabilities[:3]), np.log(ratios[:3]), 1)[0]
    expected = "pure ratio grows like 1/p: slope −1"
    return verdicts.judge_exact("randomization_pure", expected, slope, abs(slope + 1) < 0.05)


def _judge_bounded_ratio(ratios: pd.Series) -> Claim:
    """Judge that all `ratios` are within the bound of Proposition 4 for two actions."""
    maximum = ratios.max(skipna=False)
    holds = maximum <= ids.bounds.bandit_ratio_bound(2)
    return verdicts.judge_exact("randomization_bounded", "ratio of IDS ≤ K/2 = 1", maximum, holds)


def judge_randomization(table: pd.DataFrame) -> list[Claim]:
    """Judge on `table` that only a mixture has a bounded ratio, and the mixture's closed form."""
    error = np.abs(table.explores * (1 - 2 * table.p) / table.p - 1).max()
    return [
        _judge_unbounded_ratio(table.p, table.best_pure_ratio).with_kind(PUBLISHED),
        verdicts.judge_control(
            "randomization_pure_control",
            "violated by the mixture",
            _judge_unbounded_ratio(table.p, table.ratio),
        ),
        _judge_bounded_ratio(table.ratio).with_kind(PUBLISHED),
        verdicts.judge_control(
            "randomization_bounded_control",
            "violated by the best single action",
            _judge_bounded_ratio(table.best_pure_ratio),
        ),
        verdicts.judge_exact(
            "randomization_mixture", "relative error from p/(1−2p) < 1e-9", error, error < 1e-9
        ),
    ]


def draw_examples(findings: Findings) -> Figure:
    """Draw the randomization ratios in `findings`, then each example's regret and closed forms."""
    figure, ((ratio_axes, *regret_axes),) = plots.panels(4, height=2.0)
    table = findings.tables["randomization"]
    ratio_axes.loglog(table.p, table.ratio, **plots.POINT_STYLE | plots.get_style("ids"))
    plots.draw_reference_line(ratio_axes, table.p, table.best_pure_ratio, "best single action", ":")
    ratio_axes.set(xlabel="prior probability p", ylabel="information ratio", title="randomization")
    styles = {
        policy: {"linestyle": "", "markersize": 4, "zorder": 3} for policy in IDS_AND_THOMPSON
    }
    for axes, (name, example) in zip(regret_axes, EXAMPLES.items(), strict=True):
        runs = findings.runs.filter_by(example=name)
        sizes = runs.get_values(example.size_name)
        plots.against(axes, runs, example.size_name, name, styles=styles)
        axes.set(xlabel=example.size_label)
        axes.locator_params(axis="x", integer=True)
        for policy in IDS_AND_THOMPSON:
            cells = [
                {key: value for key, value in run.setting.items() if key != "example"}
                for run in runs.filter_by(policy=policy)
            ]
            expected = [compute_expected_regret(name, policy, cell) for cell in cells]
            plots.draw_reference_line(axes, sizes, expected, "closed form")
    return plots.with_legend(figure)


FIGURES = {"information_examples": draw_examples}
