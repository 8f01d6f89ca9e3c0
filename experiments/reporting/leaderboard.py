"""The tables of the `leaderboard` experiment, for the docs and the report."""

import numpy as np
import pandas as pd

from infodirected_experiments import plots
from infodirected_experiments.instances.leaderboard_problems import IDS_POLICIES, rank_policies
from infodirected_experiments.reporting.tables import format_value
from infodirected_experiments.verdicts import Estimate

_SIGNIFICANCE = 3  # standard errors, as for every paired difference


def build_ranking_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the mean regret in `rows` by policy and problem, with the best policies first.

    A mean is marked † if it is significantly below that of IDS, and ≈ if it is not significantly
    different.
    """
    margin = _SIGNIFICANCE * rows.excess_stderr
    is_ids = rows.policy == "ids"
    marks = np.select([is_ids, rows.excess < -margin, rows.excess <= margin], ["", "† ", "≈ "], "")
    cells = rows.assign(cell=marks + rows.regret.map(format_value))
    table = cells.pivot_table("cell", "policy", "problem", "first", "", sort=False)
    table = table.loc[rank_policies(rows)].rename(index=_get_label).rename_axis(columns=None)
    return table.reset_index(names="Policy")


def build_comparison_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Return, for each problem of `rows`, IDS, the best other policy and Thompson sampling."""
    others = rows[~rows.policy.isin(IDS_POLICIES)]
    is_best = rows.index.isin(others.groupby("problem").regret.idxmin())
    selected = rows[is_best | rows.policy.isin(["ids", "thompson"])]
    return pd.DataFrame(
        {
            "Problem": row["problem"],
            "Policy": _get_label(row["policy"]),
            "Trials": row["trials"],
            "Regret": str(Estimate(row["regret"], row["stderr"], 0)),
            "Less that of IDS": ""
            if row["policy"] == "ids"
            else str(Estimate(row["excess"], row["excess_stderr"], 0)).replace("-", "−"),
            "95%": row["q95"],
            "99%": row["q99"],
            "µs": float(f"{row['microseconds']:.2g}"),
        }
        for row in selected.to_dict("records")
    )


def _get_label(policy: str) -> str:
    return plots.get_style(policy)["label"]
