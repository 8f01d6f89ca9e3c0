"""The data of the `digits` experiment, and the sampled trials of the `speed` experiment."""

import numpy as np
import pytest
from cases import BELIEFS, TWO_ARMS, assert_close
from sklearn.datasets import load_digits

import infodirected as ids
from infodirected_experiments.benchmarks import peer, priors, trials
from infodirected_experiments.benchmarks.timing import BenchmarkTimer
from infodirected_experiments.studies import digits


def test_digits_dataset_rewards_the_true_class():
    dataset = digits.load_dataset(3)
    assert_close(dataset.rewards, load_digits().target[:, None] == np.arange(10))
    assert_close(dataset.features @ digits.build_prior("linear", 3).mean.T, 0.1)


@pytest.mark.parametrize(
    ("belief", "sample_features"),
    [
        (TWO_ARMS, None),
        (BELIEFS["finite"][0], None),
        (priors.build_linear(2, 3), priors.sample_uniform_features),
    ],
)
def test_sampled_outcomes_have_model_means_and_variances(belief, sample_features):
    rounds = trials.sample_trial(belief, 10_000, np.random.default_rng(0), sample_features).rounds
    means = rounds.mean_rewards
    variances = priors.NOISE_VARIANCE if sample_features else means * (1 - means)
    residuals = (rounds.outcomes - means) / np.sqrt(variances)
    for statistic in residuals, residuals**2 - 1:
        assert (np.abs(statistic.mean(0)) < 4 * statistic.std(0) / 100).all()


def test_shorter_trial_is_prefix_of_longer_trial():
    prior = priors.build_random_linear(2, 3)
    short, long = (trials.sample_trial(prior, t, np.random.default_rng(0)) for t in (5, 20))
    assert short.agent_seed == long.agent_seed
    assert_close(short.rounds.outcomes, long.rounds.outcomes[:5])


def test_agent_and_simulate_replay_same_rounds():
    observations = []

    class RecordingPolicy:
        def choose(self, belief, turn, rng, probabilities):
            probabilities[0] = 1

        def update(self, arm, outcome, action_features):
            observations.append([arm, outcome, *action_features])

    belief = priors.build_linear(2, 5)
    trial = trials.sample_trial(
        belief, 12, np.random.default_rng(0), priors.sample_uniform_features, available_count=2
    )
    _, outcomes, features, available = trial.rounds
    assert (available.sum(1) == 2).all()
    expected = [
        [arm, outcomes[index, arm], *features[index, arm]]
        for index, arm in enumerate(available.argmax(1))
    ]
    run_round = trials.start_agent_trial(RecordingPolicy(), trial)
    for index in range(12):
        run_round(index)
    ids.simulate(belief, RecordingPolicy(), 12, 1, environment=trials.ReplayEnvironment([trial]))
    assert_close(observations, expected * 2)


def test_peer_comparison_runs_a_belief_that_takes_a_context():
    cases = [case for case in peer.CASES if isinstance(case.prior, ids.DisjointLinear)]
    table = peer.compare_with_peer(cases, BenchmarkTimer(1, 0, 20, 0))
    assert table.interface.tolist() == ["Agent", "simulate"]
    assert (table.our_error < table.peer_error).all()
