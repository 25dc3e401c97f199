PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint notebooks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --only-binary pythia8mc,fastjet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/unsmear demo -o demo --overwrite

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# Executes each notebook at its small size, into build/notebooks.
notebooks: install
	mkdir -p build/notebooks
	cp analyses/*.py build/notebooks
	ls build/notebooks/*.py | PATH="$(abspath $(BIN)):$$PATH" LOKY_MAX_CPU_COUNT=1 OMP_NUM_THREADS=1 \
		xargs -n 1 -P 2 jupytext --to ipynb --execute --quiet

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
