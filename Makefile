# Each target sets up what it needs in .venv, and rebuilds the kernels if they changed.

PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find csrc -name '*.cpp' -o -name '*.h')
CYTHON := $(wildcard pyconv/*.pyx)

.PHONY: run test check format benchmark clean system

# Open the app. With no display, it trains in the terminal.
run: .venv/has-test
	$(BIN)/pyconv-gui

test: .venv/has-test
	$(BIN)/pytest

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

# For example: make benchmark ARGS="train --peers torch"
benchmark: .venv/has-test
	$(BIN)/python -m benchmarks $(ARGS)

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
