import numpy as np
import pandas as pd
import pytest
import reference
from cases import assert_close, assert_near, generators
from hypothesis import given

import infodirected as ids


def sample_finite_belief(rng):
    hypothesis_count, action_count, outcome_count = rng.integers(2, 6, 3)
    likelihood = (
        rng.integers(0, 3, (hypothesis_count, action_count, outcome_count))
        + np.eye(outcome_count)[0]
    )
    likelihood /= likelihood.sum(-1, keepdims=True)
    rewards = rng.integers(0, 3, (action_count, outcome_count)) / 2
    return ids.Finite(rng.dirichlet(np.ones(hypothesis_count)), likelihood, rewards)


@given(generators)
def test_assessment_matches_reference(rng):
    belief = sample_finite_belief(rng)
    prior = belief.posterior
    target_probabilities = reference.compute_optimal_action_probabilities(belief.means)
    assert_close(
        belief.assess("kl").gain,
        reference.compute_entropy_reduction(prior, belief.likelihood, target_probabilities),
    )
    assert_close(
        belief.assess().gain,
        reference.compute_variance_gain(prior, belief.means, target_probabilities),
    )
    assert_close(belief.assess().regret, reference.compute_regret(prior, belief.means))
    assert_close(belief.assess().p_best, prior @ target_probabilities)


@given(generators)
def test_update_and_policy_target_gain_match_reference(rng):
    belief = sample_finite_belief(rng)
    action_sets = [[0, 1], list(range(1, belief.action_count))]
    agent = ids.Agent(belief, ids.ContextualIDS(), seed=0, contexts=ids.Contexts(action_sets))
    agent.observe(1, 0)
    weights = belief.posterior * belief.likelihood[:, 1, 0]
    assert_close(agent.belief.posterior, weights / weights.sum())
    target_probabilities = reference.compute_optimal_policy_indicators(belief.means, action_sets)
    expected = reference.compute_entropy_reduction(
        weights / weights.sum(), belief.likelihood, target_probabilities
    )
    assert_close(agent.act(context=0).gain[:2], expected[:2])


@pytest.mark.parametrize(
    "belief",
    [
        ids.problems.bandit([0.5, 0.5], [[1, 0], [0, 1]]),
        ids.FiniteLinear([0.5, 0.5], np.eye(2), np.eye(2), 0),
    ],
)
def test_observe_rejects_outcome_that_eliminates_all_hypotheses(belief):
    agent = ids.Agent(belief, ids.IDS(), seed=0)
    agent.observe(0, 0)
    with pytest.raises(ValueError, match="outcome is impossible"):
        agent.observe(1, 0)
    assert list(agent.belief.posterior) == list(agent.act().probabilities) == [0, 1]


def build_finite(prior, means):
    """Return a `Finite` with these mean rewards, which mixes each action's extreme means."""
    means = np.array(means, float)
    low, high = means.min(0), means.max(0)
    rates = (means - low) / np.where(high > low, high - low, 1)
    return ids.Finite(prior, np.stack([1 - rates, rates], -1), np.column_stack([low, high]))


def build_finite_linear(prior, means):
    return ids.FiniteLinear(prior, means, np.eye(len(means[0])), 1)


def build_noiseless(prior, means):
    return ids.FiniteLinear(prior, means, np.eye(len(means[0])), 0)


build_bandit = ids.problems.bandit
parametrize_builders = pytest.mark.parametrize("build_belief", [build_finite, build_finite_linear])
parametrize_exact_builders = pytest.mark.parametrize(
    "build_belief", [build_bandit, build_noiseless]
)
RATES = np.array([[0.9, 0.1, 0.2], [0.3, 0.6, 0.5], [0.1, 0.2, 0.7]])
PRIOR = np.array([0.5, 0.3, 0.2])


