# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's root disk: plain Debian with systemd, and nothing of this tree."""

from pathlib import Path

from . import cache, disk, foreign
from .architecture import X86_64, Architecture
from .debian import MERGE_USR, NEXT_SUITE, OLD_SUITE, SUITE, Archive
from .host import run

SYSTEM = ("systemd", "systemd-sysv", "dbus", "kmod", "procps", "iproute2", "e2fsprogs", "less")
# Also those of the last release, which a test upgrades from.
LIBRARIES = ("libnl-genl-3-200", "libdw1", "libelf1", "libdebuginfod1", "libbpf1", "libjson-c5",
             "liblzma5", "libinih1", "libzydis4.0")
# What the other releases have in their place.
OTHER_NAMES = {
    OLD_SUITE: {"libbpf1": "", "libzydis4.0": ""},
    NEXT_SUITE: {"libdw1": "libdw1t64", "libelf1": "libelf1t64",
                 "libdebuginfod1": "libdebuginfod1t64", "libzydis4.0": "libzydis4.1"},
}
TEST_TOOLS = ("debuginfod", "elfutils", "gdb", "strace", "python3", "python3-pytest")

CUSTOMIZE = ('chroot "$1" useradd --create-home --shell /bin/bash tester'
             ' && echo guest >"$1/etc/hostname" && : >"$1/etc/resolv.conf"')


def get_root(extra_packages: list[str], architecture: Architecture = X86_64,
             suite: str = SUITE) -> Path:
    """Return the disk image; each set of extra packages has its own."""
    libraries = filter(None, (OTHER_NAMES.get(suite, {}).get(name, name) for name in LIBRARIES))
    no_longer_implied = ["passwd", "libgcrypt20"] if suite == NEXT_SUITE else []
    packages = ",".join(sorted({*SYSTEM, *no_longer_implied, *libraries, *TEST_TOOLS,
                                *extra_packages}))
    if architecture.is_foreign:
        return foreign.get_root(packages.split(","), architecture)

    def bootstrap(folder: Path) -> None:
        tar = folder / "root.tar"
        run("mmdebstrap", "--variant=apt", f"--include={packages}",
            *([f"--setup-hook={MERGE_USR}"] if suite == OLD_SUITE else []),
            f"--customize-hook={CUSTOMIZE}", suite, tar, *Archive(suite=suite).sources)
        disk.from_tar(tar, folder / "root.img")
        tar.unlink()

    name = f"roots/{cache.digest(packages + CUSTOMIZE)}"
    return cache.entry(name, "installing Debian for the guest", bootstrap) / "root.img"
