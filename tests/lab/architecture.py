# SPDX-License-Identifier: GPL-2.0-or-later
"""The architectures that a guest can have. The host is x86-64."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str
    debian: str
    triplet: str
    kbuild: str
    kernel_image: str

    @property
    def is_foreign(self) -> bool:
        return self != X86_64

    @property
    def kbuild_variables(self) -> tuple[str, ...]:
        return (f"ARCH={self.kbuild}", f"CROSS_COMPILE={self.triplet}-") if self.is_foreign else ()

    def qualify(self, name: str) -> str:
        """The name of this architecture's copy of a folder."""
        return f"{name}-{self.name}" if self.is_foreign else name


X86_64 = Architecture("x86_64", "amd64", "x86_64-linux-gnu", "x86", "arch/x86/boot/bzImage")
ARM64 = Architecture("arm64", "arm64", "aarch64-linux-gnu", "arm64", "arch/arm64/boot/Image")
ARCHITECTURES = {architecture.name: architecture for architecture in (X86_64, ARM64)}
