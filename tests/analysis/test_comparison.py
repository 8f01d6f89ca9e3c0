import statistics

import numpy as np
import pytest
from cases import TWO_ARMS, assert_close

import infodirected as ids
from infodirected_experiments.findings import Run, Runs

POLICIES = {"Thompson": ids.Thompson(), "greedy": ids.Greedy()}
OPTIONS = {"horizon": 30, "trials": 101, "seed": 3, "delay": 2, "checkpoints": [10, 20]}


@pytest.fixture(scope="module")
def comparison():
    return ids.compare_policies(TWO_ARMS, POLICIES, **OPTIONS)


class FirstActionPolicy:
    def choose(self, belief, turn, rng, probabilities):
        probabilities[0] = 1


class UnnormalizedPolicy:
    def choose(self, belief, turn, rng, probabilities):
        probabilities[:] = 1


def test_results_equal_those_of_simulate(comparison):
    assert list(comparison) == list(POLICIES)
    for name, policy in POLICIES.items():
        expected = ids.simulate(TWO_ARMS, policy, **OPTIONS)
        np.testing.assert_array_equal(comparison[name].curves, expected.curves)


def test_frame_matches_reference_statistics(comparison):
    frame = comparison.to_frame()
    assert list(frame.index) == list(POLICIES)
    for name, result in comparison.items():
        regret = result.regret.tolist()
        differences = (result.regret - comparison["Thompson"].regret).tolist()
        expected = {
            "trials": 101,
            "regret": statistics.mean(regret),
            "stderr": statistics.stdev(regret) / 101**0.5,
            "excess": statistics.mean(differences),
            "excess_stderr": statistics.stdev(differences) / 101**0.5,
            # Percentile p of 101 values is the order statistic with index p.
            **{f"q{level}": sorted(regret)[level] for level in (10, 50, 90, 95, 99)},
            "simple_regret": statistics.mean(result.simple_regret.tolist()),
        }
        assert frame.loc[name].to_dict() == pytest.approx(expected)


def test_single_trial_has_nan_standard_errors():
    frame = ids.compare_policies(TWO_ARMS, POLICIES, horizon=3, trials=1).to_frame()
    assert list(frame.columns[frame.isna().any()]) == ["stderr", "excess_stderr"]


def test_experiment_summary_keeps_columns_and_matches_frame(comparison):
    runs = Runs(Run(name, {"k": 2}, result) for name, result in comparison.items())
    summary = runs.until(10, 30).build_summary()
    columns = ["trials", "regret", "stderr", "q10", "q50", "q90", "excess", "excess_stderr"]
    assert list(summary) == ["policy", "k", "horizon", *columns]
    assert_close(summary[summary.horizon == 30][columns], comparison.to_frame()[columns])


@pytest.mark.parametrize(
    ("invalid_policy", "message"),
    [
        (ids.Thompson, "must be an instance"),
        ("thompson", "must be a built-in policy"),
        (ids.GPUCB(), "BetaBernoulli"),
        (UnnormalizedPolicy(), "sum to 1"),
    ],
)
def test_invalid_policy_fails_before_long_run(invalid_policy, message):
    rounds = []

    class CountingPolicy(FirstActionPolicy):
        def choose(self, belief, turn, rng, probabilities):
            rounds.append(turn.t)
            super().choose(belief, turn, rng, probabilities)

    policies = {"valid": CountingPolicy(), "invalid": invalid_policy}
    with pytest.raises(ValueError, match=rf"policies\['invalid'\].*{message}"):
        ids.compare_policies(TWO_ARMS, policies, horizon=100, trials=10)
    assert 0 < len(rounds) < 100


def test_validation_accepts_policy_that_requires_requested_horizon():
    class FixedHorizonPolicy(FirstActionPolicy):
        def choose(self, belief, turn, rng, probabilities):
            assert turn.horizon == 20
            super().choose(belief, turn, rng, probabilities)

    results = ids.compare_policies(TWO_ARMS, {"fixed": FixedHorizonPolicy()}, horizon=20, trials=2)
    assert results["fixed"].pull_counts.tolist() == [[20, 0], [20, 0]]


@pytest.mark.parametrize("policies", [{}, [ids.IDS()], ids.IDS(), {1: ids.IDS()}, {"": ids.IDS()}])
def test_invalid_policy_mapping_raises(policies):
    with pytest.raises(ValueError, match="policies must be"):
        ids.compare_policies(TWO_ARMS, policies)


@pytest.mark.parametrize("option", ["horizon", "trials", "checkpoints", "batch_size"])
def test_invalid_option_raises(option):
    with pytest.raises(ValueError, match=f"{option} must"):
        ids.compare_policies(TWO_ARMS, POLICIES, **{option: 0})
