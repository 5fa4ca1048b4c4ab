# Each target does its own set-up, given Python 3.11 or later and a C compiler with OpenMP.
# ARGS goes to pytest or to the benchmarks, as in `make test ARGS="-k sparse"`.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# The peers' newest releases need Python 3.12. The core's one build serves every version.
PYTHONS = $(PYTHON) python3.14 python3.13 python3.12 $(wildcard ~/.pyenv/versions/3.*/bin/python)
BENCH_PYTHON ?= $(firstword $(foreach python,$(PYTHONS),$(shell \
	$(python) -c 'import sys; assert sys.version_info >= (3, 12)' 2>/dev/null && echo $(python))))

.PHONY: build demo test lint bench sanitize clean
.NOTPARALLEL:

build: build/settings $(VENV)/group-build
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: build $(VENV)/group-demo
	$(BIN)/python examples/flights.py

test: build $(VENV)/group-test
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

# cython-lint looks for pycodestyle on the path.
lint: $(VENV)/group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(BIN):$$PATH" cython-lint boostcore/*.pyx boostcore/*.pxd
	$(BIN)/mypy

bench: build
	$(if $(BENCH_PYTHON),,$(error The peers need Python 3.12 or later: set BENCH_PYTHON to one))
	$(MAKE) VENV=.venv-bench PYTHON=$(BENCH_PYTHON) .venv-bench/group-bench
	.venv-bench/bin/python -m bench $(ARGS)

# The instrumented package lies apart from the normal build, and comes first on the path.
# Python itself is not instrumented, so the runtime is preloaded, with the C++ library whose
# exceptions it intercepts. Reports go to the real standard error, which pytest must leave open.
SANITIZED := build/sanitize/lib
sanitize: build/settings $(VENV)/group-build $(VENV)/group-test
	BOOSTCORE_SANITIZE=1 $(BIN)/python setup.py --quiet build --build-lib $(SANITIZED)
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) libstdc++.so.6" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	PYTHONSAFEPATH=1 PYTHONPATH="$(CURDIR)/$(SANITIZED)" \
	$(BIN)/pytest --numprocesses auto --dist worksteal --capture sys \
		--override-ini "pythonpath=$(SANITIZED) ." $(ARGS)

clean:
	rm -rf build boostcore/_builds boostcore/*.so

# setuptools notices changed sources, but not changed flags.
build/settings: setup.py
	rm -rf build
	mkdir build
	touch $@

# The .pth file makes this checkout importable. An editable install would compile it all anew.
$(VENV)/dependencies: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	echo "$(CURDIR)" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/boostcore.pth"
	$(BIN)/python -c "import tomllib; \
		print(*tomllib.load(open('$<', 'rb'))['project']['dependencies'], sep='\n')" > $@.txt
	$(BIN)/python -m pip install --quiet --requirement $@.txt
	touch $@

$(VENV)/group-%: $(VENV)/dependencies
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
