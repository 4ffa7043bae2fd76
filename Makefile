# Each target first builds a virtual environment in .venv, with only what it needs.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: reproduce test benchmark

reproduce: .venv/with-core
	$(BIN)/qexpress reproduce --out results

test: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2

benchmark: .venv/with-benchmark
	$(BIN)/python benchmarks/run.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
