# SPDX-License-Identifier: GPL-2.0-or-later
#
# The Debian 12 packages that the project needs.

BUILD_PACKAGES := gcc make libc6-dev pkgconf libnl-genl-3-dev libdw-dev libelf-dev \
	libdebuginfod-dev libsystemd-dev libjson-c-dev liblzma-dev libiberty-dev \
	libgcrypt20-dev libzstd-dev $(if $(ZYDIS),,libzydis-dev) libseccomp-dev
TEST_PACKAGES := libcmocka-dev clang g++ gdb binutils elfutils systemtap-sdt-dev
# For fixtures: each linker, language and debug format that a traced program may come from.
TEST_PACKAGES += lld llvm mold dwz rustc golang-go libc6-dev-i386 lib32gcc-12-dev musl-tools
TEST_PACKAGES += python3-pytest valgrind bash-completion libclang-rt-dev
LINT_PACKAGES := clang-format clang-tidy shellcheck flake8 mypy sparse
GUEST_PACKAGES := python3 qemu-system-x86 mmdebstrap debian-archive-keyring e2fsprogs \
	busybox-static cpio kmod xz-utils zstd fakeroot uidmap
ARM64_PACKAGES := qemu-system-arm gcc-aarch64-linux-gnu g++-aarch64-linux-gnu
# For what gdb reads in arm64 programs.
TEST_PACKAGES += gdb-multiarch qemu-user
# The numbers of the system calls of 32-bit Arm programs.
TEST_PACKAGES += linux-libc-dev-armhf-cross
DEB_PACKAGES := build-essential debhelper dh-sequence-dkms
RPM_PACKAGES := rpm elfutils
# What only the stages of `make test-full` need.
FULL_PACKAGES := $(DEB_PACKAGES) $(RPM_PACKAGES) lintian rpmlint
KERNEL_BUILD_PACKAGES := bc bison flex libssl-dev openssl pahole

DEBIAN_PACKAGES := $(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES) $(GUEST_PACKAGES) \
	$(ARM64_PACKAGES) $(KERNEL_BUILD_PACKAGES)

.PHONY: deps full-deps build-deps demo-deps
build-deps:
	@mk/install-packages $(BUILD_PACKAGES) kmod

demo-deps:
	@mk/install-packages $(BUILD_PACKAGES) $(GUEST_PACKAGES)

.PHONY: print-build-packages print-sysroot-packages
print-build-packages:
	@echo $(BUILD_PACKAGES)

print-sysroot-packages:
	@echo $(filter lib%-dev,$(BUILD_PACKAGES)) systemtap-sdt-dev libstd-rust-dev

deps:
	@mk/install-packages $(DEBIAN_PACKAGES)

full-deps:
	@mk/install-packages $(DEBIAN_PACKAGES) $(FULL_PACKAGES)
