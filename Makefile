# The first Python here that the dependencies support.
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do \
	$$p -c "import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))" 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile -rfEs

.PHONY: install install-spark demo test test-end-to-end test-spark bench bench-spark docs lint wheel-check lock record-release

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(or $(PYTHON),$(error Liftgate needs Python 3.11, 3.12 or 3.13)) -m venv .venv
	@echo "Installing the dependencies, which takes a few minutes the first time."
	$(BIN)/python -m pip install -qq --requirement requirements.lock
	$(BIN)/python -m pip install -qq --no-deps --editable .
	@# Where PYTHONDONTWRITEBYTECODE is set, each command would otherwise compile the source again.
	$(BIN)/python -m compileall -q pipeline
	touch $@

install-spark: .venv/installed-spark

.venv/installed-spark: .venv/installed requirements-spark.lock
	$(BIN)/python -m pip install -qq --requirement requirements-spark.lock
	touch $@

demo: install
	$(BIN)/liftgate demo

test: install
	$(PYTEST) -m "not end_to_end"

test-end-to-end: install
	$(PYTEST) -m end_to_end

# Needs Java 17 or later.
test-spark: install-spark
	$(BIN)/pytest tests/spark

bench-spark: install-spark
	$(BIN)/python benchmarks/engines.py

# Allow a few hours, 10 GB of memory, and tens of GB of disk.
bench: install
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/calibration.py 1000
	$(if $(TRAFFIC),$(BIN)/python benchmarks/real_traffic.py $(TRAFFIC))
	$(BIN)/python benchmarks/alerts.py $(TRAFFIC)
	$(BIN)/python benchmarks/drivers.py
	$(BIN)/python benchmarks/canaries.py
	$(BIN)/python benchmarks/intervals.py 2000
	$(BIN)/python benchmarks/false_alarms.py 1000
	$(BIN)/python benchmarks/judges.py $(JUDGES)
	$(BIN)/python benchmarks/golden_sets.py $(HOTPOTQA)
	$(if $(HOTPOTQA),$(BIN)/python benchmarks/reruns.py $(HOTPOTQA))
	$(BIN)/python benchmarks/golden_set_errors.py $(HOTPOTQA)
	$(BIN)/python benchmarks/stopping.py $(HOTPOTQA)
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/forget.py

docs: install
	$(BIN)/python docs/generate.py

# mypy reads pyspark's types. Java is not needed.
lint: install-spark
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/sqlfluff lint dbt_project/models
	$(BIN)/lint-imports

wheel-check: install
	$(BIN)/python .ci/check_install.py

# Adds a release to the test of the promises in docs/running.md.
record-release: install
	$(BIN)/python tests/releases/record.py $(or $(COMMIT),$(error Name the release: make record-release COMMIT=...))

# Needs uv. The lock holds for every platform and for Python 3.11 and later.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock
	uv pip compile pyproject.toml --extra spark --constraint requirements.lock --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements-spark.lock
