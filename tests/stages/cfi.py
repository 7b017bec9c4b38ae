# SPDX-License-Identifier: GPL-2.0-or-later
"""Run tests/cfi/compare.c on the guest's root and kernel, here on the host. Prints TAP."""

import subprocess
import tempfile
from pathlib import Path

from lab.host import JOBS, TREE, run
from lab.kernels import get_kernel
from lab.root import get_root

PROGRAM = "build/cfi-compare"


def _compare(number: int, what: str, *arguments: str | Path) -> bool:
    done = subprocess.run([TREE / PROGRAM, "--verbose", *arguments], stdout=subprocess.PIPE,
                          text=True, errors="replace")
    for line in done.stdout.splitlines():
        print(f"# {line}")
    print(f"{'not ok' if done.returncode else 'ok'} {number} - {what} agrees with libdw")
    return not done.returncode


def main() -> int:
    run("make", JOBS, PROGRAM, cwd=TREE)
    kernel = get_kernel("6.1")
    print("1..2")
    with tempfile.TemporaryDirectory() as folder:
        run("fakeroot", "debugfs", "-R", f"rdump /usr {folder}", get_root([]))
        results = [_compare(1, "every ELF file of the guest", folder),
                   _compare(2, "vmlinux", "--kernel",
                            kernel.debuginfo / f"boot/vmlinux-{kernel.release}")]
    return 0 if all(results) else 1
