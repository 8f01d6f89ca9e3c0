"""Verdict rules, on synthetic runs with known verdicts."""

import numpy as np
import pytest

import infodirected as ids
from infodirected_experiments import lab, verdicts
from infodirected_experiments.findings import Run, Runs
from infodirected_experiments.instances.worst_case import GRAPH, WorstCase
from infodirected_experiments.studies.regimes import judge_statements


def build_sample(mean, deviation, trials):
    return mean + deviation * np.resize([1.0, -1.0], trials)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        # The interval has a half-width of 2.97·10·√(1/100 + 1/200) = 3.64.
        (build_sample(13.3, 10, 200), "holds"),
        (build_sample(14, 10, 200), "fails"),
        (build_sample(6, 10, 200), "fails"),
        (build_sample(13.3, 10, 20_000), "fails"),
        (build_sample(20, 10, 199), "inconclusive"),
        (build_sample(10, 0, 1), "inconclusive"),
    ],
)
def test_verdict_for_published_mean(values, verdict):
    claim = verdicts.judge_published_mean("id", values, 10, None, 100)
    assert (claim.verdict, claim.expected) == (verdict, "10")


def test_published_mean_interval_follows_a_heavy_tail():
    values = np.repeat([10.0, 1010.0], [3996, 4])  # a mean of 11, and of 100 trials 11 ± 3.2
    assert verdicts.judge_published_mean("id", values, 29, None, 100).verdict == "holds"
    assert verdicts.judge_published_mean("id", values, 9, None, 100).verdict == "fails"


@pytest.mark.parametrize(("quantile", "verdict"), [(0.78, "fails"), (0.85, "holds"), (1, "fails")])
def test_verdict_for_published_quantile(quantile, verdict):
    values = np.random.default_rng(0).random(1000)
    assert verdicts.judge_published_quantile("id", values, quantile, 0.9, 200).verdict == verdict


@pytest.mark.parametrize(("value", "verdict"), [(4, "holds"), (2, "inconclusive"), (-4, "fails")])
def test_verdict_for_lower_bound(value, verdict):
    assert verdicts.between("id", "", verdicts.Estimate(value, 1, 100), low=0).verdict == verdict


def build_synthetic_case(**regret_functions):
    runs = Runs()
    for cell in lab.grid(
        policy=regret_functions, k=[4, 16, 256, 1024], n=[250, 1000, 4000], gap=[0.5, 1]
    ):
        regret = (
            regret_functions[cell["policy"]](cell["k"], cell["n"])
            * cell["gap"]
            * build_sample(1, 0.1, 100)
        )
        result = ids.Result(np.array([cell["n"]]), regret[:, None])
        runs.append(Run(cell["policy"], {"k": cell["k"], "gap": cell["gap"]}, result))
    return WorstCase(GRAPH, runs)


def compute_sqrt_regret(k, n):
    return np.sqrt(k * n)


def compute_two_thirds_regret(k, n):
    return min(compute_sqrt_regret(k, n), 1.9 * n ** (2 / 3))


def collect_verdicts(claims):
    return {claim.verdict for claim in claims}


def test_claims_hold_when_regret_matches_theory():
    case = build_synthetic_case(
        conditional=compute_sqrt_regret, contextual=compute_two_thirds_regret
    )
    assert case.fit_slope("contextual", [1024], case.horizons).value == pytest.approx(2 / 3)
    claims, _ = judge_statements(case)
    assert collect_verdicts(claims + case.judge_lower_bounds("conditional")) == {"holds"}
    assert "inconclusive" in collect_verdicts(case.judge_wins(False))


def test_claims_fail_when_regret_rates_are_swapped():
    case = build_synthetic_case(
        conditional=compute_two_thirds_regret, contextual=compute_sqrt_regret
    )
    failures = {claim.claim for claim in judge_statements(case)[0] if claim.verdict == "fails"}
    assert failures >= {"graph_regime", "graph_upper", "graph_upper_control"}
