PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers/bin

.PHONY: demo test lint test-full bench

demo: .venv/installed
	$(BIN)/python examples/demo.py

# Needs no model, GPU or PyTorch.
test: .venv/installed
	$(BIN)/python -m pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Real models against the reference implementations, and every way to install.
test-full: .venv-peers/installed
	$(PEERS)/python -m pytest tests/full

bench: .venv/installed .venv-peers/installed
	$(PEERS)/python -m pip install --quiet -r benchmarks/requirements-runtimes.txt
	$(BIN)/python -m benchmarks.run $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@

.venv-peers/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	$(PEERS)/python -m pip install --quiet -r benchmarks/requirements.txt -e '.[dev]'
	touch $@
