# SPDX-License-Identifier: GPL-2.0-or-later
"""The quick ways to a handler, the commonest built-ins and the time give the right answers."""

import os
import threading
import time
from pathlib import Path

from helpers import FIXTURES, Trace, run, syscall_function

FUNCTION = f'kernel.function("{syscall_function("sched_get_priority_max")}")'


def test_a_thread_is_known_by_its_ids_its_name_and_its_arguments():
    report = 'printf("%d %d %d %s %d\\n", pid(), tid(), target(), execname(), {})'
    trace = Trace(f"""
        probe kernel.function("do_sys_openat2") {{ if ($dfd == -77) {report.format("$dfd")} }}
        probe kernel.trace("task_rename") {{ if (pid() == target())
            println(kernel_string($comm), " ", $task == task_current()) }}""", "-x", os.getpid())

    def rename_and_open():
        Path("/proc/thread-self/comm").write_text("fifteen-letters")
        os.close(os.open("/", os.O_RDONLY, dir_fd=-77))

    thread = threading.Thread(target=rename_and_open)
    thread.start()
    thread.join()
    assert trace.stop().splitlines() == [
        "fifteen-letters 1", f"{os.getpid()} {thread.native_id} {os.getpid()} fifteen-letters -77"]


def test_a_function_is_counted_while_other_traces_on_it_come_and_go():
    script = 'global n probe syscall.sched_get_priority_min { n <<< 1 } ' \
             'probe end { println(@count(n)) }'
    first = Trace(script)
    run(FIXTURES / "caller", 3000)
    second = Trace(script)
    run(FIXTURES / "caller", 2000)
    assert first.stop() == "5000\n"
    run(FIXTURES / "caller", 1000)
    assert second.stop() == "3000\n"


def test_the_handlers_clock_is_the_systems():
    trace = Trace(f"probe {FUNCTION} {{ println(local_clock_ns()) }}")
    bounds = []
    for pause in [0, 0.001, 0.01] * 100 + [1.5]:
        time.sleep(pause)
        before = time.monotonic_ns()
        os.sched_get_priority_max(0)
        bounds.append((before, time.monotonic_ns()))
    seen = [int(line) for line in trace.stop().split()]
    assert len(seen) == len(bounds)
    assert [(low, at, high) for (low, high), at in zip(bounds, seen) if not low <= at <= high] == []
