# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint model

demo: .venv/.core
	$(BIN)/mien demo

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Rebuilds every learned part of the package. Galleries follow RELEASE, so raise it each time.
model: .venv/.dev
	$(if $(and $(FACEKIT),$(RELEASE)),,$(error usage: make model FACEKIT=ICT-FaceKit/FaceXModel RELEASE=2))
	$(BIN)/mien train range-net "$(FACEKIT)" --finder --set release=$(RELEASE) --out src/mien/data/default.mien

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/.core
