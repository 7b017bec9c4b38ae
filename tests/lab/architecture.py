# SPDX-License-Identifier: GPL-2.0-or-later
"""The architectures that a guest can have. The host is x86-64."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str
    debian: str
    triplet: str

    @property
    def is_foreign(self) -> bool:
        return self != X86_64

    def qualify(self, name: str) -> str:
        """The name of this architecture's copy of a folder."""
        return f"{name}-{self.name}" if self.is_foreign else name


X86_64 = Architecture("x86_64", "amd64", "x86_64-linux-gnu")
ARM64 = Architecture("arm64", "arm64", "aarch64-linux-gnu")
ARCHITECTURES = {architecture.name: architecture for architecture in (X86_64, ARM64)}
