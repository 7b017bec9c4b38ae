# SPDX-License-Identifier: GPL-2.0-or-later
#
# Linters. Their output, and the stamps that let clang-tidy skip unchanged files, go to build/lint.

C_FOLDERS := base runtime uapi kmod translator lib daemon ctl tests
C_SOURCES = $(call find_files,$(C_FOLDERS),*.c)
C_HEADERS = $(call find_files,$(C_FOLDERS),*.h)

# $(call scripts_for,INTERPRETERS): the executables whose first line names one of them.
scripts_for = $(shell find .ci kmod mk rpm tests translator/companion $(wildcard units) -type f -perm -u+x \
	-exec awk '/^$(HASH)!.*[\/ ]($(1))$$/ { print FILENAME } { nextfile }' {} +)
HASH := \#

.PHONY: format lint lint-layers lint-format lint-tidy lint-shell lint-python lint-module
format:
	@clang-format -i $(C_SOURCES) $(C_HEADERS)

lint: lint-layers lint-format lint-tidy lint-shell lint-python lint-module

lint-layers:
	@mk/check-layers

lint-format:
	@clang-format --dry-run --Werror $(C_SOURCES) $(C_HEADERS)

# Kernel code needs kbuild's flags, so lint-module runs clang-tidy on it.
TIDY_STAMPS := $(patsubst %.c,build/lint/%.tidy, \
	$(filter-out kmod/% $(addsuffix /%,$(FIXTURE_MODULES)),$(C_SOURCES)))

lint-tidy: $(TIDY_STAMPS)

build/lint/%.tidy: %.c .clang-tidy
	@mkdir -p $(@D)
	$(call show,TIDY,$<)mk/tidy $< $(LANGUAGE_FLAGS) $(PATH_FLAGS)
	@$(CC) $(LANGUAGE_FLAGS) $(PATH_FLAGS) -MM -MP -MT $@ -MF $@.d $<
	@touch $@

-include $(wildcard $(TIDY_STAMPS:=.d))

lint-shell:
	@shellcheck $(call scripts_for,sh|bash) $(call find_files,tests,*.sh) units/tracectl.bash

lint-python:
	@/usr/bin/python3 -m flake8 --max-line-length=100 tests $(call scripts_for,python3)
	@/usr/bin/python3 -m mypy --strict --no-error-summary --cache-dir=build/lint/mypy tests/lab \
		tests/stages mk/check-layers

# Against the guest's headers, since the host need have none.
lint-module:
	+@kdir=$$(tests/vm --print-kdir) && $(MAKE) module fixture-modules KDIR="$$kdir" \
		MODULE_OUT=build/lint \
		KBUILD_FLAGS='W=1 KCFLAGS=-Werror C=1 CHECK=$(abspath mk/check-kernel-source)'
