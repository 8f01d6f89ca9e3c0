PYTHON ?= python3.15
BIN := .venv/bin
EXPERIMENTS := $(basename $(notdir $(wildcard experiments/conf/exp/*.yaml)))
TIMED_EXPERIMENTS := leaderboard speed

.PHONY: run test lint reproduce experiments notebooks report
.NOTPARALLEL:

run: .venv/core
	$(BIN)/python experiments/run.py +exp=sparse_linear

test: .venv/dev
	$(BIN)/python -m pytest

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

reproduce: experiments notebooks report

# Run two processes, so that simulation overlaps with compilation. Run those that measure time
# separately.
experiments: .venv/dev
	printf '+exp=%s\n' $(filter-out $(TIMED_EXPERIMENTS),$(EXPERIMENTS)) | xargs -n 1 -P 2 $(BIN)/python experiments/run.py
	printf '+exp=%s\n' $(TIMED_EXPERIMENTS) | xargs -n 1 $(BIN)/python experiments/run.py

notebooks: .venv/dev
	$(BIN)/python -m nbconvert --execute --inplace --ExecutePreprocessor.record_timing=False notebooks/*.ipynb

report: .venv/dev
	$(BIN)/python paper/build.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/core
