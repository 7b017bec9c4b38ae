# SPDX-License-Identifier: GPL-2.0-or-later
#
# The tools that make and handle programs. To cross-build, give CROSS_COMPILE=TRIPLET- and, unless
# the libraries are installed beside the host's, SYSROOT=FOLDER.

OBJCOPY := $(CROSS_COMPILE)objcopy
STRIP := $(CROSS_COMPILE)strip
PKG_CONFIG ?= pkg-config

ifneq ($(CROSS_COMPILE),)
TRIPLET := $(CROSS_COMPILE:%-=%)
SYSROOT_FLAGS := $(addprefix --sysroot=,$(SYSROOT))
CC := $(CROSS_COMPILE)gcc $(SYSROOT_FLAGS)
CXX := $(CROSS_COMPILE)g++ $(SYSROOT_FLAGS)
AR := $(CROSS_COMPILE)ar
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config
endif
