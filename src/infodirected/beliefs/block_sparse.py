"""A linear bandit whose parameter has one nonzero entry in each of several blocks."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infodirected.beliefs.block_sparse_arrays import (
    PROBE_MEAN,
    BlockLayout,
    ContextOptima,
    allocate_workspace,
)
from infodirected.beliefs.block_sparse_information import (
    BlockSparseInformationState,
    has_three_point_means,
    tabulate_densities,
)
from infodirected.beliefs.block_sparse_state import BlockSparseState
from infodirected.beliefs.finite_linear import FiniteLinear
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.optimal_actions import ArgmaxSet
from infodirected.numerics.hadamard import build_hadamard_matrix
from infodirected.numerics.support_table import allocate_support_table, list_supports
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray


class BlockSparseLinear(FiniteLinear):
    """A `FiniteLinear` on the matrices of `build_block_matrices`, which exploits their structure.

    Its arguments and results are those of `FiniteLinear`. It leaves to that class the runs that the
    structure does not cover: without noise, with forgetting, with added actions, or with a context
    that has only some of the supports.
    """

    def __init__(
        self,
        prior: ArrayLike,
        hypotheses: Any,
        actions: Any,
        noise_variance: ArrayLike | None = None,
    ) -> None:
        super().__init__(prior, hypotheses, actions, noise_variance)
        self._layout = _infer_layout(self._hypotheses, self._actions)

    @property
    def name(self) -> str:
        """The name of the public base class, for messages."""
        return FiniteLinear.__name__

    def append_action(self, features: ArrayLike, noise_variance: float | None = None) -> Self:
        """Return a belief with one more action, which has these `features` and `noise_variance`."""
        return super().append_action(features, noise_variance).replace_attributes(_layout=None)

    def find_optimal_actions(self, action_set: IntArray) -> ArgmaxSet:
        """Return the optimal actions, with no search if `action_set` is the supports."""
        if not np.array_equal(action_set, np.arange(self.hypothesis_count)):
            return super().find_optimal_actions(action_set)
        max_means = self.hypotheses.multiply(self.actions[: self.hypothesis_count]).sum(axis=1)
        return ArgmaxSet(max_means, action_set, action_set)

    def lists_candidates(self, setup: ProblemSetup) -> bool:
        """Return whether the state for `setup` exploits the structure."""
        return self._find_context_optima(setup) is not None

    def create_state(self, setup: ProblemSetup) -> Any:
        """Return a state for the contexts of `setup` that updates the statistics in place."""
        optima = self._find_context_optima(setup)
        if optima is None or self._layout is None:
            return super().create_state(setup)
        general_state = super().create_state(setup) if setup.has_restrictions else None
        table = allocate_support_table(self._layout.prefixes, self._layout.block_size)
        state_class, densities = BlockSparseState, np.zeros((0, 0, 0))
        if setup.uses_kl:
            state_class = BlockSparseInformationState
            densities = tabulate_densities(self._layout, self.noise_variance[0])
        return state_class(
            log_weights=self.log_weights,
            noise_variance=self.noise_variance,
            drift=np.array([math.inf]),
            has_marginals=np.array([False]),
            layout=self._layout,
            optima=optima,
            table=table,
            workspace=allocate_workspace(self._layout, self.action_count, general_state, densities),
        )

    def _find_context_optima(self, setup: ProblemSetup) -> ContextOptima | None:
        """Return the optima of the contexts of `setup`, or None if it needs the general state."""
        layout = self._layout
        if (
            layout is None
            or self._is_noiseless
            or self.needs_refit
            or not self.has_one_noise_variance()
            or (setup.uses_kl and not has_three_point_means(layout, self.noise_variance[0]))
        ):
            return None
        support_count = self.hypothesis_count
        max_support_mean = layout.block_count * layout.gap
        known_actions = []
        max_means = []
        for actions in setup.structure.split_action_sets():
            offered_support_count = np.searchsorted(actions, support_count)
            if offered_support_count == support_count:
                known_actions.append(-1)
                max_means.append(max_support_mean)
                continue
            indices = actions[actions < support_count + len(layout.known_means)] - support_count
            if offered_support_count or not len(indices):
                return None
            means = layout.known_means[indices]
            max_probe_mean = PROBE_MEAN + max_support_mean
            is_tied = np.count_nonzero(means == means.max()) > 1
            if is_tied or (len(indices) < len(actions) and means.max() <= max_probe_mean):
                return None
            known_actions.append(support_count + indices[means.argmax()])
            max_means.append(means.max())
        return ContextOptima(np.array(known_actions), np.array(max_means), min(known_actions) < 0)


def build_block_matrices(
    block_count: int,
    block_size: int,
    gap: float,
    last_entry: float,
    known_means: ArrayLike,
    column_signs: FloatArray,
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the `hypotheses` and `actions` of a `BlockSparseLinear`.

    θ is `gap` on a support with one coordinate in each block, followed by `last_entry`. The actions
    are the indicators of the supports, then actions with known means, then the probes.

    Args:
        block_count: Number of blocks.
        block_size: Number of coordinates in each.
        gap: Value of θ on its support.
        last_entry: 1 or −1.
        known_means: The mean reward of each action that does not depend on the support.
        column_signs: The probes are the rows of a Hadamard matrix with these column signs, and
            their negatives, each with `PROBE_MEAN` added. Empty if there are none.
    """
    dimension = block_count * block_size
    columns = list_supports(block_count, block_size) + block_size * np.arange(block_count)
    row_starts = block_count * np.arange(len(columns) + 1)
    shape = len(columns), dimension
    supports = sparse.csr_array((np.ones(columns.size), columns.ravel(), row_starts), shape)
    hypotheses = sparse.hstack([gap * supports, np.full((len(columns), 1), last_entry)], "csr")
    probes = _build_probes(column_signs).reshape(-1, dimension)
    blocks = [
        supports,
        sparse.csr_array((np.size(known_means), dimension)),
        sparse.csr_array(np.vstack([probes, -probes])),
    ]
    offsets = np.concatenate([np.zeros(len(columns)), known_means, [PROBE_MEAN] * 2 * len(probes)])
    last_column = sparse.csr_array(offsets[:, None] / last_entry)
    return hypotheses, sparse.hstack([sparse.vstack(blocks, "csr"), last_column], "csr")


