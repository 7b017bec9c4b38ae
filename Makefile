# SPDX-License-Identifier: GPL-2.0-or-later
#
# Sources are found by wildcard, so adding a file needs no change here. All output goes to build/.

VERSION := 0.2.0

PREFIX  ?= /usr/local
BINDIR  := $(PREFIX)/bin
LIBDIR  := $(PREFIX)/lib/tracectl
DATADIR := $(PREFIX)/share/tracectl
MANDIR  := $(PREFIX)/share/man

# Where the programs are built. tests/vm builds its own copy, with PREFIX=/usr, in build/guest.
OUT := build

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

# V=1 shows whole commands.
ifeq ($(V),1)
show =
else
show = @printf '  %-8s %s\n' '$(1)' '$(2)';
endif

# $(call find_files,FOLDERS,PATTERN): the matching files at any depth, in a fixed order.
find_files = $(sort $(if $(wildcard $(1)),$(shell find $(wildcard $(1)) -type f -name '$(2)')))

# $(call remember,TEXT): a recipe that rewrites its target only when TEXT has changed.
remember = @mkdir -p $(@D); echo '$(subst ','\'',$(1))' >$@.$$$$; \
	if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

include mk/toolchain.mk
include mk/deps.mk mk/programs.mk mk/module.mk mk/install.mk mk/packages.mk mk/fixtures.mk \
	mk/fuzz.mk mk/lint.mk mk/test.mk

.PHONY: clean FORCE
clean:
	rm -rf build

# The generated files are committed, so that the tapset works in place.
.PHONY: syscall-tapset tapset-reference
syscall-tapset:
	python3 -B -m translator.syscalls.generate

tapset-reference:
	translator/reference/generate.py translator/tapset docs/tapset
