PYTHON ?= python3
BIN := .venv/bin
FOLDERS := benchmark models protocols reports
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint types resolve oldest perf

# A preview on a fixed budget. Without --protocol, each model trains until it stops improving.
demo: .venv/installed
	$(BIN)/bench run --protocol quick --models gru,bcs-gru,tcn,dlinear --tasks inverse --horizons 32 --seeds 42,1024,2048

test: lint types
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/installed-dev build/types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=build/types $(BIN)/lint-imports --no-cache

types: .venv/installed-dev build/types
	$(BIN)/mypy

# The pinned versions on other systems, and the oldest allowed versions on this one.
resolve oldest: .venv/installed-dev build/types
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/$@

# `make perf K='training and tcn'` runs a part.
perf: .venv/installed-dev build/release/build/types build/jax/installed
	$(BIN)/pytest tests/perf --benchmark-quiet --tb=line -rs -k '$(K)'

# Release 0.1.0, with the one library that it needs and we no longer do.
build/release/build/types: | .venv/installed-dev
	mkdir -p build/release
	git archive 2254d1d | tar -x -C build/release
	$(MAKE) -C build/release build/types
	$(BIN)/pip install --quiet --no-deps --target $@ $$(grep ^numba== build/release/constraints.txt)

build/jax/installed:
	$(PYTHON) -m venv build/jax
	build/jax/bin/pip install --quiet jax optax
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable '.[dev]'
	touch $@

# mypy and import-linter want the folders under one `flapbench`, as they are once installed.
build/types:
	mkdir -p $@/flapbench
	$(foreach folder,$(FOLDERS),ln -s ../../../$(folder) $@/flapbench/$(folder);)
