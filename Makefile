PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint soak bench constraints

demo: .venv/with-product
	$(BIN)/planish demo

test: .venv/with-tools
	$(BIN)/python -m pytest $(ARGS)

soak: .venv/with-tools
	PLANISH_SOAK=1 $(BIN)/python -m pytest tests/delivery -s

lint: .venv/with-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-tools
	$(BIN)/python -m bench.daemon
	$(BIN)/python -m bench.library
	$(BIN)/python -m bench.width
	$(BIN)/python -m bench.cluster

# Pins the newest versions that work together.
constraints:
	rm -rf .venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --upgrade setuptools -e '.[dev]'
	$(BIN)/pip freeze --all --exclude pip --exclude-editable > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-product: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/with-tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@ .venv/with-product
