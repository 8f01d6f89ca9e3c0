"""Run every experiment, every notebook and the report at a small size."""

import os

import nbclient
import nbformat
import pandas as pd
import pytest
from cases import ROOT, run_python

from infodirected_experiments import config, launch
from infodirected_experiments.reporting import writers


def read_committed_figures():
    return {path.name: path.read_bytes() for path in (ROOT / "figures").iterdir()}


@pytest.fixture(scope="module")
def preview_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("preview")


@pytest.mark.parametrize("name", config.NAMES)
def test_experiment_writes_valid_summary_and_claims(name, preview_directory, tmp_path):
    composed = config.compose_config(name, "quick=true", f"cache={preview_directory / 'cache'}")
    findings = launch.run_experiment(composed)
    writers.write_findings(findings, {}, composed, tmp_path)
    summary, claims = (pd.read_csv(tmp_path / f"{table}.csv") for table in ("summary", "claims"))
    assert writers.format_findings(findings)
    assert summary.policy.notna().all()
    assert name in ("speed", "lemma64") or (summary.regret >= 0).all()
    assert claims.claim.is_unique
    assert set(claims.verdict) <= {"holds", "fails", "inconclusive"}
    assert set(claims.kind) <= {"published", "adjusted", "control", "supplementary"}
    if name in ("bounds", "information_examples"):
        misprints = {"bisection_ids_ratio", "assortment_ids_ratio"}
        assert set(claims.claim[claims.verdict == "fails"]) == misprints & set(claims.claim)


def test_notebooks_rebuild_all_figures_and_report_compiles(preview_directory, monkeypatch):
    before = read_committed_figures()
    monkeypatch.setenv("INFODIRECTED_PREVIEW", str(preview_directory))
    for index, path in enumerate(sorted(ROOT.glob("notebooks/*.ipynb"))):
        nbclient.execute(nbformat.read(path, 4), cwd=os.fspath(ROOT if index % 2 else path.parent))
    figure_names = {path.name for path in (preview_directory / "figures").iterdir()}
    assert figure_names == set(before)
    assert figure_names >= {
        f"{figure}.png" for name in config.NAMES for figure in launch.import_study(name).FIGURES
    }

    run_python(ROOT / "paper" / "build.py")
    assert (preview_directory / "paper" / "report.pdf").read_bytes().startswith(b"%PDF")
    assert read_committed_figures() == before
