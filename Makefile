PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = $(BIN)/python -m pytest -n 2 --dist loadfile

.PHONY: demo test test-slow lint bench gpu-check

demo: $(VENV)/.has-plot
	$(BIN)/python examples/two_normals.py
	$(BIN)/python examples/two_proportions.py

test: $(VENV)/.has-test
	$(PYTEST) $(ARGS)

test-slow: $(VENV)/.has-test
	$(PYTEST) -m slow $(ARGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

gpu-check:
	PYTHONPATH=src python3 benchmarks/gpu_check.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra of pyproject.toml.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
