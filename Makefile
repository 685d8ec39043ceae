PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip --quiet --disable-pip-version-check
PYTEST = $(BIN)/python -m pytest -n 2 --dist loadfile

.PHONY: demo test test-slow lint bench gpu-check gpu-compile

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

bench: $(VENV)/.has-lifelines
	$(BIN)/python benchmarks/run.py $(ARGS)

gpu-check:
	PYTHONPATH=src python3 benchmarks/gpu_check.py

# Needs no GPU, but the newest jax and its CUDA compiler (420 MB), without CUDA's libraries.
gpu-compile:
	$(MAKE) PYTHON=python3.12 VENV=.venv-cuda .venv-cuda/.has-compiler
	JAX_PLATFORMS=cpu PYTHONPATH=tests/support .venv-cuda/bin/python benchmarks/gpu_compile.py

$(VENV)/.has-compiler: pyproject.toml | $(BIN)/python
	$(PIP) install --editable .
	version=$$($(BIN)/python -c "import jaxlib; print(jaxlib.__version__)"); \
	$(PIP) install --no-deps jax-cuda13-plugin==$$version jax-cuda13-pjrt==$$version
	@touch $@

# Without its requirements, which would downgrade pandas. The fit that is timed runs on pandas 3.
$(VENV)/.has-lifelines: $(VENV)/.has-bench
	$(PIP) install --no-deps lifelines==0.30.3
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra of pyproject.toml.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(PIP) install --editable ".[$*]"
	@touch $@
