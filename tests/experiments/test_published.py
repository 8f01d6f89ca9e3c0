"""The comparison with published results: resampling, orderings, markers and operation counts."""

import numpy as np
import pandas as pd
import pytest

import infodirected as ids
from infodirected_experiments import plots
from infodirected_experiments.findings import Run, Runs
from infodirected_experiments.instances import operation_count, published, reference_algorithms
from infodirected_experiments.resampling import compute_prediction_interval


def build_runs(**regrets):
    return Runs(
        Run(policy, {}, ids.Result(np.array([1000]), regret[:, None]))
        for policy, regret in regrets.items()
    )


@pytest.mark.parametrize("level", [None, 0.75])
def test_prediction_interval_matches_literal_two_stage_bootstrap(level):
    rng = np.random.default_rng(1)
    values = rng.exponential(size=162)
    samples = rng.choice(values, (20_000, 162))
    samples = np.take_along_axis(samples, rng.integers(162, size=(20_000, 81)), axis=1)
    replicates = samples.mean(axis=1) if level is None else np.quantile(samples, level, axis=1)
    expected = np.quantile(replicates, [0.0015, 0.9985])
    actual = compute_prediction_interval(values, 81, level)
    assert actual == pytest.approx(expected, abs=0.06 * np.ptp(expected))


def test_ordering_uses_paired_differences_on_shared_trials():
    common = np.random.default_rng(0).normal(0, 100, 60)
    noise = np.resize([0.1, -0.1], 60)
    runs = build_runs(ids=common, thompson=common[:40] + 1, moss=common + 2, ucb1=common + noise)

    def judge_ranking(*ranking, is_covered=True):
        claim = published.judge_ordering("id", runs, ranking, is_covered)
        return claim.verdict, claim.kind

    assert judge_ranking("ids", "thompson") == ("holds", "published")
    assert judge_ranking("ids", "moss", "thompson") == ("fails", "adjusted")
    assert judge_ranking("ids", "ucb1") == ("inconclusive", "published")
    assert judge_ranking("ids", "thompson", is_covered=False) == ("inconclusive", "published")
    summary = runs.build_summary()
    assert summary.trials.tolist() == [60, 40, 60, 60]
    assert summary.excess.tolist() == pytest.approx([0, 1, 2, 0])


@pytest.mark.parametrize(("shift", "control_verdict"), [(5, "holds"), (0, "fails")])
def test_table_control_holds_only_if_the_substitute_differs(shift, control_verdict):
    regret = np.linspace(0, 20, 2000)
    runs = build_runs(ids=regret, thompson=regret + shift)
    claims, _ = published.compare_table(
        "table", runs, {"ids": (10, 0.2)}, [0.25], {"ids": (5,)}, "thompson", is_covered=True
    )
    assert [(claim.claim, claim.kind, claim.verdict) for claim in claims] == [
        ("table_ids", "published", "holds"),
        ("table_control", "control", control_verdict),
        ("table_quantile_ids_q25", "published", "holds"),
        ("table_quantile_control", "control", control_verdict),
    ]


def test_equal_published_means_have_separate_markers():
    _, ((axes,),) = plots.panels()
    points = pd.DataFrame({"policy": ["ids", "thompson"], "horizon": 10, "regret": 5.0})
    published.draw_markers(axes, points)
    first, second = (line.get_transform().transform((10, 5)) for line in axes.lines[:2])
    assert first[1] == second[1]
    assert abs(first[0] - second[0]) > 5


def test_equal_published_means_at_several_horizons_have_nested_hollow_markers():
    _, ((axes,),) = plots.panels()
    points = pd.DataFrame(
        {"policy": ["ids", "thompson"] * 2, "horizon": [10, 10, 20, 20], "regret": 5.0}
    )
    published.draw_markers(axes, points)
    first, second = axes.lines[:2]
    assert first.get_xydata().tolist() == second.get_xydata().tolist() == [[10, 5], [20, 5]]
    assert first.get_markersize() < second.get_markersize()
    assert second.get_markerfacecolor() == "none"


@pytest.mark.parametrize("stores_joint_cdf", [True, False])
def test_counted_algorithm_2_computes_the_regret(stores_joint_cdf):
    a, b = np.array([[2.0, 5, 3], [4, 3, 3]])
    _, conditional_means = operation_count.count_operations(a, b, 200, stores_joint_cdf)
    alpha = ids.BetaBernoulli(a, b).assess().p_best
    regret, _, variance_gain = reference_algorithms.run_beta_algorithm_2(a, b)
    mean = a / (a + b)
    assert alpha @ conditional_means.diagonal() - mean == pytest.approx(regret, rel=1e-3)
    assert alpha @ (conditional_means - mean) ** 2 == pytest.approx(variance_gain, rel=1e-3)
