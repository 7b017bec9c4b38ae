# SPDX-License-Identifier: GPL-2.0-or-later
#
# User-space libraries, programs and unit tests: plain in $(OUT), with sanitizers in $(ASAN).

ASAN := build/asan

PACKAGES := libnl-genl-3.0 libdw libelf libdebuginfod libsystemd json-c liblzma libzstd libgcrypt \
	libseccomp

# Deferred until first use, since `make deps` may have to install the packages first.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))))$(PACKAGE_CFLAGS)
PACKAGE_LIBS = $(eval PACKAGE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)))$(PACKAGE_LIBS)

# Where no Zydis 4 is packaged, ZYDIS names its source, with that of Zycore in dependencies/zycore.
ifeq ($(ZYDIS),)
ZYDIS_LIBS := -lZydis
else
ZYDIS_FLAGS := -DZYDIS_STATIC_BUILD -DZYCORE_STATIC_BUILD -DZYDIS_DISABLE_ENCODER \
	-DZYDIS_DISABLE_FORMATTER -isystem $(ZYDIS)/include -isystem $(ZYDIS)/dependencies/zycore/include
ZYDIS_PARTS := Decoder DecoderData Register SharedData
endif

CFLAGS ?= -O2 -g
WERROR ?= -Werror

LANGUAGE_FLAGS = -std=gnu11 -D_GNU_SOURCE -I. $(PACKAGE_CFLAGS) $(ZYDIS_FLAGS)
WARNING_FLAGS := -Wall -Wextra -Wno-unused-parameter -Wformat-security $(WERROR)
PATH_FLAGS := -DTRACECTL_VERSION='"$(VERSION)"' -DTRACECTL_DATADIR='"$(DATADIR)"' \
	-DTRACECTL_LIBDIR='"$(LIBDIR)"'
# A distribution's flags may ask for a higher level.
FORTIFY_FLAGS := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-D_FORTIFY_SOURCE=2)
HARDENING_FLAGS := $(FORTIFY_FLAGS) -fstack-protector-strong -fstack-clash-protection
SANITIZER_FLAGS := -O1 -fno-omit-frame-pointer -fsanitize=address,undefined \
	-fno-sanitize-recover=all

COMPILE = $(CC) $(LANGUAGE_FLAGS) $(PATH_FLAGS) $(WARNING_FLAGS) -fPIE $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) -pie -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)
LIBS = $(PACKAGE_LIBS) -liberty $(ZYDIS_LIBS) -lm -ldl -pthread $(LDLIBS)

