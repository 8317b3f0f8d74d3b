# `make help` lists the targets.

VERSION := 0.1.0

# FLAVOUR picks the build: release, address (ASan and UBSan), thread (TSan) or fuzz.
FLAVOUR ?= release
BUILD ?= $(if $(filter release,$(FLAVOUR)),build,build/$(FLAVOUR))
JOBS := -j$(shell nproc)
MAKEFLAGS += --no-print-directory

PYTHON := build/python/bin/python
PYTEST = MILLRACE_BUILD=$(abspath $(BUILD)) MILLRACE_FLAVOUR=$(FLAVOUR) $(PYTHON) -m pytest
SIDE_BY_SIDE := --numprocesses 3 --dist loadfile

flags.release := -O2 -flto=auto
flags.address := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -DMILLRACE_SANITIZED
flags.thread := -O1 -fsanitize=thread -Wno-tsan -DMILLRACE_SANITIZED
# The sanitizers bring their own heap, and cannot see into GLib's slices.
ifneq ($(FLAVOUR),release)
export G_SLICE := always-malloc
endif
heap.release := -Wl,--no-as-needed -ljemalloc -Wl,--as-needed

LIBRARIES := libdpdk glib-2.0 jansson sqlite3 libisal zlib liblz4 snappy libzstd libsodium
CC := $(shell scripts/compiler)
AR := $(if $(filter gcc,$(CC)),gcc-ar,ar)
# An initialiser zeroes the whole of a union, as it does in Clang.
code.gcc := -fzero-init-padding-bits=unions
# Objects hold plain code too, so that each test program need not be optimised all over again.
code.gcc += -ffat-lto-objects
test_link.gcc := -fno-lto
WARNINGS := -Werror -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wpointer-arith
# Asked of pkg-config once, on first use: `make run` may have just installed it.
library_flags = $(eval library_flags := \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES))))$(library_flags)
# DPDK's rings on C11 atomics cost the same, and TSan can follow them.
COMPILE = -std=gnu23 -D_GNU_SOURCE -DRTE_USE_C11_MEM_MODEL -DMILLRACE_VERSION='"$(VERSION)"' \
	-I. $(library_flags) $(WARNINGS)
CODE = -g -pthread -fno-omit-frame-pointer -fstack-protector-strong $(code.$(CC)) \
	$(flags.$(FLAVOUR)) $(CFLAGS)
LINK = -Wl,-z,relro,-z,now $(LDFLAGS) $(heap.$(FLAVOUR)) $(shell pkg-config --libs $(LIBRARIES)) -lm

find = $(sort $(shell find $(wildcard $(1)) -name '$(2)'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

ROOMS := common storage dataplane control tools perf
SOURCES := $(call find,$(ROOMS),*.c)
TEST_SOURCES := $(call find,tests,*.c)
# In tests/, NAME_test.c is a cmocka program and NAME_main.c a program that other tests run.
C_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter %_test.c,$(TEST_SOURCES)))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(filter %_main.c,$(TEST_SOURCES)))
PROGRAMS := $(BUILD)/millraced $(BUILD)/millrace

.PHONY: all programs python clients run test unit system conformance power-loss soak sanitize fuzz \
	lint format bench clean help
.SECONDARY:
.DELETE_ON_ERROR:

all: ## Build build/millraced and build/millrace
	@scripts/packages check build
	@$(MAKE) $(JOBS) programs

run: ## Install what is missing, build, and start a broker on 127.0.0.1:9092
	@scripts/packages install build
	@$(MAKE) all
	$(BUILD)/millraced

test: ## Install what is missing, build, and run the unit, simulation and system tests
	@scripts/packages install build python test
	@$(MAKE) unit system

unit: ## Run the unit and simulation tests alone
	@$(MAKE) $(JOBS) $(C_TESTS)
	@set -e; for program in $(C_TESTS); do echo "$$program"; $$program; done

system: ## Run the system tests alone; ARGS goes to pytest
	@$(MAKE) $(JOBS) programs python
	$(PYTEST) $(SIDE_BY_SIDE) tests/system $(ARGS)

conformance: ## Test against Apache Kafka's Java client, codec and tools, and other clients
	@scripts/packages install build python test java clients
	@$(MAKE) $(JOBS) programs python $(TEST_TOOLS) build/kafka/libs clients
	$(PYTEST) $(SIDE_BY_SIDE) tests/conformance $(ARGS)
	$(PYTEST) --kafka tests/system || $(PYTEST) --kafka --last-failed tests/system

power-loss: ## Cut the power under ext4 and XFS on loop devices; needs root
	@scripts/packages install build python test filesystems
	@$(MAKE) $(JOBS) programs python
	$(PYTEST) --real-root --numprocesses 3 tests/power $(ARGS)

