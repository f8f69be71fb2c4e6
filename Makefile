PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-lowest lint soak bench train constraints

demo: .venv/with-product
	$(BIN)/planish demo

test: .venv/with-tools
	$(BIN)/python -m pytest $(ARGS)

# The quick tests, on the oldest version of each dependency that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	sed -nE '/^dev = /q; s/.*"([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml | grep -v setuptools > build/lowest/pins.txt
	build/lowest/bin/pip install -q -c build/lowest/pins.txt -e '.[dev]'
	build/lowest/bin/python -m pytest --ignore=tests/delivery --ignore=tests/cluster --ignore=tests/home \
		--ignore-glob='tests/web/test_page*' --ignore=tests/web/test_deployment.py $(ARGS)

soak: .venv/with-tools
	PLANISH_SOAK=1 $(BIN)/python -m pytest tests/delivery -s

lint: .venv/with-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-tools
	$(BIN)/python -m bench.daemon
	$(BIN)/python -m bench.plant
	$(BIN)/python -m bench.library
	$(BIN)/python -m bench.width
	$(BIN)/python -m bench.tables
	$(BIN)/python -m bench.cluster
	$(BIN)/python -m bench.page

# Makes the weights of `auto` anew, and the answers that the tests compare them with.
# The exports save time: they keep memory between steps, choose XLA's quicker loops, and leave the cores to the training.
train: export GLIBC_TUNABLES = glibc.malloc.arena_max=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000
train: export XLA_FLAGS = --xla_cpu_prefer_vector_width=512 --xla_cpu_use_fusion_emitters=false
train: export OPENBLAS_NUM_THREADS = 1
train: .venv/with-product
	$(BIN)/pip install -q -c constraints.txt -e '.[train]'
	$(BIN)/python -m training
	$(BIN)/python -m training.answers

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
