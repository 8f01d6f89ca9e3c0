import numpy as np
import pytest
from cases import BELIEFS
from scipy import optimize, sparse
from sklearn.linear_model import Lasso

import infodirected as ids
from infodirected.numerics.lasso import fit_lasso
from infodirected.numerics.optimal_design import compute_design
from infodirected.numerics.sparse_rows import to_compressed_matrix


def fit_reference_lasso(rows, outcomes, penalty):
    return (
        Lasso(penalty / 2, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(rows, outcomes).coef_
    )


@pytest.mark.parametrize("penalty", [0.01, 0.3, 50])
def test_lasso_matches_scikit_learn(penalty):
    rng = np.random.default_rng(0)
    actions = rng.normal(size=(20, 12)) * (rng.random((20, 12)) < 0.6)
    arms = rng.integers(18, size=60)
    outcomes = actions[arms, :2] @ [1, -2] + rng.normal(size=60)
    counts, totals = np.bincount(arms, np.ones(60), 20), np.bincount(arms, outcomes, 20)
    actual = np.ones(12)
    fit_lasso(to_compressed_matrix(sparse.csc_array(actions)), counts, totals, 60 * penalty, actual)
    np.testing.assert_allclose(
        actual, fit_reference_lasso(actions[arms], outcomes, penalty), atol=1e-4
    )


def compute_max_eigenvalue_bound(actions):
    """Bound the best minimum eigenvalue from above, by cutting planes."""
    directions = list(np.eye(actions.shape[1]))
    for _ in range(60):
        squares = (np.array(directions) @ actions.T) ** 2
        solution = optimize.linprog(
            np.append(np.zeros(len(actions)), -1),
            np.column_stack([-squares, np.ones(len(squares))]),
            np.zeros(len(squares)),
            [np.append(np.ones(len(actions)), 0)],
            [1],
        )
        directions.append(np.linalg.eigh(actions.T * solution.x[:-1] @ actions)[1][:, 0])
    return -solution.fun


@pytest.mark.parametrize("seed", range(3))
def test_design_is_within_15_percent_of_optimal(seed):
    actions = np.random.default_rng(seed).uniform(-1, 1, (30, 4))
    design = compute_design(sparse.csr_array(actions), np.array([0, 30]), np.ones(1))
    attained = np.linalg.eigvalsh(actions.T * design.probabilities @ actions)[0]
    assert design.min_eigenvalue == pytest.approx(attained)
    assert attained >= 0.85 * compute_max_eigenvalue_bound(actions)


def test_default_tuning_on_sparse_instance():
    belief, contexts, _ = ids.problems.sparse_instance(8, 2, 0.4)
    policy = ids.ExploreThenCommit()
    trace = ids.simulate(belief, policy, 4000, 1, truth=5, contexts=contexts, record=True).trace
    actions, outcomes = trace.action[0], trace.outcome[0]
    # The probes give every direction ½, and the supports add 0 to one direction.
    length = int(np.ceil((2 * 3**2 * np.log(2 * 9) * 4000**2 / 0.5**2) ** (1 / 3)))
    zero_action = 16
    assert abs(np.argmax(actions == zero_action) - length) < 0.01 * length
    features = belief.actions.toarray()
    penalty = 4 * np.sqrt(np.log(9) / length)
    theta = fit_reference_lasso(features[actions[:length]], outcomes[:length], penalty)
    assert set(actions[int(1.01 * length) :]) == {zero_action, (features[:16] @ theta).argmax()}


def test_later_outcomes_do_not_change_commitment():
    agent = ids.Agent(BELIEFS["sparse"][0], ids.ExploreThenCommit(None, 2, 0.0), 0)
    assert agent.act(available=[0, 2]).probabilities[[0, 2]].min() > 0
    agent.observe([0, 1], [1.0, 0.0])
    assert agent.act().probabilities.tolist() == [1, 0, 0]
    agent.observe([0, 1], [-5.0, 5.0], repeat_count=100)
    assert agent.act().probabilities.tolist() == [1, 0, 0]
    agent.add_action([2, 0])
    assert agent.act().action == 3


def test_commitment_waits_for_delayed_outcomes():
    belief, truth = BELIEFS["linear"]
    policy = ids.ExploreThenCommit(exploration_length=60, penalty=0)
    result = ids.simulate(belief, policy, 200, 5, truth=truth, delay=40, record=True)
    assert (result.trace.action[:, 100:] == 2).all()
    assert (result.trace.action[:, 80:100] != 2).any(axis=1).all()


def test_unsupported_problems_are_rejected():
    with pytest.raises(ValueError, match=r"needs ExploreThenCommit\(horizon=...\)"):
        ids.Agent(BELIEFS["linear"][0], ids.ExploreThenCommit())
    with pytest.raises(ValueError, match="feedback graph"):
        ids.simulate(policy=ids.ExploreThenCommit(), **ids.problems.graph_instance(4, 1)._asdict())
    with pytest.raises(ValueError, match="features of 0"):
        ids.simulate(ids.SparseLinear(np.zeros((2, 2)), 0.5), ids.ExploreThenCommit())
