# SPDX-License-Identifier: GPL-2.0-or-later
"""What a kernel's files say about it, as binutils read them."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lab.host import TREE
from lab.kernel import Kernel

SCRIPTS = sorted(path for folder in ("docs/examples", "units/samples")
                 for path in (TREE / folder).glob("*.stp"))
SOURCES = sorted((TREE / "translator/tapset").rglob("*.stp*")) + SCRIPTS
MODULES = {name for path in SOURCES for name in re.findall(r'module\("(\w+)"', path.read_text())}


def symbols_of(path):
    """Each name, with its address and the letter for its kind."""
    listing = subprocess.check_output(["nm", "-p", "--defined-only", path], text=True)
    return [(name, int(address, 16), kind)
            for address, kind, name in map(str.split, listing.splitlines())]


def translate(root, release, *arguments, script=""):
    return subprocess.run([TREE / "build/tracectl", "attach", "--sysroot", root, "-r", release,
                           "-g", "-w", *arguments], input=script, capture_output=True, text=True)


@dataclass
class BuiltKernel:
    files: Kernel

    @property
    def vmlinux(self):
        return self.files.debuginfo / f"boot/vmlinux-{self.files.release}"

    @cached_property
    def modules(self):
        """The debug files of those that the library probes, by name."""
        found = {path.stem: path for path in self.files.debuginfo.rglob("*.ko")
                 if path.stem in MODULES}
        built_in = (self.files.modules / "modules.builtin").read_text().split()
        assert set(MODULES) <= found.keys() | {Path(path).stem for path in built_in}
        return found

    @cached_property
    def symbols(self):
        return {name: (address, kind) for name, address, kind in symbols_of(self.vmlinux)}

    def is_set(self, option):
        return f"\n{option}=y" in (self.files.headers / ".config").read_text()

    def copy_without_debuginfo(self, root: Path):
        """The symbols and BTF that a running kernel shows are in a stripped vmlinux too."""
        release = self.files.release
        (root / "boot").mkdir()
        shutil.copy(self.files.headers / ".config", root / f"boot/config-{release}")
        subprocess.run([f"{self.files.architecture.triplet}-objcopy", "--strip-debug",
                        self.vmlinux, root / f"boot/vmlinux-{release}"], check=True)
        for path in self.files.modules.rglob("*"):
            if path.is_file() and path.name.partition(".")[0] in {*MODULES, "modules"}:
                copy = root / "lib/modules" / release / path.relative_to(self.files.modules)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy)
