import numpy as np
from cases import assert_close

import infodirected as ids


def test_sparse_instance_matches_published_definition():
    belief, contexts, _ = ids.problems.sparse_instance(8, 2, 0.3)
    thetas = belief.hypotheses.toarray()
    probes = belief.actions[contexts.offers[1]].toarray()
    assert len(np.unique(thetas, axis=0)) == len(contexts.offers[0]) == 16
    assert_close(thetas[:, :8].reshape(16, 2, 4).sum(-1), 0.3)
    assert_close(thetas[:, 8], -1)
    assert_close(probes[0], 0)
    assert_close(probes[1:].T @ probes[1:] / 16, np.eye(9))


def test_sparse_instance_with_million_supports_matches_closed_form():
    belief, contexts, _ = ids.problems.sparse_instance(60, 6, 0.1)
    decision = ids.Agent(belief, ids.ContextualIDS(), seed=0, contexts=contexts).act(context=0)
    assert_close(decision.regret[:3], 6 * 0.1 * 0.9)
    assert_close(decision.gain[:3], 6 * 0.1**2 * 0.1 * 0.9)


def test_graph_instance_accepts_integral_float():
    actual, expected = (ids.problems.graph_instance(k, 0.1) for k in (4.0, 4))
    assert (actual.graph != expected.graph).nnz == 0
