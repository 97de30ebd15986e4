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

# `make perf K='training and tcn'` runs a part. Without the peer, its comparison is skipped.
perf: .venv/installed-dev
	-$(MAKE) --no-print-directory build/peer/installed
	$(BIN)/pytest tests/perf --benchmark-quiet --tb=line -rs -k '$(K)'

build/peer/installed: constraints.txt
	$(PYTHON) -m venv build/peer
	build/peer/bin/pip install --quiet $$(grep ^torch== constraints.txt) neuralforecast 2> build/peer.log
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