# In link order: a library may use only those after it.
LIBRARIES := ctl config dump output symbolizer module translator runtime base
SOURCES_ctl := $(filter-out ctl/main.c,$(call find_files,ctl,*.c))
$(foreach folder,$(wildcard lib/*),$(eval SOURCES_$(notdir $(folder)) := $(wildcard $(folder)/*.c)))
SOURCES_translator := $(call find_files,translator,*.c)
SOURCES_runtime := $(call find_files,runtime,*.c)
SOURCES_base := $(wildcard base/*.c)

SOURCES_tracectld := $(call find_files,daemon,*.c)
SOURCES_tracectl := ctl/main.c
# The other names of tracectl.
COMPAT_NAMES := stap staprun stap-merge
PROGRAMS := tracectld tracectl $(COMPAT_NAMES)

SOURCES_unit := $(wildcard tests/unit/*/test_*.c)
SOURCES_rig := $(wildcard tests/unit/daemon_rig/*.c)
SOURCES_support := $(wildcard tests/unit/support/*.c)
UNIT_TESTS := $(SOURCES_unit:tests/unit/%.c=$(ASAN)/tests/%)

USER_SOURCES := $(foreach part,$(LIBRARIES) tracectld tracectl unit support rig,$(SOURCES_$(part)))

objects_of = $(SOURCES_$(2):%.c=$(1)/obj/%.o)
archives_in = $(LIBRARIES:%=$(1)/lib/lib%.a)

# $(call variant,FOLDER,FLAGS): the rules for one build of everything.
define variant
# Any change of compiler, flags or PREFIX rebuilds the objects.
$(1)/obj/flags: FORCE
	$$(call remember,$$(COMPILE) $(2) $$(LINK) $$(LIBS))

# Lets a removed source file leave the archives and programs.
$(1)/obj/sources: FORCE
	$$(call remember,$$(USER_SOURCES))

$(1)/obj/%.o: %.c $(1)/obj/flags
	@mkdir -p $$(@D)
	$$(call show,CC,$$@)$$(COMPILE) $(2) -MMD -MP -c -o $$@ $$<

$(1)/lib/libtranslator.a: $(ZYDIS_PARTS:%=$(1)/obj/zydis/%.o)
$(1)/obj/zydis/%.o: $(ZYDIS)/src/%.c $(1)/obj/flags
	@mkdir -p $$(@D)
	$$(call show,CC,$$@)$$(COMPILE) $(2) -w -I$(ZYDIS)/src -c -o $$@ $$<

$(foreach name,$(LIBRARIES),$(eval $(1)/lib/lib$(name).a: $(call objects_of,$(1),$(name))))
$(call archives_in,$(1)): $(1)/obj/sources
	@mkdir -p $$(@D)
	@rm -f $$@
	$$(call show,AR,$$@)$$(AR) qcs $$@ $$(filter %.o,$$^)

# It takes these in with .incbin, which the compiler's list of dependencies leaves out.
$(1)/obj/translator/companion/companion.o: kmod/package-name kmod/run-kbuild \
	$(wildcard translator/companion/kbuild/*)

$(1)/tracectld: $(call objects_of,$(1),tracectld) $(call archives_in,$(1))
$(1)/tracectl: $(call objects_of,$(1),tracectl) $(call archives_in,$(1))
$(1)/tracectld $(1)/tracectl:
	$$(call show,LD,$$@)$$(LINK) $(2) -o $$@ $$^ $$(LIBS)

$(addprefix $(1)/,$(COMPAT_NAMES)): | $(1)/tracectl
	@ln -sf tracectl $$@

-include $(wildcard $(USER_SOURCES:%.c=$(1)/obj/%.d))
endef

$(eval $(call variant,$(OUT),$(HARDENING_FLAGS)))
$(eval $(call variant,$(ASAN),$(SANITIZER_FLAGS)))

$(UNIT_TESTS): $(ASAN)/tests/%: $(ASAN)/obj/tests/unit/%.o $(call objects_of,$(ASAN),support) \
		$(call archives_in,$(ASAN))
	@mkdir -p $(@D)
	$(call show,LD,$@)$(LINK) $(SANITIZER_FLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) -lcmocka $(LIBS)

# The daemon's state machines, on the fakes of tests/unit/daemon_rig.
SOURCES_rigged := daemon/worker/sandbox.c daemon/bus/reply.c \
	$(filter-out %/kill_switch.c %/unit_events.c, \
	$(wildcard $(foreach folder,host objects trace translation sites lifecycle reconcile, \
		daemon/$(folder)/*.c)))
DAEMON_TESTS := $(filter $(ASAN)/tests/daemon/%,$(UNIT_TESTS))
$(DAEMON_TESTS): $(call objects_of,$(ASAN),rigged) $(call objects_of,$(ASAN),rig)
$(DAEMON_TESTS): private LDLIBS += -Wl,--wrap=host_open,--wrap=host_watch_folders,--wrap=mounts_source_new

.PHONY: all asan
all: $(call archives_in,$(OUT)) $(PROGRAMS:%=$(OUT)/%)
asan: $(call archives_in,$(ASAN)) $(PROGRAMS:%=$(ASAN)/%) $(UNIT_TESTS)
