import itertools

import numpy as np
import pytest
import reference
from cases import ROOT, assert_close, assert_near, generators
from hypothesis import given
from scipy import sparse, special

import infodirected as ids


def check_against_brute_force(instance, rng):
    """Compare both targets with the reference, in every context, after six observations."""
    belief, contexts, graph = instance
    means = (belief.hypotheses @ belief.actions.T).toarray()
    noise = belief.noise_variance
    arms = rng.integers(belief.action_count, size=6)
    outcomes = rng.normal(size=6)
    squared_error = ((outcomes - means[:, arms]) ** 2 / noise[arms]).sum(1)
    weights = special.softmax(belief.log_weights - squared_error / 2)
    adjacency = np.eye(len(noise)) if graph is None else graph.toarray()
    for target in "action", "policy":
        agent = ids.Agent(
            belief,
            ids.IDS(target=target, discount_pending=False),
            seed=0,
            contexts=contexts,
            graph=graph,
        )
        for arm, outcome in zip(arms, outcomes, strict=True):
            agent.act(context=0)
            agent.observe(arm, outcome)
        assert_close(agent.belief.posterior, weights)
        for context, action_set in enumerate(contexts.offers):
            target_probabilities = reference.compute_optimal_action_probabilities(
                means[:, action_set]
            )
            assert_close(
                agent.belief.assess(available=action_set).p_best, weights @ target_probabilities
            )
            if target == "policy":
                target_probabilities = reference.compute_optimal_policy_indicators(
                    means, contexts.offers
                )
            decision = agent.act(context=context)
            gain = reference.compute_variance_gain(weights, means, target_probabilities)
            assert_close(
                decision.regret[action_set], reference.compute_regret(weights, means[:, action_set])
            )
            assert_close(decision.gain[action_set], (adjacency @ (gain / noise))[action_set])


@pytest.mark.parametrize(("d", "s"), [(8, 2), (6, 3), (5, 1), (40, 2), (4, 4)])
def test_sparse_instance_matches_brute_force(d, s):
    check_against_brute_force(ids.problems.sparse_instance(d, s, 0.2), np.random.default_rng(d))


@pytest.mark.parametrize("k", [3, 37])
def test_graph_instances_match_brute_force(k):
    check_against_brute_force(ids.problems.graph_instance(k, 0.4), np.random.default_rng(k))
    check_against_brute_force(ids.problems.over_exploration(k, 16), np.random.default_rng(k))


@given(generators)
def test_random_problem_and_graph_match_brute_force(rng):
    hypothesis_count, action_count, feature_count = rng.integers(2, 24, 3)

    def sample_matrix(row_count):
        return rng.integers(-2, 3, (row_count, feature_count)) * (
            rng.random((row_count, feature_count)) < rng.random()
        )

    prior = rng.dirichlet(np.ones(hypothesis_count))
    noise = rng.uniform(1, 3, action_count)
    belief = ids.FiniteLinear(
        prior,
        sparse.coo_array(sample_matrix(hypothesis_count) / 4),
        sample_matrix(action_count),
        noise,
    )
    action_sets = [
        rng.choice(action_count, rng.integers(1, action_count + 1), replace=False) for _ in range(2)
    ]
    graph = (
        sparse.csr_array(rng.random((action_count, action_count)) < 0.3)
        if rng.random() < 0.5
        else None
    )
    check_against_brute_force((belief, ids.Contexts(action_sets), graph), rng)


def test_dense_actions_in_several_blocks_match_brute_force():
    rng = np.random.default_rng(0)
    belief = ids.FiniteLinear(
        [1 / 9] * 9, rng.normal(0, 0.1, (9, 12)), rng.choice([-1, 1], (40, 12)), 1
    )
    check_against_brute_force((belief, ids.Contexts([range(20), range(20, 40)]), None), rng)


SCALES = [(1e6, 1e-4), (1.7e9, 1), (0, 1e-13)]
MEANS = np.array([[3.0, 0, 1], [1, 2, 0], [0, 1, 2]])
PRIOR = np.array([0.5, 0.3, 0.2])


def sample_problem(seed):
    """Return hypotheses, actions, and the arms and outcomes of a log with noise variance 4."""
    rng = np.random.default_rng(seed)
    hypotheses = rng.normal(0, 0.3, (12, 3))
    actions = rng.normal(size=(5, 3))
    arms = rng.integers(5, size=60)
    return hypotheses, actions, arms, actions[arms] @ hypotheses[0] + rng.normal(0, 2, 60)


def create_agent(hypotheses, actions, noise_variance=None, **options):
    prior = np.full(len(hypotheses), 1 / len(hypotheses))
    belief = ids.FiniteLinear(prior, hypotheses, actions, noise_variance)
    return ids.Agent(belief, ids.IDS(), 0, **options)


