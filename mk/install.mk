# SPDX-License-Identifier: GPL-2.0-or-later
#
# Installation under $(DESTDIR)$(PREFIX).

LIBEXECDIR  ?= $(LIBDIR)
UNITDIR     ?= $(PREFIX)/lib/systemd/system
CATALOGDIR  ?= $(PREFIX)/lib/systemd/catalog
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
SOURCEDIR   ?= $(PREFIX)/src/tracectl-$(VERSION)
ROLEDIR     ?= $(PREFIX)/share/ansible/roles
DOCDIR      ?= $(PREFIX)/share/doc/tracectl
MODULEDIR   ?= /lib/modules/$(KERNEL_RELEASE)/extra

UNITS := $(wildcard units/*.service units/*.socket units/*.in)
ROLE := $(call find_files,units/ansible,*.yml)
TAPSET := $(call find_files,translator/tapset,*)

# $(call install_data,FILES,FOLDER)
install_data = $(if $(1),install -D -m 644 -t $(DESTDIR)$(2) $(1))

.PHONY: install install-programs install-data install-module install-module-source uninstall
install: install-programs install-data
ifneq ($(KERNEL_RELEASE),)
install: install-module
else ifeq ($(origin KDIR),file)
install:
	@echo "The kernel module was NOT installed: there are no kernel headers in $(KDIR)." >&2
	@echo "Install $(HEADERS_PACKAGE), then run 'make install-module'." >&2
else
install: kernel-headers
endif

install-programs: all
	install -D -t $(DESTDIR)$(BINDIR) $(OUT)/tracectl
	install -d $(DESTDIR)$(LIBDIR)/compat
	set -e; for name in $(COMPAT_NAMES); do \
		ln -sfr $(DESTDIR)$(BINDIR)/tracectl $(DESTDIR)$(LIBDIR)/compat/$$name; \
	done
	install -D -t $(DESTDIR)$(LIBEXECDIR) $(OUT)/tracectld

install-data:
	$(call show,INSTALL,$(DESTDIR)$(UNITDIR))set -e; for unit in $(UNITS); do \
		sed 's|@LIBEXECDIR@|$(LIBEXECDIR)|g; s|@BINDIR@|$(BINDIR)|g; s|@DATADIR@|$(DATADIR)|g' $$unit | \
			install -D -m 644 /dev/stdin $(DESTDIR)$(UNITDIR)/$$(basename $$unit .in); \
	done
	$(call show,INSTALL,$(DESTDIR)$(SYSUSERSDIR))set -e; for file in $(wildcard units/*.sysusers); do \
		install -D -m 644 $$file $(DESTDIR)$(SYSUSERSDIR)/$$(basename $$file .sysusers).conf; \
	done
	$(call show,INSTALL,$(DESTDIR)$(DATADIR)/tapset)set -e; rm -rf $(DESTDIR)$(DATADIR)/tapset; \
	for file in $(TAPSET:translator/%=%); do \
		install -D -p -m 644 translator/$$file $(DESTDIR)$(DATADIR)/$$file; \
	done
	$(call install_data,README.md CHANGELOG.md $(wildcard docs/*.md),$(DOCDIR))
	$(call install_data,$(wildcard docs/examples/*),$(DOCDIR)/examples)
	$(call install_data,$(wildcard docs/tapset/*),$(DOCDIR)/tapset)
	$(call install_data,$(wildcard units/*.catalog),$(CATALOGDIR))
	install -D -m 644 units/tracectl.bash $(DESTDIR)$(PREFIX)/share/bash-completion/completions/tracectl
	$(call install_data,$(wildcard docs/man/*.1),$(MANDIR)/man1)
	$(call install_data,$(wildcard docs/man/*.5),$(MANDIR)/man5)
	$(call install_data,$(wildcard docs/man/*.8),$(MANDIR)/man8)
	$(call show,INSTALL,$(DESTDIR)$(ROLEDIR))set -e; for file in $(ROLE:units/ansible/%=%); do \
		install -D -m 644 units/ansible/$$file $(DESTDIR)$(ROLEDIR)/$$file; \
	done
	$(call install_data,$(wildcard units/samples/*),$(DATADIR)/samples)

# A signature covers the whole file, so it comes after stripping.
install-module: module
	$(call install_data,$(MODULE),$(MODULEDIR))
ifneq ($(MODULE_STRIP),)
	$(CROSS_COMPILE)strip --strip-debug $(DESTDIR)$(MODULEDIR)/tracectl.ko
endif
ifneq ($(MODULE_SIGN_KEY),)
	$(KDIR)/scripts/sign-file sha256 $(MODULE_SIGN_KEY) $(or $(MODULE_SIGN_CERT),$(MODULE_SIGN_KEY)) \
		$(DESTDIR)$(MODULEDIR)/tracectl.ko
endif
ifeq ($(DESTDIR),)
	depmod $(KERNEL_RELEASE)
endif

# What DKMS builds, with nothing but kbuild.
install-module-source:
	install -d $(DESTDIR)$(SOURCEDIR)
	tar -c --exclude=runtime/user kmod runtime uapi | tar -x --no-same-owner -C $(DESTDIR)$(SOURCEDIR)
	ln -sf kmod/Kbuild $(DESTDIR)$(SOURCEDIR)/Kbuild

# Installs into a scratch folder to learn which files are ours.
uninstall:
	@rm -rf $(OUT)/uninstall
	@$(MAKE) --silent DESTDIR=$(abspath $(OUT))/uninstall install-programs install-data >/dev/null
	find $(OUT)/uninstall ! -type d -printf '$(DESTDIR)/%P\0' | xargs -0 rm -f
	rm -rf $(addprefix $(DESTDIR),$(LIBDIR) $(DATADIR) $(DOCDIR) $(ROLEDIR)/tracectl) $(OUT)/uninstall
ifneq ($(KERNEL_RELEASE),)
	rm -f $(DESTDIR)$(MODULEDIR)/tracectl.ko
	$(if $(DESTDIR),,depmod $(KERNEL_RELEASE))
endif
