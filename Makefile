PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint versions versions-newest versions-oldest

demo: .venv/installed-base
	rm -f build/demo/truss.db
	$(BIN)/parsimo run examples/truss/truss.toml --study build/demo/truss.db
	$(BIN)/parsimo report build/demo/truss.db

test: .venv/installed-test
	$(BIN)/pytest -n auto --maxprocesses 8 --dist loadgroup

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A short suite that reaches every dependency: on the newest Python with the newest libraries, and on the
# oldest Python with the oldest libraries that pyproject.toml allows.
SHORT_SUITE ?= tests/libraries.py tests/journal/test_durability.py tests/cli/test_batch_system.py \
	tests/evaluators/test_changing_cluster.py tests/evaluators/test_scripts.py
OLDEST_PYTHON ?= 3.11
# From conda-forge if micromamba is at hand. Otherwise uv fetches its latest.
NEWEST_PYTHON ?= $(if $(shell command -v micromamba),build/python/bin/python,3 --managed-python)

versions: versions-newest versions-oldest

versions-newest: INTERPRETER = $(NEWEST_PYTHON)
versions-newest: RESOLUTION = highest
versions-newest: $(filter build/%,$(NEWEST_PYTHON))
versions-oldest: INTERPRETER = $(OLDEST_PYTHON)
versions-oldest: RESOLUTION = lowest-direct

versions-newest versions-oldest: $(BIN)/uv
	uv venv --quiet --clear --python $(INTERPRETER) build/$@
	uv pip install --quiet --python build/$@ --resolution $(RESOLUTION) --editable ".[dask]"
	uv pip install --quiet --python build/$@ hypothesis pytest
	build/$@/bin/python --version
	build/$@/bin/pytest -q -W "error::DeprecationWarning" $(SHORT_SUITE)

build/python/bin/python:
	micromamba create --quiet --yes --prefix $(CURDIR)/build/python --channel conda-forge python

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
