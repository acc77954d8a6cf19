PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint benchmark starter generated

demo: $(VENV)/has-test
	$(BIN)/flowgauge demo

test: $(VENV)/has-test
	$(BIN)/pytest

lint: $(VENV)/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/has-benchmark
	$(BIN)/python -m benchmarks

starter: $(VENV)/has-test
	$(BIN)/python -m scripts.build_starter

generated: $(VENV)/has-test
	$(BIN)/python -m scripts.build_demo
	$(BIN)/python -m scripts.build_feature_docs

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The virtual environment, with one of the extras.
$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[$*]'
	touch $@
