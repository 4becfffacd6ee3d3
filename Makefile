PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
CORPUS_FLAG := $(if $(CORPUS),--corpus "$(CORPUS)")

.PHONY: run test install ui lint types cluster-test soak

run: $(INSTALLED)
	$(BIN)/mmd3 run $(CORPUS_FLAG)

test: $(INSTALLED)
	$(BIN)/pytest

# SERVERS holds bin/redis-server, bin/postgres and bin/weed. Under root, `nobody` must reach it.
SERVERS ?= build/servers
cluster-test: $(INSTALLED)
	.ci/install-servers "$(SERVERS)"
	MMD3_SERVERS="$(SERVERS)" $(BIN)/pytest tests/cluster

soak: $(INSTALLED)
	$(BIN)/python -m benchmarks.soak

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

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[cluster,dev]"
	touch $@
