# Each target makes the environment that it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install --disable-pip-version-check
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal --ignore tests/cluster

KERNELS := kernels.h $(shell find skyjoin tiler joiner dedup -name '*.pyx' -o -name '*.px[di]' -o -name '*.h')
SCANNERS := fields quotes numbers wkt wkb validity
FUZZ_SECONDS ?= 600
FUZZ := $(CURDIR)/.venv/fuzz
# The tests of the code that calls the dependencies: formats, storage, coordinates, shapes, indexes and workers.
OF_DEPENDENCIES := skyjoin tiler joiner dedup tests/test_api.py tests/test_bounds.py tests/test_plot.py \
	$(addprefix tests/,arrays cli dedup engine/shuffle expressions geometry io joiner results runners/embedded tiler) \
	tests/engine/test_faults.py tests/runners/mrjob/test_lines.py tests/store/test_importing.py \
	tests/query/test_kernels.py tests/query/test_user_code.py \
	$(patsubst %,tests/operations/test_%.py,associate equals_brute_force invalid_shapes overlap_of_any_dimension \
		overlay_jobs radius_at_a_redshift reprojection)

.PHONY: demo test test-all test-oldest test-cluster test-hosts cluster lint bench fuzz $(SCANNERS:%=fuzz-%) clean

demo: .venv/has-plot
	$(BIN)/skyjoin xmatch sampledata/optical.csv sampledata/infrared.csv --radius 1arcsec --ordered -o .venv/demo.tsv
	@head -n 6 .venv/demo.tsv

test: .venv/has-test
	$(PYTEST) -m 'not slow' $(ARGS)

test-all: .venv/has-test
	$(PYTEST) $(ARGS)

# Its small runs go through work files, where those of the other targets stay in memory.
test-oldest: .venv/oldest/installed
	SKYJOIN_TEST_SPILLING=1 $(subst $(BIN),.venv/oldest/bin,$(PYTEST)) -m 'not slow' $(OF_DEPENDENCIES) $(ARGS)

# Every dependency that has a lower bound is held to it.
.venv/oldest/installed: .venv/has-test
	rm -f .venv/oldest.txt
	sed -nE 's/^ +([a-z0-9-]+>=[0-9.]+)$$/\1/p' setup.cfg | $(BIN)/uv pip compile --quiet --python $(BIN)/python \
		--resolution lowest --no-deps --only-binary :all: - --output-file .venv/oldest.txt
	$(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --quiet --python .venv/oldest --constraint .venv/oldest.txt --editable '.[quick-test]'
	@touch $@

test-cluster: .venv/has-test
	$(BIN)/pytest tests/cluster --ignore tests/cluster/hosts $(ARGS)

test-hosts: .venv/has-test
	$(BIN)/pytest tests/cluster/hosts $(ARGS)

# With exec, the signal that make passes on reaches the cluster and not a shell.
cluster: .venv/has-cluster
	@exec $(BIN)/python -m minicluster

lint: .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

fuzz: $(SCANNERS:%=fuzz-%)

# From the instrumented build's own folder, so that it is imported and not this checkout.
$(SCANNERS:%=fuzz-%): fuzz-%: .venv/fuzz/built
	cd $(FUZZ)/lib && PYTHONPATH=$(CURDIR) ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD=$$($(CURDIR)/$(BIN)/python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so \
		$(CURDIR)/$(BIN)/python -m tests.fuzz $* $(FUZZ)/$* -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(FUZZ)/$*-

.venv/fuzz/built: $(KERNELS) .venv/has-fuzz
	CC=clang CXX=clang++ CXXFLAGS='-fPIC -fsanitize=address,fuzzer-no-link' $(BIN)/python setup.py --quiet build \
		--force --build-base $(FUZZ) --build-lib $(FUZZ)/lib
	@touch $@

clean:
	rm -rf .venv build dist *.egg-info
	find skyjoin tiler joiner dedup -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv .venv

.PRECIOUS: .venv/has-%
.venv/has-%: setup.cfg setup.py $(KERNELS) | $(BIN)/python
	$(INSTALL) --quiet --editable '.[$*]'
	@touch $@
