import numpy as np
import pytest
from cases import assert_close

import infodirected as ids
from infodirected.beliefs.block_sparse import BlockSparseLinear
from infodirected.beliefs.block_sparse_state import BlockSparseState
from infodirected.core.contexts import build_feedback_structure
from infodirected.core.problem_setup import ProblemSetup

INSTANCES = {
    "s=1": lambda: ids.problems.sparse_instance(37, 1, 0.8),
    "s=2": lambda: ids.problems.sparse_instance(40, 2, 0.4),
    "s=3": lambda: ids.problems.sparse_instance(18, 3, 0.3),
    "s=5": lambda: ids.problems.sparse_instance(10, 5, 0.19),
    "graph": lambda: ids.problems.graph_instance(70, 0.5),
    "over_exploration": lambda: ids.problems.over_exploration(20, 4),
}
POLICIES = [
    ids.IDS(),
    ids.ContextualIDS(),
    ids.IDS(target="policy", power=3),
    ids.ContextualIDS(target="action", slack=0.02),
    ids.Thompson(),
    ids.Greedy(),
]


def build_beliefs(instance):
    """Return the instance's belief and a general one, on one random prior that has no ties."""
    arguments = instance.belief.get_arguments()
    arguments["prior"] = np.random.default_rng(0).dirichlet(np.full(len(arguments["prior"]), 5))
    belief = BlockSparseLinear(**arguments)
    structure = build_feedback_structure(belief.action_count, instance.contexts, instance.graph)
    assert isinstance(belief.create_state(ProblemSetup(structure)), BlockSparseState)
    return belief, ids.FiniteLinear(**arguments)


@pytest.mark.parametrize("name", INSTANCES)
@pytest.mark.parametrize("policy", POLICIES, ids=repr)
def test_simulation_selects_the_actions_of_finite_linear(name, policy):
    instance = INSTANCES[name]()
    options = {"contexts": instance.contexts, "graph": instance.graph, "record": True}
    actual, expected = (
        ids.simulate(belief, policy, 400, 3, **options) for belief in build_beliefs(instance)
    )
    assert np.array_equal(actual.trace.action, expected.trace.action)
    for field in "regret", "gain", "entropy":
        assert np.allclose(getattr(actual.trace, field), getattr(expected.trace, field), atol=1e-9)
    assert_close(actual.simple_regret, expected.simple_regret)


@pytest.mark.parametrize("name", INSTANCES)
def test_candidates_include_every_tie_of_a_uniform_prior(name):
    belief, contexts, graph = INSTANCES[name]()
    actual, expected = (
        ids.simulate(prior, ids.ContextualIDS(), 30, 20, contexts=contexts, graph=graph)
        for prior in (belief, ids.FiniteLinear(**belief.get_arguments()))
    )
    assert np.array_equal(actual.pull_counts, expected.pull_counts)


@pytest.mark.parametrize("name", INSTANCES)
def test_agent_matches_finite_linear_with_restrictions_revisions_and_outliers(name):
    instance = INSTANCES[name]()
    agents = [
        ids.Agent(belief, ids.ContextualIDS(), 0, contexts=instance.contexts, graph=instance.graph)
        for belief in build_beliefs(instance)
    ]
    rng = np.random.default_rng(1)
    for step in range(12):
        arm = rng.choice(instance.contexts.offers[step % 2])
        available = instance.contexts.offers[0][step:] if step % 3 == 2 else None
        previous_outcome, outcome = rng.normal(size=2) * [1e4 if step == 5 else 1, 1]
        decisions = []
        for agent in agents:
            agent.observe(arm, previous_outcome, repeat_count=1 + step % 2 * (step != 5))
            agent.act(context=1)
            agent.revise_outcome(arm, previous_outcome, outcome)
            decisions.append(agent.act(available, context=0))
        for field in "probabilities", "regret", "gain":
            values = [getattr(decision, field) for decision in decisions]
            assert np.allclose(*values, atol=1e-9, equal_nan=True)


def test_agent_with_added_action_is_saved_and_loaded(tmp_path):
    belief = ids.problems.sparse_instance(6, 2, 0.3).belief
    general = ids.FiniteLinear(**belief.get_arguments())
    agents = [ids.Agent(prior, ids.IDS(), 0) for prior in (belief, general)]
    for agent in agents:
        agent.observe(agent.add_action(np.ones(7) - 2 * np.eye(7)[6]), 1.0)
    agents[0].save(tmp_path / "agent")
    assert_close(ids.Agent.load(tmp_path / "agent").act().regret, agents[1].act().regret)