def assert_same_posterior(agent, expected):
    assert_close(agent.belief.posterior, expected.belief.posterior)
    assert_close(agent.belief.noise_variance, expected.belief.noise_variance)


@pytest.mark.parametrize(("offset", "scale"), SCALES)
def test_noiseless_outcome_identifies_hypothesis_at_any_offset_and_scale(offset, scale):
    means = offset + scale * MEANS
    belief = ids.FiniteLinear(PRIOR, means, np.eye(3), 0)
    for truth in range(3):
        agent = ids.Agent(belief, ids.IDS(), 0)
        action = agent.act(available=[1, 2]).action
        agent.observe(action, means[truth, action])
        assert (
            list(agent.belief.posterior)
            == list(agent.act().probabilities)
            == list(np.eye(3)[truth])
        )
        for outcome in means[truth - 1, 0], offset + 2.5 * scale:
            with pytest.raises(ValueError, match="outcome is impossible"):
                agent.observe(0, outcome)
        result = ids.simulate(belief, ids.IDS(), 20, 2, truth=truth)
        assert result.mean <= 3.001 * scale  # at most one suboptimal action


def test_noiseless_outcome_may_have_rounding_error():
    agent = create_agent([[0.1, 0.2], [0.3, 0], [1 / 3, 0], [-1e9, 0]], [[1, 1], [1, 0]], 0)
    agent.observe(0, 0.3)
    assert_close(agent.belief.posterior, [0.5, 0.5, 0, 0])
    agent = create_agent([[1 / 3], [2 / 3]], [[1]], 0)
    agent.observe(0, 0.3333333333)
    assert_close(agent.belief.posterior, [1, 0])


@pytest.mark.parametrize(("offset", "scale"), SCALES[:2])
@pytest.mark.parametrize("feature_count", [3, 12])  # the dense and the sparse update
def test_hypotheses_far_from_an_implausible_one_keep_precision(offset, scale, feature_count):
    hypotheses = np.ones((4, feature_count))
    hypotheses[0] = 0
    hypotheses[1:, :3] = offset + scale * MEANS
    # The last action is optimal under hypothesis 0, so the optimal action identifies θ.
    actions = np.vstack([np.eye(3, feature_count), -np.eye(1, feature_count)])
    hypotheses[0, 0] = -1
    agent = create_agent(hypotheses, actions, scale**2)
    expected = create_agent(MEANS, np.eye(3), 1)
    agent.observe([0, 1], offset + scale * np.array([1.5, 0.5]))
    expected.observe([0, 1], [1.5, 0.5])
    assert_near(agent.belief.posterior[1:], expected.belief.posterior, 1e-4)
    for subject in agent, expected:
        subject.select_actions(2, available=[1])
    decision, expected_decision = agent.act(), expected.act()
    assert_near(decision.gain[:3], expected_decision.gain, 1e-4)
    assert_near(decision.regret[:3] / scale, expected_decision.regret, 1e-4)


def test_mean_rewards_that_could_overflow_are_rejected():
    with pytest.raises(ValueError, match="products of hypotheses and actions"):
        ids.FiniteLinear([0.5, 0.5], [[1e100], [-1e100]], [[1e100]])


def test_counts_and_forgetting_weight_the_likelihood():
    hypotheses, actions, arms, outcomes = sample_problem(0)
    noise = np.arange(2.0, 7)
    log_likelihoods = -((outcomes - hypotheses @ actions[arms].T) ** 2) / (2 * noise[arms])
    counts = np.arange(60) % 3
    agent = create_agent(hypotheses, actions, noise)
    agent.observe(arms, outcomes, repeat_count=counts)
    assert_close(agent.belief.posterior, special.softmax(log_likelihoods @ counts))
    agent = create_agent(hypotheses, actions, noise, forgetting_factor=0.9)
    agent.observe(arms, outcomes)
    weights = 0.9 ** np.arange(60)[::-1]
    assert_close(agent.belief.posterior, special.softmax(log_likelihoods @ weights))


@pytest.mark.parametrize("noise_variance", [None, 4])
def test_posterior_depends_only_on_the_final_outcomes(noise_variance):
    hypotheses, actions, arms, outcomes = sample_problem(1)
    expected, reordered, counted, revised = (
        create_agent(hypotheses, actions, noise_variance) for _ in range(4)
    )
    expected.observe(np.tile(arms, 2), np.tile(outcomes, 2))
    for arm, outcome in zip(arms.repeat(2)[::-1], outcomes.repeat(2)[::-1], strict=True):
        reordered.observe(arm, outcome)
    counted.observe(arms, outcomes, repeat_count=2)
    revised.observe(np.tile(arms, 2), np.append(outcomes, np.zeros(60)))
    revised.revise_outcome(arms, np.zeros(60), outcomes)
    for agent in reordered, counted, revised:
        assert_same_posterior(agent, expected)


