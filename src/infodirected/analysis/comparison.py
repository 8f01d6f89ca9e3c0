"""Comparison of several policies on the same trials."""

import reprlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from matplotlib.axes import Axes

from infodirected.analysis.plotting import plot_regret_curves
from infodirected.core.result import Result, compute_standard_error
from infodirected.runners.simulation import simulate
from infodirected.utils.validation import check_argument

_PERCENTILES = 10, 50, 90, 95, 99
_VALIDATION_HORIZON = 8


class Comparison(Mapping[str, Result]):
    """The return value of `compare_policies`: a mapping from policy name to `Result`.

    Attributes:
        results: The result of each policy, in the given order. Trial i has the same truth and
            contexts in all of them.
    """

    def __init__(self, results: Mapping[str, Result]) -> None:
        self.results = dict(results)

    def to_frame(self) -> pd.DataFrame:
        """Return a table with one row per policy, indexed by name.

        Returns:
            The columns of `summarize_result`. The baseline of `excess` is the first policy.
        """
        results = list(self.values())
        rows = [summarize_result(result, results[0]) for result in results]
        return pd.DataFrame(rows, index=pd.Index(list(self), name="policy"))

    def plot_regret(self, axes: Axes | None = None) -> Axes:
        """Plot each policy's mean cumulative regret, with a band of ± 2 standard errors.

        A name has the same color in every subplot of a figure.

        Args:
            axes: Target axes. Defaults to those of a new pyplot figure.

        Returns:
            The axes, with a legend.

        Raises:
            ValueError: If `axes` is not a Matplotlib `Axes`.
        """
        return plot_regret_curves(self, axes)

    def __getitem__(self, name: str) -> Result:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return f"Comparison({self.results})"


def compare_policies(
    belief: Any, policies: Mapping[str, Any], **simulate_options: Any
) -> Comparison:
    """Simulate each policy on the same trials.

    Every policy first runs a few rounds, so that an invalid one fails before any long run starts.

    Args:
        belief: The prior, or a function from a Generator to a prior, as in `simulate`.
        policies: Policies by name. The first is the baseline of the paired differences.
        **simulate_options: Keyword arguments of `simulate`, such as `horizon` and `trials`.

    Returns:
        The results by name. Each equals that of `simulate` with the same arguments.

    Raises:
        ValueError: If `policies` is not a non-empty mapping with non-empty string keys, or
            `simulate` rejects a policy or an option.
    """
    check_argument(
        isinstance(policies, Mapping) and policies,
        "policies must be a non-empty mapping from names to policies, such as {'IDS': IDS()}; "
        f"got {reprlib.repr(policies)}",
    )
    for name, policy in policies.items():
        check_argument(
            isinstance(name, str) and name,
            f"the keys of policies must be non-empty strings; got {name!r}",
        )
        try:
            _validate_policy(belief, policy, simulate_options)
        except ValueError as error:
            raise ValueError(f"cannot simulate policies[{name!r}]: {error}") from error
    return Comparison(
        {name: simulate(belief, policy, **simulate_options) for name, policy in policies.items()}
    )


def _validate_policy(belief: Any, policy: Any, simulate_options: dict[str, Any]) -> None:
    """Run one short trial of `policy`, which also finds the errors that only `choose` raises."""
    options: dict[str, Any] = simulate_options | {"trials": 1, "progress": False}
    short_options: dict[str, Any] = options | {"horizon": _VALIDATION_HORIZON, "checkpoints": None}
    with suppress(Exception):
        simulate(belief, policy, **short_options)
        return
    # A user-defined policy or environment may support only the requested horizon, so only an error
    # at that horizon counts.
    simulate(belief, policy, **options)


def summarize_result(result: Result, baseline: Result) -> dict[str, float]:
    """Return statistics of the regret at the horizon.

    Args:
        result: The trials of one policy.
        baseline: The same trials under the policy to compare with.

    Returns:
        `trials`; the mean `regret` and its `stderr`; `excess`, the mean over trials of the regret
        minus that of `baseline`, and its `excess_stderr`; the regret quantiles `q10`, `q50`, `q90`,
        `q95` and `q99`; and the mean `simple_regret`, or NaN if `result` has none. The standard
        errors of a single trial are NaN.
    """
    excess = result.regret - baseline.regret
    quantiles = np.percentile(result.regret, _PERCENTILES).tolist()
    simple_regret = np.nan if result.simple_regret is None else result.simple_regret.mean()
    return {
        "trials": len(result.regret),
        "regret": result.mean,
        "stderr": result.stderr,
        "excess": float(excess.mean()),
        "excess_stderr": float(compute_standard_error(excess)),
        **{f"q{level}": value for level, value in zip(_PERCENTILES, quantiles, strict=True)},
        "simple_regret": float(simple_regret),
    }
