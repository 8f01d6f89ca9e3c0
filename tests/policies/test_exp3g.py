import numpy as np
import pytest
from cases import BELIEFS
from scipy import sparse, special

import infodirected as ids

# Action 0 observes arms 1 and 2, which have no self-loops.
WEAK_GRAPH = np.array([[1, 1, 1, 0], [0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
STRONG_GRAPH = np.array([[1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
WEAK_RATE = (np.log(4) / 200) ** (1 / 3)
STRONG_RATE = (3 * 200) ** -0.5
COVER_RATE = (3 * np.log(4) / 200) ** (1 / 3)


@pytest.mark.parametrize(
    ("graph", "tuning", "is_explored", "gamma", "eta"),
    [
        (WEAK_GRAPH, None, [1, 0, 0, 0], WEAK_RATE, WEAK_RATE**2),
        (STRONG_GRAPH, None, [1, 1, 1, 1], STRONG_RATE, 2 * STRONG_RATE),
        (STRONG_GRAPH, "weak", [1, 0, 1, 1], COVER_RATE, COVER_RATE**2 / 3),
    ],
)
@pytest.mark.parametrize("action_sets", [[[0, 1, 2, 3]], [[0, 1, 2], [1, 2], [0, 3]]])
def test_probabilities_match_algorithm_1(graph, tuning, is_explored, gamma, eta, action_sets):
    contexts = ids.Contexts(action_sets)
    policy = ids.Exp3G(200, tuning, -1, 3)
    agent = ids.Agent(ids.problems.gaussian_arms(4), policy, 0, contexts=contexts, graph=graph)
    rng = np.random.default_rng(0)
    losses = np.zeros(4)
    for _ in range(200):
        expected = np.zeros((len(contexts), 4))
        for row, offered in zip(expected, action_sets, strict=True):
            row[offered] = special.softmax(-eta * losses[offered])
            explored = [action for action in offered if is_explored[action]]
            if explored:
                row *= 1 - gamma
                row[explored] += gamma / len(explored)
        context = rng.integers(len(contexts))
        decision = agent.act(context=context)
        np.testing.assert_allclose(decision.probabilities, expected[context], atol=1e-11)
        for arm in np.flatnonzero(graph[decision.action]):
            reward = rng.uniform(-1, arm)
            agent.observe(arm, reward)
            losses[arm] += (3 - reward) / 4 / (expected.mean(axis=0) @ graph[:, arm])


def test_late_outcomes_are_weighted_by_probabilities_of_their_decisions():
    agent = ids.Agent(ids.problems.bernoulli_arms(2), ids.Exp3G(50), 3)
    first = agent.select_actions(6).actions
    agent.observe(0, 0)
    second = agent.select_actions(6)
    agent.observe(
        np.concatenate([first, second.actions])[first.argmin() != np.arange(12)], np.zeros(11)
    )
    losses = np.bincount(first) / 0.5 + np.bincount(second.actions) / second.probabilities[0]
    expected = 0.9 * special.softmax(-0.2 * losses) + 0.05
    np.testing.assert_allclose(agent.act().probabilities, expected)


def test_rarely_available_arm_is_not_favored():
    agent = ids.Agent(ids.problems.bernoulli_arms(2), ids.Exp3G(2000), 0)
    rng = np.random.default_rng(0)
    for t in range(2000):
        action = agent.act(available=[0] if t % 5 else [0, 1]).action
        agent.observe(action, rng.random() < (0.6, 0.2)[action])
    assert agent.act().probabilities[1] < 0.1


def test_added_arm_is_not_favored():
    agent = ids.Agent(ids.problems.bernoulli_arms(1), ids.Exp3G(2000), 0)
    rng = np.random.default_rng(0)
    actions = []
    for t in range(2000):
        if t == 1500:
            agent.add_action()
        actions.append(agent.act().action)
        agent.observe(actions[-1], rng.random() < (0.5, 0.2)[actions[-1]])
    assert 0 < sum(actions) < 100


def test_unsupported_problems_are_rejected():
    with pytest.raises(ValueError, match=r"needs Exp3G\(horizon=...\)"):
        ids.Agent(BELIEFS["beta"][0], ids.Exp3G())
    with pytest.raises(ValueError, match="they are indices"):
        ids.Agent(ids.Finite([1.0], [[[0.5, 0.5]]], [[5, 0]]), ids.Exp3G(10))
    agent = ids.Agent(BELIEFS["linear"][0], ids.Exp3G(10))
    with pytest.raises(ValueError, match="requires fixed actions"):
        agent.act(features=np.eye(2))
    assert agent.act().probabilities == pytest.approx(1 / 3)


@pytest.mark.parametrize("seed", range(5))
def test_greedy_sets_are_valid_and_bound_exact_numbers(seed):
    graph = np.random.default_rng(seed).random((14, 14)) < 0.2
    adjacency = sparse.csr_array(graph * 1.0)
    edges = (graph | graph.T) & ~np.eye(14, dtype=bool)
    is_member = ids.graphs.build_independent_set(adjacency)
    np.testing.assert_array_equal(edges[is_member].any(axis=0), ~is_member)
    assert is_member.sum() <= ids.graphs.independence_number(graph)
    is_member = ids.graphs.build_dominating_set(adjacency, graph.any(axis=0))
    np.testing.assert_array_equal(graph[is_member].any(axis=0), graph.any(axis=0))
    assert is_member.sum() <= (1 + np.log(14)) * ids.graphs.domination_number(graph)


@pytest.mark.parametrize("delay", [0, 3])
def test_simulation_follows_leader_of_literal_losses(delay):
    # A simulation skips some of the agent's checks for changes, and this rate forces rescaling.
    belief, policy = ids.problems.gaussian_arms(40), ids.Exp3G(300, "weak", 0, 1e-4)
    trace = ids.simulate(belief, policy, 300, 2, delay=delay, record=True).trace
    losses = np.zeros(40)
    late_terms = []
    agreement_count = 0
    for action, outcome in zip(trace.action[1], trace.outcome[1], strict=True):
        probabilities = 0.5 * special.softmax(-losses * 0.25 / 40 / 1e-4) + 0.5 / 40
        agreement_count += action == probabilities.argmax()
        late_terms.append((action, (1e-4 - outcome) / probabilities[action]))
        if len(late_terms) > delay:
            arm, loss = late_terms.pop(0)
            losses[arm] += loss
    assert agreement_count > 100  # 7.5 by chance, and 154 if the leader is always the same


def test_often_cancelled_arm_is_not_favored():
    agent = ids.Agent(ids.problems.bernoulli_arms(2), ids.Exp3G(2000), 0)
    rng = np.random.default_rng(0)
    actions = []
    for _ in range(2000):
        actions.append(action := agent.act().action)
        if action and rng.random() < 0.9:
            agent.cancel_action(action)
        else:
            agent.observe(action, rng.random() < (0.7, 0.1)[action])
    assert np.mean(actions) < 0.2


def test_logged_outcomes_are_ignored_and_revision_is_rejected():
    agent = ids.Agent(ids.problems.bernoulli_arms(2), ids.Exp3G(100))
    agent.observe([0, 0, 1, 1], [1, 0, 1, 0], repeat_count=[9000, 1000, 10, 90])
    assert agent.act().probabilities == pytest.approx(0.5)
    with pytest.raises(ValueError, match="Exp3G cannot revise"):
        agent.revise_outcome(0, 0, 1)
