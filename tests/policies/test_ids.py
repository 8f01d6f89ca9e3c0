import numpy as np
import pytest

import infodirected as ids


def test_contextual_ids_minimizes_marginal_ratio():
    belief, contexts, graph = ids.problems.graph_instance(20, 0.3)
    policy = ids.ContextualIDS(power=3, slack=0.01, discount_pending=False)
    agent = ids.Agent(belief, policy, seed=0, contexts=contexts, graph=graph)
    agent.observe(range(20), np.random.default_rng(0).normal(size=20))
    decisions = [(agent.act(context=c), action_set) for c, action_set in enumerate(contexts.offers)]
    regrets, gains = (
        [getattr(d, field)[action_set] for d, action_set in decisions]
        for field in ("regret", "gain")
    )
    solution = ids.minimize_marginal_ratio(regrets, gains, contexts.weights, 3, 0.01)
    for (decision, action_set), expected in zip(decisions, solution.probabilities, strict=True):
        np.testing.assert_allclose(decision.probabilities[action_set], expected)
        assert decision.ratio == pytest.approx(solution.ratio)
