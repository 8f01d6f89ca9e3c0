"""Explore the sparsity, then commit, of Hao, Lattimore and Wang (NeurIPS 2020)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from infodirected.core.assessment import copy_into
from infodirected.core.belief import Belief
from infodirected.core.belief_state import BeliefState
from infodirected.core.policy import FiniteHorizonPolicy, select_maxima
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.round_info import RoundInfo
from infodirected.jit.decorators import jit_inline
from infodirected.numerics.lasso import fit_lasso
from infodirected.numerics.maxima import find_maximum
from infodirected.numerics.optimal_design import compute_design
from infodirected.numerics.simd_math import fill_zeros
from infodirected.numerics.sparse_rows import CompressedMatrix, add_scaled_row, to_compressed_matrix
from infodirected.numerics.vectors import scale_values, sum_values
from infodirected.utils.array_types import BoolArray, FloatArray
from infodirected.utils.validation import check_limit, validate_integer, validate_number

MAX_FEATURES = 4096


@dataclass(frozen=True)
class ExploreThenCommit(FiniteHorizonPolicy):
    """Explore for n outcomes, fit a lasso to them, and from then on select its best action.

    It explores with the distribution, in each context, that approximately maximizes the minimum
    eigenvalue C of E[aaᵀ]. The lasso minimizes the mean of (y − a·θ)², plus λ‖θ‖₁. The features a
    are first divided by their maximum magnitude. It supports `SparseLinear`, `FiniteLinear` and
    `LinearGaussian`, with fixed actions and no feedback graph. From the prior it takes only the
    number s of nonzeros among the d entries of θ.

    Args:
        horizon: The number of rounds T. `simulate` defaults to its own; `Agent` requires this or
            `exploration_length`.
        exploration_length: n. The default, (2s²·ln(2d)·T²/C²)^(1/3), minimizes the regret bound for
            rewards on the scale of the noise. It can exceed T.
        penalty: λ. The default is 4σ·√(ln(d)/n), for the noise standard deviation σ.

    Raises:
        ValueError: If an argument is invalid.
    """

    exploration_length: int | None = None
    penalty: float | None = None
    supports_slates = False
    statistics = "is_committed", "coefficients"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exploration_length is not None:
            validate_integer("exploration_length", self.exploration_length, 1, 2**53)
        if self.penalty is not None:
            validate_number("penalty", self.penalty, 0)

    def create_state(self, belief: Belief, setup: ProblemSetup) -> ExploreThenCommitState:
        """Return a state with the exploration distribution for `belief` and `setup`.

        Raises:
            ValueError: If the problem is not supported, or the exploration length is unknown.
        """
        sparsity = belief.get_sparsity()
        reason = "it requires SparseLinear, FiniteLinear or LinearGaussian"
        self.check_compatibility(sparsity is not None, belief, reason)
        structure = setup.structure
        reason = "it supports neither a feedback graph nor rounds that bring features"
        self.check_compatibility(
            not (structure.has_graph() or setup.has_round_features), belief, reason
        )
        actions = sparse.csr_array(belief.actions)  # type: ignore[attr-defined]
        action_count, feature_count = actions.shape
        check_limit(f"the number of features for {self.name}", feature_count, MAX_FEATURES)
        rows = actions[structure.offered_actions]
        scale = abs(rows).max()
        self.check_compatibility(scale > 0, belief, "all available actions have features of 0")
        design = compute_design(rows / scale, structure.offer_starts, structure.weights)
        length = self.exploration_length or math.ceil(
            math.cbrt(2 * math.log(2 * feature_count))
            * (max(sparsity or 0, 1) * self.get_horizon(setup) / design.min_eigenvalue) ** (2 / 3)
        )
        return ExploreThenCommitState(
            exploration_length=float(length),
            penalty=math.nan if self.penalty is None else float(self.penalty),
            is_committed=np.zeros(1),
            coefficients=np.zeros(feature_count),
            has_scores=np.zeros(1, np.bool_),
            workspace=_Workspace(
                columns=to_compressed_matrix(actions.tocsc() / scale),
                design=design.probabilities,
                scores=np.zeros(action_count),
            ),
        )


class _Workspace(NamedTuple):
    columns: CompressedMatrix  # the scaled actions
    design: FloatArray  # the exploration probability of each entry of `structure.offered_actions`
    scores: FloatArray  # each action's fitted mean reward


class ExploreThenCommitState(NamedTuple):
    """The state of `ExploreThenCommit`.

    Attributes:
        exploration_length: n.
        penalty: λ, or NaN for the default.
        is_committed: 1 once the lasso is fitted, shape (1,).
        coefficients: The fitted θ.
        has_scores: Whether `workspace.scores` is that of `coefficients`, shape (1,).
        workspace: Constants and buffers.
    """

    exploration_length: float
    penalty: float
    is_committed: FloatArray
    coefficients: FloatArray
    has_scores: BoolArray
    workspace: _Workspace

    def choose(
        self, belief: BeliefState, turn: RoundInfo, rng: Generator, probabilities: FloatArray
    ) -> None:
        """Write `probabilities` from the arm statistics of `turn`; `belief`, `rng` are unused."""
        if turn.cursor.is_repeat:
            return
        workspace = self.workspace
        if not self.is_committed[0] and turn.t > self.exploration_length:
            _commit_if_explored(self, turn)
        if not self.is_committed[0]:
            _write_design(workspace.design, turn, probabilities)
            return
        if not self.has_scores[0]:
            fill_zeros(workspace.scores)
            for feature in range(len(self.coefficients)):
                coefficient = self.coefficients[feature]
                if coefficient:
                    add_scaled_row(workspace.columns, feature, coefficient, workspace.scores)
            self.has_scores[0] = True
        select_maxima(workspace.scores, turn.offered, 1, probabilities)


@jit_inline
def _commit_if_explored(state: ExploreThenCommitState, turn: RoundInfo) -> None:
    """Fit the lasso to the outcomes of `turn`, unless delay has withheld too many of them."""
    pulls, totals, residuals = turn.desk
    count = sum_values(pulls)
    if count < state.exploration_length:
        return
    penalty = state.penalty
    if math.isnan(penalty):
        noise_variance = find_maximum(turn.noise_variance)
        penalty = 4 * math.sqrt(noise_variance * math.log(len(state.coefficients)) / count)
    copy_into(totals, residuals)
    fit_lasso(state.workspace.columns, pulls, residuals, count * penalty, state.coefficients)
    state.is_committed[0] = 1.0


@jit_inline
def _write_design(design: FloatArray, turn: RoundInfo, out: FloatArray) -> None:
    """Write the `design` of the context of `turn`, conditioned on its available actions."""
    structure = turn.structure
    entry = structure.offer_starts[turn.context]
    if not turn.cursor.is_restricted:
        copy_into(design[entry : entry + len(out)], out)
        return
    for i in range(len(out)):
        while structure.offered_actions[entry] != turn.offered[i]:
            entry += 1
        out[i] = design[entry]
    scale_values(out, 1 / sum_values(out))
