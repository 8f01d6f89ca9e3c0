"""Output of an experiment's findings as text and as files."""

import io
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from omegaconf import DictConfig, OmegaConf

from infodirected.utils.filesystem import open_atomically
from infodirected_experiments.backends.output_directory import replace_outputs
from infodirected_experiments.backends.provenance import get_versions
from infodirected_experiments.findings import Findings
from infodirected_experiments.verdicts import Estimate

_MAX_PRINTED_ROWS = 40  # a longer regret table is not printed; summary.csv has its data


def build_regret_table(findings: Findings) -> pd.DataFrame:
    """Return a table of mean regret ± standard error for the runs in `findings`.

    Returns:
        One row per setting and one column per policy. If there is only one setting, one row per
        policy instead, with the regret quantiles.
    """
    summary = findings.summary
    setting_columns = list(summary.loc[:, :"horizon"].columns.drop("policy"))
    rows = summary[["regret", "stderr", "trials"]].itertuples(index=False)
    summary["regret"] = [str(Estimate(*row)) for row in rows]
    if len(summary[setting_columns].drop_duplicates()) == 1:
        return summary[["policy", "regret", "q10", "q50", "q90"]]
    summary[setting_columns] = summary[setting_columns].map(_format_cell)
    table = summary.pivot_table("regret", setting_columns, "policy", "first", "", sort=False)
    return table.rename_axis(columns=None).reset_index()


def _format_cell(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else str(value)


def format_findings(findings: Findings) -> str:
    """Return the regret table, the `tables` and the claims of `findings` as plain text."""
    tables = {}
    if findings.runs and len(regret_table := build_regret_table(findings)) <= _MAX_PRINTED_ROWS:
        tables["mean regret ± standard error"] = regret_table
    tables |= findings.tables | ({"claims": findings.verdicts} if findings.claims else {})
    return "\n\n".join(
        f"{title.replace('_', ' ').capitalize()}\n{table.map(_format_cell).to_string(index=False)}"
        for title, table in tables.items()
    )


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` to `path` atomically, as a PNG file at 200 dpi."""
    with open_atomically(path) as file:
        file.write(_encode_figure(figure))


def _encode_figure(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=200)
    return buffer.getvalue()


def _encode_trials(findings: Findings) -> bytes:
    arrays: dict[str, Any] = {}
    for run in findings.runs:
        key = ",".join(f"{label}={value}" for label, value in run.labels.items())
        arrays |= {key: run.result.curves, f"{key},times": run.result.times}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def write_findings(
    findings: Findings,
    figures: Mapping[str, Callable[[Findings], Figure]],
    composed_config: DictConfig,
    output_directory: Path,
) -> None:
    """Write the figures, per-trial arrays, configuration, versions and tables of an experiment.

    They replace the files of an earlier run, as `replace_outputs` describes.

    Args:
        findings: Results to write.
        figures: Function that draws each figure, by file name without the extension.
        composed_config: Hydra configuration of the experiment.
        output_directory: Existing directory to write to.
    """
    contents = {f"{name}.png": _encode_figure(draw(findings)) for name, draw in figures.items()}
    contents["trials.npz"] = _encode_trials(findings)
    tables = findings.details | findings.tables
    tables |= {"claims": findings.verdicts, "summary": findings.summary}
    text_files = {
        "config.yaml": OmegaConf.to_yaml(composed_config, resolve=True),
        "versions.json": json.dumps(get_versions(), indent=2),
        **{f"{name}.csv": table.to_csv(index=False) for name, table in tables.items()},
    }
    contents |= {file_name: text.encode() for file_name, text in text_files.items()}
    replace_outputs(output_directory, contents)
