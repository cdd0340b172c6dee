# Each target sets up what it needs in $(VENV). It takes only Python 3.11+ and make.

NEW_ENOUGH = -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
PYTHON ?= $(shell for p in python3 python3.15 python3.14 python3.13 python3.12 python3.11; do \
	$$p $(NEW_ENOUGH) && echo $$p && break; done)
BENCH_PYTHON ?= $(PYTHON)
VENV ?= .venv
# Test processes. They wait a lot, so more than one per core pays.
JOBS ?= 3
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check
PROJECTS = pyproject.toml client/pyproject.toml
# Other versions of Celery and RQ, and add-ons to them. Only the gate tests' workers see them.
PINNED = tests/client/gates/libraries
LIBRARIES ?= $(patsubst $(PINNED)/%.txt,$(VENV)/libraries/%,$(wildcard $(PINNED)/*.txt))

.PHONY: run test test-slow libraries lint bench chaos

run: $(VENV)/installed  ## The demo. ARGS="--bind 127.0.0.1:9000" picks another port.
	@exec $(BIN)/deck demo $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses=$(JOBS) $(ARGS)

test-slow: $(VENV)/installed-dev libraries
	$(BIN)/pytest --numprocesses=$(JOBS) --dist=loadgroup -m "slow or lengthy" $(ARGS)

libraries: $(LIBRARIES)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The peers get an environment of their own. One of them needs Python 3.12+.
bench: .venv-bench/installed
	.venv-bench/bin/python -m bench $(ARGS)

.venv-bench/installed: $(PROJECTS) bench/peers.txt
	@$(BENCH_PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 12))' || \
		{ echo "The benchmark needs Python 3.12 or newer: make bench BENCH_PYTHON=/path/to/python"; exit 1; }
	$(BENCH_PYTHON) -m venv .venv-bench
	@.venv-bench/bin/pip install --quiet --editable . --editable ./client --requirement bench/peers.txt
	@touch $@

chaos: $(VENV)/installed-dev
	$(BIN)/python -m chaos $(ARGS)

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Deck needs Python 3.11 or newer: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(PROJECTS) | $(BIN)/pip
	@echo "Installing Deck into $(VENV)..."
	@$(INSTALL) --editable . --editable ./client
	@touch $@

$(VENV)/libraries/%: $(PINNED)/%.txt | $(BIN)/pip
	@rm -rf $@
	@$(INSTALL) --no-deps --no-compile --target $@ --requirement $<

# PINS narrows what is installed, as in PINS="'django>=6'".
$(VENV)/installed-dev: $(PROJECTS) | $(BIN)/pip
	@echo "Installing Deck and its test tools into $(VENV)..."
	@$(INSTALL) --editable '.[dev]' --editable './client[kafka,celery,rq]' $(PINS)
	@touch $@ $(VENV)/installed
