# Each target installs what it needs into .venv the first time.
PYTHON ?= python3
PADDLE ?= 3.3.1
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: quickstart test test-networks test-native test-all lint unpack \
	carry patches check-patches verify benchmark benchmark-graphs

# These keep their build of the kernel out of your own cache.
quickstart test-native benchmark benchmark-graphs: export XDG_CACHE_HOME = $(CURDIR)/build/cache

# build and status both say which path runs.
quickstart: $(VENV)/paddle-$(PADDLE)
	$(BIN)/paddle-blockpad build || $(BIN)/paddle-blockpad status
	$(BIN)/paddle-blockpad run docs/examples/quickstart.py

test: $(VENV)/paddle-$(PADDLE) $(VENV)/has-test
	$(BIN)/pytest

test-networks: $(VENV)/paddle-$(PADDLE) $(VENV)/has-test $(VENV)/has-models
	$(BIN)/pytest test/networks

# This and the benchmarks need a C++ compiler. The files that it leaves out test
# graphs or stock Paddle, where the kernel never runs.
test-native: $(VENV)/paddle-$(PADDLE) $(VENV)/has-test
	$(BIN)/paddle-blockpad build
	PADDLE_BLOCKPAD_NATIVE=1 $(BIN)/pytest test/legacy_test test/native \
		test/package/test_properties.py test/package/test_f_pad.py \
		test/package/test_sizes.py test/integration \
		--ignore-glob='*_static.py' --ignore-glob='*_one_graph.py' \
		--ignore-glob='*_serving.py' --ignore-glob='*_bug_reports.py'

benchmark: $(VENV)/paddle-$(PADDLE) $(VENV)/has-benchmark
	$(BIN)/paddle-blockpad build
	$(BIN)/python tools/benchmark.py $(ARGS)

benchmark-graphs: $(VENV)/paddle-$(PADDLE) $(VENV)/has-models
	$(BIN)/paddle-blockpad build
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
	$(BIN)/python tools/verify_patches.py $(RELEASES)

$(VENV)/created:
	test -d $(BIN) || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=23'
	touch $@

$(VENV)/paddle-%: pyproject.toml | $(VENV)/created
	$(BIN)/python -m pip install --quiet --editable . paddlepaddle==$*
	rm -f $(VENV)/paddle-*
	touch $@

$(VENV)/has-models: requirements/models.txt $(VENV)/has-networks
	$(BIN)/python -m pip install --quiet --no-deps --requirement $<
	touch $@

$(VENV)/has-%: requirements/%.txt | $(VENV)/created
	$(BIN)/python -m pip install --quiet --requirement $<
	touch $@
