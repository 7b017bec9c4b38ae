# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's packaged kernels."""

from . import cache
from .architecture import X86_64, Architecture
from .debian import BACKPORTS, NEXT_SUITE, OLD_SUITE, SUITE, Archive
from .host import progress
from .kernel import Kernel, make_disk

# The suite of each, and its metapackage without the architecture.
STOCK = {"5.10": (OLD_SUITE, "linux-image-cloud"),
         "6.1": (SUITE, "linux-image-cloud"),
         "rt": (SUITE, "linux-image-rt"),
         "6.12": (SUITE, "linux-image-6.12-cloud"),
         "13": (NEXT_SUITE, "linux-image-cloud"),
         "newest": (BACKPORTS, "linux-image-cloud")}
# Gigabytes of debug info, for hardware that no guest has.
ABSENT_HARDWARE = ("*/kernel/sound", *(f"*/kernel/drivers/{name}" for name in (
    "gpu", "iio", "infiniband", "media", "net/ethernet", "net/wireless", "staging", "usb")))


def _unpack_headers(metapackage: str, kernel: Kernel) -> None:
    folder = kernel.folder
    archive = Archive(kernel.architecture, kernel.suite)
    [image] = archive.dependencies(f"{metapackage}-{kernel.architecture.debian}", "linux-image-")
    release = image.removeprefix("linux-image-")
    headers = f"linux-headers-{release}"
    archive.unpack([headers, *archive.dependencies(headers, "linux-headers-",
                                                   f"linux-base-{release}")], folder)
    Archive(X86_64, kernel.suite).unpack(archive.dependencies(headers, "linux-kbuild-"), folder)

    (folder / "release").write_text(release)
    kernel.headers.symlink_to(f"usr/src/{headers}")
    if not (folder / "lib").exists():
        (folder / "lib").symlink_to("usr/lib")
    makefile = kernel.headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{folder}/usr/src/"))


def _add_image(kernel: Kernel) -> None:
    release, image = kernel.release, f"linux-image-{kernel.release}"
    with cache.locked(kernel.modules_disk):
        if kernel.modules_disk.exists():
            return
        with progress(f"fetching Linux {release}"):
            archive = Archive(kernel.architecture, kernel.suite)
            archive.unpack([image, *archive.dependencies(image, "linux-binary-", "linux-modules-")],
                           kernel.folder)
            kernel.image.unlink(missing_ok=True)
            kernel.image.symlink_to(f"boot/vmlinuz-{release}" if (kernel.folder / "boot").exists()
                                    else f"lib/modules/{release}/vmlinuz")
            for link in ("build", "source"):
                (kernel.modules / link).unlink(missing_ok=True)
            make_disk(kernel.modules, kernel.modules_disk)


def _add_debuginfo(kernel: Kernel) -> None:
    with cache.locked(kernel.debuginfo_disk):
        if kernel.debuginfo_disk.exists():
            return
        with progress(f"fetching the debug info of {kernel.release}"):
            Archive(kernel.architecture, kernel.suite).unpack(
                [f"linux-image-{kernel.release}-dbg"], kernel.folder, ABSENT_HARDWARE)
            make_disk(kernel.debuginfo, kernel.debuginfo_disk)


def get_stock_headers(name: str, architecture: Architecture) -> Kernel:
    """Return one of STOCK, of which only the headers need be there."""
    suite, metapackage = STOCK[name]
    folder = cache.entry(
        architecture.qualify(f"kernels/{name}"),
        f"fetching the headers of Debian's {name} kernel for {architecture.name}",
        lambda folder: _unpack_headers(metapackage, Kernel(folder, architecture, suite)))
    return Kernel(folder, architecture, suite)


def get_stock(name: str, architecture: Architecture, debuginfo: bool) -> Kernel:
    """Return one of STOCK, fetching it on first use."""
    kernel = get_stock_headers(name, architecture)
    _add_image(kernel)
    if debuginfo:
        _add_debuginfo(kernel)
    return kernel
