# SPDX-License-Identifier: GPL-2.0-or-later
"""Measure tracectl beside its peers. A wrong answer fails, and a missed target does not."""

import argparse
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lab.host import TREE, LabError, run, say
from lab.kernels import get_kernel

from .peers import get_peers

HERE = Path(__file__).parent
SHARE = TREE / "build/bench"
WORKLOADS = ("hit", "spawn")
DEBIAN_13_KERNEL = "13"


def _fill_share() -> None:
    shutil.rmtree(SHARE, ignore_errors=True)
    shutil.copytree(HERE / "guest", SHARE)
    for script in HERE.glob("*.stp"):
        shutil.copy(script, SHARE)
    for name in WORKLOADS:
        run("gcc", "-O2", "-g", "-fomit-frame-pointer", "-o", SHARE / name, f"{name}.c", cwd=HERE)


def _compile_with_systemtap() -> None:
    for script in sorted(SHARE.glob("*.stp")):
        # SystemTap 5.1 does not know the uprobe functions of Linux 6.12.
        if script.stem == "uprobe":
            continue
        try:
            get_peers().compile_script(script, get_kernel(DEBIAN_13_KERNEL))
        except LabError as error:
            say(str(error))  # Its row fails in the guest, and the others are still measured.


@dataclass(frozen=True)
class InGuest:
    """A part that a module in the folder guest measures."""

    module: str
    machine: tuple[str, ...] = ("--icount",)
    prepare: Callable[[], None] = lambda: None

    def __call__(self, words: list[str]) -> int:
        _fill_share()
        self.prepare()
        return subprocess.call([TREE / "tests/vm", *self.machine, "--timeout=1800",
                                f"--disk={get_peers().disk}", f"--share={SHARE}",
                                " ".join(["python3 /share/measure.py", self.module, *words])])


def _tables(_words: list[str]) -> int:
    run("make", "build/table-cost", cwd=TREE)
    kernel = get_kernel("6.1")
    libraries = get_peers().root / "usr/lib/x86_64-linux-gnu"
    return subprocess.call([TREE / "build/table-cost", libraries / "libc.so.6",
                            kernel.debuginfo / f"boot/vmlinux-{kernel.release}",
                            max(libraries.glob("libLLVM.so.*"))])


def _configured(_words: list[str]) -> int:
    return subprocess.call([TREE / "tests/vm", "--icount", "--no-debuginfo", f"--share={HERE}",
                            "PYTHONPATH=/opt/tests/guest python3 /share/configured.py"])


def _translation(_words: list[str]) -> int:
    run("make", "build/tracectl", cwd=TREE)
    return subprocess.call([HERE / "translation", TREE / "build/tracectl"])


def _reading(_words: list[str]) -> int:
    run("make", "build/bench-reader", cwd=TREE)
    return subprocess.call([HERE / "reading", TREE / "build/bench-reader"])


PARTS: dict[str, Callable[[list[str]], int]] = {
    "hits": InGuest("hits"),
    "systemtap": InGuest("hits_beside_systemtap", ("--icount", f"--kernel={DEBIAN_13_KERNEL}"),
                         _compile_with_systemtap),
    "startup": InGuest("startup"),
    "traces": InGuest("traces"),
    "configured": _configured,
    "profile": InGuest("profiles"),
    "output": InGuest("output"),
    "reading": _reading,
    "processes": InGuest("processes"),
    "compute": InGuest("compute"),
    "contention": InGuest("contention", ("--cpus=2", "--parallel")),
    "tables": _tables,
    "translation": _translation,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--only", action="append", default=[], metavar="WORD",
                        help="measure only the rows or tracers of this name; may be repeated")
    options = parser.parse_args()
    for name in options.parts:
        if name not in PARTS:
            parser.error(f"there is no part {name}; choose from {', '.join(PARTS)}")

    failed = []
    for name in options.parts or PARTS:
        print(f"\n== {name}\n", flush=True)
        try:
            if PARTS[name](options.only):
                failed.append(name)
        except LabError as error:
            say(str(error))
            failed.append(name)
    if failed:
        say(f"failed: {' '.join(failed)}")
    return 1 if failed else 0
