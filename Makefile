PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: install demo test lint docs bench wheel sanitize

# $(call new_venv,folder,dependency group)
define new_venv
	$(PYTHON) -m venv $(1)
	$(1)/bin/python -m pip install --quiet "pip>=25.1"
	$(1)/bin/python -m pip install --quiet --group $(2)
endef

$(VENV)/installed: pyproject.toml
	$(call new_venv,$(VENV),build)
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
	$(VENV)/bin/python -m pytest --numprocesses auto $(ARGS)

lint: $(VENV)/testable $(VENV)/with-lint
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/cython-lint $$(find cyboost/_kernels -name '*.pyx' -o -name '*.pxd')
	$(VENV)/bin/mypy

$(VENV)-docs/installed: pyproject.toml
	$(call new_venv,$(@D),docs)
	touch $@

# The manual as a site in build/site. The reference is read from the source, so nothing is compiled.
# --strict stops at a bad link, but only logs a docstring that griffe cannot parse.
docs: $(VENV)-docs/installed
	rm -rf build/pages && mkdir -p build/pages
	cp -R *.md LICENSE docs examples benchmarks build/pages
	PATH="$(abspath $(VENV)-docs)/bin:$$PATH" zensical build --strict --clean 2> build/docs.log \
		|| { cat build/docs.log; exit 1; }
	! grep -E '^(griffe|mkdocstrings)' build/docs.log
	@echo "To read it: $(PYTHON) -m http.server --bind 127.0.0.1 --directory build/site"

$(VENV)-bench/installed: pyproject.toml
	$(call new_venv,$(@D),bench)
	touch $@

# Times cyboost as users install it. The checkout comes last on the path, for `benchmarks` alone.
bench: $(VENV)-bench/installed
	$(VENV)-bench/bin/python -m pip install --quiet .
	echo "$(CURDIR)" > "$$(echo $(VENV)-bench/lib/*/site-packages)/checkout.pth"
	$(VENV)-bench/bin/python -P -m benchmarks $(ARGS)

$(VENV)-wheel/installed: pyproject.toml
	$(call new_venv,$(@D),wheel)
	touch $@

# The sdist of the last commit in dist/, and a manylinux wheel built from it in wheelhouse/.
wheel: $(VENV)-wheel/installed
	rm -rf dist wheelhouse
	$(VENV)-wheel/bin/python -m build -Csetup-args=-Dpython.allow_limited_api=true
	PATH="$(abspath $(VENV)-wheel)/bin:$$PATH" auditwheel repair dist/*.whl
	rm dist/*.whl

$(VENV)-sanitize/installed: pyproject.toml
	$(call new_venv,$(@D),build)
	touch $@

# Python itself is not instrumented, so ASan is preloaded, and libstdc++ for it to intercept the
# exceptions of other packages. Python's own blocks outlive it, so leaks are not reported.
SANITIZED = PYTHONMALLOC=malloc UBSAN_OPTIONS=print_stacktrace=1 \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) libstdc++.so.6"

# Each round gives the property tests other seeds: make sanitize ROUNDS="$(seq 20)".
ROUNDS ?= 0

sanitize: $(VENV)-sanitize/installed
	PATH="$(abspath $(VENV)-sanitize)/bin:$$PATH" CC=gcc \
		python -m pip install --quiet --no-build-isolation ".[test]" \
		-Cbuild-dir=$(VENV)-sanitize/build -Csetup-args=-Dchecks=true \
		-Csetup-args=-Db_sanitize=address,undefined -Csetup-args=-Doptimization=1 \
		-Csetup-args=-Dc_args="-g1 -fsanitize=float-cast-overflow -fno-sanitize-recover=all"
	for round in $(strip $(ROUNDS)); do \
		CYBOOST_TEST_ROUND=$$round $(SANITIZED) $(VENV)-sanitize/bin/python -m pytest \
			--numprocesses auto --capture=sys -m "not unsanitized" $(ARGS) || exit; \
	done
