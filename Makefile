VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
CORES ?= all
BIN := .venv/bin

.PHONY: setup run test lint bench schema lock

setup: .venv/installed

run: setup
	$(BIN)/python -m snakemake --cores $(CORES)

test: setup
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/python -m snakemake --lint

bench: setup
	$(BIN)/python benchmarks/solver/run.py

schema: setup
	$(BIN)/python -m selectbench schema > workflow/schemas/config.schema.json

# Needs uv. The lock holds names and versions only, so plain pip installs it anywhere.
COMPILE := uv pip compile --universal --python-version $(VERSION) --no-header --no-annotate
lock:
	$(COMPILE) --quiet --upgrade --extra dev pyproject.toml --output-file envs/requirements.txt
	sed '/- pip:/q' envs/environment.yaml > envs/environment.new
	$(COMPILE) --constraint envs/requirements.txt pyproject.toml | sed 's/^/      - /' >> envs/environment.new
	mv envs/environment.new envs/environment.yaml

.venv/installed: envs/requirements.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 14) and ".venv has a Python before 3.14: delete it, and run make again")'
	$(BIN)/python -m pip install --quiet --no-deps --requirement envs/requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q src
	touch $@
