# SPDX-License-Identifier: GPL-2.0-or-later
"""Secure Boot, through OVMF with Microsoft's keys, shim and GRUB."""

import re
import shlex
import shutil
import socket
from collections import deque
from pathlib import Path

from . import cache
from .debian import Archive

PACKAGES = ["ovmf", "shim-signed", "shim-helpers-amd64-signed", "grub-efi-amd64-signed"]
LOADERS = {"BOOTX64.EFI": "usr/lib/shim/shimx64.efi.signed",
           "mmx64.efi": "usr/lib/shim/mmx64.efi.signed",
           "grubx64.efi": "usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed"}
# What the guest is to give to `mokutil --import`.
PASSWORD = "lab"
# Each screen of shim's MokManager, and the keys that lead towards enrolling.
ENROLMENT = (("Press any key to perform MOK management", ["spc"]),
             ("Enroll MOK", ["down", "ret"]),
             ("View key 0", ["down", "ret"]),
             (r"Enroll the key\(s\)\?.*Yes", ["down", "ret"]),
             ("Password", [*PASSWORD, "ret"]),
             ("Reboot", ["ret"]))


def _unpacked() -> Path:
    return cache.entry("secure-boot", "fetching OVMF, shim and GRUB",
                       lambda folder: Archive().unpack(PACKAGES, folder), " ".join(PACKAGES))


def firmware() -> tuple[Path, Path]:
    """Its code, and its variables as they come from the factory."""
    folder = _unpacked() / "usr/share/OVMF"
    return folder / "OVMF_CODE_4M.secboot.fd", folder / "OVMF_VARS_4M.ms.fd"


def write_system_partition(folder: Path, kernel: Path, initramfs: Path, arguments: str) -> None:
    for name in ("EFI/BOOT", "EFI/debian"):
        (folder / name).mkdir(parents=True)
    for name, source in LOADERS.items():
        shutil.copy(_unpacked() / source, folder / "EFI/BOOT" / name)
    shutil.copy(kernel, folder / "vmlinuz")
    shutil.copy(initramfs, folder / "initrd")
    (folder / "EFI/debian/grub.cfg").write_text(
        f"linux /vmlinuz {shlex.join(arguments.split())}\ninitrd /initrd\nboot\n")


class Operator:
    """Sits at the console, and agrees to enrol a key when MokManager offers that."""

    def __init__(self, console: Path, monitor: socket.socket) -> None:
        self._console, self._monitor = console, monitor
        self._screens = deque(ENROLMENT)
        self._answered = 0  # bytes of the console

    def look(self) -> None:
        if not self._screens:
            return
        pattern, keys = self._screens[0]
        shown = self._console.read_bytes()
        if re.search(pattern.encode(), shown[self._answered:], re.DOTALL):
            self._answered = len(shown)
            self._screens.popleft()
            self._monitor.sendall("".join(f"sendkey {key}\n" for key in keys).encode())
