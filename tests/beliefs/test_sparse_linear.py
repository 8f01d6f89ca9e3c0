import tracemalloc

import numpy as np
import pandas as pd
import pytest
import reference
from cases import ROOT, assert_near
from scipy import special

import infodirected as ids
from infodirected.core.assessment import VARIANCE_GAIN, allocate_assessment, build_query
from infodirected.core.contexts import build_feedback_structure
from infodirected.information import sparse_draws
from infodirected.information.monte_carlo import allocate_monte_carlo_workspace, assess_table
from infodirected.jit.decorators import jit_kernel
from infodirected.numerics import spike_slab_gibbs as gibbs

IDENTITY = np.eye(2)
parametrize_noise = pytest.mark.parametrize("noise_variance", [0.5, None])


def create_agent(actions, *arguments, policy=None, forgetting_factor=1.0, **options):
    belief = ids.SparseLinear(actions, *arguments, **options)
    return ids.Agent(belief, policy or ids.IDS(), 0, forgetting_factor=forgetting_factor)


def sample_recovery_problem(seed, row_count, noise_std=0.01):
    """Return 100 × 100 actions, their means under 4 nonzeros, and outcomes of the first rows."""
    rng = np.random.default_rng(seed)
    actions = rng.normal(size=(100, 100))
    means = actions @ rng.permutation(np.append(rng.normal(size=4), np.zeros(96)))
    return actions, means, means[:row_count] + noise_std * rng.normal(size=row_count)


@pytest.mark.parametrize("feature_count", [6, 10])
@pytest.mark.parametrize("correlation", [0, 0.95])
def test_posterior_matches_reference_enumeration(correlation, feature_count):
    rng = np.random.default_rng(0)
    common_factor = rng.normal(size=(12, 1))
    independent_factors = rng.normal(size=(12, feature_count))
    actions = np.sqrt(correlation) * common_factor + np.sqrt(1 - correlation) * independent_factors
    arms = rng.integers(12, size=8)
    outcomes = 1.5 * actions[arms, 0] - actions[arms, 3] + rng.normal(size=8)
    agent = ids.Agent(ids.SparseLinear(actions, 0.2, 1.5, 2.0, sweeps=100_000), ids.IDS(), 0)
    agent.observe(arms, outcomes)

    supports, probabilities, means, covariances = reference.enumerate_spike_slab_posterior(
        actions[arms], outcomes, 0.2, 1.5, 2.0
    )
    components = zip(means, covariances, rng.multinomial(400_000, probabilities), strict=True)
    thetas = np.vstack([rng.multivariate_normal(*component) for component in components])
    thetas[np.abs(thetas) < 1e-7] = 0
    rewards = thetas @ actions.T
    weights = np.full(len(thetas), 1 / len(thetas))
    target_probabilities = reference.compute_optimal_action_probabilities(rewards)
    assessment = agent.belief.assess()
    assert_near(agent.belief.inclusion_probabilities(), probabilities @ supports, 0.03)
    assert_near(assessment.regret, reference.compute_regret(weights, rewards), 0.02)
    assert_near(
        assessment.gain,
        reference.compute_variance_gain(weights, rewards, target_probabilities) / 2,
        0.04,
    )
    contexts = ids.Contexts([range(6), range(6, 12)])
    decision = ids.Agent(
        agent.belief, ids.ContextualIDS(target="parameter"), 0, contexts=contexts
    ).act(context=1)
    assert_near(decision.gain[6:], rewards.var(0)[6:] / 2, 0.04)

    expected_means = actions @ (probabilities @ means)

    class MeanPolicy:
        def choose(self, belief, turn, rng, probabilities):
            belief.means_into(rng, turn.desk.scores)
            np.testing.assert_allclose(turn.desk.scores, expected_means, atol=0.01 * rewards.std())
            probabilities[0] = 1

    ids.Agent(agent.belief, MeanPolicy(), 0).act()