@parametrize_builders
@pytest.mark.parametrize("penalty", [-1e9, -1e100])
def test_action_with_huge_penalty_does_not_make_others_tie(build_belief, penalty):
    means = np.array([[0.0505, 0.05, penalty, 0], [0.05, 0.0505, penalty, 0]])
    belief = build_belief([0.9, 0.1], means)
    assessment = belief.assess()
    assert_close(assessment.p_best, [0.9, 0.1, 0, 0])
    assert_near(assessment.gain, [0.09 * 5e-4**2] * 2 + [0, 0], 1e-9)
    assert_near(assessment.regret[:2], [5e-5, 4.5e-4], 1e-9)
    assert_close(belief.assess(available=[0, 1, 2]).p_best, [0.9, 0.1, 0])
    decision = ids.Agent(belief, ids.Thompson(), 0).act(available=[0, 1, 2])
    assert_close(decision.probabilities, [0.9, 0.1, 0, 0])


@parametrize_builders
def test_huge_penalty_under_one_hypothesis_does_not_affect_others(build_belief):
    belief = build_belief([0.6, 0.4], [[-1e20, 0.05, 0], [0.0505, 0.05, 0]])
    assert_close(belief.assess().p_best, [0.4, 0.6, 0])
    decision = ids.Agent(belief, ids.Thompson(), 0).act(available=[0, 1])
    assert_close(decision.probabilities, [0.4, 0.6, 0])


@pytest.mark.parametrize(
    "belief",
    [
        ids.Finite([1], [[[0.25, 0.25, 0.5]] * 3], [[0.1, 0.2, -0.15], [0] * 3, [-1] * 3]),
        ids.FiniteLinear([1], [[0.1, 0.2, 0.3]], [[1, 1, -1], [0, 0, 0], [-1, 0, 0]], 1),
    ],
)
def test_means_that_differ_by_rounding_tie(belief):
    assert_close(belief.assess().p_best, [0.5, 0.5, 0])
    decision = ids.Agent(belief, ids.Thompson(), 0).act(available=[0, 1])
    assert_close(decision.probabilities, [0.5, 0.5, 0])


@parametrize_builders
@pytest.mark.parametrize(("offset", "scale"), [(1e6, 1e-4), (1.7e9, 1), (-1.7e9, 1), (0, 1e-13)])
def test_assessment_is_equivariant_to_offset_and_scale(build_belief, offset, scale):
    expected = build_belief(PRIOR, RATES).assess()
    belief = build_belief(PRIOR, offset + scale * RATES)
    # The inputs themselves are rounded, by up to 1e-6 of `scale`.
    for actual in belief.assess(), ids.Agent(belief, ids.IDS("variance"), 0).act():
        assert_near(actual.regret / scale, expected.regret, 1e-4)
        assert_near(actual.gain / scale**2, expected.gain, 1e-4)
    assert_close(belief.assess().p_best, PRIOR)
    expected = build_belief(PRIOR, RATES).assess(available=[0, 2])
    decision = ids.Agent(belief, ids.IDS("variance"), 0).act(available=[0, 2])
    assert_near(decision.regret[[0, 2]] / scale, expected.regret, 1e-4)
    assert_near(decision.gain[[0, 2]] / scale**2, expected.gain, 1e-4)


def test_repeat_count_and_forgetting_weight_the_likelihood():
    agent = ids.Agent(build_bandit(PRIOR, RATES), ids.IDS(), 0)
    agent.observe([0, 1], [1, 0], repeat_count=[3, 2])
    weights = PRIOR * RATES[:, 0] ** 3 * (1 - RATES[:, 1]) ** 2
    assert_close(agent.belief.posterior, weights / weights.sum())

    agent = ids.Agent(build_bandit(PRIOR, RATES), ids.IDS(), 0, forgetting_factor=0.5)
    agent.observe([0, 1, 2], [1, 0, 1])
    weights = PRIOR * RATES[:, 0] ** 0.25 * (1 - RATES[:, 1]) ** 0.5 * RATES[:, 2]
    assert_close(agent.belief.posterior, weights / weights.sum())
    agent.revise_outcome(1, 0, 1)  # removes the weight that remains, and counts as recent
    weights = PRIOR * RATES[:, 0] ** 0.25 * RATES[:, 1] * RATES[:, 2]
    assert_close(agent.belief.posterior, weights / weights.sum())


