PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: install demo test test-all test-optin lint gpu-check

install: .venv/installed

# torch goes first and by its pin, so that pip takes the same build for the packages that depend on it.
.venv/installed: pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$$(grep '^torch==' constraints.txt)"
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/edu-dist demo

test: install
	$(PYTEST) -m 'not slow and not optin'

# The rest of what CI runs.
test-all: install
	$(PYTEST) -m 'slow and not optin'

test-optin: install
	$(BIN)/pytest -m optin

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# For an isolated GPU node: it uses the active Python, and installs and downloads nothing.
gpu-check: export HF_HUB_OFFLINE = 1
gpu-check: export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu-check:
	$(PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("error: gpu-check needs a CUDA device.")'
	$(PYTHON) -m pytest -m gpu tests/gpu
	$(PYTHON) tools/bench.py --recipe bob-large --batch 64 --precision bf16 --baseline-precision bf16 --sequential
	$(PYTHON) tools/bench.py --recipe bob-large --batch 64 --precision bf16 --alone --profile train.compile=true
	$(PYTHON) tools/bench.py --recipe bob-large --batch 256 --precision bf16 --alone --profile
	$(PYTHON) tools/bench.py --host --precision bf16
	$(PYTHON) tools/bench.py --recipe chat-small --batch 64 --precision bf16 --alone --profile
	$(PYTHON) tools/bench.py --recipe chat-small --batch 64 --precision bf16 --shared-persona
	$(PYTHON) tools/bench.py --recipe chat-medium --batch 64 --precision bf16 --alone --profile