@pytest.mark.parametrize("outcome_count", [0, 20])
def test_default_sweeps_nearly_minimize_the_ratio_with_100_features(outcome_count):
    rng = np.random.default_rng(0)
    excess_ratios = []
    for _ in range(5):
        actions = rng.normal(size=(200, 100))
        outcomes = actions[:outcome_count, :5] @ rng.normal(size=5) + rng.normal(size=outcome_count)
        agents = [create_agent(actions, 0.05, 1, 1, sweeps) for sweeps in (None, 8000)]
        for agent in agents:
            agent.observe(range(outcome_count), outcomes)
        regret, gain, _ = agents[1].belief.assess()
        minimum = ids.minimize_ratio(regret, gain).ratio
        gains = []
        for _ in range(10):
            decision = agents[0].act()
            agents[0].cancel_action(decision.action)
            mixture = decision.probabilities
            excess_ratios.append((mixture @ regret) ** 2 / (mixture @ gain) / minimum)
            gains.append(decision.gain)
        assert 0.7 < np.mean(gains) / gain.mean() < 2
    assert np.median(excess_ratios) < 1.1


def test_truth_is_sampled_from_prior():
    # With actions ±1, the regret of the first round is 0 or 2|θ|, with equal probability.
    belief = ids.SparseLinear([[1], [-1]], 0.3, 4.0, sweeps=1)
    result = ids.simulate(belief, ids.Thompson(), 1, 20_000)
    assert result.mean == pytest.approx(0.3 * 2 * np.sqrt(2 / np.pi), abs=4 * result.stderr)


@jit_kernel
def assess_batches(draws, columns, query, workspace, out):
    sparse_draws.assess_sparse_draws(draws, columns, query, workspace, out)


@pytest.mark.parametrize(
    ("action_count", "feature_count", "has_ties"), [(21, 8, False), (9, 4, True), (301, 5, True)]
)
def test_sparse_draws_match_the_reward_table(action_count, feature_count, has_ties):
    rng = np.random.default_rng(0)
    actions = rng.normal(size=(action_count, feature_count))
    actions = np.sign(actions) if has_ties else actions
    supports = rng.random((60, feature_count)) < 0.3
    thetas = rng.integers(-(2**30), 2**31, (60, feature_count, 16)) / 2**30 * supports[..., None]
    table = thetas.transpose(0, 2, 1).reshape(-1, feature_count)
    # Coordinate variances of 0 turn the shrinkage off.
    draws = sparse_draws.SparseDraws(
        np.append(0, supports.sum(axis=1).cumsum()),
        supports.nonzero()[1].copy(),
        thetas[supports],
        table.mean(axis=0),
        *np.zeros((2, feature_count)),
    )
    columns = sparse_draws.allocate_action_columns(action_count, feature_count)
    columns[:, :action_count] = actions.T
    query = build_query(build_feedback_structure(action_count), 0, VARIANCE_GAIN, True, 0)
    query = query._replace(offered=np.arange(2, action_count), first_arm=1)
    actual, expected = allocate_assessment(action_count), allocate_assessment(action_count)
    workspace = sparse_draws.allocate_sparse_workspace(action_count, feature_count)
    assess_batches(draws, columns, query, workspace, actual)
    workspace = allocate_monte_carlo_workspace(len(table), action_count)
    assess_table(table @ actions.T, query, True, workspace, expected)
    np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_20000_tied_actions_need_memory_linear_in_actions():
    belief = ids.SparseLinear(np.random.default_rng(0).integers(2, size=(20_000, 8)), 0.1)
    ids.SparseLinear(IDENTITY, 0.5).assess()  # compilation is not part of the measurement
    tracemalloc.start()
    assessment = belief.assess()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 30e6
    assert assessment.p_best.min() > 0
    assert assessment.p_best.sum() == pytest.approx(1)


@pytest.mark.parametrize("noise_variance", [1e-4, None])
@pytest.mark.parametrize("batch_size", [25, 1])
def test_sampler_recovers_the_support_from_25_precise_outcomes(noise_variance, batch_size):
    probabilities = []
    hits = []
    for seed in range(12):
        actions, means, outcomes = sample_recovery_problem(seed, 25)
        agent = create_agent(actions, 0.04, 1, noise_variance, policy=ids.Thompson())
        for start in range(0, 25, batch_size):
            agent.observe(range(start, start + batch_size), outcomes[start : start + batch_size])
            probabilities += [agent.belief.assess().p_best[means.argmax()]] * (batch_size == 25)
            decision = agent.act()
        probabilities.append(decision.probabilities[means.argmax()])
        hits.append(means[decision.action] > means.max() - 0.05)
    assert min(probabilities) > 0.05
    assert np.mean(probabilities) > 0.9
    assert np.mean(hits) > 0.9


