# SPDX-License-Identifier: GPL-2.0-or-later
#
# Debian packages, in $(DEB_OUT), and RPM packages, in $(RPM_OUT). docs/install.md describes them.

DEB_OUT := build/deb
RPM_OUT := build/rpm

# The packages are built in another folder, so the paths that they are given must be absolute.
PACKAGE_PATHS = $(foreach name,KDIR MODULE_SIGN_KEY MODULE_SIGN_CERT ZYDIS, \
	$(name)=$(abspath $($(name))))
BUILD_DEBS = $(PACKAGE_PATHS) mk/build-packages $(DEB_OUT) $(VERSION) '$(KERNEL_RELEASE)'
BUILD_RPMS = $(PACKAGE_PATHS) mk/build-rpms $(RPM_OUT) $(VERSION) '$(KERNEL_RELEASE)'

# Headers that the user has named must be there.
NAMED_HEADERS := $(if $(filter file,$(origin KDIR)),,kernel-headers)

ifeq ($(KERNEL_RELEASE),)
define say_if_no_module
@echo "No prebuilt module was packaged: there are no kernel headers in $(KDIR)." >&2
@echo "Name a kernel's headers with 'make $@-module KDIR=FOLDER'." >&2
endef
endif

.PHONY: deb deb-module deb-deps
deb: deb-deps $(NAMED_HEADERS)
	@$(BUILD_DEBS) $(if $(ZYDIS),--build-profiles=pkg.tracectl.zydis-source)
	$(say_if_no_module)

deb-module: deb-deps kernel-headers
	@$(BUILD_DEBS) --build-profiles=pkg.tracectl.module-only,pkg.tracectl.zydis-source

deb-deps:
	@mk/install-packages $(BUILD_PACKAGES) $(DEB_PACKAGES)

.PHONY: rpm rpm-module rpm-deps
rpm: rpm-deps $(NAMED_HEADERS)
	@$(BUILD_RPMS)
	$(say_if_no_module)

rpm-module: rpm-deps kernel-headers
	@$(BUILD_RPMS) --without programs

# On its own systems, rpmbuild names what is missing.
rpm-deps:
	@[ ! -e /etc/debian_version ] || mk/install-packages $(BUILD_PACKAGES) $(RPM_PACKAGES)
