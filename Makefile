# Every target makes the virtual environment that it needs. Set PYTHON to choose the interpreter.
PYTHON ?= python3
BIN := .venv/bin
# CI passes `-c .ci/constraints.txt`, to install the versions that were last tested.
PIP_OPTIONS ?=
BENCHMARKS ?= simulation abilities calibration reading blueprints serving everything

.PHONY: demo test check-bounds validate lint api bench constraints

demo: .venv/installed
	$(BIN)/owencat demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4

validate: .venv/installed-dev
	$(BIN)/pytest validation --capture=no -o pythonpath='src tests tests/server'

# The kernels are compiled afresh for this, with a check on every index.
check-bounds: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n auto --maxprocesses 4 tests/cat

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Writes the typed keywords and docs/api.md again, after a change to an option or a public docstring.
api: .venv/installed-dev
	$(BIN)/python tools/generate_api.py

bench: .venv/installed-dev .venv/peers/installed
	for name in $(BENCHMARKS); do \
		PEER_PYTHON=.venv/peers/bin/python $(BIN)/python benchmarks/$$name.py || exit; \
	done

constraints: .venv/installed-dev
	$(BIN)/pip freeze --exclude-editable > .ci/constraints.txt

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "owencat needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --editable ".[dev]"
	touch $@ .venv/installed

# Apart from owencat, so that neither holds back the other's libraries.
.venv/peers/installed: benchmarks/peers.txt | $(BIN)/python
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --requirement $<
	touch $@
