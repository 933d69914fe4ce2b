PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint benchmark jupyter notebooks test-notebooks

demo: $(VENV)/.installed
	$(BIN)/tf-transformer demo

test: $(VENV)/.installed-test
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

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
