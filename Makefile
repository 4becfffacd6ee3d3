PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Dagster sets the upper end. pyproject.toml states the same range.
CHECK_PYTHON := import sys; v = sys.version_info; sys.exit(not (3, 11) <= v[:2] <= (3, 14) and \
	'mmd3 needs Python 3.11 to 3.14, and %s is %d.%d. Remove .venv if it exists, and name another: \
	make PYTHON=python3.13' % (sys.executable, v[0], v[1]))
CORPUS_FLAG := $(if $(CORPUS),--corpus "$(CORPUS)")

.PHONY: run test slow-test long-test range-test install ui lint types bench servers \
	cluster-test workers-bench soak reference

run: $(INSTALLED)
	$(BIN)/mmd3 run $(CORPUS_FLAG)

PYTEST = MMD3_SERVERS="$(SERVERS)" OMP_NUM_THREADS=1 $(BIN)/pytest --ignore tests/cluster \
	--dist loadfile --no-loadscope-reorder

test: $(INSTALLED)
	$(PYTEST) --numprocesses 2 -m "not slow"

# More workers than two cores, as the tests of the UI and the daemon often wait.
SLOW_TESTS ?= tests
slow-test: $(INSTALLED)
	$(PYTEST) --numprocesses 3 -m "slow and not long" $(SLOW_TESTS)

long-test: $(INSTALLED)
	$(PYTEST) --numprocesses 3 -m long

range-test: $(INSTALLED)
	.ci/dagster-ends

# DATA may name a folder that holds md3/, hinglish/ and nollysenti/, in place of a download.
bench: $(INSTALLED)
	$(BIN)/python benchmarks/race.py verdict twp classifier $(if $(DATA),--data "$(DATA)")
	$(BIN)/python benchmarks/peak_memory.py --corpus "$(if $(DATA),$(DATA)/)md3"

# Under root the test runs Postgres as `nobody`, who may not be able to read this folder.
SERVERS ?= $(if $(filter 0,$(shell id -u)),/opt/mmd3-servers,build/servers)
servers:
	.ci/install-servers "$(SERVERS)"

CLUSTER_TESTS ?= tests/cluster
cluster-test: $(INSTALLED) servers
	MMD3_SERVERS="$(SERVERS)" $(BIN)/pytest $(CLUSTER_TESTS)

workers-bench: $(INSTALLED) servers
	$(BIN)/python -m benchmarks.workers --servers "$(SERVERS)"

soak: $(INSTALLED)
	$(BIN)/python -m benchmarks.soak

reference: $(INSTALLED)
	$(BIN)/python docs/generate_reference.py

install: $(INSTALLED)

ui: $(INSTALLED)
	$(BIN)/mmd3 ui $(CORPUS_FLAG)

lint: $(INSTALLED) types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow the package-dir mapping, so it reads a tree of links in the installed shape.
types: $(INSTALLED)
	rm -rf build/types && mkdir -p build/types/mmd3_assets
	ln -s "$(CURDIR)"/mmd3_assets/* "$(CURDIR)/checks" "$(CURDIR)/resources" build/types/mmd3_assets
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache mmd3_assets
	cd build/types && ../../$(BIN)/lint-imports --no-logo --no-cache ../../pyproject.toml

# pip would compile on one core. Like pip, this passes over files for other Python versions.
$(INSTALLED): pyproject.toml constraints.txt
	@$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) -c "$(CHECK_PYTHON)"
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt \
		--editable ".[cluster,dev]"
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib || true
	$(BIN)/python -m compileall -q mmd3_assets checks resources
	touch $@
