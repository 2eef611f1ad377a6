# onnxruntime has no build for a later Python.
PYTHON ?= python$(shell cat .python-version)
# Extras from setup.py, separated by commas.
EXTRAS ?= dev

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt
INSTALLED := .venv/installed-$(EXTRAS)

# The path reaches the shell through the environment, unexpanded, so spaces, quotes and $ stay as typed.
override DATA := $(value DATA)
export DATA

.PHONY: setup demo test test-cuda gpu-report pytest-runs pytest-rest

setup: $(INSTALLED)

demo: setup
	$(BIN)/python tools/demo.py $(if $(DATA),--data "$$DATA")

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(MAKE) --no-print-directory --keep-going -j2 pytest-runs pytest-rest

test-cuda: setup
	$(BIN)/python -m pytest -q tests/cuda

gpu-report: EXTRAS = dev,peer
gpu-report:
	$(MAKE) --no-print-directory setup EXTRAS=$(EXTRAS)
	$(BIN)/python benchmarks/gpu_report.py $(if $(DATA),--data "$$DATA")

# Two halves of about equal length. On tiny inputs, two processes of one thread beat one process of two.
# They expect a CPU's defaults and its repeatable results, so any GPU is hidden.
PYTEST := CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q

pytest-runs:
	$(PYTEST) tests/engine tests/tools

pytest-rest:
	$(PYTEST) --ignore tests/engine --ignore tests/tools --ignore tests/cuda

# The marker is removed first and written last, so an interrupted install is redone.
$(INSTALLED): setup.py constraints.txt
	@rm -f .venv/installed-*
	@test -x $(BIN)/pip || command -v $(PYTHON) >/dev/null || \
		{ echo "$(PYTHON) is not installed. Install it, or name it, as in: make setup PYTHON=/opt/bin/$(PYTHON)"; false; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) -e '.[$(EXTRAS)]'
	$(PIP) --no-deps onedl-mim
	@# opencv-python needs libGL, which servers often lack. Its headless twin does not.
	$(BIN)/python -c 'import cv2' 2>/dev/null || $(PIP) --force-reinstall --no-deps opencv-python-headless
	@touch $@
