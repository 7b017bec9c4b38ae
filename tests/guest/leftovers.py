# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's own word on what the module has left behind."""

import time
from pathlib import Path

from helpers import IS_DEBUG_KERNEL, run, wait_for

DEBUG = Path("/sys/kernel/debug")


def hooked_functions():
    """Those that ftrace or a kprobe has patched."""
    return (Path("/sys/kernel/tracing/enabled_functions").read_text()
            + (DEBUG / "kprobes/list").read_text())


def unload_and_find_nothing_left():
    run("systemctl", "stop", "tracectld.service")
    wait_for(lambda: Path("/sys/module/tracectl/refcnt").read_text() == "0\n", "the last user")
    run("rmmod", "tracectl")
    assert hooked_functions() == ""
    if IS_DEBUG_KERNEL:
        for _ in range(2):
            time.sleep(6)  # kmemleak passes over younger objects
            (DEBUG / "kmemleak").write_text("scan")
        assert (DEBUG / "kmemleak").read_text() == ""
