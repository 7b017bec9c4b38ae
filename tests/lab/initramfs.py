# SPDX-License-Identifier: GPL-2.0-or-later
"""The initramfs: boot/init and Debian's static busybox."""

import shutil
from pathlib import Path

from . import cache
from .architecture import Architecture
from .debian import Archive
from .host import run

INIT = Path(__file__).with_name("boot") / "init"


def get_initramfs(architecture: Architecture) -> Path:
    def pack(folder: Path) -> None:
        shutil.copy(INIT, folder)
        if architecture.is_foreign:
            Archive(architecture).unpack(["busybox-static"], folder)
        run("cp", folder / "bin/busybox" if architecture.is_foreign else "/bin/busybox", folder)
        run("sh", "-c", "ls busybox init | cpio --create --format=newc --owner=0:0 >initramfs",
            cwd=folder)

    name = f"{architecture.qualify('initramfs')}/{cache.digest(INIT.read_text())}"
    return cache.entry(name, "packing the initramfs", pack) / "initramfs"
