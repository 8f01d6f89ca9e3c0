from typing import NamedTuple

import numpy as np
import pytest
from user_classes import (
    ACTIONS,
    ALL_BELIEFS,
    REGRESSIONS,
    EventLog,
    LoggingPolicy,
    TableEnvironment,
    assert_results_equal,
    sample_normal_features,
)

import infodirected as ids

GAUSSIAN = ALL_BELIEFS["gaussian"]


class PlainIDS(NamedTuple):
    def choose(self, belief, turn, rng, probabilities):
        regret, gain, _ = ids.assess_round(belief, turn, rng)
        solution = ids.minimize_ratio(regret, gain)
        for i in range(len(probabilities)):
            probabilities[i] = solution.probabilities[i]

    def report_into(self, belief, turn, rng, report):
        regret, gain, _ = ids.assess_round(belief, turn, rng)
        for i in range(len(regret)):
            report.regret[i] = regret[i]
            report.gain[i] = gain[i]
        return ids.minimize_ratio(regret, gain).ratio


@ids.compiled
class CompiledIDS(NamedTuple):
    choose = PlainIDS.choose
    report_into = PlainIDS.report_into


class PlainProbe(NamedTuple):
    """Selects the action nearest to a target that depends on everything that a policy receives."""

    total: np.ndarray

    def choose(self, belief, turn, rng, probabilities):
        for action in turn.offered:
            target = self.total[0] + turn.noise_variance[action] + turn.horizon / 10
            turn.desk.scores[action] = -abs(turn.features[action, 0] - np.sin(target))
        ids.favour_best(turn.desk.scores, turn.offered, probabilities)

    def update(self, arm, outcome, action_features):
        self.total[0] += arm + 2 * outcome + 3 * action_features[1]


@ids.compiled
class CompiledProbe(NamedTuple):
    total: np.ndarray

    choose = PlainProbe.choose
    update = PlainProbe.update


class PlainWinStay(NamedTuple):
    """Moves to the next arm after a failure."""

    arm: np.ndarray

    def choose(self, belief, turn, rng, probabilities):
        probabilities[self.arm[0] % len(probabilities)] = 1.0

    def update(self, arm, outcome):
        if outcome > 1:
            raise ValueError("outcome is above 1")
        self.arm[0] = arm + (outcome == 0)


@ids.compiled
class CompiledWinStay(NamedTuple):
    arm: np.ndarray

    choose = PlainWinStay.choose
    update = PlainWinStay.update


@pytest.mark.parametrize("cls", [PlainIDS, CompiledIDS])
def test_assess_round_and_minimize_ratio_reproduce_ids(cls):
    options = {"contexts": ids.Contexts([[0, 1], [0, 1, 2]]), "graph": np.tri(3)}
    belief = ALL_BELIEFS["finite"]
    policy = ids.IDS("variance")
    actual = ids.simulate(belief, cls(), 30, 4, **options)
    assert_results_equal(actual, ids.simulate(belief, policy, 30, 4, **options))
    for available in None, [0, 2]:
        decision = ids.Agent(belief, cls(), seed=0, **options).act(available, 1)
        expected = ids.Agent(belief, policy, seed=0, **options).act(available, 1)
        for field in "probabilities", "regret", "gain", "ratio":
            np.testing.assert_allclose(getattr(decision, field), getattr(expected, field))


@pytest.mark.parametrize("cls", [PlainProbe, CompiledProbe])
def test_policy_receives_features_noise_variance_horizon_and_outcomes(cls):
    rng = np.random.default_rng(0)
    features = sample_normal_features(rng, 25)
    outcomes = rng.normal(size=(25, 5))

    def compute_actions(horizon):
        total = 0
        for row in range(25):
            action = np.abs(features[row, :, 0] - np.sin(total + 0.7 + horizon / 10)).argmin()
            total += action + 2 * outcomes[row, action] + 3 * features[row, action, 1]
            yield action

    belief = ids.LinearGaussian(ACTIONS, [0, 0], np.eye(2), noise_variance=0.7)
    policy = cls(np.zeros(1))
    environment = TableEnvironment(outcomes, outcomes, features)
    result = ids.simulate(belief, policy, 25, 3, environment=environment, record=True)
    np.testing.assert_array_equal(result.trace.action, [list(compute_actions(25))] * 3)
    agent = ids.Agent(belief, policy, seed=0)
    for row, action in enumerate(compute_actions(0)):  # an agent has no horizon
        assert agent.act(features=features[row]).action == action
        agent.observe(action, outcomes[row, action], features[row])
    assert policy.total[0] == 0


