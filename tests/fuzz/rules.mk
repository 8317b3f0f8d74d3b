# The libFuzzer targets, which the Makefile includes with FLAVOUR=fuzz.

TARGETS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
SECONDS ?= 600

CC := clang-22
AR := ar
flags.fuzz := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize-recover=all -DMILLRACE_SANITIZED

# These checks, of what ASan sees too, are most of the time that the inlined codec takes to compile.
$(call objects,common/wire/apis.c): flags.fuzz += \
	-fno-sanitize=null,alignment,object-size,pointer-overflow,bool

.PHONY: fuzzers
fuzzers: $(addprefix fuzz/,$(TARGETS))

fuzz/%: $(BUILD)/%_fuzz
	@tests/fuzz/run.sh $< $(SECONDS)

$(BUILD)/requests_fuzz: $(call objects,tests/fuzz/messages.c \
	$(addprefix tests/unit/common/wire/,frames.c reflection.c))
$(BUILD)/tcp_fuzz: $(call objects,$(addprefix tests/sim/,script.c sim.c sim_user.c))

$(BUILD)/libbroker.a: $(call objects,$(filter-out %/main.c tools/% perf/%,$(SOURCES)))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/%_fuzz: $(call objects,tests/fuzz/%_fuzz.c tests/fuzz/fuzz.c \
		tests/unit/storage/packing.c) $(BUILD)/libbroker.a
	@echo "link $@"
	@$(CC) $(CODE) -fsanitize=fuzzer $(filter %.o,$^) $(filter %.a,$^) $(LINK) -lcmocka -o $@
