# Each target does its own set-up, given Python 3.11 or later and a C compiler with OpenMP.
# ARGS goes to pytest or to the benchmarks, as in `make test ARGS="-k sparse"`.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# The peers' newest releases need Python 3.12. The core's one build serves every version.
PYTHONS = $(PYTHON) python3.14 python3.13 python3.12 $(wildcard ~/.pyenv/versions/3.*/bin/python)
BENCH_PYTHON ?= $(firstword $(foreach python,$(PYTHONS),$(shell \
	$(python) -c 'import sys; assert sys.version_info >= (3, 12)' 2>/dev/null && echo $(python))))

NEWEST_PYTHON ?= $(lastword $(subst :, ,$(sort $(foreach python,python3.15 $(PYTHONS),$(shell \
	$(python) -c 'import sys; print("%02d:%s" % (sys.version_info[1], sys.executable))' 2>/dev/null)))))

# `test` and `docs` use the package that CORE's target makes, as in `make test CORE=wheel`.
CORE ?= build
LIB_build := .
LIB_wheel := build/wheel/lib
LIB_instrumented := build/sanitize/lib
WITH_CORE = PYTHONSAFEPATH=1 PYTHONPATH="$(CURDIR)/$(LIB_$(CORE))"

ifeq ($(shell uname),Darwin)
export CPPFLAGS += -I$(shell brew --prefix libomp)/include
export LDFLAGS += -L$(shell brew --prefix libomp)/lib
endif

.PHONY: build demo test test-oldest-onnxruntime test-windows lint docs wheel check-wheel bench instrumented sanitize sanitize-threads clean
.NOTPARALLEL:

build: build/settings $(VENV)/group-build
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: build $(VENV)/group-demo
	$(BIN)/python examples/flights.py

test: $(CORE) $(VENV)/group-test
	$(WITH_CORE) $(PRELOAD) $(BIN)/pytest --numprocesses auto --dist worksteal \
		--override-ini "pythonpath=$(LIB_$(CORE)) ." $(ARGS)

# The oldest ONNX Runtime that the manual promises. It needs Python 3.13 or earlier, and would take
# hours to load the random trees, whose large category sets it expands.
test-oldest-onnxruntime: $(CORE) $(VENV)/group-test
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target build/oldest onnxruntime==1.21.0
	$(WITH_CORE) $(BIN)/pytest --override-ini "pythonpath=build/oldest $(LIB_$(CORE)) ." \
		tests/model/test_onnx.py -k "not random_trees"

# Cross-compiles the wheel for Windows and tests it under Wine. The script tells what it needs.
test-windows: build $(VENV)/group-test $(VENV)/group-wine
	.ci/test-windows $(ARGS)

docs: $(CORE) $(VENV)/group-docs
	$(WITH_CORE) $(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/site
	@echo "The site begins at build/site/index.html"

# The source distribution, and from it a wheel that holds its own OpenMP runtime. Linux only.
wheel: $(VENV)/group-wheel
	rm -rf dist build/wheel
	$(BIN)/python -m build --quiet --outdir build/wheel
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl
	mv build/wheel/*.tar.gz dist
	$(BIN)/python -m zipfile --extract dist/*.whl $(LIB_wheel)

check-wheel: wheel
	.ci/check-wheel $(PYTHON) $(NEWEST_PYTHON) dist/*.whl

# cython-lint looks for pycodestyle on the path.
lint: $(VENV)/group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(BIN):$$PATH" cython-lint $$(find boostcore -name '*.pyx' -o -name '*.pxd')
	$(BIN)/mypy

# scikit-survival needs an earlier scikit-learn than the other peers, so it has a folder of its own.
bench: build
	$(if $(BENCH_PYTHON),,$(error The peers need Python 3.12 or later: set BENCH_PYTHON to one))
	$(MAKE) VENV=.venv-bench PYTHON=$(BENCH_PYTHON) .venv-bench/group-bench
	test -d .venv-bench/scikit-survival || .venv-bench/bin/python -m pip install --quiet \
		--target .venv-bench/scikit-survival scikit-survival
	.venv-bench/bin/python -m bench $(ARGS)

instrumented: build/settings $(VENV)/group-build
	BOOSTCORE_SANITIZE=1 $(BIN)/python setup.py --quiet build --build-lib $(LIB_instrumented)

# Python itself is not instrumented, so the runtime is preloaded, with the C++ library whose
# exceptions it intercepts. Reports go to the real standard error, which pytest must leave open.
sanitize:
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	PYTEST_ADDOPTS="--capture sys" $(MAKE) test CORE=instrumented \
		PRELOAD="LD_PRELOAD='$$($(CC) -print-file-name=libasan.so) libstdc++.so.6'"

# The thread sanitiser, on the tests that use many threads. It cannot follow a randomised address
# space on every kernel, which `setarch` turns off. It sees no access by Python or NumPy.
sanitize-threads: build/settings $(VENV)/group-build $(VENV)/group-test
	BOOSTCORE_SANITIZE=threads BOOSTCORE_BUILD_ISAS=baseline \
		$(BIN)/python setup.py --quiet build --build-lib build/threads/lib
	PYTHONSAFEPATH=1 PYTHONPATH="$(CURDIR)/build/threads/lib" OPENBLAS_NUM_THREADS=1 \
		setarch --addr-no-randomize env LD_PRELOAD="$$($(CC) -print-file-name=libtsan.so)" \
		$(BIN)/python -m pytest --capture sys --override-ini "pythonpath=build/threads/lib ." \
		tests/kernels/test_thread_pool.py tests/training/test_many_threads.py $(ARGS)

clean:
	rm -rf build dist boostcore/_builds boostcore/*.so boostcore/*.pyd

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
