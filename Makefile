PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint benchmark starter weights generated

demo: $(VENV)/installed
	$(BIN)/flowgauge demo

# Tests start hundreds of processes. Without bytecode, each would parse all the source again.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test: $(VENV)/has-test
	$(PYTEST) -m 'not slow'

test-slow: $(VENV)/has-test
	$(PYTEST) -m slow

lint: $(VENV)/has-lint $(VENV)/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.12 ci

benchmark: $(VENV)/has-benchmark
	$(BIN)/python -m benchmarks

starter: $(VENV)/has-test
	$(BIN)/python -m scripts.build_starter
	$(BIN)/python -m scripts.build_origins

weights: $(VENV)/installed
	$(BIN)/python -m scripts.build_weights

generated: $(VENV)/has-test
	$(BIN)/python -m scripts.build_demo
	$(BIN)/python -m scripts.build_feature_docs
	$(BIN)/python -m scripts.build_interfaces

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check $(PIP_OPTIONS) -c constraints.txt

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

# With one of the extras.
$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[$*]'
	touch $@
