# Each target sets up what it needs in .venv, and rebuilds the kernels if they changed.

PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find csrc -name '*.cpp' -o -name '*.h')
CYTHON := $(wildcard pyconv/*.pyx)
MAX_WHEEL_BYTES := 10000000

.PHONY: run test test-slow check format benchmark wheel variants clean system

# Open the app. With no display, it trains in the terminal.
run: .venv/has-test
	$(BIN)/pyconv-gui

test: .venv/has-test
	$(BIN)/pytest

# Kills a run 50 times, and convolves an image that needs 10 GB of memory.
test-slow: .venv/has-test
	$(BIN)/pytest -m slow -rsP tests/slow

check: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$(BIN):$$PATH" cython-lint $(CYTHON)
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: .venv/has-dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(NATIVE)

# For example: make benchmark ARGS="train --peers torch". ARGS=--help lists the suites.
benchmark: .venv/has-test
	$(BIN)/python -m benchmarks $(ARGS)

# `build` makes the wheel from the sdist, so a file that either leaves out shows up here.
# auditwheel then puts the OpenMP runtime inside it.
wheel: .venv/has-dev
	rm -rf dist build/unrepaired
	$(BIN)/python -m build --quiet --outdir build/unrepaired
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair --wheel-dir dist build/unrepaired/*.whl
	@test "$$(cat dist/*-cp311-abi3-*.whl | wc -c)" -le $(MAX_WHEEL_BYTES) \
		|| { echo "The wheel is over $(MAX_WHEEL_BYTES) bytes." >&2; false; }
	@wc -c dist/*.whl

# For example: make variants ARGS="aarch64 --thorough"
variants: wheel
	$(BIN)/python -m scripts.variants $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info pyconv/*.so

system:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pyconv needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	@$(PYTHON) -m scripts.system_packages

$(BIN)/pip: | system
	$(PYTHON) -m venv .venv

# The stem is an extra of pyproject.toml. `dev` includes `test`, which includes `gui`.
.venv/has-%: pyproject.toml setup.py $(NATIVE) $(CYTHON) | $(BIN)/pip
	@echo "Installing the dependencies and compiling the kernels."
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@ .venv/has-test
