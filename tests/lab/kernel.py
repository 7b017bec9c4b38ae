# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernels that a guest can run: Debian's own, and a debug build of Debian's source."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import cache, disk
from .architecture import X86_64, Architecture
from .debian import BACKPORTS, NEXT_SUITE, SUITE, Archive
from .host import JOBS, LabError, progress, run

# The suite of each stock kernel, and its metapackage without the architecture.
STOCK = {"6.1": (SUITE, "linux-image-cloud"), "6.12": (SUITE, "linux-image-6.12-cloud"),
         "13": (NEXT_SUITE, "linux-image-cloud"), "newest": (BACKPORTS, "linux-image-cloud")}
KERNEL_NAMES = (*STOCK, "debug")
DEBUG_CONFIG = Path(__file__).with_name("debug.config")
# The checkers run on every lock and allocation, and need no checking themselves.
UNCHECKED = tuple(f"{checker}_SANITIZE_{name}.o=n" for checker in ("KASAN", "UBSAN")
                  for name in ("lockdep", "unwind_orc", "kmemleak"))
KASAN_STACKS_PARAMETER = """#include <linux/moduleparam.h>
static bool kasan_stacks;
core_param(kasan_stacks, kasan_stacks, bool, 0644);
"""


@dataclass(frozen=True)
class Kernel:
    """A cache folder, laid out alike for every kernel."""

    folder: Path
    architecture: Architecture = X86_64
    suite: str = SUITE

    @property
    def release(self) -> str:
        return (self.folder / "release").read_text()

    @property
    def image(self) -> Path:
        return self.folder / "vmlinuz"

    @property
    def headers(self) -> Path:
        """What kbuild takes as KDIR."""
        return self.folder / "build"

    @property
    def modules(self) -> Path:
        return self.folder / "lib/modules" / self.release

    @property
    def modules_disk(self) -> Path:
        return self.folder / "modules.img"

    @property
    def debuginfo(self) -> Path:
        return self.folder / "usr/lib/debug"

    @property
    def debuginfo_disk(self) -> Path:
        return self.folder / "debuginfo.img"


def _make_disk(folder: Path, image: Path) -> None:
    """The image appears only when it is whole."""
    unfinished = image.with_suffix(".new")
    unfinished.unlink(missing_ok=True)
    disk.from_folder(folder, unfinished)
    unfinished.replace(image)


def _unpack_stock(metapackage: str, kernel: Kernel) -> None:
    folder = kernel.folder
    archive = Archive(kernel.architecture, kernel.suite)
    [image] = archive.dependencies(f"{metapackage}-{kernel.architecture.debian}", "linux-image-")
    release = image.removeprefix("linux-image-")
    headers = f"linux-headers-{release}"
    parts = archive.dependencies(image, f"linux-base-{release}", "linux-binary-", "linux-modules-")
    parts += archive.dependencies(headers, "linux-headers-")
    archive.unpack([image, headers, *parts], folder)
    Archive(X86_64, kernel.suite).unpack(archive.dependencies(headers, "linux-kbuild-"), folder)

    (folder / "release").write_text(release)
    kernel.image.symlink_to(f"boot/vmlinuz-{release}" if (folder / "boot").exists()
                            else f"lib/modules/{release}/vmlinuz")
    kernel.headers.symlink_to(f"usr/src/{headers}")
    if not (folder / "lib").exists():
        (folder / "lib").symlink_to("usr/lib")
    for link in ("build", "source"):
        (kernel.modules / link).unlink(missing_ok=True)

    makefile = kernel.headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{folder}/usr/src/"))
    _make_disk(kernel.modules, kernel.modules_disk)


def _add_debuginfo(kernel: Kernel) -> None:
    with cache.locked(kernel.folder):
        if kernel.debuginfo_disk.exists():
            return
        with progress(f"fetching the debug info of {kernel.release}"):
            Archive(kernel.architecture, kernel.suite).unpack(
                [f"linux-image-{kernel.release}-dbg"], kernel.folder)
            _make_disk(kernel.debuginfo, kernel.debuginfo_disk)