def _build_probes(column_signs: FloatArray) -> FloatMatrix:
    """Return the first columns of a Hadamard matrix of minimal order, times `column_signs`."""
    dimension = len(column_signs)
    order = dimension and 2 ** math.ceil(math.log2(dimension))
    return build_hadamard_matrix(order, dimension) * column_signs


def _infer_layout(hypotheses: sparse.csr_array, actions: sparse.csr_array) -> BlockLayout | None:
    """Return the arguments from which `build_block_matrices` builds these matrices, if any does."""
    support_count = hypotheses.shape[0]
    dimension = hypotheses.shape[1] - 1
    block_count = int(actions.indptr[1])
    if not block_count or actions.shape[0] < support_count:
        return None
    block_size = dimension // block_count
    first_hypothesis = hypotheses[[0]].toarray()[0]
    gap, last_entry = float(first_hypothesis[0]), float(first_hypothesis[-1])
    if block_size**block_count != support_count or gap <= 0 or abs(last_entry) != 1:
        return None
    other_actions = actions[support_count:]
    is_known = np.diff(other_actions[:, :dimension].indptr) == 0
    known_means = last_entry * other_actions[is_known][:, [dimension]].toarray().ravel()
    column_signs = other_actions[~is_known][:1, :dimension].toarray().ravel()
    expected = build_block_matrices(
        block_count, block_size, gap, last_entry, known_means, column_signs
    )
    for matrix, expected_matrix in zip((hypotheses, actions), expected, strict=True):
        if matrix.shape != expected_matrix.shape or (matrix != expected_matrix).nnz:
            return None
    # The supports must have the highest means under every posterior.
    if (known_means > 0).any() or (len(column_signs) and PROBE_MEAN + block_count * gap >= 0):
        return None
    prefixes = list_supports(block_count - 1, block_size).astype(np.uint16)
    probes = _build_probes(column_signs)
    return BlockLayout(block_count, block_size, gap, prefixes, known_means, column_signs, probes)
