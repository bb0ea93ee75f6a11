# Each target makes the environment that it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal --ignore tests/cluster

.PHONY: demo test test-all test-cluster cluster lint bench clean

demo: .venv/has-plot
	$(BIN)/skyjoin xmatch sampledata/optical.csv sampledata/infrared.csv --radius 1arcsec --ordered -o .venv/demo.tsv
	@head -n 6 .venv/demo.tsv

test: .venv/has-test
	$(PYTEST) -m 'not slow' $(ARGS)

test-all: .venv/has-test
	$(PYTEST) $(ARGS)

test-cluster: .venv/has-test
	$(BIN)/pytest tests/cluster $(ARGS)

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

clean:
	rm -rf .venv build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
