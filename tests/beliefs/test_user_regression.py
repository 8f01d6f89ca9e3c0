from typing import NamedTuple

import numpy as np
import pytest
from cases import assert_mean_regret
from scipy import stats
from user_classes import (
    ACTIONS,
    REGRESSIONS,
    CompiledRegression,
    DiagonalRegression,
    LoggingPolicy,
    RandomWalk,
    assert_results_equal,
    build_regression,
    sample_normal_features,
)

import infodirected as ids
from infodirected.environments import Dataset, RandomFeatures


def sample_axis_features(rng, round_count):
    """Return actions with one nonzero feature, for which `DiagonalRegression` is exact."""
    return sample_normal_features(rng, round_count) * np.eye(2)[[0, 1, 0, 1, 0]]


class PlainQuadratic(NamedTuple):
    """The mean reward is θ₀x + θ₁x², so there are two parameters and one feature."""

    precision: np.ndarray
    response: np.ndarray
    feature_count: int

    def update(self, action_features, outcome):
        for i in range(2):
            self.precision[i] += action_features[0] ** (2 * i + 2)
            self.response[i] += action_features[0] ** (i + 1) * outcome

    def draw_parameters(self, rng, count):
        draws = np.empty((count, 2))
        for row in range(count):
            for i in range(2):
                deviation = rng.standard_normal() * np.sqrt(self.precision[i])
                draws[row, i] = (self.response[i] + deviation) / self.precision[i]
        return draws

    def predict_means(self, parameters, features):
        means = np.empty((len(parameters), len(features)))
        for row in range(len(parameters)):
            for action in range(len(features)):
                x = features[action, 0]
                means[row, action] = parameters[row, 0] * x + parameters[row, 1] * x * x
        return means

    def outcome(self, arm, mean, rng):
        return mean + rng.standard_normal()


@ids.compiled
class CompiledQuadratic(NamedTuple):
    precision: np.ndarray
    response: np.ndarray
    feature_count: int

    update = PlainQuadratic.update
    draw_parameters = PlainQuadratic.draw_parameters
    predict_means = PlainQuadratic.predict_means
    outcome = PlainQuadratic.outcome


class PlainExponentialArms(NamedTuple):
    """Each arm's mean is exponentially distributed, at a scale that an outcome replaces."""

    scales: np.ndarray
    arguments: np.ndarray

    def update(self, arm, outcome):
        self.scales[arm] = outcome

    def draw(self, rng, count):
        return np.ones((count, len(self.scales)))

    def compute_quantiles(self, probability):
        self.arguments[0] = probability
        return self.scales * -np.log(1 - probability)

    def compute_upper_bounds(self, deviations):
        self.arguments[1] = deviations
        return self.scales * (1 + deviations)


@ids.compiled
class CompiledExponentialArms(NamedTuple):
    scales: np.ndarray
    arguments: np.ndarray

    update = PlainExponentialArms.update
    draw = PlainExponentialArms.draw
    compute_quantiles = PlainExponentialArms.compute_quantiles
    compute_upper_bounds = PlainExponentialArms.compute_upper_bounds


class QuantileRegression(DiagonalRegression):
    def compute_quantiles(self, probability, features):
        return self.compute_upper_bounds(stats.norm.ppf(probability), features)


@pytest.mark.parametrize("policy", [ids.IDS(), ids.Thompson()], ids=["ids", "thompson"])
@pytest.mark.parametrize("environment", [None, RandomFeatures(sample_normal_features)], ids=bool)
def test_compiled_and_plain_regressions_give_equal_results(policy, environment):
    plain, compiled = (
        ids.simulate(REGRESSIONS[name], policy, 20, 3, environment=environment)
        for name in ("user_plain", "user_compiled")
    )
    np.testing.assert_array_equal(compiled.pull_counts, plain.pull_counts)
    np.testing.assert_allclose(compiled.curves, plain.curves)


@pytest.mark.parametrize("cls", [PlainQuadratic, CompiledQuadratic])
def test_predict_means_defines_truth_and_decisions(cls):
    belief = cls(np.ones(2), np.zeros(2), 1)
    environment = RandomFeatures(lambda rng, count: rng.normal(size=(count, 4, 1)))
    policy = LoggingPolicy()
    result = ids.simulate(belief, policy, 10, 1, environment=environment, truth=[1, -2])
    x = np.array([entry["features"][:, 0] for entry in policy.rounds])
    means = x - 2 * x**2
    expected = means.max(axis=1) - means[np.arange(10), np.arange(1, 11) % 4]
    assert result.mean == pytest.approx(expected.sum())

    agent = ids.Agent(belief, ids.IDS(), seed=0)
    agent.observe([0, 1] * 500, [-3, -1] * 500, [[-1], [1]])  # θ = (1, −2)
    decision = agent.act(features=[[-1], [0.25], [2]])
    np.testing.assert_allclose(decision.regret, [3.125, 0, 6.125], atol=0.03)


