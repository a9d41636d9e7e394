# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
LOWEST_TESTS := tests/cli tests/gallery/test_decisions.py tests/service/test_safety.py tests/service/test_streams.py

.PHONY: demo test test-lowest lint model methods

demo: .venv/.core
	$(BIN)/mien demo

test: .venv/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup

# The core and the service, with the lowest version of each dependency that pyproject.toml allows.
test-lowest: .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip compile --quiet --python $(BIN)/python --resolution lowest-direct --extra serve pyproject.toml > .venv/lowest/pins.txt
	$(BIN)/uv pip install --quiet --python .venv/lowest -r .venv/lowest/pins.txt --editable . httpx hypothesis onnx "psycopg[binary]" pytest scipy
	NUMBA_CACHE_DIR=.venv/lowest/kernels .venv/lowest/bin/pytest -q -k "not postgres" $(LOWEST_TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Rebuilds every learned part of the package. Galleries follow RELEASE, so raise it each time.
model: .venv/.dev
	$(if $(and $(FACEKIT),$(RELEASE)),,$(error usage: make model FACEKIT=ICT-FaceKit/FaceXModel RELEASE=4))
	$(BIN)/mien train range-net "$(FACEKIT)" --finder --set release=$(RELEASE) --out src/mien/data/default.mien
	$(BIN)/python -m mien.training.quantising "$(FACEKIT)" src/mien/data/default.mien

# Rebuilds the packaged mesh-gcn and pointnet. They use the default model's face finder, so this follows `model`.
methods: .venv/.dev
	$(if $(FACEKIT),,$(error usage: make methods FACEKIT=ICT-FaceKit/FaceXModel))
	$(BIN)/mien train mesh-gcn "$(FACEKIT)" --out .venv/mesh-gcn.mien
	$(BIN)/mien train pointnet "$(FACEKIT)" --set input.points=400 --out .venv/pointnet.mien
	$(BIN)/python -m mien.training.packaging .venv/mesh-gcn.mien
	$(BIN)/python -m mien.training.packaging .venv/pointnet.mien

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/.core