@pytest.mark.parametrize(("noise_variance", "row_count"), [(1e-4, 9), (None, 12)])
def test_p_best_is_calibrated_when_many_supports_fit(noise_variance, row_count):
    confidences = []
    hits = []
    rng = np.random.default_rng(0)
    for _ in range(150):
        actions = rng.normal(size=(100, 100))
        # Calibration holds only for a truth from the prior.
        means = actions @ (rng.normal(size=100) * (rng.random(100) < 0.04))
        outcomes = means[:row_count] + 0.01 * rng.normal(size=row_count)
        agent = create_agent(actions, 0.04, 1, noise_variance)
        agent.observe(range(row_count), outcomes)
        p_best = agent.belief.assess().p_best
        confidences.append(p_best.max())
        hits.append(p_best.argmax() == means.argmax())
    confidences, hits = np.array(confidences), np.array(hits)
    assert hits[confidences > 0.99].all()
    assert abs(confidences.mean() - hits.mean()) < 3 * hits.std() / np.sqrt(len(hits))


@pytest.mark.parametrize("noise_variance", [1e-4, None])
@pytest.mark.parametrize("difference", [0.1, 0.02])
def test_sampler_finds_collinear_features_with_opposite_signs(noise_variance, difference):
    rng = np.random.default_rng(0)
    for _ in range(15):
        actions = rng.normal(size=(50, 30))
        actions[:, 7] = actions[:, 0] + difference * rng.normal(size=50)
        outcomes = 1.5 * (actions[:, 0] - actions[:, 7]) + actions[:, 3]
        agent = create_agent(actions, 0.05, 1, noise_variance)
        agent.observe(range(50), outcomes + 0.01 * rng.normal(size=50))
        assert agent.belief.inclusion_probabilities()[[0, 3, 7]].min() > 0.9


def test_pair_move_samples_the_conditional_posterior():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6, 1)) + 0.3 * rng.normal(size=(6, 3))
    outcomes = rng.normal(size=6)
    _, posterior, _, _ = reference.enumerate_spike_slab_posterior(features, outcomes, 0.7, 2, 0.5)
    support = np.array([False, True, False])
    prior = np.full(3, 0.7), np.full(3, 2.0)
    state = gibbs.allocate_gibbs_state(features.T @ features, outcomes @ features, support, *prior)

    @jit_kernel
    def count_inclusions(state, rng):
        gibbs.factorize_precision(state, 0.5)
        count = 0
        for _ in range(100_000):
            gibbs.resample_pair(state, 0, 2, rng)
            count += state.support[0]
        return count

    expected = posterior[0b111] / (posterior[0b111] + posterior[0b010])
    assert count_inclusions(state, rng) / 100_000 == pytest.approx(expected, abs=0.007)


def test_inferred_noise_matches_numerical_integration():
    rng = np.random.default_rng(0)
    actions = rng.normal(size=(12, 3))
    outcomes = 2 * actions[:, 0] + 0.5 * rng.normal(size=12)
    agent = create_agent(actions, 0.3, sweeps=40_000)
    agent.observe(range(12), outcomes)
    agent.act()

    supports = np.indices((2, 2, 2)).reshape(3, -1).T
    variances = np.geomspace(1e-3, 1e2, 200)
    covariances = (actions * supports[:, None]) @ actions.T
    covariances = covariances + variances[:, None, None, None] * np.eye(12)
    deviances = np.linalg.inv(covariances) @ outcomes @ outcomes + np.linalg.slogdet(covariances)[1]
    ratios = variances[:, None] / np.mean(outcomes**2)
    log_prior = supports.sum(axis=1) * special.logit(0.3) + np.log(np.sqrt(ratios) / (1 + ratios))
    posterior = special.softmax(log_prior - deviances / 2)
    assert_near(agent.belief.noise_variance, posterior.sum(axis=1) @ variances, 0.03)
    assert_near(agent.belief.inclusion_probabilities(), posterior.sum(axis=0) @ supports, 0.02)


