PYTHON ?= python3
BIN := .venv/bin

# Read by the shell from the environment, so that no character in a prompt is special to make or to the shell.
unexport PROMPT
export PAWL_MAKE_PROMPT := $(value PROMPT)

.PHONY: run test test-clients test-fleet fleet fleet-stop pictures lint install

run: .venv/.runnable
	@if [ -n "$$PAWL_MAKE_PROMPT" ]; then $(BIN)/pawl run -- "$$PAWL_MAKE_PROMPT"; else $(BIN)/pawl demo; fi

test: install
	$(BIN)/pytest -q -n 4

# These drive real programs from npm, and Chromium.
test-clients: install
	$(BIN)/pytest -q -m clients

# These start a Temporal server and Postgres of their own.
test-fleet: install
	$(BIN)/pytest -q -m fleet

fleet: install
	@scripts/fleet start

fleet-stop:
	@scripts/fleet stop

pictures: install
	$(BIN)/python -m scripts.screenshot
	$(BIN)/python -m scripts.show_picture
	$(BIN)/python -m scripts.chart

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.complete

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pawl needs Python 3.11 or later: set PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.runnable: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e .
	@touch $@

.venv/.complete: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@ .venv/.runnable
