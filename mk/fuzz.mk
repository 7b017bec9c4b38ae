# SPDX-License-Identifier: GPL-2.0-or-later
#
# The libFuzzer targets, on a third build of the libraries. tests/fuzz/run runs them.

FUZZ := build/fuzz
FUZZ_FLAGS := $(SANITIZER_FLAGS) -fsanitize=fuzzer-no-link -w

SOURCES_fuzz_support := $(wildcard tests/fuzz/support/*.c)
FUZZERS := $(patsubst tests/fuzz/%.c,$(FUZZ)/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_ARCHIVES := $(filter-out %/libctl.a %/libmodule.a,$(call archives_in,$(FUZZ)))

$(FUZZ)/%: override CC := clang
$(eval $(call variant,$(FUZZ),$(FUZZ_FLAGS)))

$(FUZZERS): DRIVER := -fsanitize=fuzzer
$(FUZZERS) $(FUZZ)/convert: $(FUZZ)/%: $(FUZZ)/obj/tests/fuzz/%.o \
		$(call objects_of,$(FUZZ),fuzz_support) $(FUZZ_ARCHIVES)
	$(call show,LD,$@)$(LINK) $(FUZZ_FLAGS) $(DRIVER) -o $@ $(filter %.o,$^) \
		$(FUZZ_ARCHIVES) $(LIBS)

$(FUZZ)/fuzz_records: $(FUZZ)/obj/tests/unit/support/fake_trace.o

.PHONY: fuzzers
fuzzers: $(FUZZERS) $(FUZZ)/convert

-include $(wildcard $(FUZZ)/obj/tests/*/*.d $(FUZZ)/obj/tests/*/support/*.d)
