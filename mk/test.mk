# SPDX-License-Identifier: GPL-2.0-or-later
#
# Entry points that work on a fresh machine. docs/testing.md describes them.

.PHONY: test test-full demo bench
test: deps
	@tests/run

test-full: full-deps
	@tests/run --full

demo: demo-deps
	@tests/demo

bench: deps
	@tests/benchmark $(PARTS)

$(OUT)/table-cost: $(OUT)/obj/tests/bench/tables.o $(call archives_in,$(OUT))
	$(call show,LD,$@)$(LINK) -o $@ $^ $(LIBS)

$(OUT)/bench-reader: $(OUT)/obj/tests/bench/reader.o $(OUT)/obj/tests/unit/support/fake_trace.o \
		$(call archives_in,$(OUT))
	$(call show,LD,$@)$(LINK) -o $@ $^ $(LIBS)

# Compares the CFI compiler with libdw on any files; tests/cfi-check runs it on the guest's.
$(OUT)/cfi-compare: $(OUT)/obj/tests/cfi/compare.o $(OUT)/obj/tests/unit/support/cfi_reference.o \
		$(call archives_in,$(OUT))
	$(call show,LD,$@)$(LINK) -o $@ $^ $(LIBS)

# Lists the inlined copies in a kernel's DWARF, for tests/tapset/test_inlining.py.
$(OUT)/inlined-copies: $(OUT)/obj/tests/tapset/inlined_copies.o
	$(call show,LD,$@)$(LINK) -o $@ $^ $(LIBS)

-include $(wildcard $(OUT)/obj/tests/bench/*.d $(OUT)/obj/tests/cfi/*.d $(OUT)/obj/tests/unit/support/*.d)
