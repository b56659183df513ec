PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: install demo test test-all test-optin lint gpu-wheels gpu-check gpu-rehearsal

install: .venv/installed

# torch goes first and by its pin, so that pip takes the same build for the packages that depend on it.
.venv/installed: pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$$(grep '^torch==' constraints.txt)"
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q edu_dist  # an editable install does not, and Python may be told not to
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

# For an isolated GPU node: see docs/gpu-check.md. These use the active Python, and install nothing into it.
GPU_CHECK = $(PYTHON) tools/gpu_check.py $(STAGES) $(if $(RESULTS),--results '$(RESULTS)')

gpu-wheels:
	$(PYTHON) tools/gpu_wheels.py

gpu-check:
	$(GPU_CHECK)

gpu-rehearsal:
	$(GPU_CHECK) --rehearse
