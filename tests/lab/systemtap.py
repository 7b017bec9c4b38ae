# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian 13's SystemTap, as the reference. It compiles on the host, for the guests' Linux 6.1.

Only a guest ever loads its modules: the host is never told where staprun is.
"""

import functools
import os
import shutil
import sys
from pathlib import Path

from . import cache, disk
from .debian import NEXT_SUITE, Archive
from .host import LabError, run, say
from .kernel import Kernel
from .kernels import get_kernel

LIBRARIES = "usr/lib/x86_64-linux-gnu"
# Where a guest has SystemTap's disk.
MOUNT_POINT = Path("/opt/systemtap")
# A module holds the paths of the programs that it probes, so host and guest must agree on them.
SHARE = "/mnt"
GUEST_SETUP = (f"mkdir {MOUNT_POINT} && mount -o ro LABEL=systemtap {MOUNT_POINT} && "
               f"PATH=$PATH:{MOUNT_POINT} && {{ [ ! -d /share ] || mount --bind /share {SHARE}; }}")
ENTER = f'mount --bind "$1" /usr/lib/debug && mount --bind "$2" {SHARE} && shift 2 && exec "$@"'


def _loading(root: Path, program: str) -> list[str]:
    """Debian 13's programs do not run on Debian 12's C library."""
    return [f"{root}/{LIBRARIES}/ld-linux-x86-64.so.2", "--library-path", f"{root}/{LIBRARIES}",
            f"{root}/{program}"]


def _add_launchers(root: Path) -> None:
    """staprun and stapio run each other."""
    for name, program in (("staprun", "usr/bin/staprun"), ("stapio", "usr/lib/systemtap/stapio")):
        launcher = root / name
        launcher.write_text(f"#!/bin/sh\nexport SYSTEMTAP_STAPRUN={MOUNT_POINT}/staprun "
                            f"SYSTEMTAP_STAPIO={MOUNT_POINT}/stapio\n"
                            f'exec {" ".join(_loading(MOUNT_POINT, program))} "$@"\n')
        launcher.chmod(0o755)


def _link_build_tree(kernel: Kernel, tree: Path) -> None:
    """With -r, stap looks for the headers, vmlinux and the modules in one folder."""
    tree.mkdir()
    for path in kernel.headers.iterdir():
        (tree / path.name).symlink_to(path)
    (tree / "vmlinux").symlink_to(kernel.debuginfo / f"boot/vmlinux-{kernel.release}")
    (tree / "kernel").symlink_to(kernel.debuginfo / f"lib/modules/{kernel.release}/kernel")
    (tree / "source").symlink_to(next(kernel.folder.glob("usr/src/linux-headers-*-common")))


def _copy_symbol_table(kernel: Kernel, debug: Path) -> None:
    """stap takes the kernel's version from its headers, where Debian leaves the upstream one."""
    version = (kernel.headers / "include/config/kernel.release").read_text().strip()
    (debug / "boot").mkdir(parents=True)
    shutil.copy(kernel.debuginfo / f"boot/System.map-{kernel.release}",
                debug / f"boot/System.map-{version}")


@functools.cache
def _folder() -> Path:
    def fill(folder: Path) -> None:
        root = folder / "root"
        Archive(suite=NEXT_SUITE).unpack_system(["systemtap"], root)
        _add_launchers(root)
        disk.from_folder(root, folder / "root.img")
        run("e2label", folder / "root.img", "systemtap")
        _link_build_tree(kernel, folder / "build")
        _copy_symbol_table(kernel, folder / "debug")

    kernel = get_kernel("6.1")
    return cache.entry("systemtap", "fetching SystemTap", fill, recipe=kernel.release)


def get_disk() -> Path:
    return _folder() / "root.img"


def command(share: Path = Path(SHARE)) -> list[str]:
    """The words that run stap, which sees share at SHARE."""
    folder = _folder()
    data = folder / "root/usr/share/systemtap"
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", ENTER, "sh",
            str(folder / "debug"), str(share.resolve()),
            "env", f"SYSTEMTAP_RUNTIME={data}/runtime", f"SYSTEMTAP_TAPSET={data}/tapset",
            f"SYSTEMTAP_DIR={folder}/cache", "SYSTEMTAP_STAPRUN=/bin/false", "LC_ALL=C",
            *_loading(folder / "root", "usr/bin/stap"), "-r", str(folder / "build")]


def compile_script(script: Path, *arguments: str) -> Path:
    """Make NAME.ko beside NAME.stp, in a folder that a guest will share."""
    def fill(folder: Path) -> None:
        run(*command(script.parent), "-p4", "-m", script.stem, str(script), *arguments, cwd=folder)

    module = script.with_suffix(".ko")
    text = script.read_text(errors="surrogateescape")
    if SHARE in text + " ".join(arguments):
        fill(script.parent)  # It depends on programs that may have changed.
    else:
        name = f"{script.stem}-{cache.digest(repr((text, arguments)))}"
        folder = cache.entry(f"{_folder().name}/modules/{name}",
                             f"compiling {script.name} with SystemTap", fill)
        shutil.copy(folder / module.name, module)
    return module


def main() -> None:
    """Run stap with our arguments. It sees the current folder at SHARE."""
    try:
        os.execvp("unshare", [*command(Path.cwd()), *sys.argv[1:]])
    except LabError as error:
        say(str(error))
        sys.exit(1)
