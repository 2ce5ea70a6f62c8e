PYTHON ?= python3
BIN := .venv/bin

.PHONY: install study test lint bench api

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[cluster,dev]"
	touch $@

study: install
	$(BIN)/python -m studies.bound_tightness

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.scaling

api: install
	$(BIN)/pdoc --docformat google --output-directory site theorycheck theorycheck.claims.families \
		theorycheck.risk theorycheck.tables ibex ibex.baselines ibex.benchmarks ibex.estimator
