"""Feedback graph parameters, as defined by Hao, Lattimore and Qin (2022).

A feedback graph is a square adjacency matrix of zeros and ones, dense or sparse. Entry (a, b) is 1
if action a observes the outcome of arm b.
"""

import heapq
from typing import Any

import numpy as np
from scipy import sparse
lazy from scipy.optimize import LinearConstraint, linprog, milp

from infodirected.core.contexts import Contexts, build_feedback_structure, validate_graph
from infodirected.utils.array_types import BoolArray
from infodirected.utils.validation import check_argument

# Maximum independent set and minimum set cover are both NP-hard.
SOLVER_TIMEOUT_SECONDS = 60


def independence_number(graph: Any) -> int:
    """Return the maximum size of a set of arms in which no arm observes another.

    This is Definition 5.1 of Hao, Lattimore and Qin (2022).

    Args:
        graph: Adjacency matrix of shape (arms, arms). Entry (a, b) is 1 if a observes b.

    Raises:
        ValueError: If `graph` is not a square binary matrix, or the solver times out (60 s).
    """
    adjacency = validate_graph(graph)
    arm_count = adjacency.shape[0]
    edges = sparse.triu(adjacency + adjacency.T, 1).tocoo()
    identity = sparse.eye_array(arm_count, format="csr")
    constraint = LinearConstraint(identity[edges.row] + identity[edges.col], ub=1)
    return -_solve_binary_program(-np.ones(arm_count), constraint)


def domination_number(graph: Any) -> int:
    """Return the minimum number of actions that together observe every observable arm.

    An arm is observable if at least one action observes it.

    Args:
        graph: Adjacency matrix of shape (arms, arms). Entry (a, b) is 1 if a observes b.

    Raises:
        ValueError: If `graph` is not a square binary matrix, or the solver times out (60 s).
    """
    adjacency = validate_graph(graph)
    return _solve_set_cover(adjacency, adjacency.sum(axis=0) > 0)


def weak_domination_number(graph: Any) -> int:
    """Return the minimum number of actions that together observe every weakly observable arm.

    This is Definition 5.2 of Hao, Lattimore and Qin (2022). An arm is weakly observable if some
    action observes it, but it is observed neither by itself nor by all other actions.

    Args:
        graph: Adjacency matrix of shape (arms, arms). Entry (a, b) is 1 if a observes b.

    Raises:
        ValueError: If `graph` is not a square binary matrix, or the solver times out (60 s).
    """
    adjacency = validate_graph(graph)
    return _solve_set_cover(adjacency, find_weakly_observable_arms(adjacency))


def find_weakly_observable_arms(adjacency: sparse.csr_array) -> BoolArray:
    """Return a mask of the weakly observable arms of the matrix `adjacency`."""
    in_degrees = adjacency.sum(axis=0)
    return (adjacency.diagonal() == 0) & (in_degrees > 0) & (in_degrees < len(in_degrees) - 1)


def build_independent_set(adjacency: sparse.csr_array) -> BoolArray:
    """Return a mask of a maximal independent set of `adjacency`, greedily by increasing degree."""
    edges = sparse.triu(adjacency + adjacency.T, 1)
    neighbors = (edges + edges.T).tocsr()
    degrees = np.diff(neighbors.indptr)
    is_member = np.ones(len(degrees), np.bool_)
    for arm in np.argsort(degrees, kind="stable")[np.count_nonzero(degrees == 0) :]:
        if is_member[arm]:
            is_member[_get_row_indices(neighbors, arm)] = False
    return is_member


def build_dominating_set(adjacency: sparse.csr_array, is_required: BoolArray) -> BoolArray:
    """Return a mask of actions of `adjacency` that observe the arms in the mask `is_required`.

    This is the greedy set cover, which is within a factor 1 + ln(arms) of the minimum.
    """
    is_unobserved = is_required.copy()
    is_member = np.zeros_like(is_required)
    heap = [(-count, action) for action, count in enumerate((adjacency @ is_required).tolist())]
    heapq.heapify(heap)
    remaining_count = np.count_nonzero(is_required)
    while remaining_count:
        priority, action = heapq.heappop(heap)
        arms = _get_row_indices(adjacency, action)
        count = np.count_nonzero(is_unobserved[arms])
        if count < -priority:
            heapq.heappush(heap, (-count, action))
            continue
        is_member[action] = True
        is_unobserved[arms] = False
        remaining_count -= count
    return is_member


def _get_row_indices(matrix: sparse.csr_array, row: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def explorability(graph: Any, contexts: Contexts | None = None) -> float:
    """Return the maximum over policies of the minimum over arms of P(the arm is observed).

    This is Definition 5.6 of Hao, Lattimore and Qin (2022).

    Args:
        graph: Adjacency matrix of shape (arms, arms). Entry (a, b) is 1 if a observes b.
        contexts: The action sets and their probabilities. By default all actions are available.

    Raises:
        ValueError: If `graph` is not a square binary matrix, or `contexts` has an action that is
            out of range.
    """
    adjacency = validate_graph(graph)
    arm_count = adjacency.shape[0]
    structure = build_feedback_structure(arm_count, contexts)
    pair_count = len(structure.offered_actions)
    # The variables are the joint probability of each (context, action) pair, followed by the
    # minimum observation probability.
    context_constraints = sparse.csr_array(
        (np.ones(pair_count), np.arange(pair_count), structure.offer_starts),
        (len(structure.weights), pair_count + 1),
    )
    observation_constraints = sparse.hstack(
        [-adjacency[structure.offered_actions].T, np.ones((arm_count, 1))]
    )
    solution = linprog(
        np.append(np.zeros(pair_count), -1),
        A_ub=observation_constraints,
        b_ub=np.zeros(arm_count),
        A_eq=context_constraints,
        b_eq=structure.weights,
    )
    return abs(float(solution.fun))


def _solve_set_cover(adjacency: sparse.csr_array, is_required: np.ndarray) -> int:
    """Return the minimum number of actions that observe every arm in the mask `is_required`."""
    constraint = LinearConstraint(adjacency.T.tocsr()[is_required], lb=1)
    return _solve_binary_program(np.ones(len(is_required)), constraint)


def _solve_binary_program(costs: np.ndarray, constraint: Any) -> int:
    """Return the minimum of `costs @ x` over the binary vectors x that satisfy `constraint`."""
    options = {"time_limit": SOLVER_TIMEOUT_SECONDS, "mip_rel_gap": 0}
    solution = milp(costs, integrality=1, bounds=(0, 1), constraints=constraint, options=options)
    check_argument(
        solution.success,
        f"the solver found no exact solution for graph ({len(costs):,} arms) "
        f"within the timeout of {SOLVER_TIMEOUT_SECONDS} s",
    )
    return round(solution.fun)
