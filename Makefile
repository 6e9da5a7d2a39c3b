PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# Tests and benchmarks start hundreds of processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test coverage lint tools bench fuzz sanitize chaos mutations lock

demo: $(READY)
	$(BIN)/python -m examples.demo

# Tests mostly wait for servers, so there are more of them at once than cores.
# In their own order the slow ones, tests/chaos and tests/e2e, start first.
PYTEST = -m pytest -q -n 3 --dist loadscope --no-loadscope-reorder $(TESTS)

test: $(READY)
	$(BIN)/python $(PYTEST)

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
tools: .tools/bin/weed
.tools/bin/weed:
	micromamba create -q -y -p $(CURDIR)/.tools -c conda-forge \
		redis-server seaweedfs docker-compose rclone

bench: $(READY)
	$(BIN)/python -m benchmarks.convert
	$(BIN)/python -m benchmarks.pipeline

fuzz: $(READY)
	tests/fuzz/run

sanitize: $(READY)
	tests/fuzz/sanitize

chaos: $(READY)
	$(BIN)/python -m tests.chaos --faults 1000

mutations: $(READY)
	$(BIN)/python -m tests.mutations

lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --extra dev \
		-o requirements.lock pyproject.toml

$(READY): pyproject.toml setup.py requirements.lock $(wildcard ingest/formats/core/*.[ch])
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements.lock -e '.[dev]'
	touch $@
