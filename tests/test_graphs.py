import itertools

import numpy as np
import pytest
from cases import generators
from hypothesis import given

import infodirected as ids


@given(generators)
def test_graph_invariants_match_exhaustive_search(rng):
    action_count = rng.integers(2, 7)
    graph = rng.random((action_count, action_count)) < rng.random()
    off_diagonal = graph & ~np.eye(action_count, dtype=bool)
    subsets = [np.array(bits) for bits in itertools.product([False, True], repeat=action_count)]
    observable = graph.any(0)
    weakly_observable = observable & ~graph.diagonal() & (off_diagonal.sum(0) < action_count - 1)

    def find_minimum_cover_size(targets):
        return min(subset.sum() for subset in subsets if graph[subset].any(0)[targets].all())

    independence_number = max(
        subset.sum() for subset in subsets if not off_diagonal[subset][:, subset].any()
    )
    assert ids.graphs.independence_number(graph) == independence_number
    assert ids.graphs.domination_number(graph) == find_minimum_cover_size(observable)
    assert ids.graphs.weak_domination_number(graph) == find_minimum_cover_size(weakly_observable)


def test_graph_instance_has_expected_invariants():
    _, contexts, graph = ids.problems.graph_instance(64, 0.1)
    assert ids.graphs.independence_number(graph) == 65
    assert ids.graphs.domination_number(graph) == 1
    assert ids.graphs.weak_domination_number(graph) == 0
    assert ids.graphs.explorability(graph, contexts) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("graph", "expected"), [(np.eye(5), 1 / 5), (np.ones((5, 5)), 1), ([[1, 0], [1, 0]], 0)]
)
def test_explorability_matches_closed_form(graph, expected):
    assert ids.graphs.explorability(graph) == pytest.approx(expected)


@pytest.mark.parametrize("has_self_loops", [True, False])
@pytest.mark.parametrize("revealing_count", [1, 2, 4])
def test_graph_instance_has_the_requested_domination_number(revealing_count, has_self_loops):
    _, contexts, graph = ids.problems.graph_instance(
        8, 0.3, revealing_count=revealing_count, has_self_loops=has_self_loops
    )
    assert ids.graphs.domination_number(graph) == revealing_count
    assert ids.graphs.weak_domination_number(graph) == (0 if has_self_loops else revealing_count)
    if not has_self_loops:
        assert ids.graphs.explorability(graph, contexts) == pytest.approx(0.5 / revealing_count)
