# Needs Python 3.15 or later. Everything is installed into .venv, at the versions in constraints.txt.
PYTHON ?= python3
DATA := $(or $(GLYCUE_TEST_DATA),../shared/data)
NHANES ?= $(DATA)/nhanes
CHINESE_COHORT ?= $(DATA)/cohorts/rich_healthcare_2018.csv.gz
BIN := .venv/bin
TOOLS ?= .tools
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo tools test test-slow lint bench bench-load bench-overload bench-extracts bench-fetching bench-population models r-values constraints

demo: .venv/core
	@$(BIN)/glycue demo

# PostgreSQL, nginx, Compose, Medplum and axe-core, for the tests that use them. Needs micromamba and Node.js 26.
tools:
	micromamba create --quiet --yes --prefix $(abspath $(TOOLS)) --channel conda-forge postgresql nginx docker-compose
	cd tests && npm ci --silent --no-audit --no-fund

# Many tests start Glycue afresh, so it is compiled once for all of them.
test: .venv/dev
	$(BIN)/python -m compileall -q glycue
	$(BIN)/pytest -q --numprocesses auto --dist loadfile

test-slow: .venv/dev
	$(BIN)/pytest -q -m slow

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev .venv/peer/installed
	@$(BIN)/python -m benchmarks.hook .venv/peer/bin/python $(DATA)
	@echo
	@$(BIN)/python -m benchmarks.interfaces $(DATA)

bench-load: .venv/dev
	@$(BIN)/python -m benchmarks.load $(TOOLS)/bin $(DATA)

bench-overload: .venv/dev
	@$(BIN)/python -m benchmarks.overload

bench-extracts: .venv/dev
	@$(BIN)/python -m benchmarks.extracts

bench-fetching: .venv/dev
	@$(BIN)/python -m benchmarks.fetching $(DATA)

bench-population: .venv/dev
	@$(BIN)/python -m benchmarks.population $(DATA)

r-values:
	cd tests/workbench/r && Rscript reference.R

models: .venv/dev
	for file in glycue/models/files/routine-ehr*.json glycue/models/files/*-refit.json; do \
		$(BIN)/glycue fit $$(basename $$file .json) --nhanes $(NHANES) --chinese-cohort $(CHINESE_COHORT) --out $$file || exit; \
	done

constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.15 --no-header --no-annotate \
		--quiet --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[workbench,population,postgres,dev]'
	@touch $@ .venv/core

# The peer of the benchmarks, in an environment of its own, with the same server as Glycue's.
# Python 3.13 is the newest that it runs on. Needs micromamba.
.venv/peer/installed: | $(BIN)/python
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge python=3.13 pip
	$(@D)/bin/pip install --quiet --disable-pip-version-check healthchain==0.14.4 uvloop httptools
	@touch $@
