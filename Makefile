PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
PROJECTS := pyproject.toml collectors/sdk/pyproject.toml constraints.txt

.PHONY: install demo test test-services check eval bench constraints

install: .venv/installed

demo: .venv/installed
	$(BIN)/rca demo

test: .venv/installed-dev
	$(BIN)/pytest --ignore tests/services --numprocesses auto --maxprocesses 4 --dist loadfile

test-services: .venv/installed-dev
	$(BIN)/python -m tests.services.programs
	$(BIN)/pytest tests/services

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/rca rules check

eval: .venv/installed-dev
	$(BIN)/python -m benchmarks.accuracy $(DATA) $(ONLY)

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(ONLY)

# The training extra is left out: it runs in an environment of its own, and would hold back the versions of this one.
constraints: .venv/installed-dev
	$(BIN)/python -m uv pip compile --quiet --upgrade --no-header --no-annotate \
		--extra dev --extra embeddings --extra postgres --extra router \
		pyproject.toml collectors/sdk/pyproject.toml --output-file constraints.txt

.venv/uv:
	$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "toolrca needs Python 3.11 or later: set PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	touch $@

.venv/installed: .venv/uv $(PROJECTS)
	$(INSTALL) --editable . --editable collectors/sdk
	touch $@

.venv/installed-dev: .venv/uv $(PROJECTS)
	$(INSTALL) --editable '.[dev,embeddings,postgres]' --editable 'collectors/sdk[router]'
	touch $@ .venv/installed