@pytest.mark.parametrize(("scale", "slab_variance"), [(1, 1), (1, 1e8), (1e6, 1e12), (1e-6, 1e-12)])
def test_noise_is_estimated_from_fewer_outcomes_than_features(scale, slab_variance):
    actions, means, outcomes = sample_recovery_problem(0, 60, 0.1)
    agent = create_agent(actions, 0.04, slab_variance)
    agent.observe(range(60), scale * outcomes)
    expected = np.mean((outcomes - means[:60]) ** 2) * scale**2
    np.testing.assert_allclose(agent.belief.noise_variance, expected, rtol=0.4)


@pytest.mark.parametrize("constant", [0, 1])
def test_constant_outcomes_do_not_look_like_certainty(constant):
    agent = create_agent(IDENTITY, 0.5)
    agent.observe(0, constant, repeat_count=1000)
    agent.observe(1, 0)
    assert agent.act().gain[1] > 1e-3
    assert agent.belief.noise_variance[0] > 0.1


def test_one_large_outcome_updates_the_noise_and_is_not_conclusive():
    agent = create_agent(IDENTITY, 0.5, 100)
    agent.observe([0, 1], [0, 0], repeat_count=100)
    agent.revise_outcome(0, 0, 100)
    assert agent.belief.noise_variance[0] == pytest.approx(50, rel=0.1)
    assert agent.belief.assess().p_best[0] < 0.85


def test_omitted_noise_is_a_known_1_under_the_beliefs_own_model():
    actions = np.random.default_rng(0).normal(size=(12, 9))
    omitted, given = (ids.SparseLinear(actions, 0.3, 4, noise) for noise in (None, 1))
    np.testing.assert_array_equal(omitted.assess(), given.assess())
    assert len({ids.simulate(belief, ids.IDS(), 10, 3).mean for belief in (omitted, given)}) == 1


def test_estimated_noise_becomes_known_under_the_beliefs_own_model():
    agent = create_agent(IDENTITY, 0.5)
    agent.observe([0, 1] * 3, [1, 2, 4, 3, 0, 5])
    known = create_agent(IDENTITY, 0.5, 1, agent.belief.noise_variance)
    known.observe([0, 1] * 3, [1, 2, 4, 3, 0, 5])
    actual, expected = (ids.simulate(a.belief, ids.Thompson(), 10, 20) for a in (agent, known))
    assert actual.mean == pytest.approx(expected.mean)


def test_estimates_in_an_environment_do_not_depend_on_workers():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(40, 3, 9))
    environment = ids.environments.Dataset(features, features[..., 0] + rng.normal(size=(40, 3)))
    belief = ids.SparseLinear(features[0], 0.3, sweeps=10)
    first, second = (
        ids.simulate(belief, ids.IDS(), 40, 4, workers=count, environment=environment, batch_size=4)
        for count in (1, 2)
    )
    np.testing.assert_array_equal(first.pull_counts, second.pull_counts)


@parametrize_noise
def test_weights_revisions_and_logged_features_give_the_same_statistics(noise_variance):
    actions = np.array([[1, 2], [0.5, -1]])
    expected, actual = (create_agent(actions, 0.5, 1, noise_variance) for _ in range(2))
    expected.observe([0, 0, 0, 1], [2, 2, 2, 5])
    actual.observe([7, 1], [2, 0], action_features=actions, repeat_count=[3, 1])
    actual.revise_outcome(1, 0, 5)
    for name in "gram", "response", "outcome_moments":
        np.testing.assert_allclose(getattr(actual.belief, name), getattr(expected.belief, name))


@parametrize_noise
def test_forgetting_follows_a_change_of_support(noise_variance, tmp_path):
    rng = np.random.default_rng(0)
    actions = rng.normal(size=(30, 20))
    agent = create_agent(actions, 0.1, 100, noise_variance, forgetting_factor=0.9)
    for feature in 3, 11:
        for arm in rng.integers(30, size=150):
            agent.act()
            agent.observe(arm, 10 * actions[arm, feature] + 0.7 * rng.normal())
        assert list(np.flatnonzero(agent.belief.inclusion_probabilities() > 0.9)) == [feature]
    agent.save(tmp_path / "agent")
    resumed = ids.Agent.load(tmp_path / "agent")
    for instance in agent, resumed:
        instance.observe(0, 1.0)
    np.testing.assert_array_equal(resumed.act().gain, agent.act().gain)