@pytest.mark.parametrize("cls", [PlainWinStay, CompiledWinStay])
def test_two_parameter_update_restarts_in_each_trial(cls):
    outcomes = np.array([[1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1]])
    options = {"environment": TableEnvironment(outcomes, outcomes), "record": True}
    result = ids.simulate(GAUSSIAN, cls(np.zeros(1, int)), 5, 3, **options)
    assert result.trace.action.tolist() == [[0, 0, 1, 1, 2]] * 3


@pytest.mark.parametrize("cls", [PlainWinStay, CompiledWinStay])
def test_agent_rolls_back_and_saves_policy_state(cls, tmp_path):
    agent = ids.Agent(GAUSSIAN, cls(np.zeros(1, int)), seed=0)
    agent.observe(0, 0)
    before = repr(agent)
    for arguments in ([1, 2], [0, 5]), (1, 5):
        with pytest.raises(ValueError, match="above 1"):
            agent.observe(*arguments)
        assert repr(agent) == before
    agent.save(tmp_path / "agent")
    assert ids.Agent.load(tmp_path / "agent", [cls]).act().action == agent.act().action == 1


def test_fixed_actions_are_features_of_every_round():
    class RoundProbe(LoggingPolicy):
        def choose(self, belief, turn, rng, probabilities):
            super().choose(belief, turn, rng, probabilities)
            variances.append(turn.noise_variance.copy())

    variances = EventLog()
    policy = RoundProbe()
    belief = ids.LinearGaussian(ACTIONS, [0, 0], np.eye(2), noise_variance=[1, 2, 3])
    for prior in belief, ALL_BELIEFS["beta"]:
        ids.simulate(prior, policy, 1, 1)
    np.testing.assert_array_equal(policy.rounds[0]["features"], ACTIONS)
    assert policy.rounds[1]["features"].shape == (3, 0)
    np.testing.assert_array_equal(variances, [[1, 2, 3], [np.nan] * 3])


class UniformSampler:
    """Randomizes inside `choose`, so only `report_into` knows the true probabilities."""

    def choose(self, belief, turn, rng, probabilities):
        probabilities[rng.integers(len(probabilities))] = 1

    def report_into(self, belief, turn, rng, report):
        report.probabilities[:] = 1 / len(turn.offered)


def test_reported_probabilities_reach_decision_and_trace():
    belief = ids.Gaussian([0, 1, 2], 1.0, noise_variance=1.0)
    decision = ids.Agent(belief, UniformSampler(), seed=0).act([0, 2])
    assert decision.probabilities.tolist() == [0.5, 0, 0.5]
    assert decision.regret is decision.gain is decision.ratio is None
    trace = ids.simulate(belief, UniformSampler(), 1, 5, record=True).trace
    np.testing.assert_allclose(trace.regret, belief.assess().regret.mean())


def test_invalid_hooks_raise_descriptive_errors():
    class UnnormalizedReport(UniformSampler):
        def report_into(self, belief, turn, rng, report):
            report.probabilities[:] = 1

    class OneParameterUpdate(UniformSampler):
        def update(self, outcome):
            pass

    with pytest.raises(ValueError, match=r"report_into must leave .* sum to 1"):
        ids.Agent(GAUSSIAN, UnnormalizedReport(), seed=0).act()
    with pytest.raises(ValueError, match=r"update must take \(arm, outcome\).*got \(outcome\)"):
        ids.Agent(GAUSSIAN, OneParameterUpdate(), seed=0)


def test_plain_thompson_sampling_matches_built_in_policy_on_markov_chain():
    # Drawing the truth must not leave the policy's chain at the truth.
    class PlainThompson:
        def choose(self, belief, turn, rng, probabilities):
            belief.draw_into(rng, turn.desk.scores)
            ids.favour_best(turn.desk.scores, turn.offered, probabilities)

    expected = ids.simulate(REGRESSIONS["sparse"], ids.Thompson(), 10, 6)
    assert_results_equal(ids.simulate(REGRESSIONS["sparse"], PlainThompson(), 10, 6), expected)