soak: ## Run the long tests, with 200 kills under the history checker
	@scripts/packages install build python test java
	@$(MAKE) $(JOBS) programs python build/kafka/libs
	$(PYTEST) -rP tests/soak $(ARGS)

sanitize: ## Run the tests under ASan and UBSan, and those that cross cores under TSan
	@scripts/packages install build python test
	@$(MAKE) FLAVOUR=address unit system
	@$(MAKE) FLAVOUR=thread unit system

fuzz: ## Run each fuzzer for SECONDS (600); TARGETS picks some
	@scripts/packages install build python test fuzz
	@$(MAKE) $(JOBS) FLAVOUR=fuzz fuzzers

bench: ## Measure Millrace beside Apache Kafka; ARGS goes to perf/compare.py
	@scripts/packages install build python java
	@$(MAKE) $(JOBS) programs python build/kafka/libs
	$(PYTHON) perf/compare.py $(ARGS)

lint: ## Check format, style and types
	@scripts/packages install build python test lint
	@$(MAKE) python
	clang-format-22 --dry-run -Werror $(call find,$(ROOMS) tests,*.[ch])
	shellcheck .ci/run scripts/* $(call find,$(ROOMS) tests,*.sh)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy --strict $(call find,$(ROOMS),*.py)
	@$(MAKE) $(JOBS) -k $(addprefix tidy/,$(SOURCES) $(TEST_SOURCES))

format: python ## Format the C and Python code
	clang-format-22 -i $(call find,$(ROOMS) tests,*.[ch])
	$(PYTHON) -m ruff format .

clean: ## Remove build/
	rm -rf build

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

programs: $(PROGRAMS)
	@:

python: build/python/installed
	@:

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(CC) $(COMPILE) $(CODE) -MMD -MP -c $< -o $@

$(BUILD)/libmillrace.a: $(call objects,$(filter-out %/main.c,$(SOURCES)))
$(BUILD)/libtests.a: $(call objects,$(filter-out %_test.c %_main.c tests/fuzz/%,$(TEST_SOURCES)))
$(BUILD)/libmillrace.a $(BUILD)/libtests.a:
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/millraced: $(BUILD)/obj/control/main.o $(BUILD)/libmillrace.a
$(BUILD)/millrace: $(BUILD)/obj/tools/main.o $(BUILD)/libmillrace.a
$(PROGRAMS):
	@echo "link $@"
	@$(CC) $(CODE) $^ $(LINK) -o $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/libtests.a $(BUILD)/libmillrace.a
	@mkdir -p $(@D)
	@echo "link $@"
	@$(CC) $(CODE) $(test_link.$(CC)) $^ $(LINK) -lcmocka -o $@

ifeq ($(FLAVOUR),fuzz)
include tests/fuzz/rules.mk
endif

tidy/%:
	@echo "clang-tidy $*"
	@clang-tidy-22 --quiet $* -- $(COMPILE) -fno-caret-diagnostics

# uv finds the Python that .python-version names, or fetches it.
build/python/installed: tests/requirements.txt .python-version
	/usr/bin/python3 -m venv build/uv
	build/uv/bin/pip install --quiet uv==0.14.1
	build/uv/bin/uv venv --quiet --clear --no-cache $(@D)
	build/uv/bin/uv pip install --quiet --no-cache --python $(PYTHON) --only-binary :all: -r $<
	touch $@

# Apache Kafka: the peer in benchmarks, and the client and tools in conformance tests.
build/kafka/libs: tests/conformance/pom.xml
	rm -rf $@
	mvn --quiet --batch-mode -f $< dependency:copy-dependencies -DoutputDirectory=$(abspath $@).new
	mv $@.new $@

# The other client libraries of the conformance tests, with all that they download.
CLIENTS := tests/conformance/clients
clients: build/clients/sarama build/clients/kafkajs/node_modules

build/clients/sarama: $(CLIENTS)/member.go $(CLIENTS)/go.mod $(CLIENTS)/go.sum
	cd $(CLIENTS) && CGO_ENABLED=0 GOPATH=$(abspath $(@D))/go GOCACHE=$(abspath $(@D))/go/cache \
		go build -modcacherw -buildvcs=false -o $(abspath $@)

build/clients/kafkajs/node_modules: $(CLIENTS)/package.json $(CLIENTS)/package-lock.json
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --cache cache --ignore-scripts --no-audit --no-fund --no-update-notifier
	touch $@

-include $(patsubst %.o,%.d,$(call objects,$(SOURCES) $(TEST_SOURCES)))
