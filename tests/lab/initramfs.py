# SPDX-License-Identifier: GPL-2.0-or-later
"""The initramfs: boot/init, Debian's static busybox, and the modules that mount the root disk."""

import os
import shutil
from pathlib import Path

from . import cache
from .debian import Archive
from .host import run
from .kernel import Kernel

INIT = Path(__file__).with_name("boot") / "init"
ROOT_DISK_DRIVERS = ("nvme", "ext4")


def _root_disk_modules(kernel: Kernel) -> list[Path]:
    """In the order of their insertion. Most of the lab's kernels have them built in."""
    built_in = (kernel.modules / "modules.builtin").read_text()
    if all(f"/{driver}.ko\n" in built_in for driver in ROOT_DISK_DRIVERS):
        return []
    if not (kernel.modules / "modules.dep").exists():
        run("depmod", "--basedir", kernel.folder, kernel.release)
    steps = run("modprobe", "--config", os.devnull, "--dirname", kernel.folder, "--set-version",
                kernel.release, "--show-depends", "--all", *ROOT_DISK_DRIVERS).splitlines()
    return [Path(step.removeprefix("insmod ").strip()) for step in dict.fromkeys(steps)
            if step.startswith("insmod ")]


def get_initramfs(kernel: Kernel) -> Path:
    architecture, modules = kernel.architecture, _root_disk_modules(kernel)

    def pack(folder: Path) -> None:
        shutil.copy(INIT, folder)
        if architecture.is_foreign:
            Archive(architecture).unpack(["busybox-static"], folder)
        run("cp", folder / "bin/busybox" if architecture.is_foreign else "/bin/busybox", folder)
        (folder / "modules").mkdir()
        for number, module in enumerate(modules):
            shutil.copy(module, folder / f"modules/{number:02}-{module.name}")
        run("sh", "-c", "find busybox init modules | cpio --create --format=newc --owner=0:0 "
            ">initramfs", cwd=folder)

    recipe = INIT.read_text() + "".join(f"{path} {path.stat().st_mtime_ns}" for path in modules)
    name = f"{architecture.qualify('initramfs')}/{cache.digest(recipe)}"
    return cache.entry(name, "packing the initramfs", pack) / "initramfs"