@pytest.mark.parametrize(
    ("cls", "policy"),
    [
        (DiagonalRegression, ids.GPUCB()),
        (CompiledRegression, ids.GPUCB()),
        (QuantileRegression, ids.BayesUCB()),
    ],
)
def test_user_regression_matches_linear_gaussian_under_ucb(cls, policy):
    rng = np.random.default_rng(0)
    environment = Dataset(sample_axis_features(rng, 40), rng.normal(size=(40, 5)))
    actual, expected = (
        ids.simulate(belief, policy, 40, 3, environment=environment)
        for belief in (build_regression(cls), REGRESSIONS["linear"])
    )
    np.testing.assert_array_equal(actual.curves, expected.curves)


@pytest.mark.parametrize("cls", [PlainExponentialArms, CompiledExponentialArms])
def test_user_arms_receive_quantile_level_and_deviations(cls):
    belief = cls(np.array([1.0, 3, 2]), np.zeros(2))
    arguments = [1 - 1 / 4, np.sqrt(2 * np.log(3 * 4**2 * np.pi**2 / 6))]  # in round 4
    for index, policy in enumerate([ids.BayesUCB(), ids.GPUCB()]):
        agent = ids.Agent(belief, policy, seed=0)
        assert agent.act().action == 1
        agent.observe([0, 1, 2], [5, 4, 4.5])
        assert [agent.act().action, agent.act([1, 2]).action] == [0, 2]
        assert agent.belief.arguments[index] == pytest.approx(arguments[index])


def test_belief_without_outcome_method_runs_in_environment():
    belief = PlainExponentialArms(np.ones(3), np.zeros(2))
    first, second = (
        ids.simulate(belief, ids.GPUCB(), 20, 2, environment=RandomWalk()) for _ in range(2)
    )
    assert_results_equal(first, second)
    with pytest.raises(ValueError, match="needs the method outcome"):
        ids.simulate(belief, ids.GPUCB(), 20, 2)


def test_drawing_truth_does_not_reveal_it_to_stateful_sampler():
    class FrozenChain:
        """A Markov chain that stays at its first sample."""

        draws = 2
        sample = None

        def update(self, arm, outcome):
            pass

        def draw(self, rng, count):
            self.sample = self.sample or list(rng.normal(size=2))
            return [self.sample] * count

        def outcome(self, arm, mean, rng):
            return mean

    # A uniform choice has the regret E[max(X, Y)] of two standard normals.
    assert_mean_regret(ids.simulate(FrozenChain(), ids.Thompson(), 1, 200), 1 / np.sqrt(np.pi))


@pytest.mark.parametrize("cls", [DiagonalRegression, CompiledRegression])
def test_saved_agent_resumes_with_round_features(cls, tmp_path):
    rounds = sample_normal_features(np.random.default_rng(0), 6)
    agent = ids.Agent(build_regression(cls), ids.ContextualIDS(), seed=0, recent=3)
    for features in rounds[:-1]:
        agent.observe(agent.act(features=features).action, 1.0, features)
    agent.save(tmp_path / "agent")
    actual = ids.Agent.load(tmp_path / "agent", [cls]).act(features=rounds[-1])
    expected = agent.act(features=rounds[-1])
    assert (actual.action, actual.ratio) == (expected.action, expected.ratio)


@pytest.mark.parametrize(
    ("methods", "policy", "message"),
    [
        ({}, ids.BayesUCB(), r"BayesUCB cannot use .*implements compute_quantiles\(\)"),
        ({"compute_upper_bounds": lambda *_: [0, 1]}, ids.GPUCB(), "one number per action"),
        ({"compute_quantiles": lambda *_: [0, 1, np.nan]}, ids.BayesUCB(), "no NaN"),
        ({"predict_means": lambda *_: np.zeros(3)}, ids.IDS(), r"predict_means.*\(draws, actions"),
        ({"draw_parameters": lambda *_: np.zeros(2)}, ids.IDS(), r"draw_parameters.*got \(2,\)"),
        ({"draw_parameters": lambda *_: np.zeros((1, 2))}, ids.IDS(), r"\(count, parameters\)"),
    ],
)
def test_invalid_regression_raises_descriptive_error(methods, policy, message):
    belief = build_regression(type("Model", (DiagonalRegression,), methods))
    with pytest.raises(ValueError, match=message):
        ids.Agent(belief, policy, seed=0).act(features=ACTIONS)


def test_observe_without_features_raises_if_model_has_no_actions():
    agent = ids.Agent(PlainQuadratic(np.ones(2), np.zeros(2), 1), ids.Greedy(), 0)
    with pytest.raises(ValueError, match="every round needs features"):
        agent.observe(0, 1.0)
