PYTHON ?= python3
BIN := .venv/bin
# One thread a process: the tests are many and small, and run in parallel.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

.PHONY: install demo test test-slow lint benchmarks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) -c constraints.txt -e ".[dev]"
	$(BIN)/python -m compileall -q src
	touch $@

demo: install
	$(BIN)/oblivia demo

test: install
	$(PYTEST) -m "not slow and not real_data"

test-slow: install
	$(PYTEST) -m "slow or real_data"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: install
	$(BIN)/python -m benchmarks
