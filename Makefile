PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -q -n 2 --dist worksteal

.PHONY: demo test test-end-to-end lint benchmark jupyter notebooks test-notebooks reference site

demo: $(VENV)/.installed
	$(BIN)/tf-transformer demo

test: $(VENV)/.installed-test
	$(PYTEST) -m "not end_to_end"

# All that `test` leaves out, with the notebooks and the README's commands.
test-end-to-end: $(VENV)/.installed-test
	$(PYTEST) -m end_to_end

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
	$(BIN)/python -m tools.build_notebooks $(CHAPTERS)

test-notebooks: $(VENV)/.installed-test
	$(BIN)/python -m tools.build_notebooks --check $(CHAPTERS)

site: $(VENV)/.installed-site
	$(BIN)/python -m tools.build_site

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
