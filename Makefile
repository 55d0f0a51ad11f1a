PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/python -m uv --quiet --no-config
EXTRAS := providers,pytest,otel,prices,cluster
BENCHMARKS := explore forks sandbox serve zoo library interception run proxy load scaling contracts report cluster

.PHONY: demo test lint test-pythons test-frameworks bench

demo: .venv/product
	$(BIN)/agentic-chaos demo

test: .venv/tools
	$(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

lint: .venv/tools node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc

# The suite's core on other interpreters, as in: make test-pythons PYTHONS="python3.10 python3.13"
CORE := tests/library tests/contracts tests/pytest_plugin tests/scripts tests/formats tests/process \
  tests/verdict tests/search/test_schedules.py tests/search/test_reach.py \
  tests/local_tools/test_local_tools.py::test_any_kind_of_function_is_a_call_with_no_index \
  tests/search/test_explore.py::test_a_whole_search_reports_in_the_documented_shape_and_pays_once \
  tests/search/test_explore.py::test_a_sound_agent_passes_though_its_prompt_and_output_are_noisy
test-pythons: .venv/tools
	for python in $(PYTHONS); do \
	  $(UV) venv --clear -p $$python .envs/core && \
	  $(UV) pip install --compile-bytecode -p .envs/core -e '.[providers,pytest,prices]' --group core-tests && \
	  .envs/core/bin/python --version && \
	  .envs/core/bin/pytest -q -n auto --dist worksteal $(CORE) || exit 1; \
	done

test-frameworks: .venv/tools
	$(BIN)/pytest -q -n auto --dist worksteal -m frameworks $(ARGS)

bench: .venv/tools
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name $(ARGS) || exit 1; done

node_modules/.installed: package.json
	npm install --no-audit --no-fund --no-package-lock --loglevel=error
	touch $@

.venv/installer:
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	touch $@

.venv/product: .venv/installer pyproject.toml
	$(UV) pip install --compile-bytecode -p $(BIN)/python -e .
	touch $@

.venv/tools: .venv/installer pyproject.toml
	$(UV) pip install --compile-bytecode -p $(BIN)/python -e '.[$(EXTRAS)]' --group dev
	touch $@
