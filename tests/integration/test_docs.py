"""Documentation checks: code blocks run, links resolve and the API page is complete."""

import inspect
import os
import re
import runpy
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from cases import ROOT, run_python

import infodirected as ids
from infodirected_experiments import plots, verdicts

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE_PATH = ROOT / "docs" / "gamma_poisson.py"
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


RELEASED_DOCS = ROOT / "tests" / "fixtures" / "released_docs"
RELEASED_PAGES = sorted(RELEASED_DOCS.glob("*.md"))


def read_code_blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)


@parametrize_pages
def test_current_doc_programs_run(page, tmp_path):
    if read_code_blocks(page) in [[], *map(read_code_blocks, RELEASED_PAGES)]:
        pytest.skip("the page has no code that differs from the released docs")
    run_page(page, ROOT / "docs", tmp_path)


@pytest.mark.parametrize("page", RELEASED_PAGES, ids=lambda page: page.name)
def test_released_doc_programs_run(page, tmp_path):
    run_page(page, RELEASED_DOCS, tmp_path)


def run_page(page, docs_directory, tmp_path):
    # Copy the experiments package, because a page may add files to it.
    package = shutil.copytree(ROOT / "experiments", tmp_path / "infodirected_experiments")
    for name, target in {"experiments": package, "docs": docs_directory}.items():
        (tmp_path / name).symlink_to(target)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    program = ""
    for language, text in read_code_blocks(page):
        if destination := re.search(r"^# (experiments/\S+)$", text, re.MULTILINE):
            (tmp_path / destination[1]).write_text(text)
        elif language == "python":
            program += text
        else:
            assert language == "sh"
            for line in text.splitlines():
                run_command(*shlex.split(line, comments=True), **options)
    run_python("-c", program, **options)


def run_command(command, *arguments, **options):
    if command == "make":
        subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
    elif command == "dask" or any(argument.startswith("scheduler=") for argument in arguments):
        return  # test_command_line.py starts a cluster on a free port instead
    else:
        assert command == "python"
        quick_options = ["quick=true", "cache=cache"] if arguments[0].endswith("run.py") else []
        run_python(*arguments, *quick_options, **options)


@parametrize_pages
def test_relative_link_targets_exist(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_api_page_lists_all_public_names():
    identifiers = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text()))
    assert {*ids.__all__, *ids.problems.__all__} <= identifiers


@pytest.mark.parametrize("module", [plots, verdicts], ids=["plots", "verdicts"])
def test_study_api_page_lists_all_public_functions(module):
    identifiers = set(re.findall(r"\w+", (ROOT / "docs" / "study-api.md").read_text()))
    functions = inspect.getmembers(module, inspect.isfunction)
    names = {name for name, value in functions if value.__module__ == module.__name__}
    assert {name for name in names - identifiers if not name.startswith("_")} == set()


def test_gamma_poisson_example_is_short_and_has_low_regret():
    assert len(EXAMPLE_PATH.read_text().splitlines()) < 40
    prior = runpy.run_path(EXAMPLE_PATH)["GammaPoisson"](np.ones(3), np.ones(3))
    result = ids.simulate(prior, ids.IDS(), 100, 20, truth=[0.5, 1, 3])
    assert result.mean < 15  # a uniform policy has regret 150
    assert list(prior.rate) == [1, 1, 1]
