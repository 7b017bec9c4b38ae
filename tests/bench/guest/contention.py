# SPDX-License-Identifier: GPL-2.0-or-later
"""Wall time while one or two CPUs hit the same global. It depends on the host and its load."""

import subprocess
import time

from machine import GETPPID, HIT, background_trace, run, status
from report import checked, expect, last_number, row

CALLS = 300_000
GLOBALS = {"one aggregate": ("n <<< 1", "@count(n)"), "one locked global": ("n++", "n")}


def _nanoseconds(cpus):
    start = time.monotonic_ns()
    workloads = [subprocess.Popen(["taskset", "-c", str(cpu), HIT, "sys", str(CALLS)],
                                  stdout=subprocess.DEVNULL) for cpu in range(cpus)]
    expect(not any([workload.wait() for workload in workloads]), "the workload failed")
    return (time.monotonic_ns() - start) // CALLS


def _times():
    return [_nanoseconds(cpus) for cpus in (1, 2)]


def main():
    print("Nanoseconds per call on each CPU, under emulation.\n")
    row("", "one CPU", "two CPUs", "skipped")
    _nanoseconds(1)
    row("untraced", *_times())
    for number, (title, (body, answer)) in enumerate(GLOBALS.items()):
        name = f"contention{number}"
        with checked(title):
            with background_trace(
                    f'global n probe {GETPPID} {{ if ($type == 1 && execname() == "hit") {body} }}'
                    f' probe end {{ println("counted ", {answer}) }}', name=name):
                times = _times()
                skipped = status(name)["SkippedLock"]
            run("journalctl", "--sync")
            counted = last_number(r"counted (\d+)", run("tracectl", "logs", name).stdout)
            expect(counted + skipped == 3 * CALLS,
                   f"{counted} counted and {skipped} skipped of {3 * CALLS}")
            row(title, *times, skipped)