@pytest.mark.parametrize("noise_variance", [None, 4, 0])
@pytest.mark.parametrize("forgetting_factor", [1, 0.9])
def test_added_action_equals_one_that_was_always_there(noise_variance, forgetting_factor, tmp_path):
    hypotheses, actions, arms, outcomes = sample_problem(2)
    if noise_variance == 0:
        outcomes = actions[arms] @ hypotheses[0]
    agent, expected = (
        create_agent(hypotheses, table, noise_variance, forgetting_factor=forgetting_factor)
        for table in (actions[:4], actions)
    )
    for subject in agent, expected:
        subject.observe(arms[arms < 4], outcomes[arms < 4])
    assert agent.add_action(actions[4]) == 4
    agent.save(tmp_path / "agent")
    agent = ids.Agent.load(tmp_path / "agent")
    for subject in agent, expected:
        subject.observe(arms[arms == 4], outcomes[arms == 4])
    assert_same_posterior(agent, expected)
    assert_close(agent.act().gain, expected.act().gain)


@pytest.mark.parametrize(("existing", "added"), [(None, 1), (0, 1), (1, 0), ([1, 2, 3], None)])
def test_add_action_rejects_incompatible_noise_variance(existing, added):
    with pytest.raises(ValueError, match="noise_variance"):
        create_agent(MEANS, np.eye(3), existing).add_action([1, 1, 0], added)


@pytest.mark.parametrize("noise_variance", [None, [1, 2, 3]])
def test_pending_discount_follows_the_posterior(noise_variance):
    means = np.vstack([MEANS, [4, 1, 1]])  # the optimal action does not identify θ
    agent = create_agent(means, np.eye(3), noise_variance)
    for _ in range(2):
        agent.select_actions(9)
        belief = agent.belief
        variances = belief.posterior @ (means - belief.posterior @ means) ** 2
        factors = (1 + agent.pending_counts * variances / belief.noise_variance) ** -2
        assert_close(agent.act().gain, belief.assess().gain * factors)
        agent.observe(1, 0.7)


def test_pending_discount_covers_each_context():
    means = np.hstack([MEANS, 2 * MEANS[::-1]])
    contexts = ids.Contexts([range(3), range(3, 6)])
    belief = ids.FiniteLinear(PRIOR, means, np.eye(6), 1)
    agent = ids.Agent(belief, ids.ContextualIDS(), 0, contexts=contexts)
    variances = PRIOR @ (means - PRIOR @ means) ** 2
    for context in 0, 1, 0:
        agent.select_actions(5, context=context)
        expected = variances / (1 + agent.pending_counts * variances) ** 2
        action_set = contexts.offers[context]
        assert_close(agent.act(context=context).gain[action_set], expected[action_set])


def test_omitted_noise_variance_is_one_under_the_beliefs_own_model():
    omitted, given = (ids.FiniteLinear(PRIOR, MEANS, np.eye(3), noise) for noise in (None, 1))
    assert list(omitted.assess().gain) == list(given.assess().gain)
    assert (
        ids.simulate(omitted, ids.IDS(), 20, 9).mean == ids.simulate(given, ids.IDS(), 20, 9).mean
    )


def test_instances_and_version_1_files_keep_a_known_noise_variance():
    agents = [
        ids.Agent(ids.problems.sparse_instance(4, 2, 0.3).belief, ids.IDS(), seed=0),
        ids.Agent.load(ROOT / "tests/fixtures/format_1/finite_linear_ids.agent"),
    ]
    for agent in agents:
        expected = agent.belief.noise_variance
        agent.observe([0] * 4, [50, -50, 20, 0])
        assert list(agent.belief.noise_variance) == list(expected)


def test_estimated_noise_is_close_to_exact_inference_on_gaussian_outcomes():
    distances = []
    for seed in range(20):
        hypotheses, actions, arms, outcomes = sample_problem(seed)
        agent = create_agent(hypotheses, actions)
        agent.observe(arms, outcomes)
        squared_errors = ((outcomes - hypotheses @ actions[arms].T) ** 2).sum(1)
        exact = special.softmax(-len(arms) / 2 * np.log(squared_errors))  # under Jeffreys' prior
        distances.append(np.abs(agent.belief.posterior - exact).sum() / 2)
        # The estimate may be that of the noisiest of five arms with 12 outcomes each.
        assert 0.8 < agent.belief.noise_variance[0] / (squared_errors.min() / len(arms)) < 2
    assert np.mean(distances) < 0.05


