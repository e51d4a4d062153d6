PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: install demo test lint bench

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet "pip>=25.1"
	$(VENV)/bin/python -m pip install --quiet --group build
	$(VENV)/bin/python -m pip install --no-build-isolation --editable . -Cbuild-dir=$(VENV)/build
	touch $@

$(VENV)/with-%: $(VENV)/installed
	$(VENV)/bin/python -m pip install --quiet --group $*
	touch $@

$(VENV)/testable: $(VENV)/installed
	$(VENV)/bin/python -m pip install --quiet --no-build-isolation --editable ".[test]" \
		-Cbuild-dir=$(VENV)/build
	touch $@

.PRECIOUS: $(VENV)/with-%

# An editable build: importing cyboost recompiles whatever has changed.
install: $(VENV)/installed

demo: $(VENV)/installed
	$(VENV)/bin/python examples/demo.py

test: $(VENV)/testable
	$(VENV)/bin/python -m pytest --numprocesses auto

lint: $(VENV)/testable $(VENV)/with-lint
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/cython-lint cyboost/_kernels/*.pyx cyboost/_kernels/*.pxd
	$(VENV)/bin/mypy

bench: $(VENV)/with-bench
	$(VENV)/bin/python -m benchmarks $(ARGS)