def test_revision_equals_observing_the_final_outcome():
    agent = ids.Agent(build_bandit(PRIOR, RATES), ids.IDS(), 0)
    agent.observe([0, 0, 2], [0, 0, 0])
    agent.revise_outcome([0, 2], [0, 0], [1, 1])
    weights = PRIOR * RATES[:, 0] * (1 - RATES[:, 0]) * RATES[:, 2]
    assert_close(agent.belief.posterior, weights / weights.sum())


@parametrize_exact_builders
def test_revision_restores_hypotheses_that_only_the_previous_outcome_ruled_out(build_belief):
    agent = ids.Agent(
        build_belief([0.4, 0.3, 0.2, 0.1], [[0, 0], [1, 0], [1, 1], [1, 0]]), ids.IDS(), seed=0
    )
    agent.observe([0, 1], [0, 0])
    assert_close(agent.belief.posterior, [1, 0, 0, 0])
    agent.revise_outcome(0, 0, 1)
    assert_close(agent.belief.posterior, [0, 0.75, 0, 0.25])


@parametrize_exact_builders
def test_invalid_revision_changes_nothing(build_belief):
    agent = ids.Agent(build_belief([0.5, 0.5], np.eye(2)), ids.IDS(), seed=0)
    agent.observe([0, 1], [1, 0])
    with pytest.raises(ValueError, match="outcome is impossible"):
        agent.revise_outcome(0, 1, 0)
    with pytest.raises(ValueError, match="previous_outcome has not been observed"):
        agent.revise_outcome(0, 0, 1)
    assert list(agent.belief.posterior) == [1, 0]
    assert list(agent.belief.conflict_weights) == [0, 2]


@parametrize_exact_builders
def test_forgetting_restores_hypotheses_that_were_ruled_out(build_belief):
    belief = build_belief([0.7, 0.3, 0], [[1, 0], [0, 0], [1, 1]])
    agent = ids.Agent(belief, ids.IDS(), seed=0, forgetting_factor=0.9)
    agent.observe(0, 1)
    agent.observe([1] * 5, [0] * 5)
    assert_close(agent.belief.posterior, [1, 0, 0])
    agent.observe([1] * 10, [0] * 10)
    assert_close(agent.belief.posterior, [0.7, 0.3, 0])
    agent.observe([0] * 40, [1] * 20 + [0] * 20)  # the truth changes
    assert_close(agent.belief.posterior, [0, 1, 0])
    with pytest.raises(ValueError, match="outcome is impossible"):
        agent.observe(1, 1)


@pytest.mark.parametrize("information", ["kl", "variance"])
def test_pending_discount_follows_the_posterior(information):
    agent = ids.Agent(build_bandit(PRIOR, RATES), ids.IDS(information), 0)
    for _ in range(2):
        agent.select_actions(9)
        posterior = agent.belief.posterior
        outcome_variance = posterior @ (RATES * (1 - RATES))
        mean_variance = posterior @ (RATES - posterior @ RATES) ** 2
        factors = (1 + agent.pending_counts * mean_variance / outcome_variance) ** -2
        assert_close(agent.act().gain, agent.belief.assess(information).gain * factors)
        agent.observe(1, 1)


def test_pending_discount_applies_to_informative_action_with_constant_reward():
    rates = np.array([[0.51, 0.49, 0.8], [0.49, 0.51, 0.2]])
    belief = ids.Finite([0.5, 0.5], np.stack([1 - rates, rates], -1), [[0, 1], [0, 1], [0.49] * 2])
    agent = ids.Agent(belief, ids.IDS("kl"), 0)
    agent.select_actions(3, available=[2])
    factor = (1 + 3 * 0.3**2 / (0.8 * 0.2)) ** -2
    assert_close(agent.act().gain[2], belief.assess("kl").gain[2] * factor)


