PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers/bin
GPU := .venv-gpu/bin

.PHONY: demo test lint test-full bench gpu-check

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

# Where there is no GPU, its tests skip and nothing large is installed.
gpu-check: .venv/installed
ifeq ($(shell nvidia-smi -L 2>/dev/null | grep -c '^GPU'),0)
	$(BIN)/python -m pytest tests/gpu
else
	$(MAKE) .venv-gpu/installed
	$(GPU)/python -m pytest tests/gpu
	$(GPU)/python -m benchmarks.run --gpu --peers $(GPU)/python $(ARGS)
endif

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@

.venv-peers/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	$(PEERS)/python -m pip install --quiet -r benchmarks/requirements.txt -e '.[dev,export,ray]'
	touch $@

.venv-gpu/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-gpu
	$(GPU)/python -m pip install --quiet -r benchmarks/requirements.txt -e '.[dev,export,tensorrt]'
	touch $@
