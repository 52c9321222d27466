PYTHON ?= python3
BIN := .venv/bin
PIP ?= $(BIN)/pip
# Some tests wait for real servers, so on their own they need more workers than two cores.
TEST_WORKERS ?= 3
BY_FILE := --dist loadfile --durations 10
# The order is that of tests/conftest.py.
IN_ORDER := --no-loadscope-reorder

.PHONY: run demo test test-postgresql test-slow operators conformance cases lint bench pins

run: .venv/.installed
	$(BIN)/loopscope serve $(ARGS)

demo: .venv/.installed
	$(BIN)/loopscope demo $(ARGS)

test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) $(BY_FILE) $(IN_ORDER) -m "not slow and not conformance" $(ARGS)

test-postgresql: .venv/.installed-dev
	$(BIN)/python -m tests.support.on_postgresql --numprocesses 2 $(BY_FILE) -m "django_db and not slow" $(ARGS)

test-slow: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 3 $(BY_FILE) -m "slow and not conformance" $(ARGS)

operators:
	$(PYTHON) -m tests.conformance.builds

conformance: operators .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal --durations 10 tests/conformance $(ARGS)

cases: .venv/.installed
	.ci/cases $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# Rewrites constraints.txt with the newest versions that pyproject.toml allows. Needs uv.
pins:
	uv pip compile --quiet --upgrade --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Loopscope needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.installed
