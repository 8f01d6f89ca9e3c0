"""The gain about the contexts' optimal actions, against literal references."""

import json

import numpy as np
import pytest
import reference
from cases import BELIEFS, assert_near, generators
from hypothesis import given

import infodirected as ids

OFFERS = [[0, 1, 2], [1, 3], [0, 2, 3]]
WEIGHTS = [0.5, 0.3, 0.2]


def compute_gains(belief, target, offers=OFFERS, weights=WEIGHTS, information="variance"):
    policy = ids.ContextualIDS(information, target=target, discount_pending=False)
    agent = ids.Agent(belief, policy, 0, contexts=ids.Contexts(offers, weights))
    return np.fmax.reduce([agent.act(context=c).gain for c in range(len(offers))])


def compute_reference_gains(prior, means, target_tables, weights):
    gains = [
        reference.compute_variance_gain(
            prior, means, reference.compute_optimal_action_probabilities(table)
        )
        for table in target_tables
    ]
    return np.average(gains, axis=0, weights=weights)


@given(generators)
def test_gain_is_the_mean_over_contexts_and_at_most_the_policy_gain(rng):
    prior, rates = rng.dirichlet(np.ones(12)), rng.random((12, 4))
    belief = ids.problems.bandit(prior, rates)
    expected = compute_reference_gains(prior, rates, [rates[:, o] for o in OFFERS], WEIGHTS)
    assert_near(compute_gains(belief, "contexts"), expected, 1e-9)
    for information in "variance", "kl":
        contexts, policy, parameter = (
            compute_gains(belief, target, information=information)
            for target in ("contexts", "policy", "parameter")
        )
        assert (contexts <= policy + 1e-12).all()
        assert (policy <= parameter + 1e-12).all()
    contexts, policy = (compute_gains(belief, t, [range(4)], [1]) for t in ("contexts", "policy"))
    assert_near(contexts, policy, 1e-12)
    assert_near(contexts, belief.assess().gain, 1e-12)


@pytest.mark.parametrize("name", ["beta", "gaussian", "linear", "finite_linear"])
def test_fixed_contexts_average_their_own_gains(name):
    belief = type(BELIEFS[name][0])(**BELIEFS[name][0].get_arguments())  # with known noise
    rng = np.random.default_rng(0)
    if name == "beta":
        draws = rng.random((400_000, 3))
    elif name == "gaussian":
        draws = rng.normal(size=(400_000, 3))
    elif name == "linear":
        draws = rng.normal(size=(400_000, 2)) @ belief.actions.T
    else:
        draws = BELIEFS["linear"][0].actions @ BELIEFS["linear"][0].actions.T
    offers = [[0, 1], [1, 2]]
    prior = np.full(len(draws), 1 / len(draws))
    expected = compute_reference_gains(prior, draws, [draws[:, o] for o in offers], [0.7, 0.3])
    assert_near(compute_gains(belief, "contexts", offers, [0.7, 0.3]), expected, 0.02)


class NormalRegression:
    draws = 20_000

    def draw_parameters(self, rng, count):
        return rng.normal(size=(count, 3))

    def update(self, action_features, outcome):
        pass


@pytest.mark.parametrize(
    ("belief", "tolerance"),
    [
        (ids.LinearGaussian(np.eye(3), np.zeros(3), np.eye(3), 1), 0.02),
        (ids.SparseLinear(np.eye(3), 0.6, noise_variance=1, sweeps=2000), 0.05),
        (NormalRegression(), 0.05),
        (ids.DisjointLinear(4, np.zeros(3), np.eye(3), 1), 0.02),
    ],
    ids=["linear", "sparse", "user", "disjoint"],
)
def test_recent_rounds_average_their_own_gains(belief, tolerance):
    rng = np.random.default_rng(0)
    draw_count = 200_000
    if isinstance(belief, ids.DisjointLinear):
        rounds = rng.normal(size=(4, 3))
        parameters = rng.normal(size=(draw_count, 4, 3))
        tables = [parameters @ context for context in rounds]
    else:
        rounds = rng.normal(size=(4, 5, 3))
        parameters = rng.normal(size=(draw_count, 3))
        if isinstance(belief, ids.SparseLinear):
            parameters *= rng.random(parameters.shape) < 0.6
        tables = [parameters @ features.T for features in rounds]
    agent = ids.Agent(belief, ids.ContextualIDS(discount_pending=False), 0)
    for index in 0, 1, 1, 2, 3:
        decision = agent.act(features=rounds[index])
    prior = np.full(draw_count, 1 / draw_count)
    expected = compute_reference_gains(prior, tables[3], tables, [1, 2, 1, 1])
    assert_near(decision.gain, expected, tolerance)


@pytest.mark.parametrize(("name", "target"), [("linear", "parameter"), ("finite", "policy")])
def test_version_2_agent_keeps_its_target(name, target, tmp_path):
    contexts = ids.Contexts([[0, 1], [1, 2]])
    ids.Agent(BELIEFS[name][0], ids.ContextualIDS(), 0, contexts=contexts).save(tmp_path / "new")
    assert "target='policy'" in repr(ids.Agent.load(tmp_path / "new"))
    with np.load(tmp_path / "new") as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes()) | {"version": 2}
    del header["content"]["dict"]["slate_size"]
    np.savez(
        tmp_path / "old", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), "u1")}
    )
    assert f"target='{target}'" in repr(ids.Agent.load(tmp_path / "old.npz"))


class AlternatingAvailability:
    def sample_rounds(self, rng, first_round, round_count):
        available = np.ones((round_count, 5), bool)
        available[(first_round + 1) % 2 :: 2, 4] = False
        return ids.Rounds(*np.zeros((2, round_count, 5)), available=available)


def test_restricted_round_invalidates_the_other_contexts_solutions():
    result = ids.simulate(
        ids.Gaussian(np.zeros(5), 1, 1),
        ids.IDS(target="contexts", discount_pending=False),
        30,
        20,
        contexts=ids.Contexts([[0, 1], [1, 2, 3, 4]]),
        environment=AlternatingAvailability(),
        batch_size=30,
    )
    assert not result.pull_counts[:, 0].any()  # action 1 has the same regret, and more gain
