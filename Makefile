PYTHON ?= python3
BIN := .venv/bin

# The tests start hundreds of processes, which would each compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench screenshots limits test test-types simulate simulate-mutants pairs pairs-lab rehearsals-lab demo lint cloud-init test-lab test-guest test-tacker test-horizon test-upstream test-corpus fuzz-api api-reference type-reference compare-types compare-with-heat crash-trial cluster-trial import-trial

# Three processes fill two cores, since many tests wait for servers.
test: .venv/.dev
	$(BIN)/pytest -n 3 -rfEs

test-types: .venv/.dev
	$(BIN)/pytest -n 2 --every-case tests/conformance

simulate: .venv/.installed
	$(BIN)/python -m tests.simulation seeds
	$(BIN)/python -m tests.simulation sweep

simulate-mutants: .venv/.installed
	$(BIN)/python -m tests.simulation mutants

pairs: .venv/.dev
	$(BIN)/python -m tests.pairs $(ARGS)

rehearsals-lab: .venv/.dev
	tools/lab/lab install
	tools/lab/lab up
	eval "$$(tools/lab/lab env)" && $(BIN)/python -m tests.pairs.rehearsals --cloud lab $(ARGS)

pairs-lab: .venv/.dev
	tools/lab/lab install
	tools/lab/lab up extra
	eval "$$(tools/lab/lab env)" && $(BIN)/python -m tests.pairs --cloud lab --count 300 --on-heat 130 --processes 3 $(ARGS)

demo: .venv/.installed
	$(BIN)/python tools/demo.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

cloud-init: build/cloud-init

# Unpacked, since installing it would start its services at the next boot.
build/cloud-init:
	mkdir -p build
	cd build && rm -f cloud-init_*.deb && apt-get download cloud-init && dpkg -x cloud-init_*.deb cloud-init

test-lab: .venv/.dev
	tools/lab/lab install
	tools/lab/lab up extra
	eval "$$(tools/lab/lab env)" && $(BIN)/pytest -m lab --cloud lab --every-case $(ARGS)

# Their tests take longer than the five minutes after which another counts as hung.
SLOW := -o faulthandler_timeout=3600

test-guest: .venv/.dev build/guest/root.img
	$(BIN)/pytest $(SLOW) tests/guest $(ARGS)

build/guest/root.img: $(shell find tools/guest -type f) | .venv/.dev
	tools/guest/make-image build/guest $(BIN)/pip

test-tacker: .venv/.dev
	tools/lab/lab install
	tools/lab/lab up tacker
	eval "$$(tools/lab/lab env)" && $(BIN)/pytest $(SLOW) --cloud lab tests/tacker $(ARGS)

test-horizon: .venv/.dev
	command -v chromium || { apt-get update --quiet && apt-get install --quiet --yes --no-install-recommends chromium; }
	tools/lab/lab install
	tools/lab/lab up horizon
	eval "$$(tools/lab/lab env)" && $(BIN)/pytest $(SLOW) --cloud lab tests/horizon $(ARGS)

test-upstream: .venv/.installed
	$(BIN)/pip install --quiet uv
	tools/lab/lab install
	tools/lab/lab up swift zaqar
	eval "$$(tools/lab/lab env)" && PATH="$(CURDIR)/$(BIN):$$PATH" tools/upstream-on-stoker $(ARGS)

compare-with-heat: .venv/.installed
	tools/lab/lab install
	tools/lab/lab up
	eval "$$(tools/lab/lab env)" && $(BIN)/python tools/compare_with_heat.py lab

crash-trial: .venv/.installed
	tools/lab/lab install
	tools/lab/lab up
	eval "$$(tools/lab/lab env)" && for door in apply serve; do $(BIN)/python tools/crash_trial.py lab $$door || exit; done

import-trial: .venv/.installed
	tools/lab/lab install
	tools/lab/lab up
	eval "$$(tools/lab/lab env)" && $(BIN)/python -m tools.import_trial

cluster-trial: .venv/.installed
	$(BIN)/python -m tools.cluster_trial

bench: .venv/.dev build/tofu build/provider
	tools/lab/lab install
	tools/lab/lab up
	eval "$$(tools/lab/lab env)" && $(BIN)/python -m tools.bench $(SUITES)

build/tofu:
	micromamba create --yes --quiet --prefix "$(CURDIR)/$@" --override-channels --channel conda-forge opentofu

build/provider:
	micromamba create --yes --quiet --prefix "$(CURDIR)/$@" --override-channels --channel conda-forge --no-deps terraform-provider-openstack

limits: .venv/.dev
	$(BIN)/python -m tools.measure_limits

test-corpus: .venv/.dev
	$(if $(CORPUS),,$(error Name the corpus: make test-corpus CORPUS=path))
	$(BIN)/python tools/check_corpus.py "$(CORPUS)"
	$(BIN)/python -m tools.check_schema "$(CORPUS)"
	$(BIN)/python -m tools.apply_corpus "$(CORPUS)"
	$(BIN)/python -m tools.generate_corpus "$(CORPUS)"

screenshots: .venv/.dev
	$(BIN)/python -m tools.screenshots

fuzz-api: .venv/.dev
	$(BIN)/python -m pip install --quiet --editable '.[fuzz]'
	$(BIN)/python -m tools.fuzz_api $(ARGS)

api-reference: .venv/.installed
	$(BIN)/python -m tools.write_openapi

type-reference: .venv/.installed
	$(BIN)/python tools/write_type_reference.py

compare-types: .venv/.installed
	tools/lab/lab install
	eval "$$(tools/lab/lab env)" && $(BIN)/python tools/compare_types.py

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
