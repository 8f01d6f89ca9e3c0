"""Information-directed sampling: minimize (expected regret)² / (information gain)."""

from infodirected import bounds, environments, graphs, problems
from infodirected.analysis.comparison import Comparison, compare_policies
from infodirected.beliefs.beta_bernoulli import BetaBernoulli
from infodirected.beliefs.disjoint_linear import DisjointLinear
from infodirected.beliefs.finite import Finite
from infodirected.beliefs.finite_linear import FiniteLinear
from infodirected.beliefs.gaussian import Gaussian
from infodirected.beliefs.linear_gaussian import LinearGaussian
from infodirected.beliefs.logistic import DisjointLogistic, LinearLogistic
from infodirected.beliefs.neural_ensemble import NeuralEnsemble
from infodirected.beliefs.sparse_linear import SparseLinear
from infodirected.core.assessment import Assessment
from infodirected.core.belief import Belief
from infodirected.core.contexts import Contexts
from infodirected.core.environment import Rounds
from infodirected.core.policy import favour_best
from infodirected.core.result import Decision, DecisionBatch, Result
from infodirected.information.action_values import assess_round
from infodirected.information.monte_carlo import assess_draws
from infodirected.information.ratio import minimize_marginal_ratio, minimize_ratio
from infodirected.jit.decorators import compiled
from infodirected.policies.exp3g import Exp3G
from infodirected.policies.explore_then_commit import ExploreThenCommit
from infodirected.policies.frequentist_ids import FrequentistIDS
from infodirected.policies.gittins import OptimisticGittins
from infodirected.policies.ids import IDS, ContextualIDS
from infodirected.policies.kl_ucb import KLUCB
from infodirected.policies.knowledge_gradient import KnowledgeGradient
from infodirected.policies.lin_ucb import LinUCB
from infodirected.policies.simple import Greedy, Thompson
from infodirected.policies.ts_ucb import TSUCB
from infodirected.policies.ucb import GPUCB, MOSS, UCB1, BayesUCB, UCBTuned
from infodirected.runners.agent import Agent
from infodirected.runners.exact_regret import exact_regret, optimal_regret
from infodirected.runners.simulation import simulate

__all__ = [
    "GPUCB",
    "IDS",
    "KLUCB",
    "MOSS",
    "TSUCB",
    "UCB1",
    "Agent",
    "Assessment",
    "BayesUCB",
    "Belief",
    "BetaBernoulli",
    "Comparison",
    "Contexts",
    "ContextualIDS",
    "Decision",
    "DecisionBatch",
    "DisjointLinear",
    "DisjointLogistic",
    "Exp3G",
    "ExploreThenCommit",
    "Finite",
    "FiniteLinear",
    "FrequentistIDS",
    "Gaussian",
    "Greedy",
    "KnowledgeGradient",
    "LinUCB",
    "LinearGaussian",
    "LinearLogistic",
    "NeuralEnsemble",
    "OptimisticGittins",
    "Result",
    "Rounds",
    "SparseLinear",
    "Thompson",
    "UCBTuned",
    "assess_draws",
    "assess_round",
    "bounds",
    "compare_policies",
    "compiled",
    "environments",
    "exact_regret",
    "favour_best",
    "graphs",
    "minimize_marginal_ratio",
    "minimize_ratio",
    "optimal_regret",
    "problems",
    "simulate",
]
