# SPDX-License-Identifier: GPL-2.0-or-later
"""What following every process's mappings, for user stacks, adds to fork, exec and mmap."""

from pathlib import Path

from machine import HERE, background_trace, cost_of, run
from report import checked, expect, row

CALLS = {"fork": 100, "exec": 50, "mmap-data": 2000, "mmap-code": 2000}
SCRIPT = 'probe kernel.function("vfs_mknod") { print_ubacktrace() }'


def _costs():
    """A random layout would change how many page tables a process has."""
    return [cost_of("setarch", "--addr-no-randomize", HERE / "spawn", action, calls)
            for action, calls in CALLS.items()]


def main():
    print("Instructions per call, and what is added to them.\n")
    row("", *CALLS)
    with checked("processes"):
        run("systemctl", "stop", "tracectld.service")
        if Path("/sys/module/tracectl").exists():
            run("rmmod", "tracectl")
        plain = _costs()
        row("without the module", *plain)
        with background_trace(SCRIPT):
            row("a trace of user stacks adds", *(a - b for a, b in zip(_costs(), plain)))
        run("sleep", "5")
        expect(Path("/sys/module/tracectl").exists(), "the module has gone")
        row("the module with no trace adds", *(a - b for a, b in zip(_costs(), plain)))
        hooked = [line for line in Path("/sys/kernel/tracing/enabled_functions").open()
                  if not line.startswith("sentinel_")]
        expect(not hooked, f"these functions are still hooked: {hooked}")
