# SPDX-License-Identifier: GPL-2.0-or-later
#
# The kernel module. kbuild writes beside its sources, so it is run on a mirror made of symlinks.

KDIR ?= /lib/modules/$(shell uname -r)/build

# The release that the headers in KDIR belong to; empty if there are none.
KERNEL_RELEASE := $(shell sed -n 's/.*UTS_RELEASE "\(.*\)"/\1/p' \
	$(KDIR)/include/generated/utsrelease.h 2>/dev/null)

MODULE_OUT := build
MODULE_DIR := $(MODULE_OUT)/kmod/$(KERNEL_RELEASE)
MODULE := $(MODULE_DIR)/tracectl.ko

# $(call mirror,FOLDER,SOURCES): link the source files into FOLDER and drop links to removed ones.
mirror = mkdir -p $(1) && find $(1) -xtype l -delete && cp -rsf $(abspath $(wildcard $(2))) $(1)/

# Passes on no variable from our own command line: kbuild has its own meanings for several.
KBUILD = MAKE='$(MAKE)' MAKEFLAGS="$${MAKEFLAGS%%-- *}" kmod/run-kbuild $(KDIR) V=$(V)

.PHONY: module kernel-headers
module: kernel-headers
	@$(call mirror,$(MODULE_DIR),kmod runtime uapi)
	@ln -sf kmod/Kbuild $(MODULE_DIR)/Kbuild
	+@$(KBUILD) M=$(abspath $(MODULE_DIR)) $(KBUILD_FLAGS) modules

# Runs one check of kmod/compat/checks again, and shows its command and the compiler's output.
.PHONY: feature-check
feature-check: $(if $(FEATURE),module)
	$(if $(FEATURE),@:,$(error Name a check with FEATURE=NAME: $(FEATURE_CHECKS)))

FEATURE_CHECKS = $(sort $(basename $(notdir $(wildcard kmod/compat/checks/*/*.c))))

HEADERS_PACKAGE = $$(kmod/package-name headers "$$(uname -r)")

kernel-headers:
ifeq ($(KERNEL_RELEASE),)
	@echo "There are no kernel headers in $(KDIR)." >&2
	@echo "Install $(HEADERS_PACKAGE), or name other headers with KDIR=FOLDER." >&2
	@false
else
	@kmod/check-kernel $(KDIR)
endif
