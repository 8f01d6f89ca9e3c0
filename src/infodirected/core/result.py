"""What the runners return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
lazy import pandas as pd

from infodirected.utils.array_types import FloatArray, IntArray

_MAX_DENSE_ACTION_COUNT = 256


class Trace(NamedTuple):
    """Diagnostics of the action distribution π in each round's own context.

    Every field has shape (trials, horizon). With slates, `action` and `outcome` have a last axis
    of length `slate_size`, and `entropy` is NaN.

    Attributes:
        regret: Expected regret Δ(π).
        gain: Expected information gain g(π).
        ratio: Information ratio Ψ = Δ(π)² / g(π).
        entropy: Entropy of the optimal action before the round's outcome, in nats.
        action: The selected action.
        outcome: Its outcome, or NaN if a feedback graph hides it.
    """

    regret: FloatArray
    gain: FloatArray
    ratio: FloatArray
    entropy: FloatArray
    action: IntArray
    outcome: FloatArray


def compute_standard_error(values: FloatArray) -> FloatArray:
    """Return the standard error of the mean of `values` along axis 0, or NaN for one row."""
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    return np.std(values, axis=0, ddof=1) / np.sqrt(len(values))


@dataclass(frozen=True, eq=False)
class Result:
    """The cumulative regret of each trial of `simulate`.

    A round's regret is the maximum true mean reward of the available actions, minus the true
    mean reward of the selected action.

    Attributes:
        times: Checkpoint rounds in ascending order, shape (checkpoints,). The last is the horizon.
        curves: Cumulative regret at each checkpoint, shape (trials, checkpoints).
        trace: Per-round diagnostics if `simulate` was called with `record`, otherwise None.
        simple_regret: The regret of recommending the action with the maximum posterior mean, once
            every outcome has arrived, shape (trials,). It is averaged over `contexts`, or scored
            on an environment's last round. None in the result of `until`.
        stored_pull_counts: `pull_counts`, as a sparse matrix if there are many actions.
    """

    times: IntArray
    curves: FloatArray
    trace: Trace | None = None
    simple_regret: FloatArray | None = None
    stored_pull_counts: IntArray | sparse.csr_array | None = None

    @property
    def pull_counts(self) -> IntArray | None:
        """Selections of each action, shape (trials, actions). None in the result of `until`."""
        counts = self.stored_pull_counts
        return counts.toarray() if isinstance(counts, sparse.csr_array) else counts

    @property
    def regret(self) -> FloatArray:
        """The cumulative regret at the horizon, shape (trials,)."""
        return self.curves[:, -1]

    @property
    def mean(self) -> float:
        """The mean of `regret` over trials."""
        return float(self.regret.mean())

    @property
    def stderr(self) -> float:
        """The standard error of `mean`, or NaN for a single trial."""
        return float(compute_standard_error(self.regret))

    def until(self, t: int) -> Result:
        """Return the same trials, truncated after round `t`.

        Args:
            t: One of `times`.

        Raises:
            ValueError: If `t` is not a checkpoint.
        """
        if t not in self.times:
            raise ValueError(f"t must be one of the checkpoints {self.times}; got {t}")
        if t == self.times[-1]:
            return self
        mask = self.times <= t
        trace = self.trace and Trace._make(field[:, : int(t)] for field in self.trace)
        return Result(self.times[mask], self.curves[:, mask], trace)

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame with one row per trial and checkpoint: `trial`, `t` and `regret`."""
        trial, t = np.meshgrid(np.arange(len(self.curves)), self.times, indexing="ij")
        return pd.DataFrame({"trial": trial.ravel(), "t": t.ravel(), "regret": self.curves.ravel()})

    def __repr__(self) -> str:
        size = f"trials={len(self.curves)}, horizon={self.times[-1]}"
        return f"Result(regret={self.mean:.4g} ± {self.stderr:.2g}, {size})"


def compress_pull_counts(counts: IntArray) -> IntArray | sparse.csr_array:
    """Return `counts` as `Result` stores it. A million actions must not cost 8 MB a trial."""
    return counts if counts.shape[1] <= _MAX_DENSE_ACTION_COUNT else sparse.csr_array(counts)


def concatenate_results(results: Sequence[Any]) -> Result:
    """Return one result with the trials of all `results`, which have the same checkpoints."""
    if len(results) == 1:
        return results[0]
    counts = [result.stored_pull_counts for result in results]
    action_count = max(block.shape[1] for block in counts)
    if all(isinstance(block, np.ndarray) and block.shape[1] == action_count for block in counts):
        pull_counts = np.concatenate(counts)
    else:
        counts = [sparse.csr_array(block) for block in counts]
        for block in counts:  # random priors may differ in their number of actions
            block.resize(block.shape[0], action_count)
        pull_counts = sparse.vstack(counts, format="csr")
    traces = [result.trace for result in results]
    return Result(
        results[0].times,
        np.concatenate([result.curves for result in results]),
        traces[0] and Trace._make(map(np.concatenate, zip(*traces, strict=True))),
        np.concatenate([result.simple_regret for result in results]),
        pull_counts,
    )


@dataclass(frozen=True, eq=False, slots=True)
class Decision:
    """The result of `Agent.act`.

    Attributes:
        action: Index of the selected action. With slates, an array of indices in ascending order.
        probabilities: Probability that each action is selected, shape (actions,).
        regret: Expected regret of each action, shape (actions,), with NaN for an unavailable
            action. None unless the policy reports it, as `IDS` and `ContextualIDS` do.
        gain: Information gain of each action, after any discount for pending outcomes, with the
            same conventions as `regret`.
        ratio: The information ratio, or None unless the policy reports it.
    """

    action: Any
    probabilities: FloatArray
    regret: FloatArray | None = None
    gain: FloatArray | None = None
    ratio: float | None = None

    def __repr__(self) -> str:
        vector = np.array2string(self.probabilities, precision=3, threshold=12, separator=", ")
        ratio = "" if self.ratio is None else f", ratio={self.ratio:.4g}"
        return f"Decision(action={self.action}, probabilities={vector}{ratio})"


class DecisionBatch(NamedTuple):
    """The result of `Agent.select_actions`.

    Attributes:
        actions: The selected actions, shape (decisions,), or (decisions, slate_size) with slates.
        probabilities: The distribution from which each was drawn, given the earlier rows, shape
            (decisions, actions).
    """

    actions: IntArray
    probabilities: FloatArray
