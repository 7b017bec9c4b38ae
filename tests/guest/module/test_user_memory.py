# SPDX-License-Identifier: GPL-2.0-or-later
"""Whose memory a handler reads."""

import ctypes
import os
import time

from helpers import Trace


def test_the_idle_task_does_not_read_the_memory_of_the_last_process():
    """It leaves those page tables in place, so the hardware would let it."""
    text = ctypes.create_string_buffer(b"mine alone")
    trace = Trace(f"""
        global own, idle, foreign
        probe kernel.trace("sched_switch") {{
            if (pid() == 0) idle++
            if (user_string({ctypes.addressof(text)}, "") != "mine alone") next
            if (pid() == target()) own++ else foreign++
        }}
        probe end {{ println(own > 0, " ", idle > 0, " ", foreign) }}""", "-x", os.getpid())
    for _ in range(20):
        time.sleep(0.01)
    assert trace.stop() == "1 1 0\n"
