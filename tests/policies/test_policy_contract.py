import itertools

import numpy as np
import pytest
from cases import BELIEFS
from scipy import stats

import infodirected as ids

ALL_BELIEFS = set(BELIEFS)
SUPPORTED_BELIEFS = {
    ids.IDS(): ALL_BELIEFS,
    ids.IDS("variance"): ALL_BELIEFS,
    ids.IDS("kl"): {"beta", "gaussian", "finite", "finite_linear"},
    ids.ContextualIDS(): ALL_BELIEFS,
    ids.Thompson(): ALL_BELIEFS,
    ids.Greedy(): ALL_BELIEFS,
    ids.BayesUCB(): {"beta", "gaussian", "linear", "finite"},
    ids.GPUCB(): {"gaussian", "linear"},
    ids.TSUCB(): ALL_BELIEFS,
    ids.OptimisticGittins(): {"beta", "gaussian", "linear"},
    ids.KLUCB(): {"beta", "gaussian"},
    ids.LinUCB(): {"gaussian", "linear"},
    ids.FrequentistIDS(): {"gaussian", "linear"},
    ids.Exp3G(300): ALL_BELIEFS,
    ids.ExploreThenCommit(300): {"linear", "finite_linear", "sparse"},
    ids.GPUCB(0.9): {"gaussian", "linear"},
    ids.KnowledgeGradient(300): {"beta", "gaussian", "linear"},
    ids.UCB1(): {"beta"},
    ids.UCBTuned(): {"beta"},
    ids.MOSS(): {"beta"},
}


@pytest.mark.parametrize(
    ("name", "policy"), list(itertools.product(BELIEFS, SUPPORTED_BELIEFS)), ids=str
)
def test_policy_converges_or_rejects_unsupported_belief(name, policy):
    belief, truth = BELIEFS[name]
    if name not in SUPPORTED_BELIEFS[policy]:
        for runner in ids.simulate, ids.Agent:
            with pytest.raises(ValueError, match=f"{policy.name} cannot use belief {belief.name}"):
                runner(belief, policy)
        return
    before = repr(belief)
    result = ids.simulate(belief, policy, 300, 40, truth=truth)
    assert (np.diff(result.curves) >= 0).all()
    assert np.median(result.regret - result.until(240).regret) < 6  # a uniform policy has regret 30
    assert repr(belief) == before


@pytest.mark.parametrize("policy", [ids.IDS(), ids.Thompson(), ids.BayesUCB(), ids.UCB1()], ids=str)
def test_first_action_is_uniform_over_identical_arms(policy):
    belief = BELIEFS["beta"][0]
    first_actions = [ids.Agent(belief, policy, seed).act().action for seed in range(3000)]
    assert stats.chisquare(np.bincount(first_actions)).pvalue > 1e-3
