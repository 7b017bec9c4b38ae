# SPDX-License-Identifier: GPL-2.0-or-later
#
# Debian packages, in $(DEB_OUT). docs/install.md describes them.

DEB_OUT := build/deb

# The packages are built in another folder, so the paths that they are given must be absolute.
BUILD_DEBS = KDIR=$(abspath $(KDIR)) MODULE_SIGN_KEY=$(abspath $(MODULE_SIGN_KEY)) \
	MODULE_SIGN_CERT=$(abspath $(MODULE_SIGN_CERT)) \
	mk/build-packages $(DEB_OUT) $(VERSION) '$(KERNEL_RELEASE)'

.PHONY: deb deb-module deb-deps
deb: deb-deps $(if $(filter file,$(origin KDIR)),,kernel-headers)
	@$(BUILD_DEBS)
ifeq ($(KERNEL_RELEASE),)
	@echo "No prebuilt module was packaged: there are no kernel headers in $(KDIR)." >&2
	@echo "Name a kernel's headers with 'make deb-module KDIR=FOLDER'." >&2
endif

deb-module: deb-deps kernel-headers
	@$(BUILD_DEBS) --build-profiles=pkg.tracectl.module-only

deb-deps:
	@mk/install-packages $(BUILD_PACKAGES) $(DEB_PACKAGES)
