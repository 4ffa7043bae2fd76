# Each target first builds a virtual environment in .venv, with only what it needs.
PYTHON ?= python3
BIN := .venv/bin
BUILD_DOCS := $(BIN)/mkdocs build --strict

.PHONY: reproduce test docs benchmark

reproduce: .venv/with-core
	$(BIN)/qexpress reproduce --out results

test: .venv/with-test
	$(BIN)/python -m compileall -q src
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BUILD_DOCS)
	$(BIN)/pytest -q -n 2

docs: .venv/with-docs
	$(BUILD_DOCS)

benchmark: .venv/with-benchmark
	$(BIN)/python benchmarks/run.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
