"""The return value of an experiment: its runs, claims and tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from infodirected.analysis.comparison import summarize_result
from infodirected.core.result import Result
from infodirected_experiments.verdicts import Claim

_SUMMARY_COLUMNS = ["trials", "regret", "stderr", "q10", "q50", "q90", "excess", "excess_stderr"]


def build_claim_table(claims: Iterable[Claim]) -> pd.DataFrame:
    """Return a table of `claims`, with one column per field of `Claim`."""
    return pd.DataFrame(claims, columns=list(Claim._fields))


def _summarize_against(result: Result, baseline: Result) -> dict[str, float]:
    """Return `summarize_result`, with `excess` over the leading trials that both results have."""
    count = min(len(result.curves), len(baseline.curves))
    paired = summarize_result(*(Result(r.times, r.curves[:count]) for r in (result, baseline)))
    excess = {key: paired[key] for key in ("excess", "excess_stderr")}
    return summarize_result(result, result) | excess


@dataclass(frozen=True)
class Run:
    """The trials of one policy in one setting.

    Attributes:
        policy: Name of the policy.
        setting: Parameters of the problem instance, by name.
        result: Simulation result.
    """

    policy: str
    setting: dict[str, Any]
    result: Result

    @property
    def labels(self) -> dict[str, Any]:
        """The values that identify the run: `policy`, the entries of `setting`, and `horizon`."""
        return {"policy": self.policy, **self.setting, "horizon": int(self.result.times[-1])}


class Runs(list[Run]):
    """A list of runs that can be queried by label."""

    def filter_by(self, **labels: Any) -> Runs:
        """Return the runs that have all the given `labels`, in order."""
        return Runs(run for run in self if labels.items() <= run.labels.items())

    def one(self, **labels: Any) -> Result:
        """Return the result of the only run that has all the given `labels`.

        Raises:
            ValueError: If the number of matching runs is not 1.
        """
        (run,) = self.filter_by(**labels)
        return run.result

    def get_values(self, label: str) -> list[Any]:
        """Return the distinct values of `label`, in order of first occurrence."""
        return list(dict.fromkeys(run.labels[label] for run in self if label in run.labels))

    def with_labels(self, **labels: Any) -> Runs:
        """Return copies of the runs with `labels` added. Existing settings take precedence."""
        return Runs(replace(run, setting=labels | run.setting) for run in self)

    def until(self, *times: int) -> Runs:
        """Return each run truncated at each of `times`, which must be checkpoints."""
        return Runs(replace(run, result=run.result.until(time)) for run in self for time in times)

    def build_summary(self) -> pd.DataFrame:
        """Return a table with one row per run.

        Returns:
            The labels, then `trials`, the mean `regret`, `stderr`, the quantiles `q10`, `q50` and
            `q90`, `excess` and `excess_stderr`. `excess` is the mean paired difference in regret
            from the first policy with the same setting and horizon, on the trials that both have.
        """
        rows = []
        baselines: dict[Any, Result] = {}
        for run in self:
            setting_key = (*run.setting.items(), run.labels["horizon"])
            baseline = baselines.setdefault(setting_key, run.result)
            rows.append(_summarize_against(run.result, baseline))
        statistics = pd.DataFrame(rows, columns=_SUMMARY_COLUMNS)
        labels = pd.DataFrame([run.labels for run in self], dtype=object)
        return labels.assign(horizon=labels.pop("horizon")).join(statistics)


@dataclass(frozen=True)
class Findings:
    """The results of one experiment.

    Attributes:
        runs: Simulation runs. If there are none, `tables` must have the key "summary".
        claims: Claims with their verdicts.
        tables: Tables to print and to write as CSV files, by name.
        details: Tables to write as CSV files without printing, by name.
    """

    runs: Runs
    claims: list[Claim]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    details: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def summary(self) -> pd.DataFrame:
        """The summary of `runs`, or `tables["summary"]` if there are no runs."""
        return self.runs.build_summary() if self.runs else self.tables["summary"]

    @property
    def verdicts(self) -> pd.DataFrame:
        """A table of `claims`, with one column per field of `Claim`."""
        return build_claim_table(self.claims)
