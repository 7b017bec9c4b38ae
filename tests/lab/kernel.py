# SPDX-License-Identifier: GPL-2.0-or-later
"""A kernel that a guest can run, wherever it came from."""

from dataclasses import dataclass
from pathlib import Path

from . import disk
from .architecture import X86_64, Architecture
from .debian import SUITE


@dataclass(frozen=True)
class Kernel:
    """A cache folder, laid out alike for every kernel. Its modules take the suite's compiler."""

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


def make_disk(folder: Path, image: Path) -> None:
    """The image appears only when it is whole."""
    unfinished = image.with_suffix(".new")
    unfinished.unlink(missing_ok=True)
    disk.from_folder(folder, unfinished)
    unfinished.replace(image)
