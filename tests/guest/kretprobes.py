# SPDX-License-Identifier: GPL-2.0-or-later
"""What this kernel's return probes are made of, and another tool's."""

import contextlib
import re

from helpers import run
from kernel_stacks import TRACEFS

_SYMBOLS = run("grep", "-owE", "kretprobe_rethook_handler|free_rp_inst_rcu", "/proc/kallsyms",
               status=None).stdout.split()
ARE_ON_RETHOOK = "kretprobe_rethook_handler" in _SYMBOLS
# Before Linux 5.11: in a table with locks, which modules cannot see.
ARE_HASHED = not ARE_ON_RETHOOK and "free_rp_inst_rcu" not in _SYMBOLS


@contextlib.contextmanager
def of_tracefs(*definitions):
    """Yield a function that gives the hits and the misses of each of those kprobe events."""
    def profile():
        found = re.findall(r"(\w+) +(\d+) +(\d+)", (TRACEFS / "kprobe_profile").read_text())
        return {name: (int(hits), int(misses)) for name, hits, misses in found}

    if not (TRACEFS / "trace").exists():
        run("mount", "-t", "tracefs", "tracefs", TRACEFS)
    (TRACEFS / "kprobe_events").write_text("\n".join(definitions) + "\n")
    (TRACEFS / "events/kprobes/enable").write_text("1")
    try:
        yield profile
    finally:
        (TRACEFS / "events/kprobes/enable").write_text("0")
        (TRACEFS / "kprobe_events").write_text("")