def _make_kasan_stacks_optional(source: Path) -> None:
    """KASAN unwinds at each allocation and free, only to say later where an object came from.
    That is much of an emulated guest's time, and Linux 6.1 has no switch for it."""
    path = source / "mm/kasan/common.c"
    text, call = path.read_text(), "stack_trace_save("
    if text.count(call) != 1:
        raise LabError(f"{path} does not call {call}) exactly once")
    path.write_text(KASAN_STACKS_PARAMETER + text.replace(call, f"!kasan_stacks ? 0 : {call}"))


def _unpack_source(folder: Path) -> None:
    Archive().unpack(["linux-source-6.1"], folder)
    tar = (folder / "usr/src/linux-source-6.1.tar.xz").rename(folder / "source.tar.xz")
    shutil.rmtree(folder / "usr")
    run("tar", "-xf", tar, "--strip-components=1", "-C", folder)
    tar.unlink()
    _make_kasan_stacks_optional(folder)


def _check_config(config: Path) -> None:
    """Kconfig silently drops an option whose dependencies are not met."""
    wanted = re.findall(r"^CONFIG_.*", DEBUG_CONFIG.read_text(), re.MULTILINE)
    dropped = sorted(set(wanted) - set(config.read_text().splitlines()))
    if dropped:
        raise LabError(f"the kernel did not take these lines of {DEBUG_CONFIG}: "
                       + " ".join(dropped))


def _build_debug(folder: Path) -> None:
    kernel = Kernel(folder)
    source = cache.entry("kernels/source", "fetching the kernel's source", _unpack_source,
                         recipe=KASAN_STACKS_PARAMETER)
    make = ("nice", "-n", "19", "make", "-s", JOBS, "-C", str(source), f"O={kernel.headers}",
            *UNCHECKED)
    run(*make, f"KCONFIG_ALLCONFIG={DEBUG_CONFIG}", "allnoconfig")
    _check_config(kernel.headers / ".config")
    run(*make, "bzImage", "modules")

    release = (kernel.headers / "include/config/kernel.release").read_text().strip()
    (folder / "release").write_text(release)
    shutil.copy(kernel.headers / "arch/x86/boot/bzImage", kernel.image)
    run(*make, f"INSTALL_MOD_PATH={folder}", "INSTALL_MOD_STRIP=1", "modules_install")
    run(*make, f"INSTALL_MOD_PATH={kernel.debuginfo}", "DEPMOD=true", "modules_install")
    for link in ("build", "source"):
        (kernel.modules / link).unlink()
        (kernel.debuginfo / "lib/modules" / release / link).unlink()

    # The same places as in Debian's -dbg package.
    (kernel.debuginfo / "boot").mkdir(exist_ok=True)
    shutil.copy(kernel.headers / "vmlinux", kernel.debuginfo / f"boot/vmlinux-{release}")
    run("ln", "-sf", f"../../../boot/vmlinux-{release}",
        kernel.debuginfo / "lib/modules" / release / "vmlinux")
    _make_disk(kernel.modules, kernel.modules_disk)
    _make_disk(kernel.debuginfo, kernel.debuginfo_disk)


def get_kernel(name: str, architecture: Architecture = X86_64, debuginfo: bool = True) -> Kernel:
    """Return one of KERNEL_NAMES, fetching or building it on first use."""
    if name == "debug":
        return Kernel(cache.entry("kernels/debug", "compiling the debug kernel", _build_debug,
                                  recipe=DEBUG_CONFIG.read_text(), resumable=True))
    suite, metapackage = STOCK[name]
    folder = cache.entry(architecture.qualify(f"kernels/{name}"),
                         f"fetching Debian's {name} kernel for {architecture.name}",
                         lambda folder: _unpack_stock(metapackage,
                                                      Kernel(folder, architecture, suite)))
    kernel = Kernel(folder, architecture, suite)
    if debuginfo:
        _add_debuginfo(kernel)
    return kernel
