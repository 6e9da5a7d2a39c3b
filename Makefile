PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PACKAGING := pyproject.toml setup.py requirements.lock $(wildcard ingest/formats/core/*.[ch])
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# Tests and benchmarks start hundreds of processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all coverage lint tools wheels windows bench fuzz sanitize chaos mutations lock

# In an environment of its own, which has none of the tools for development.
demo: .demo/.ready
	.demo/bin/python examples/demo.py

# Tests mostly wait for servers, so there are more of them at once than cores.
# In their own order the slow ones, tests/chaos and tests/e2e, start first.
PYTEST = -m pytest -q -n 4 --dist loadscope --no-loadscope-reorder $(TESTS)

test: $(READY)
	$(BIN)/python $(PYTEST) -m 'not slow' -n 3

# The rest: real servers and workers.
test-all: test
	$(BIN)/python $(PYTEST) -m slow

# Apart from `test`, since tracing every worker doubles the time.
coverage: $(READY)
	$(BIN)/coverage erase
	$(BIN)/coverage run $(PYTEST)
	$(BIN)/coverage combine -q
	$(BIN)/coverage report

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The real servers that some tests and benchmarks need. Without them those tests skip.
tools: .tools/bin/weed .tools/newest/bin/python
.tools/bin/weed:
	micromamba create -q -y -p $(CURDIR)/.tools -c conda-forge \
		redis-server seaweedfs docker-compose rclone
# The newest Python for which every dependency has a wheel.
.tools/newest/bin/python: | .tools/bin/weed
	micromamba create -q -y -p $(CURDIR)/.tools/newest -c conda-forge python=3.14

# Zig builds them all on any machine, each from the sdist. None needs a compiler to install.
PLATFORMS ?= manylinux_2_28_x86_64 manylinux_2_28_aarch64 macosx_12_0_x86_64 macosx_12_0_arm64 win_amd64
wheels: $(READY)
	for platform in $(PLATFORMS); do WHEEL_PLATFORM=$$platform $(BIN)/uv build -q -p .venv || exit; done

# The demo and the quick tests on a Windows Python. It needs Wine and micromamba.
windows: $(READY)
	tests/windows/run $(TESTS)

# DBC="a.dbc b.dbc" mirrors copies of real files, in place of a made-up one.
bench: $(READY)
	$(BIN)/python -m benchmarks.convert
	$(BIN)/python -m benchmarks.small_files $(if $(DBC),--dbc $(DBC))
	$(BIN)/python -m benchmarks.pipeline

fuzz: $(READY)
	tests/fuzz/run

sanitize: $(READY)
	tests/fuzz/sanitize

chaos: $(READY)
	$(BIN)/python -m tests.chaos --faults 5000

mutations: $(READY)
	$(BIN)/python -m tests.mutations

lock:
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --extra dev \
		-o requirements.lock pyproject.toml

$(READY): $(PACKAGING)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements.lock uv
	$(BIN)/uv pip install -q -p .venv -c requirements.lock -e '.[dev]'
	touch $@

.demo/.ready: $(PACKAGING)
	$(PYTHON) -m venv .demo
	.demo/bin/pip install -q -c requirements.lock -e .
	touch $@
