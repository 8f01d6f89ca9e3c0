"""Invalid input raises a ValueError that names the cause."""

import numpy as np
import pytest
from cases import BELIEFS

import infodirected as ids

BETA = BELIEFS["beta"][0]
NAN = np.nan
INF = np.inf
IDENTITY = np.eye(2)
UNIFORM_LIKELIHOOD = [[[0.5, 0.5]]]


def run_simulation(**options):
    return ids.simulate(
        **{"belief": BETA, "policy": ids.IDS(), "horizon": 5, "trials": 2} | options
    )


INVALID_CALLS = [
    ("a must be positive", lambda: ids.BetaBernoulli([0, 1], [1, 1])),
    ("b must have shape", lambda: ids.BetaBernoulli([1, 1], [1])),
    ("a must be finite", lambda: ids.BetaBernoulli([NAN], [1])),
    ("a must not be empty", lambda: ids.BetaBernoulli([], [])),
    ("a must hold real numbers", lambda: ids.BetaBernoulli(["1"], [1])),
    ("limit of 10,000", lambda: ids.BetaBernoulli(np.ones(10**5), np.ones(10**5))),
    ("variance must be positive", lambda: ids.Gaussian([0, 0], [1, -1])),
    ("times the minimum variance", lambda: ids.Gaussian([0, 0], [1, 1e36])),
    ("mean must be finite", lambda: ids.Gaussian([0, INF], 1)),
    ("noise_variance must have shape", lambda: ids.Gaussian([0, 0], 1, [1, 1, 1])),
    ("actions must have shape", lambda: ids.LinearGaussian(np.eye(3), [0, 0], IDENTITY)),
    ("negative variance", lambda: ids.LinearGaussian(IDENTITY, [0, 0], -IDENTITY)),
    ("symmetric", lambda: ids.LinearGaussian(IDENTITY, [0, 0], [[1, 0.5], [0, 1]])),
    ("semi-definite", lambda: ids.LinearGaussian(IDENTITY, [0, 0], [[1, 2], [2, 1]])),
    ("prior must sum to 1", lambda: ids.Finite([0.9], UNIFORM_LIKELIHOOD, [[0, 1]])),
    ("likelihood must sum to 1", lambda: ids.Finite([1], [[[0.5, 0.6]]], [[0, 1]])),
    ("rewards must have shape", lambda: ids.Finite([1], UNIFORM_LIKELIHOOD, [0, 1])),
    ("hypotheses must have shape", lambda: ids.FiniteLinear([1], IDENTITY, IDENTITY)),
    ("actions must be finite", lambda: ids.FiniteLinear([1], [[1, 0]], [[NAN, 0]])),
    ("inclusion must be a probability", lambda: ids.SparseLinear(IDENTITY, 1.5)),
    ("mean_rewards must be finite", lambda: ids.assess_draws([[0, NAN]])),
    ("gain must have shape", lambda: ids.minimize_ratio([1, 2], [1])),
    ("regret must not be negative", lambda: ids.minimize_ratio([-1], [1])),
    ("power must be above 1", lambda: ids.minimize_ratio([1], [1], power=1)),
    ("weights must sum to 1", lambda: ids.minimize_marginal_ratio([[1]], [[1]], [2])),
    ("slack must be at least 0", lambda: ids.IDS(slack=-1)),
    ("slack must be a finite number", lambda: ids.IDS(slack=10**400)),
    ("k must be an integer", lambda: ids.problems.over_exploration(-1, 10)),
    (r"rates must have shape \(2, any\)", lambda: ids.problems.bandit([0.5, 0.5], [[0.5]])),
    (r"hypotheses must have shape \(2,", lambda: ids.problems.linear([0.5, 0.5], [[0]], [[1]])),
    (
        r"rewards must have shape \(any, 2\)",
        lambda: ids.problems.full_information([1], [[0.5, 0.5]], [[0, 1, 2]]),
    ),
    ("record must be a bool", lambda: run_simulation(record="entropy")),
    (
        "pass record='variance'",
        lambda: run_simulation(policy=ids.Greedy(), graph=np.ones((3, 3)), record="kl"),
    ),
    ("information must be", lambda: ids.IDS("entropy")),
    ("not exact for LinearGaussian", lambda: ids.LinearGaussian([[1]], [0], [[1]]).assess("kl")),
    ("available must hold integers", lambda: BETA.assess(available=[3])),
    ("available must not be empty", lambda: ids.Agent(BETA, ids.IDS()).act([])),
    ("mask", lambda: ids.Agent(BETA, ids.IDS()).act([True, False])),
    ("none missing", lambda: ids.Agent(BETA, ids.IDS()).observe([0], np.ma.array([1], mask=True))),
    ("real numbers", lambda: ids.Agent(BETA, ids.IDS()).observe([0], np.array(["1"], object))),
    ("scores must have an entry", lambda: ids.favour_best([0, 1], [1, 2], np.zeros(2))),
    ("problem instance", lambda: run_simulation(belief=ids.problems.graph_instance(3, 0.1))),
    ("context needs", lambda: ids.Agent(BETA, ids.IDS()).act(context=0)),
    (
        "features needs a regression belief",
        lambda: ids.Agent(BETA, ids.IDS()).act(features=IDENTITY),
    ),
    ("horizon is missing", lambda: ids.Agent(BETA, ids.KnowledgeGradient())),
    ("weights must sum to 1", lambda: ids.Contexts([[0], [1]], [1, 1])),
    ("contexts offer action 3", lambda: run_simulation(contexts=ids.Contexts([[3]]))),
    ("graph must have shape", lambda: run_simulation(graph=IDENTITY)),
    ("graph must hold only 0 and 1", lambda: run_simulation(graph=np.full((3, 3), 0.5))),
    ("trials must be an integer", lambda: run_simulation(trials=0)),
    ("horizon must be an integer", lambda: run_simulation(horizon=2.5)),
    ("seed must be an integer", lambda: run_simulation(seed=-1)),
    ("truth must hold rates", lambda: run_simulation(truth=[0, 1, 2])),
    (r"write IDS\(\)", lambda: run_simulation(policy=ids.IDS)),
    ("belief must be", lambda: run_simulation(belief=[1, 2])),
    ("above the limit", lambda: run_simulation(horizon=10**6, trials=10**4, record=True)),
    ("above the limit", lambda: ids.problems.sparse_instance(4096, 8, 0.1)),
    ("above the limit", lambda: ids.optimal_regret(BETA, 1000)),
]


@pytest.mark.parametrize(
    ("message", "call"), INVALID_CALLS, ids=[message for message, _ in INVALID_CALLS]
)
def test_invalid_input_raises_descriptive_error(message, call):
    with pytest.raises(ValueError, match=message):
        call()
