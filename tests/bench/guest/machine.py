# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest: its programs and its clocks. Under --icount a nanosecond is one instruction."""

import contextlib
import functools
import json
import os
import re
import subprocess
import time
from pathlib import Path

from report import expect, last_number

HERE = Path(__file__).parent
HIT = HERE / "hit"
DEBIAN_13 = Path("/debian13")

# A flood of hits is charged to the budget like any other, but is not thinned out.
ATTACH = ("tracectl", "attach", "--property=CPUBudget=100%")
GETPPID = 'kernel.function("__task_pid_nr_ns")'


def run(*command, stdin=None):
    done = subprocess.run([str(word) for word in command], input=stdin, capture_output=True,
                          text=True, errors="replace")
    expect(done.returncode == 0,
           f"{command[:6]} ended with {done.returncode}: {done.stderr.strip()[-800:]}")
    return done


def cost_in(output):
    return last_number(r"^ns_per_call (\d+)$", output)


def cost_of(*workload):
    return cost_in(run(*workload).stdout)


@functools.cache
def debian_13():
    """The root of the peers, which is on the last disk."""
    disks = {int((disk / "nsid").read_text()): disk.name
             for disk in Path("/sys/block").glob("nvme?n?")}
    DEBIAN_13.mkdir(exist_ok=True)
    if not DEBIAN_13.is_mount():
        run("mount", f"/dev/{disks[max(disks)]}", DEBIAN_13)
        for folder in ("dev", "proc", "sys", "share"):
            (DEBIAN_13 / folder).mkdir(exist_ok=True)
            run("mount", "--rbind", f"/{folder}", DEBIAN_13 / folder)
    return DEBIAN_13


def peer(name):
    """The words that run a program of Debian 13 with its own libraries, on this system's files."""
    libraries = debian_13() / "usr/lib/x86_64-linux-gnu"
    return (libraries / "ld-linux-x86-64.so.2", "--library-path", libraries,
            debian_13() / "usr/bin" / name)


def _busy_ns():
    timers = Path("/proc/timer_list").read_text()
    asleep = re.findall(r"\.(?:idle|iowait)_sleeptime *: (\d+)", timers)
    return last_number(r"^now at (\d+)", timers) - sum(map(int, asleep))


def daemon_ns():
    """The CPU time of the daemon and its workers."""
    stat = Path("/sys/fs/cgroup/system.slice/tracectld.service/cpu.stat").read_text()
    return 1000 * last_number(r"^usage_usec (\d+)", stat)


class Work:
    """Counts the instructions of the whole guest, which has one CPU, while it is not idle."""

    def __enter__(self):
        # What earlier commands left to be done is not counted.
        time.sleep(1)
        self._start = _busy_ns()
        return self

    def __exit__(self, *exception):
        self.instructions = _busy_ns() - self._start


def work_of(*command, stdin=None):
    """The instructions that a command causes, and how it ended."""
    with Work() as work:
        done = run(*command, stdin=stdin)
    return work.instructions, done


def status(*name):
    return json.loads(run("tracectl", "status", "--json", *name).stdout)


@contextlib.contextmanager
def background_trace(script, *options, name="bench"):
    run(*ATTACH, "--background", f"--name={name}", *options, "-e", script)
    try:
        yield
    finally:
        run("tracectl", "detach", name)


def traced(script, workload, *options):
    """Run a workload under a script. Return what the workload printed, and what the script did."""
    done = run(*ATTACH, *options, "-e", script, "-o", "trace.out",
               "-c", " ".join(map(str, workload)))
    expect("skipped" not in done.stderr and "lost" not in done.stderr, done.stderr)
    return done.stdout, Path("trace.out").read_text()


def kernel_release():
    return os.uname().release
