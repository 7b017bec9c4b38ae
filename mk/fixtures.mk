# SPDX-License-Identifier: GPL-2.0-or-later
#
# Programs and modules that tests trace. They are built on the host: the guest has no compiler.
#
# A file tests/fixtures/NAME.mk may
#   - append files in $(FIXTURE_DIR) to FIXTURES, and give their rules;
#   - append folders that hold a Kbuild file to FIXTURE_MODULES. These are built for the guest's
#     kernel, and installed where modprobe finds them.

FIXTURE_DIR := build/fixtures
FIXTURES :=
FIXTURE_MODULES :=

# Cross-built fixtures are for an arm64 guest. They leave out what only the host's tests use.
FOR_ARM64 := $(findstring aarch64,$(CROSS_COMPILE))
GCC := $(CROSS_COMPILE)gcc
CLANG := clang $(if $(FOR_ARM64),--target=$(TRIPLET) -idirafter $(SYSROOT)/usr/include/$(TRIPLET))

include $(wildcard tests/fixtures/*.mk)

FIXTURE_MODULE_DIR := $(MODULE_OUT)/fixture-modules/$(KERNEL_RELEASE)

$(FIXTURES): | $(FIXTURE_DIR)
$(FIXTURE_DIR):
	@mkdir -p $@

.PHONY: fixtures fixture-modules install-fixture-modules
fixtures: $(FIXTURES) | $(FIXTURE_DIR)

fixture-modules: kernel-headers
ifneq ($(FIXTURE_MODULES),)
	@$(call mirror,$(FIXTURE_MODULE_DIR),$(FIXTURE_MODULES))
	@echo 'obj-m += $(addsuffix /,$(notdir $(FIXTURE_MODULES)))' >$(FIXTURE_MODULE_DIR)/Kbuild
	+@$(KBUILD) M=$(abspath $(FIXTURE_MODULE_DIR)) $(KBUILD_FLAGS) modules
endif

install-fixture-modules: fixture-modules
	$(call install_data,$(patsubst %,$(FIXTURE_MODULE_DIR)/%/*.ko,$(notdir $(FIXTURE_MODULES))),$(MODULEDIR))
