"""The arrays of the compiled state of `BlockSparseLinear`."""

from typing import Any, NamedTuple

import numpy as np

from infodirected.core.belief_state import BELIEF_INTERFACE, BeliefState, SupportsAssessment
from infodirected.jit.dispatch import create_handle
from infodirected.jit.pinning import EmptyState
from infodirected.jit.simd import LANE_COUNT
from infodirected.numerics.support_table import SupportTable
from infodirected.utils.array_types import BoolArray, FloatArray, FloatMatrix, IntArray

PROBE_MEAN = -1.0  # the mean reward of a probe, apart from its product with θ


class BlockLayout(NamedTuple):
    """The constants of the model. Its actions are the supports, the known actions and the probes.

    Attributes:
        block_count: Number of blocks.
        block_size: Number of coordinates in each.
        gap: Value of θ on its support.
        prefixes: As in `SupportTable`.
        known_means: The mean reward of each known action, none of which is positive.
        column_signs: The signs of the Hadamard matrix's columns, or none if there are no probes.
        probes: The first half of the probes. The second half are their negatives.
    """

    block_count: int
    block_size: int
    gap: float
    prefixes: np.ndarray
    known_means: FloatArray
    column_signs: FloatArray
    probes: FloatMatrix


class ContextOptima(NamedTuple):
    """The optimal action of each context.

    Attributes:
        known_actions: The action that is optimal under every hypothesis, or −1 if the context has
            all supports, so that its optimal action identifies θ. Shape (contexts,).
        max_means: The optimal action's mean reward, which does not depend on θ.
        policy_identifies_theta: Whether any context's optimal action identifies θ.
    """

    known_actions: IntArray
    max_means: FloatArray
    policy_identifies_theta: bool


class BlockSparseWorkspace(NamedTuple):
    """Temporary arrays.

    Attributes:
        theta: A vector with an entry for each coordinate.
        increments: An outcome's log-likelihood ratio, by overlap with the observed support.
        factors: Their exponentials.
        probe_means: The product of `theta` with each row of `BlockLayout.probes`.
        probe_variances: The posterior variance of each row's product with θ.
        means: Mean rewards by action. Padded.
        variances: Their posterior variances. Padded.
        densities: From `tabulate_densities`. Empty unless the gain is the mutual information.
        general_state: A `FiniteLinearState` on the same log weights, which assesses restricted
            action sets.
        general_cache_level: Its `cache_level`.
    """

    theta: FloatArray
    increments: FloatArray
    factors: FloatArray
    probe_means: FloatArray
    probe_variances: FloatArray
    means: FloatArray
    variances: FloatArray
    densities: FloatArray
    general_state: BeliefState
    general_cache_level: IntArray


class BlockSparseArrays(NamedTuple):
    """The fields of a `BlockSparseState`.

    Attributes:
        log_weights: Unnormalized log posterior, shared with the belief, shape (supports,).
        noise_variance: The same value for each action, shape (actions,).
        drift: Bound on the change in any log weight since `table.weights` was computed from them,
            shape (1,). Above `MAX_DRIFT` those weights are no longer kept up to date.
        has_marginals: Whether the marginals of `table` are valid, shape (1,).
        layout: Constants.
        optima: The optimal action of each context.
        table: The cached posterior.
        workspace: Temporary arrays.
    """

    log_weights: FloatArray
    noise_variance: FloatArray
    drift: FloatArray
    has_marginals: BoolArray
    layout: BlockLayout
    optima: ContextOptima
    table: SupportTable
    workspace: BlockSparseWorkspace


def allocate_workspace(
    layout: BlockLayout, action_count: int, general_state: Any, densities: FloatArray
) -> BlockSparseWorkspace:
    """Return a workspace for `layout`, `action_count`, `densities` and any `general_state`."""
    state, capabilities = EmptyState(), []
    if general_state is not None:
        state, capabilities = general_state, [SupportsAssessment]
    return BlockSparseWorkspace(
        theta=np.zeros(layout.block_count * layout.block_size),
        increments=np.zeros(layout.block_count + 1),
        factors=np.ones(layout.block_count + 1),
        probe_means=np.zeros(len(layout.probes)),
        probe_variances=np.zeros(len(layout.probes)),
        means=np.zeros(action_count + LANE_COUNT),
        variances=np.zeros(action_count + LANE_COUNT),
        densities=densities,
        general_state=create_handle(state, BELIEF_INTERFACE, capabilities),
        general_cache_level=getattr(state, "cache_level", np.zeros(1, np.int64)),
    )