@parametrize_noise
def test_revising_a_forgotten_outcome_moves_the_mean_by_at_most_the_change(noise_variance):
    agent = create_agent(IDENTITY, 0.5, 1e4, noise_variance, forgetting_factor=0.5)
    agent.observe([0] + [1] * 60, np.zeros(61))
    agent.revise_outcome(0, 0, 1)
    rng = np.random.default_rng(0)
    draws = [agent.belief.sample_parameters(rng)[0] for _ in range(200)]
    assert abs(np.mean(draws)) < 1 + 4 * np.std(draws) / np.sqrt(len(draws))


@pytest.mark.parametrize("has_round_features", [False, True])
def test_pending_factors_match_the_formula(has_round_features):
    actions = np.random.default_rng(0).normal(size=(5, 3))
    features = actions if has_round_features else None
    agent, plain = (
        create_agent(actions, 0.5, 1, 20, 20_000, policy=ids.IDS(discount_pending=discounts))
        for discounts in (True, False)
    )
    batch = agent.select_actions(30, features)
    assert len(set(batch.actions)) > 1
    regret, gain, _ = plain.belief.assess()
    squared_norms = (actions**2).sum(axis=1)
    similarities = (actions @ actions.T / squared_norms) ** 2 if has_round_features else np.eye(5)
    factors = (1 + similarities[batch.actions].cumsum(axis=0) * 0.5 * squared_norms / 20) ** -2
    np.testing.assert_allclose(agent.act(features=features).gain, gain * factors[-1], rtol=0.03)
    for mixture, row_factors in zip(batch.probabilities[1:], factors, strict=False):
        ratio = (mixture @ regret) ** 2 / (mixture @ (gain * row_factors))
        assert ratio < 1.03 * ids.minimize_ratio(regret, gain * row_factors).ratio


@parametrize_noise
def test_added_action_uses_the_posterior(noise_variance):
    agent = create_agent(IDENTITY, 0.5, 1, noise_variance)
    agent.observe([0] * 4, [2.9, 3.1, 2.8, 3.2], repeat_count=5)
    assert agent.add_action([2, 0]) == 2
    assert agent.belief.assess().p_best[2] > 0.99


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gram", [[1, 2], [2, 1]]),
        ("gram", [[1, 0.5], [0, 1]]),
        ("noise_variance", [0, 0]),
        ("chain_noise_scales", [1, 0]),
        ("outcome_moments", [-1, 0, 0]),
        ("outcome_moments", [1, 1, 1]),
    ],
)
def test_invalid_statistics_raise(name, value):
    belief = ids.SparseLinear(IDENTITY, 0.5).replace_attributes(**{name: np.array(value, float)})
    with pytest.raises(ValueError, match=f"saved array '{name}' must"):
        belief.check_statistics()


@pytest.mark.parametrize("feature_count", [6, 30])
def test_collinear_features_stay_finite_with_negligible_noise(feature_count):
    rng = np.random.default_rng(0)
    for _ in range(20):
        actions = rng.normal(size=(20, 4))[:, rng.integers(4, size=feature_count)]
        agent = create_agent(actions, 0.7, 1e10, 1e-20, forgetting_factor=0.9)
        for _ in range(8):
            action = agent.act().action
            agent.observe(action, 0)
            agent.revise_outcome(action, 0, rng.normal())
        assert np.isfinite(agent.belief.assess()).all()


def test_format_1_noise_stays_known():
    agent = ids.Agent.load(ROOT / "tests/fixtures/format_1/sparse_linear_thompson.agent")
    agent.observe([0, 0, 1, 2], [50, -50, 3, 9])
    assert list(agent.belief.noise_variance) == [2] * 4


def test_conflicting_labels_raise():
    actions = pd.DataFrame(IDENTITY, index=["a", "b"], columns=["x", "y"])
    with pytest.raises(ValueError, match="actions and inclusion are paired by position"):
        ids.SparseLinear(actions, pd.Series({"y": 0.1, "x": 0.5}))
    with pytest.raises(ValueError, match="actions and noise_variance are paired by position"):
        ids.SparseLinear(actions, 0.5, 1, pd.Series({"b": 1, "a": 2}))