@pytest.mark.parametrize("scale", [1e-13, 1e9])
def test_estimated_noise_scales_with_the_outcomes(scale):
    hypotheses, actions, arms, outcomes = sample_problem(3)
    agent, expected = create_agent(scale * hypotheses, actions), create_agent(hypotheses, actions)
    for rows in slice(2), slice(2, None):
        agent.observe(arms[rows], scale * outcomes[rows])
        expected.observe(arms[rows], outcomes[rows])
        assert_close(agent.belief.posterior, expected.belief.posterior)
        assert_close(agent.belief.noise_variance / scale**2, expected.belief.noise_variance)


def test_vague_prior_does_not_inflate_estimated_noise():
    agent = create_agent([[0], [0.01], [-1e9]], [[1]])
    outcomes = np.random.default_rng(0).normal(0, 0.01, 200)
    agent.observe([0] * 200, outcomes)
    assert_close(agent.belief.noise_variance, np.mean(outcomes**2))


@pytest.mark.parametrize("quiet_deviation", [0, 1e-3])
def test_quiet_action_does_not_dilute_estimated_noise(quiet_deviation):
    rng = np.random.default_rng(0)
    agent, expected = (create_agent([[1, 0.5], [-1, 0.5]], np.eye(2)) for _ in range(2))
    outcomes = rng.normal(1, 10, 20)
    for subject in agent, expected:
        subject.observe([0] * 20, outcomes)
    agent.observe([1] * 10_000, rng.normal(0.5, quiet_deviation, 10_000))
    assert_near(agent.belief.noise_variance, expected.belief.noise_variance, 0.1)
    assert_near(agent.belief.posterior, expected.belief.posterior, 0.02)


@pytest.mark.parametrize("means", [(0.7, 1.45), (0.01, 0.02), (100, 101), (0, 1)])
def test_run_of_zeros_does_not_give_certainty(means):
    # If 1% of the outcomes are nonzero, 100 zeros have probability 0.37.
    agent = create_agent([[mean, 0.5] for mean in means], np.eye(2))
    agent.observe([0, 1], [0, 0.5], repeat_count=[100, 10_000])
    assert 0.5 < agent.belief.posterior[0] < 0.99


def test_estimated_noise_is_rarely_sure_and_wrong_on_revenue():
    hypotheses = np.array(list(itertools.permutations([0.7, 1.05, 1.45])))
    arms = np.arange(1500) % 3
    rng = np.random.default_rng(0)
    error_counts = {None: 0, 1: 0}
    for _, noise_variance in itertools.product(range(100), error_counts):
        agent = create_agent(hypotheses, np.eye(3), noise_variance)
        agent.observe(
            arms, (rng.random(1500) < hypotheses[0, arms] / 116) * rng.exponential(116, 1500)
        )
        error_counts[noise_variance] += agent.belief.assess().p_best[:2].max() > 0.99
    assert error_counts[None] < 2
    assert error_counts[1] > 20


def test_estimated_noise_follows_a_change_under_forgetting():
    rng = np.random.default_rng(0)
    agent = create_agent([[1], [-1]], [[1]], forgetting_factor=0.99)
    agent.observe([0] * 2000, np.append(rng.normal(1, 10, 1000), rng.normal(-1, 1, 1000)))
    assert 0.7 < agent.belief.noise_variance[0] < 1.3  # three standard errors
    assert agent.belief.posterior[1] > 0.999


def test_simulation_with_environment_estimates_noise_anew_in_each_trial():
    class RepeatedOutcomes:
        def sample_rounds(self, rng, first_round, round_count):
            rows = slice(first_round - 1, first_round - 1 + round_count)
            return ids.Rounds(np.tile(MEANS[1], (round_count, 1)), outcomes[rows])

    outcomes = np.random.default_rng(0).normal(MEANS[1], 10, (200, 3))
    belief = ids.FiniteLinear(PRIOR, MEANS, np.eye(3))
    agent = ids.Agent(belief, ids.Greedy(), 0)
    actions = []
    for row in outcomes:
        actions.append(agent.act().action)
        agent.observe(actions[-1], row[actions[-1]])
    result = ids.simulate(belief, ids.Greedy(), 200, 40, environment=RepeatedOutcomes(), workers=1)
    assert (result.pull_counts == np.bincount(actions, minlength=3)).all()


def test_matrices_of_a_copy_cannot_change_the_agent():
    agent = create_agent(MEANS, np.eye(3))
    agent.belief.actions.data = np.zeros(3)
    with pytest.raises(ValueError, match="read-only"):
        agent.belief.hypotheses.data[0] = 0
    assert agent.belief.actions.sum() == 3


@pytest.mark.parametrize("values", [[1.0, 1, 1], [0.0, 0, 0], [-1.0, -2, -3]])
def test_check_statistics_rejects_noise_that_contradicts_the_model(values):
    belief = ids.FiniteLinear(PRIOR, MEANS, np.eye(3), [1, 2, 3])
    with pytest.raises(ValueError, match="saved array 'noise_variance'"):
        belief.replace_attributes(noise_variance=np.array(values)).check_statistics()
