# SPDX-License-Identifier: GPL-2.0-or-later
"""Run tests/cfi/compare.c on the guest's root and kernel, here on the host. Prints TAP."""

import subprocess
import tempfile
from pathlib import Path

from lab.host import JOBS, TREE, run
from lab.kernels import get_kernel
from lab.root import get_root

PROGRAM = "build/cfi-compare"
SCAN_TEST = "build/asan/tests/runtime/test_x86_scan"


def _compare(number: int, what: str, *arguments: str | Path) -> bool:
    done = subprocess.run([TREE / PROGRAM, "--verbose", *arguments], stdout=subprocess.PIPE,
                          text=True, errors="replace")
    for line in done.stdout.splitlines():
        print(f"# {line}")
    print(f"{'not ok' if done.returncode else 'ok'} {number} - {what} agrees with libdw")
    return not done.returncode


def _scan(number: int) -> bool:
    kernel = get_kernel("frame-pointer")
    done = subprocess.run([TREE / SCAN_TEST, kernel.debuginfo / f"boot/vmlinux-{kernel.release}"],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    for line in done.stdout.splitlines():
        print(f"# {line}")
    print(f"{'not ok' if done.returncode else 'ok'} {number} - "
          "the frame-pointer unwinder agrees with the kernel's CFI")
    return not done.returncode


def main() -> int:
    run("make", JOBS, PROGRAM, SCAN_TEST, cwd=TREE)
    kernel = get_kernel("6.1")
    print("1..3")
    with tempfile.TemporaryDirectory() as folder:
        run("fakeroot", "debugfs", "-R", f"rdump /usr {folder}", get_root([]))
        results = [_compare(1, "every ELF file of the guest", folder),
                   _compare(2, "vmlinux", "--kernel",
                            kernel.debuginfo / f"boot/vmlinux-{kernel.release}"),
                   _scan(3)]
    return 0 if all(results) else 1
