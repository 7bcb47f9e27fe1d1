# The only prerequisite is python3 with pip, or else micromamba, mamba or conda.
# docs/development.md describes each target.
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
# `make CONDA=PROGRAM` overrides this. The environment does not: some CI hosts set CONDA to a folder.
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)

# Without any of them, the first environment to be created installs micromamba. This is a step of
# the recipe and not a prerequisite, so that nothing is downloaded once the environments exist.
ifeq ($(CONDA),)
MICROMAMBA := build/env-micromamba/micromamba
override CONDA := $(CURDIR)/$(MICROMAMBA)
SYSTEM_PYTHON := $(shell command -v python3)
INSTALL_CONDA = $(if $(wildcard $(MICROMAMBA)),,$(if $(SYSTEM_PYTHON), \
  "$(SYSTEM_PYTHON)" -E tools/install_micromamba.py $(MICROMAMBA), \
  $(error Tarn's build needs python3, micromamba, mamba or conda on PATH)))
# The test of the conda package looks for it there.
PATH := $(PATH):$(CURDIR)/build/env-micromamba
endif

export TARN_ENV := $(CURDIR)/build/env
export TARN_CXX := $(shell uname -m)-conda-linux-gnu-g++
export PATH := $(TARN_ENV)/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/tests/support
export AWS_EC2_METADATA_DISABLED := true
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
# Compiler settings of a conda environment that happens to be active are not meant for this one.
unexport CFLAGS CXXFLAGS CPPFLAGS LDFLAGS

BIN := build/env/bin
ENV := build/env/.ready
OLD_POSTGRES := build/env-postgres13/.ready
INTEROP := build/env-interop
INTEROP_PEERS := $(addprefix $(INTEROP)/.ready-,pypi maven npm)
WAREHOUSES := build/env-warehouses/.ready
CONNECTORS := build/env-connectors/.ready
BENCH_PACKAGES := build/env-bench/.ready
BENCH_PEERS := $(foreach peer,pyiceberg dlt sling debezium,build/env-peer-$(peer)/.ready)
DEBEZIUM := build/env-peer-debezium
WEB_TOOLS := build/env-web/.ready
WEB_BIN := PATH="$(CURDIR)/build/env-web/bin:$$PATH" build/env-web/node_modules/.bin
PRETTIER := $(WEB_BIN)/prettier --print-width 100 --log-level warn web
NPM_INSTALL = PATH="$(CURDIR)/$(@D)/bin:$$PATH" npm install --prefix $(@D) --loglevel=error \
  --ignore-scripts --no-package-lock --no-audit --no-fund --no-update-notifier
JOBS := $(shell nproc)
CXX_FILES = $(shell find src tests -name '*.cc' -o -name '*.h')
# One more than the cores, to fill the time in which a test waits.
PYTEST := $(BIN)/pytest -n $(shell expr $(JOBS) + 1)
INTEROP_PYTEST := $(INTEROP)/bin/pytest tests/e2e/destinations tests/e2e/storage tests/e2e/interop \
  -o faulthandler_timeout=300 -o faulthandler_exit_on_timeout=true

.PHONY: all demo demo-live test test-interop test-full test-shared test-sanitize test-threads \
  fuzz fuzzer bench bench-peers soak lint format install package clean

all: build/build.ninja
	$(BIN)/cmake --build build -j $(JOBS) --target tarn

define create-environment
	$(INSTALL_CONDA)
	rm -rf $(@D)
	CONDA_NUMBER_CHANNEL_NOTICES=0 CONDA_NOTIFY_OUTDATED_CONDA=false \
	  "$(CONDA)" env create --yes --quiet --prefix "$(CURDIR)/$(@D)" --file $<
	touch $@
endef

$(ENV): environment.yml
	$(create-environment)

$(OLD_POSTGRES): tests/postgres13.yml
	$(create-environment)

$(INTEROP)/.ready: tests/interop/environment.yml $(wildcard tests/interop/*)
	$(create-environment)

$(INTEROP_PEERS): $(INTEROP)/.ready
$(INTEROP_PEERS): export PATH := $(CURDIR)/$(INTEROP)/bin:$(PATH)

$(INTEROP)/.ready-pypi:
	$(@D)/bin/pip install --quiet --disable-pip-version-check --root-user-action=ignore \
	  --requirement tests/interop/requirements.txt
	touch $@

# Conda's Java has certificates of its own, so it is given the system's if there are any.
TRUST := $(wildcard /etc/ssl/certs/java/cacerts /etc/pki/java/cacerts)
COPY_JARS = JAVA_HOME="$(CURDIR)/$(@D)/lib/jvm" \
  MAVEN_OPTS="$(addprefix -Djavax.net.ssl.trustStore=,$(TRUST)) $$MAVEN_OPTS" \
  $(@D)/bin/mvn --batch-mode --quiet -Dmaven.repo.local="$(CURDIR)/$(@D)/maven" \
  dependency:copy-dependencies

$(INTEROP)/.ready-maven:
	$(COPY_JARS) --file tests/interop/pom.xml -DexcludeTransitive \
	  -DoutputDirectory="$(CURDIR)/$(@D)/jars"
	$(COPY_JARS) --file tests/interop/compatibility-kit.xml \
	  -DoutputDirectory="$(CURDIR)/$(@D)/kit-jars"
	$(COPY_JARS) --file tests/interop/kafka.xml -DoutputDirectory="$(CURDIR)/$(@D)/kafka-jars"
	touch $@

$(INTEROP)/.ready-npm:
	cp tests/interop/package.json $(@D)
	$(NPM_INSTALL)
	touch $@

$(WEB_TOOLS): web/environment.yml web/package.json
	$(create-environment)
	rm $@
	cp web/package.json $(@D)
	$(NPM_INSTALL)
	touch $@

# In these two the pins conflict, so each program has an environment of its own.
$(WAREHOUSES) $(CONNECTORS): PIP = pip install --quiet --disable-pip-version-check
$(WAREHOUSES): tests/interop/warehouses.yml
	$(create-environment)
	rm $@
	$(@D)/bin/python -m venv $(@D)/snowflake && $(@D)/snowflake/bin/$(PIP) 'fakesnow[server]==0.12.1' \
	  'snowflake-connector-python<5'
	$(@D)/bin/python -m venv $(@D)/bigquery && $(@D)/bigquery/bin/$(PIP) bqemulator==1.4.0 numpy
	touch $@

$(CONNECTORS): tests/interop/connectors.yml
	$(create-environment)
	rm $@
	$(@D)/bin/python -m venv $(@D)/airbyte && $(@D)/airbyte/bin/$(PIP) airbyte-source-faker==7.2.1
	$(@D)/bin/python -m venv $(@D)/singer && $(@D)/singer/bin/$(PIP) tap-mysql==1.17.7
	$(@D)/bin/python -m venv $(@D)/airflow && $(@D)/airflow/bin/$(PIP) \
	  airflow-provider-fivetran-async==2.4.0
	$(@D)/bin/python -m venv $(@D)/dagster && $(@D)/dagster/bin/$(PIP) dagster-fivetran==0.29.27
	touch $@

$(BENCH_PACKAGES): bench/requirements.txt | $(ENV)
	rm -rf $(@D)
	$(BIN)/pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-deps \
	  --target $(@D) --requirement $<
	touch $@

build/env-peer-%/.ready: bench/peers/%.txt | $(ENV)
	rm -rf $(@D)
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

$(DEBEZIUM)/.ready-maven: bench/peers/debezium/environment.yml bench/peers/debezium/pom.xml
	$(create-environment)
	rm $@
	$(COPY_JARS) --file bench/peers/debezium/pom.xml -DoutputDirectory="$(CURDIR)/$(@D)/jars"
	touch $@

$(DEBEZIUM)/.ready: $(wildcard bench/peers/debezium/*.java) $(DEBEZIUM)/.ready-maven
	$(@D)/bin/javac -proc:none -cp '$(@D)/jars/*' -d $(@D)/classes $(filter %.java,$^)
	touch $@

build/build.ninja: $(ENV) CMakePresets.json
	$(BIN)/cmake --preset release
	touch $@

demo: all
	@$(BIN)/python examples/shop/demo.py build/tarn build/demo

demo-live: all
	@$(BIN)/python examples/shop/live.py build/tarn build/demo-live

test: build/build.ninja $(OLD_POSTGRES)
	$(BIN)/cmake --build build -j $(JOBS)
	build/unit_tests --gtest_brief=1
	$(PYTEST) -m "not long and not interop"

test-interop: all
	$(MAKE) --no-print-directory --silent -j 4 $(INTEROP_PEERS) $(WAREHOUSES)
	$(INTEROP_PYTEST) -m "interop and not long"

test-full: test test-interop test-shared test-sanitize test-threads package $(CONNECTORS)
	build/unit_tests --gtest_brief=1 --gtest_also_run_disabled_tests --gtest_filter='DISABLED_Long/*'
	$(PYTEST) -m "long and not interop"
	$(INTEROP_PYTEST) -m "long and interop"

test-shared: build/build.ninja
	$(BIN)/cmake --build build -j $(JOBS)
	$(PYTEST) --shared-state -m "not long and not interop and not state_file" \
	  $(addprefix tests/e2e/,catalog destinations ingest maintenance models operating port)

test-sanitize: $(ENV) $(OLD_POSTGRES)
	$(BIN)/cmake --preset sanitize
	$(BIN)/cmake --build build/sanitize -j $(JOBS)
	build/sanitize/unit_tests --gtest_brief=1
	TARN_BUILD=build/sanitize $(PYTEST) -m "not long and not interop and not install"

# The detector of deadlocks gives up at 64 locks in one thread, and Arrow's allocator is opaque.
# By default each of the thousands of processes would sleep for a second as it ends.
test-threads: export TSAN_OPTIONS := halt_on_error=1 detect_deadlocks=0 atexit_sleep_ms=0 \
  suppressions=$(CURDIR)/tests/support/threads.supp
test-threads: export ARROW_DEFAULT_MEMORY_POOL := system
test-threads: $(ENV) $(OLD_POSTGRES)
	$(BIN)/cmake --preset threads
	$(BIN)/cmake --build build/threads -j $(JOBS)
	build/threads/unit_tests --gtest_brief=1
	TARN_BUILD=build/threads $(PYTEST) -m "not long and not interop and not install"

fuzz: $(addprefix fuzz-,avro puffin page pgoutput wire statements)

fuzzer: $(ENV)
	$(BIN)/cmake --preset fuzz
	$(BIN)/cmake --build build/fuzz -j $(JOBS) --target fuzzer

fuzz-%: fuzzer
	build/fuzz/fuzzer --$* -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 \
	  -print_final_stats=1 -artifact_prefix=build/fuzz/$*- build/fuzz/corpus/$*

bench-peers: $(BENCH_PEERS)

bench: all bench-peers $(BENCH_PACKAGES) $(INTEROP_PEERS) $(WAREHOUSES)
	$(BIN)/python bench/run.py build/tarn $(BENCH_ARGS)

soak: all $(INTEROP_PEERS)
	$(INTEROP)/bin/python bench/soak.py $(SOAK_ARGS)

lint: $(ENV) $(WEB_TOOLS)
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(PRETTIER) --check
	$(WEB_BIN)/eslint --max-warnings 0 --config web/eslint.config.js web
	$(WEB_BIN)/tsc --project web
	$(BIN)/cmake --preset lint --log-level=WARNING
	$(BIN)/clang++-22 --target=$(TARN_CXX:-g++=) -std=c++23 -isystem $(TARN_ENV)/include \
	  -fPIE -fpch-instantiate-templates -x c++-header build/lint/headers.h -o build/lint/headers.pch
	$(BIN)/python $(BIN)/run-clang-tidy -quiet -hide-progress -j $(JOBS) -p build/lint \
	  -extra-arg=-fPIE -extra-arg=-include-pch -extra-arg=$(CURDIR)/build/lint/headers.pch

format: $(ENV) $(WEB_TOOLS)
	$(PRETTIER) --write
	$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet

install: all
	$(BIN)/cmake --install build --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))" --strip

package: all
	rm -rf build/package
	$(BIN)/cmake --install build --prefix build/package/tarn --strip
	$(BIN)/python deploy/package.py build/package/tarn build/env

# Keeps the environments, which take the longest to make again.
clean:
	rm -rf $(filter-out build/env%,$(wildcard build/*))
