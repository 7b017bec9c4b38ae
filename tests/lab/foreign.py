# SPDX-License-Identifier: GPL-2.0-or-later
"""Systems that the host cannot install: of another architecture, or of another Debian release.

Their packages are only unpacked, so the host needs no emulator for foreign programs.
"""

import os
import shutil
from pathlib import Path

from . import cache, disk
from .architecture import Architecture
from .debian import NEXT_SUITE, OLD_SUITE, Archive
from .host import TREE, run

CONFIGURE = Path(__file__).with_name("boot") / "configure"
KBUILD_PACKAGES = {
    OLD_SUITE: ("gcc-10", "libelf1"),
    NEXT_SUITE: ("gcc-14", "gcc-14-aarch64-linux-gnu", "pahole", "libdw1t64", "libssl3t64"),
}


def _unpacked(name: str, activity: str, packages: list[str], architecture: Architecture) -> Path:
    def unpack(folder: Path) -> None:
        Archive(architecture).unpack_system(packages, folder / "root")
        _make_links_relative(folder / "root")

    name = f"{architecture.qualify(name)}/{cache.digest(' '.join(packages))}"
    return cache.entry(name, activity, unpack) / "root"


def _make_links_relative(root: Path) -> None:
    """An absolute link would lead the host's linker to the host's libraries."""
    for link in (root / "usr/lib").rglob("*.so"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))


def get_sysroot(architecture: Architecture) -> Path:
    """The headers and libraries that the programs and fixtures are cross-built against."""
    packages = run("make", "--silent", "print-sysroot-packages", cwd=TREE).split()
    return _unpacked("sysroots", f"fetching libraries for {architecture.name}", packages,
                     architecture)


def get_root(packages: list[str], architecture: Architecture) -> Path:
    """A guest's root disk."""
    def fill(folder: Path) -> None:
        Archive(architecture).unpack_system(["?essential", "mawk", *packages], folder / "root")
        disk.from_folder(folder / "root", folder / "root.img", prepare=CONFIGURE)
        run("rm", "-rf", folder / "root")

    recipe = " ".join(packages) + CONFIGURE.read_text()
    name = f"{architecture.qualify('roots')}/{cache.digest(recipe)}"
    return cache.entry(name, f"unpacking Debian for the {architecture.name} guest",
                       fill) / "root.img"


def _with_usr_of(name: str, activity: str, suite: str, packages: tuple[str, ...]) -> list[str]:
    """The words that run a command with that suite's /usr.

    Debian 13's programs do not run on Debian 12's C library.
    """
    def unpack(folder: Path) -> None:
        Archive(suite=suite).unpack_system(["?essential", "mawk", *packages], folder / "root")
        (folder / "root/usr/bin/awk").symlink_to("mawk")

    usr = cache.entry(f"toolchains/{name}", activity, unpack, " ".join(packages)) / "root/usr"
    return [str(Path(__file__).with_name("with-usr")), str(usr)]


def compiler_prefix(suite: str) -> list[str]:
    """Runs a command with the compiler and tools that the headers of that suite's kernels need."""
    suite = suite.removesuffix("-backports")
    return _with_usr_of(f"kbuild-{suite}", f"fetching the compiler of Debian {suite}", suite,
                        ("make", "binutils", *KBUILD_PACKAGES[suite]))


def builder_prefix(suite: str) -> list[str]:
    """Runs a command with that suite's compiler and libraries for user space."""
    packages = run("make", "--silent", "print-build-packages",
                   *(["ZYDIS=source"] if suite == OLD_SUITE else []), cwd=TREE).split()
    return _with_usr_of(f"user-{suite}", f"fetching the libraries of Debian {suite}", suite,
                        tuple(packages))


def get_zydis_source() -> Path:
    """Debian 12's, for the systems that have no package of it."""
    def unpack(folder: Path) -> None:
        Archive(of_source_packages=True).unpack_upstream("zydis", folder)
        Archive().unpack(["libzycore-dev"], folder)  # only its headers are used
        shutil.rmtree(folder / "dependencies/zycore", ignore_errors=True)
        (folder / "usr").rename(folder / "dependencies/zycore")

    return cache.entry("zydis", "fetching the source of Zydis", unpack)


def emulator_prefix() -> list[str]:
    """Runs a command with Debian 13's QEMU."""
    return _with_usr_of("qemu", "fetching Debian 13's QEMU", NEXT_SUITE,
                        ("qemu-system-x86", "qemu-system-arm"))
