# Each target installs what it needs into .venv the first time that it runs.
# CONTRIBUTING.md describes the targets.
PYTHON ?= python3
PADDLE ?= 3.3.1
VENV ?= .venv
BIN := $(VENV)/bin
JOBS ?= auto
SAMPLE ?= 8
SHORT ?= test/legacy_test test/block_diag test/pad test/linear_operator test/masks \
	test/engines test/differential test/stored test/command/test_wiring.py
PYTEST = $(BIN)/pytest --numprocesses=$(JOBS) --maxprocesses=8 --dist=worksteal

.PHONY: quickstart test test-short test-oldest-python test-networks \
	test-native test-copying test-sanitized test-lite test-all lint check-newest-gcc \
	unpack carry patches check-patches verify benchmark benchmark-graphs pictures

# Keep the builds of the C++ extensions out of the developer's own cache.
export XDG_CACHE_HOME = $(CURDIR)/build/cache
export PIP_CACHE_DIR ?= $(HOME)/.cache/pip

quickstart: $(VENV)/paddle-$(PADDLE)
	$(BIN)/paddle-blockpad run docs/examples/quickstart.py

# `make test` runs the eager tests a second time, without the extensions.
# REPEATED selects the tests for which that second run would add nothing.
# complex128 blocks never use the extension. test_values checks first
# derivatives, which the test of higher derivatives checks too.
REPEATED = (test_operator_every_method and (complex128 or test_values) and not sparse)
# The tests in test_operator_backends already run with and without the extension.
REPEATED := ($(REPEATED) or test_operator_backends)
# The extensions take no part in a graph.
GRAPHS = (graph or compiled or known or predictor or served)

test: $(VENV)/paddle-$(PADDLE) $(VENV)/has-test
	$(PYTEST)
	PADDLE_BLOCKPAD_NATIVE=0 $(PYTEST) test/engines/test_long_runs.py \
		test/engines/test_auto_cast.py test/engines/test_training.py \
		test/engines/test_shapes_and_layout.py test/legacy_test/test_*_eager.py \
		test/block_diag test/pad test/linear_operator \
		-k 'not $(GRAPHS) and not $(REPEATED)'

# Run a sample of the tests whose outcome can differ between Paddle releases.
test-short: $(VENV)/paddle-$(PADDLE) $(VENV)/has-test
	$(PYTEST) --sample=$(SAMPLE) $(SHORT) -k 'not 10_000'

# This uses unittest, because the pinned pytest does not run on Python 3.9.
test-oldest-python: build/lite/has-lite
	$(MAKE) VENV=build/oldest PYTHON=build/lite/bin/python build/oldest/paddle-$(PADDLE)
	build/oldest/bin/python -m pip install --quiet scipy
	build/oldest/bin/paddle-blockpad check
	build/oldest/bin/paddle-blockpad run -m unittest discover -s test/legacy_test -p '*_eager.py'

test-networks: $(VENV)/paddle-$(PADDLE) $(VENV)/has-test $(VENV)/has-models
	$(PYTEST) test/networks $(ARGS)

# This target needs a C++ compiler, and so do the benchmarks.
test-native: $(VENV)/paddle-$(PADDLE) $(VENV)/has-test $(VENV)/has-native
	PADDLE_BLOCKPAD_NATIVE=1 $(BIN)/pytest test/native

# Test only the extension for padding and block_diag. It declares one of Paddle's
# classes by hand, so CI runs it on every Paddle release.
test-copying: $(VENV)/paddle-$(PADDLE) $(VENV)/has-test
	PADDLE_BLOCKPAD_NATIVE=1 $(BIN)/pytest test/native/test_copying.py -k 'not every_row'

# Check that the newest GCC, which is stricter than older ones, accepts the C++.
check-newest-gcc: $(VENV)/paddle-$(PADDLE) build/gcc/has-gcc
	CXX=$$(echo build/gcc/bin/*-linux-gnu-g++) $(BIN)/python tools/check_syntax.py

build/gcc/has-gcc:
	micromamba create --yes --quiet --prefix $(CURDIR)/build/gcc \
		--channel conda-forge gxx_impl_linux-64
	touch $@

# ASAN_OPTIONS turns off two checks that Paddle itself fails: it leaks memory,
# and it mixes its allocators. LD_LIBRARY_PATH is needed because Paddle does not
# find its own libraries under the sanitizer.
test-sanitized: export XDG_CACHE_HOME = $(CURDIR)/build/sanitized
test-sanitized: $(VENV)/paddle-$(PADDLE) $(VENV)/has-test
	CXX=$(CURDIR)/tools/sanitizing-g++ PADDLE_BLOCKPAD_NATIVE=1 \
	FLAGS_use_system_allocator=1 \
	LD_LIBRARY_PATH=$$(echo $(abspath $(VENV))/lib/*/site-packages/paddle/libs) \
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:alloc_dealloc_mismatch=0:allocator_may_return_null=1 \
		$(BIN)/pytest --capture=sys test/native test/linear_operator \
		--ignore=test/native/test_build.py -k 'not compiled and not fork' $(ARGS)

# Run this with PADDLE=2.6.2. Paddle Lite needs Python 3.9, which micromamba installs.
test-lite: $(VENV)/paddle-$(PADDLE) $(VENV)/has-test build/lite/has-lite
	LITE=$(CURDIR)/build/lite/bin/python $(PYTEST) test/lite

build/lite/has-lite: requirements/lite.txt
	micromamba create --yes --quiet --prefix $(CURDIR)/build/lite \
		--channel conda-forge python=3.9 pip
	build/lite/bin/python -m pip install --quiet --requirement $<
	touch $@

benchmark: $(VENV)/paddle-$(PADDLE) $(VENV)/has-benchmark
	$(BIN)/python tools/benchmark.py $(ARGS)

pictures: $(VENV)/paddle-$(PADDLE) $(VENV)/has-benchmark
	$(BIN)/python tools/draw_pictures.py

benchmark-graphs: $(VENV)/paddle-$(PADDLE) $(VENV)/has-models
	$(BIN)/python tools/benchmark_graphs.py $(ARGS)

test-all: $(VENV)/has-tools
	$(BIN)/nox -- $(ARGS)

lint: $(VENV)/paddle-$(PADDLE) $(VENV)/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

unpack: $(VENV)/created
	$(BIN)/python tools/edit_patches.py unpack $(SERIES) --files $(FILES)

carry: $(VENV)/created
	$(BIN)/python tools/edit_patches.py carry $(SERIES) --files $(FILES)

patches: $(VENV)/created
	$(BIN)/python tools/edit_patches.py export $(SERIES)

check-patches: $(VENV)/created
	$(BIN)/python tools/edit_patches.py check $(SERIES)

verify: $(VENV)/has-tools
	$(BIN)/python tools/verify_patches.py $(RELEASES) $(ARGS)

$(VENV)/created:
	test -d $(BIN) || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=23'
	touch $@

$(VENV)/paddle-%: pyproject.toml python/paddle_blockpad.pth | $(VENV)/created
	$(BIN)/python -m pip install --quiet --editable . paddlepaddle==$*
	rm -f $(VENV)/paddle-*
	touch $@

$(VENV)/has-models: requirements/models.txt $(VENV)/has-networks
	$(BIN)/python -m pip install --quiet --no-deps --requirement $<
	touch $@

$(VENV)/has-%: requirements/%.txt | $(VENV)/created
	$(BIN)/python -m pip install --quiet --requirement $<
	touch $@
