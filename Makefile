PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/python -m uv --quiet --no-config
EXTRAS := providers,pytest,otel,prices,cluster
# Under PYTHONDONTWRITEBYTECODE, each of the suite's thousands of processes would compile our source.
COMPILE := -m compileall -q src tests
PARALLEL := -q -n auto --dist worksteal
BENCHMARKS := starts explore forks sandbox serve node zoo library interception run proxy load scaling contracts report cluster

.PHONY: demo test lint test-pythons test-internals test-frameworks bench

demo: .venv/product
	$(BIN)/agentic-chaos demo

test: .venv/tools
	$(BIN)/python $(COMPILE)
	$(BIN)/pytest $(PARALLEL) $(ARGS)

lint: .venv/tools node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc

# What leans on an interpreter's internals, which any release may change.
INTERNALS := $(addprefix tests/process/test_,virtual_time.py forks.py crashes.py interpreters.py) \
  tests/search/test_shown_lines.py::test_lines_of_a_thread \
  'tests/search/test_shown_lines.py::test_the_chain_leads_through_tasks_and_is_redacted[False]' \
  tests/intercept/test_libraries.py tests/test_bare_python.py::test_every_module_imports
# What uses the most of the standard library. If it works on the oldest and the newest, it works between.
CORE := $(INTERNALS) tests/library tests/contracts tests/formats tests/verdict tests/protocols/test_encoding.py \
  tests/scripts/test_documented_use.py tests/process/test_pytest.py tests/pytest_plugin/test_marker.py \
  tests/search/test_schedules.py tests/search/test_explore.py::test_the_printed_replay_command_repeats_the_finding \
  tests/local_tools/test_local_tools.py::test_any_kind_of_function_is_a_call_with_no_index

# As in: make test-pythons PYTHONS="python3.10 python3.14"
test-pythons: TESTS = $(CORE)
test-pythons: INSTALL = providers,pytest,prices
test-internals: TESTS = $(INTERNALS)
test-internals: INSTALL = pytest
test-pythons test-internals: .venv/tools
	for python in $(PYTHONS); do \
	  $(UV) venv --clear -p $$python .envs/core && \
	  $(UV) pip install --compile-bytecode -p .envs/core -e '.[$(INSTALL)]' --group core-tests && \
	  .envs/core/bin/python --version && \
	  .envs/core/bin/python $(COMPILE) && \
	  .envs/core/bin/pytest $(PARALLEL) $(TESTS) || exit 1; \
	done

test-frameworks: .venv/tools
	$(BIN)/python $(COMPILE)
	$(BIN)/pytest $(PARALLEL) -m frameworks $(ARGS)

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
