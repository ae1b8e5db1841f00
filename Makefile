PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint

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

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
