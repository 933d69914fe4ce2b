PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# These are too long for CI, or need a quiet machine.
SLOW := two_workers_resume or the_demo_runs_to_its_end or versions_come_and_go or \
    layers_on_jax or interrupted_run_ends or (two_devices_equal_one and float16)

.PHONY: demo test test-end-to-end test-slow lint benchmark jupyter notebooks test-notebooks reference

demo: $(VENV)/.installed
	$(BIN)/tf-transformer demo

test: $(VENV)/.installed-test
	$(BIN)/pytest -q -n 2 --dist worksteal -k "not ($(SLOW))" -m "not end_to_end"

test-end-to-end: $(VENV)/.installed-test
	$(BIN)/pytest -q -n 2 --dist worksteal -k "not ($(SLOW))" -m end_to_end

test-slow: $(VENV)/.installed-test
	$(BIN)/pytest -q -n 2 --dist worksteal -k "$(SLOW)"

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reference: $(VENV)/.installed
	$(BIN)/python tools/build_reference.py

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python -m benchmarks

jupyter: $(VENV)/.installed-notebooks
	$(BIN)/jupyter notebook notebooks

notebooks: $(VENV)/.installed-notebooks
	$(BIN)/python tools/build_notebooks.py $(CHAPTERS)

test-notebooks: $(VENV)/.installed-test
	$(BIN)/python tools/build_notebooks.py --check $(CHAPTERS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
