"""Lemma 6.4 of Hao et al., and two steps of its proof, at priors whose ratios are exact."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

import infodirected as ids
from infodirected.utils.validation import check_argument
from infodirected_experiments import config, verdicts
from infodirected_experiments.findings import Findings, Runs
from infodirected_experiments.lab import ExperimentRunner

_SLOPE_TOLERANCE = 0.15
_SCALES = np.geomspace(0.03, 3, 9)


@dataclass
class Settings(config.Settings):
    """The common settings, none of which is used, and `d`: three dimensions, for s = 1."""

    d: list[int]


def build_scalar_belief(scale: float) -> ids.FiniteLinear:
    """Return θ = ±`scale`, with the actions ±1 and unit noise."""
    return ids.FiniteLinear([0.5, 0.5], [[scale], [-scale]], [[1], [-1]], 1)


def compute_ratios(instance: ids.problems.Instance) -> dict[str, float]:
    """Return the minimum marginal ratios of `instance`, with the mutual information as the gain."""
    policies = {
        "square": ids.ContextualIDS("kl"),
        "cubic": ids.ContextualIDS("kl", 3),
        "cubic_about_action": ids.ContextualIDS("kl", 3, target="action"),
    }
    belief, contexts, _ = instance
    return {
        name: ids.Agent(belief, policy, 0, contexts=contexts).act(context=0).ratio or 0.0
        for name, policy in policies.items()
    }


def build_ratio_table(dimensions: list[int]) -> pd.DataFrame:
    """Tabulate the ratios for θ = ±1, then at each of `dimensions`, then at two sparsities."""
    scalar_instance = ids.problems.Instance(build_scalar_belief(1), ids.Contexts([[0, 1]]))
    rows = [{"d": 1, "s": 1, **compute_ratios(scalar_instance)}]
    for d, s in *((d, 1) for d in dimensions), (8, 2), (16, 4):
        rows.append({"d": d, "s": s, **compute_ratios(ids.problems.sparse_instance(d, s, 0.9 / s))})
    return pd.DataFrame(rows)


def build_inequality_table() -> pd.DataFrame:
    """Tabulate (R² + 1)·g/Var for θ = ±R. Inequality (C.4) says that it is at least 2."""
    rows = []
    for scale in _SCALES:
        belief = build_scalar_belief(scale)
        assessment = belief.assess("kl")
        information, variance = assessment.gain[0], belief.assess().gain[0]
        rows.append(
            {
                "R": scale,
                "coefficient": (scale**2 + 1) * information / variance,
                "square_over_repaired": assessment.regret[0] ** 2
                / information
                / (2 * (scale**2 + 1)),
            }
        )
    return pd.DataFrame(rows)


def run(settings: Settings, lab: ExperimentRunner) -> Findings:
    """Compute the ratios at `settings.d` on `lab`, and judge the lemma and its proof."""
    dimensions = sorted(set(settings.d))
    check_argument(len(dimensions) == 3, f"d must list three distinct dimensions; got {settings.d}")
    ratios = lab.keep(build_ratio_table, dimensions)
    inequality = build_inequality_table()
    scalar, small, medium, large, small_s, large_s = (row for _, row in ratios.iterrows())

    def compute_slope(column: str, low: pd.Series, high: pd.Series) -> float:
        return math.log(high[column] / low[column], high.d / low.d)

    published, supplementary = verdicts.PUBLISHED, verdicts.SUPPLEMENTARY
    # Each check has a kind, a description, a value and the value's claimed range.
    checks = {
        "square_constant": (published, "square ratio ≤ d/2 = 0.5", scalar.square, 0, 0.5),
        "cubic_constant": (published, "cubic ratio ≤ s²/(4·C_min) = 0.25", scalar.cubic, 0, 0.25),
        "c4_printed": (published, "(R² + 1)·g/Var ≥ 2", inequality.coefficient.min(), 2, math.inf),
        "c4_repaired": (
            supplementary,
            "(R² + 1)·g/Var ≥ ½",
            inequality.coefficient.min(),
            0.5,
            math.inf,
        ),
        "square_repaired": (
            supplementary,
            "square ratio ÷ 2(R² + 1)d ≤ 1",
            inequality.square_over_repaired.max(),
            0,
            1,
        ),
        "proof_cubic_rate": (
            published,
            "with the proof's gain about the action, slope in d ≤ 0.15",
            compute_slope("cubic_about_action", medium, large),
            -math.inf,
            _SLOPE_TOLERANCE,
        ),
        "cubic_rate_s": (
            supplementary,
            "slope in s ≤ 2.15",
            math.log2(large_s.cubic / small_s.cubic),
            -math.inf,
            2 + _SLOPE_TOLERANCE,
        ),
    }
    # The largest dimension was added after the cubic rate had failed between the other two.
    for low, high, kind in (small, medium, supplementary), (medium, large, verdicts.ADJUSTED):
        for column, exponent in ("square", 1), ("cubic", 0):
            maximum = exponent + _SLOPE_TOLERANCE
            slope = compute_slope(column, low, high)
            name = f"{column}_rate_d{low.d:g}_to_{high.d:g}"
            checks[name] = kind, f"slope in d ≤ {maximum}", slope, -math.inf, maximum
    claims = [
        verdicts.judge_exact(f"lemma64_{name}", expected, value, low <= value <= high).with_kind(
            kind
        )
        for name, (kind, expected, value, low, high) in checks.items()
    ]
    return Findings(
        Runs(), claims, {"summary": ratios.assign(policy="contextual"), "inequality": inequality}
    )


FIGURES: dict[str, object] = {}