@parametrize_exact_builders
def test_lost_noiseless_outcome_does_not_end_exploration(build_belief):
    belief = build_belief([0.4, 0.6], [[1, 0], [0, 1]])
    agent = ids.Agent(belief, ids.IDS(), 0)
    agent.act(available=[0])
    gain = agent.act().gain
    assert 0 < gain[0] < 1e-9 * gain[1]


@pytest.mark.parametrize("forgetting_factor", [1, 0.9])
def test_added_action_equals_one_that_was_always_there(forgetting_factor, tmp_path):
    full = build_bandit(PRIOR, RATES)
    expected = ids.Agent(full, ids.IDS(), 0, forgetting_factor=forgetting_factor)
    prior = build_bandit(PRIOR, RATES[:, :2])
    agent = ids.Agent(prior, ids.IDS(), 0, forgetting_factor=forgetting_factor)
    agent.observe(0, 1)
    assert agent.add_action(full.likelihood[:, 2], [0, 1]) == 2
    agent.save(tmp_path / "agent")
    agent = ids.Agent.load(tmp_path / "agent")
    agent.observe(2, 0)
    expected.observe([0, 2], [1, 0])
    assert_close(agent.act().gain, expected.act().gain)
    assert len(prior.assess().gain) == 2
    with pytest.raises(ValueError, match=r"likelihood must have shape \(3, 2\)"):
        agent.add_action([[0.5, 0.5]], [0, 1])


@pytest.mark.parametrize("build_belief", [build_bandit, build_finite_linear, build_noiseless])
def test_copy_of_posterior_is_independent_and_read_only(build_belief):
    prior = build_belief([0.5, 0.5], np.eye(2))
    agent = ids.Agent(prior, ids.IDS(), seed=0, forgetting_factor=0.9)
    snapshot = agent.belief
    ids.Agent(snapshot, ids.IDS(), seed=0, forgetting_factor=0.9).observe(0, 0)
    agent.observe(0, 1)
    assert list(prior.posterior) == list(snapshot.posterior) == [0.5, 0.5]
    assert agent.belief.posterior[0] > 0.6
    with pytest.raises(ValueError, match="read-only"):
        snapshot.log_weights[0] = 1


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("log_weights", [np.nan, 0]),
        ("prior_log_weights", [-np.inf, -np.inf]),
        ("log_likelihoods", [-np.inf, 0]),
        ("conflict_weights", [-1, 0]),
    ],
)
@parametrize_exact_builders
def test_check_statistics_rejects_invalid_values(build_belief, name, values):
    belief = build_belief([1, 0], np.eye(2)).prepare_for_run(True, False)
    belief.check_statistics()
    with pytest.raises(ValueError, match=f"saved array '{name}'"):
        belief.replace_attributes(**{name: np.array(values, float)}).check_statistics()


SERIES = pd.Series([0.9, 0.1], ["b", "a"])
FRAME = pd.DataFrame(np.eye(2) / 2, ["a", "b"], ["x", "y"])
SWAPPED_FRAME = FRAME[["y", "x"]]


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (ids.FiniteLinear, (SERIES, FRAME, np.eye(2))),
        (ids.FiniteLinear, ([0.5, 0.5], FRAME, SWAPPED_FRAME)),
        (ids.FiniteLinear, ([0.5, 0.5], np.eye(2), FRAME, SERIES)),
        (ids.problems.bandit, (SERIES, FRAME)),
        (ids.problems.semi_bandit, (SERIES, FRAME, [[0]])),
        (ids.problems.linear, ([0.5, 0.5], FRAME, SWAPPED_FRAME)),
        (ids.problems.full_information, ([0.5, 0.5], 2 * FRAME, SWAPPED_FRAME)),
        (ids.problems.independent_rates, (2 * FRAME, SWAPPED_FRAME)),
        (build_bandit([0.5, 0.5], np.eye(2)).append_action, (2 * FRAME.T, SERIES)),
    ],
)
def test_pandas_labels_in_different_orders_are_rejected(function, arguments):
    with pytest.raises(ValueError, match="labels differ"):
        function(*arguments)
