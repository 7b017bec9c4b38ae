# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernels from source: those that the lab compiles, and trees that someone else has built."""

import re
import shutil
from pathlib import Path

from . import cache
from .architecture import Architecture
from .debian import Archive
from .host import JOBS, LabError, run
from .kernel import Kernel, make_disk

CONFIGS = Path(__file__).with_name("configs")
# The version of Debian's source that each is compiled from.
SOURCES = {"debug": "6.1", "frame-pointer": "6.12"}
# The checkers run on every lock and allocation, and need no checking themselves.
UNCHECKED = tuple(f"{checker}_SANITIZE_{name}.o=n" for checker in ("KASAN", "UBSAN")
                  for name in ("lockdep", "unwind_orc", "kmemleak"))
KASAN_STACKS_PARAMETER = """#include <linux/moduleparam.h>
static bool kasan_stacks;
core_param(kasan_stacks, kasan_stacks, bool, 0644);
"""


def _make_kasan_stacks_optional(source: Path) -> None:
    """KASAN unwinds at each allocation and free, only to say later where an object came from.
    That is much of an emulated guest's time, and Linux 6.1 has no switch for it."""
    path = source / "mm/kasan/common.c"
    text, call = path.read_text(), "stack_trace_save("
    if text.count(call) != 1:
        raise LabError(f"{path} does not call {call}) exactly once")
    path.write_text(KASAN_STACKS_PARAMETER + text.replace(call, f"!kasan_stacks ? 0 : {call}"))


def _get_source(version: str) -> Path:
    def unpack(folder: Path) -> None:
        Archive().unpack([f"linux-source-{version}"], folder)
        tar = (folder / f"usr/src/linux-source-{version}.tar.xz").rename(folder / "source.tar.xz")
        shutil.rmtree(folder / "usr")
        run("tar", "-xf", tar, "--strip-components=1", "-C", folder)
        tar.unlink()
        _make_kasan_stacks_optional(folder)

    return cache.entry(f"kernels/source-{version}", f"fetching the source of Linux {version}",
                       unpack, recipe=KASAN_STACKS_PARAMETER)


def _check_config(wanted: str, config: Path) -> None:
    """Kconfig silently drops an option whose dependencies are not met."""
    lines = re.findall(r"^CONFIG_.*", wanted, re.MULTILINE)
    dropped = sorted(set(lines) - set(config.read_text().splitlines()))
    if dropped:
        raise LabError(f"the kernel did not take these lines of {CONFIGS}: " + " ".join(dropped))


def _install(kernel: Kernel) -> None:
    """Copy what a guest needs out of kernel.headers, to the places of Debian's packages."""
    tree, folder = kernel.headers.resolve(), kernel.folder
    release = (tree / "include/config/kernel.release").read_text().strip()
    (folder / "release").write_text(release)
    shutil.copy(tree / kernel.architecture.kernel_image, kernel.image)

    make = ("make", "-s", "-C", str(tree), *kernel.architecture.kbuild_variables)
    run(*make, f"INSTALL_MOD_PATH={folder}", "INSTALL_MOD_STRIP=1", "modules_install")
    run(*make, f"INSTALL_MOD_PATH={kernel.debuginfo}", "DEPMOD=true", "modules_install")
    debug_modules = kernel.debuginfo / "lib/modules" / release
    for link in ("build", "source"):
        (kernel.modules / link).unlink(missing_ok=True)
        (debug_modules / link).unlink(missing_ok=True)

    (kernel.debuginfo / "boot").mkdir(exist_ok=True)
    shutil.copy(tree / "vmlinux", kernel.debuginfo / f"boot/vmlinux-{release}")
    run("ln", "-sf", f"../../../boot/vmlinux-{release}", debug_modules / "vmlinux")
    make_disk(kernel.modules, kernel.modules_disk)
    make_disk(kernel.debuginfo, kernel.debuginfo_disk)


def get_compiled(name: str) -> Kernel:
    """Return one of SOURCES, compiling it on first use."""
    wanted = "".join((CONFIGS / f"{part}.config").read_text() for part in ("common", name))

    def build(folder: Path) -> None:
        kernel = Kernel(folder)
        make = ("nice", "-n", "19", "make", "-s", JOBS, "-C", str(_get_source(SOURCES[name])),
                f"O={kernel.headers}", *UNCHECKED)
        (folder / "wanted.config").write_text(wanted)
        run(*make, f"KCONFIG_ALLCONFIG={folder}/wanted.config", "allnoconfig")
        _check_config(wanted, kernel.headers / ".config")
        run(*make, "bzImage", "modules")
        _install(kernel)

    return Kernel(cache.entry(f"kernels/{name}", f"compiling the {name} kernel", build,
                              recipe=wanted, resumable=True))


def get_built_tree(tree: Path, architecture: Architecture) -> Kernel:
    """Return the kernel that kbuild has made in tree, as it is now."""
    tree = tree.resolve()
    outputs = [tree / name for name in ("vmlinux", architecture.kernel_image, "modules.order")]
    if missing := [path for path in outputs if not path.exists()]:
        raise LabError(f"{tree} has no {missing[0].relative_to(tree)}, so it is not a kernel tree "
                       f"that was built for {architecture.name}")

    def install(folder: Path) -> None:
        kernel = Kernel(folder, architecture)
        kernel.headers.symlink_to(tree)
        _install(kernel)

    folder = cache.entry(f"kernels/tree-{cache.digest(str(tree))}", f"installing {tree}", install,
                         recipe=" ".join(str(path.stat().st_mtime_ns) for path in outputs))
    return Kernel(folder, architecture)
