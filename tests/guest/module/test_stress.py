# SPDX-License-Identifier: GPL-2.0-or-later
"""Traces come and go at random while processes, a module, a CPU and the daemon do the same.

One stays throughout. It counts known calls, beside long reports and dumps of its globals.
"""

import contextlib
import itertools
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import leftovers
import readers
from helpers import FIXTURES, SLOWDOWN, journal, run, tracectl, wait_for

CALLS_PER_ROUND = 100
STACKS = "seen[backtrace(), ubacktrace()] <<< 1; last = execname()"
REPORT = """global seen%[500], last, hits
    probe end { foreach ([k, u] in seen- limit 3) { print_syms(k); print_usyms(u) } }"""
POINTS = [
    "timer.profile",
    'kernel.trace("sched_switch"), kernel.trace("nmi_handler")?',
    'kernel.trace("sched_process_*")',
    'kernel.function("vm_area_alloc"), kernel.function("unmap_vmas")',
    'kernel.function("do_exit"), kernel.function("setup_new_exec")',
    'kernel.function("schedule").return, kernel.function("try_to_wake_up")',
    'module("subject_a").function("subject_*").return',
    'process("/mnt/awkward").function("descend").return',
    'process("/mnt/variables-fixed").mark("guarded")',
]
# An emulated CPU could do nothing else if every hit of these took stacks.
HOT_POINTS = [
    'kernel.function("__kmalloc*"), kernel.function("kfree"), kernel.trace("mm_page_*")',
    'kernel.function("_raw_spin_lock*"), kernel.function("mutex_*"), kernel.function("__wake_up")',
    'kernel.trace("*")',
    'kernel.function("*")',
]
STORMS = [
    "/mnt/awkward thread 5; /mnt/awkward signal; cp /mnt/awkward /mnt/new; echo $RANDOM >>/mnt/new;"
    " /mnt/new deep 3; rm /mnt/new",
    "/mnt/plugin-host /mnt/reader-[ab].so; /mnt/variables-fixed",
    "modprobe subject_a; echo recurse >/sys/module/subject_a/parameters/run; rmmod subject_a",
    # SysRq-l sends each other CPU an NMI.
    "sleep 3; chcpu --disable 1; chcpu --enable 1; echo l >/proc/sysrq-trigger",
]
PROGRAMS = ("awkward", "plugin-host", "reader-a.so", "reader-b.so", "variables-fixed")


@contextlib.contextmanager
def storms():
    Path("go").touch()
    shells = [subprocess.Popen(["bash", "-c", f"while [ -e go ]; do {storm}; sleep 0.2; done"],
                               stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
              for storm in STORMS]
    try:
        yield
    finally:
        Path("go").unlink()
        for shell in shells:
            shell.wait()


def start_trace(chance, point, handler):
    """Return once it has armed and run, or has gone with the daemon."""
    script = f'probe {point} {{ {handler} }} {REPORT} probe timer.ms(200) {{ println("") }}'
    trace = subprocess.Popen(["tracectl", "attach", "-w", "-e", script,
                              f"--kernel-unwinder={chance.choice(['native', 'dwarf'])}"],
                             stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    assert trace.stdout.readline(), f"{point} was not armed"
    return trace


def end_trace(trace, how):
    trace.send_signal(how)
    trace.communicate()


def semaphore_of(pid):
    names = run("eu-nm", "--portability", FIXTURES / "variables-fixed").stdout
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(int(re.search(r"fixture_guarded_semaphore \w (\w+)", names)[1], 16))
        return int.from_bytes(memory.read(2), "little")


def play_round(number, chance, traces):
    """Each point has its turn, and every third round a hot one runs for a moment."""
    traces.append(start_trace(chance, POINTS[number % len(POINTS)], STACKS))
    hot = HOT_POINTS[number // 3 % len(HOT_POINTS)] if number % 3 == 2 else None
    if hot:
        traces.append(start_trace(chance, hot, f"if (hits++ % 5000 == 0) {{ {STACKS} }}"))
    for _ in range(CALLS_PER_ROUND):
        os.getpgid(0)
    time.sleep(chance.uniform(0, 2) * SLOWDOWN)

    if hot:
        end_trace(traces.pop(), chance.choice([signal.SIGINT, signal.SIGKILL]))
    while len(traces) > 2:
        end_trace(traces.pop(chance.randrange(len(traces))),
                  chance.choice([signal.SIGINT, signal.SIGKILL]))
    tracectl("dump", "steady")
    if number % 7 == 4:
        os.kill(readers.daemon_pid(), signal.SIGKILL)


@pytest.mark.stress
@pytest.mark.timeout(24 * 3600)
def test_stress_leaves_an_exact_count_and_nothing_else(request):
    chance, traces = random.Random(1), []
    run("mount", "-t", "tmpfs", "tmpfs", "/mnt")
    run("cp", *(FIXTURES / name for name in PROGRAMS), "/mnt")
    marked = readers.Blocked("/mnt/variables-fixed", env={"LD_PRELOAD": "/mnt/reader-a.so"})
    tracectl("attach", "--background", "--name", "steady", "--property", "CPUBudget=infinity", "-x",
             os.getpid(), "-e", """
        global n, ballast, total
        probe begin { for (i = 0; i < 4000; i++) ballast[i] <<< i * 7919 % 10007 }
        probe syscall.getpgid { if (pid() == target()) { n[ubacktrace()]++; ballast[tid()] <<< 1 } }
        probe timer.ms(500), end {
            foreach (i in ballast @sum-) total += !@count(ballast[i])
            foreach (s in n) total += n[s]
            delete n }
        probe end(1) { printf("total %d\\n", total) }""")
    traces.append(start_trace(chance, POINTS[-1], STACKS))
    assert semaphore_of(marked.pid) == 1

    deadline = time.monotonic() + request.config.getoption("stress_seconds")
    with storms():
        for rounds in itertools.count(1):
            Path("/dev/kmsg").write_text(f"lab: round {rounds}\n")
            play_round(rounds - 1, chance, traces)
            if time.monotonic() > deadline:
                break
    for trace in traces:
        end_trace(trace, signal.SIGINT)

    tracectl("detach", "steady")
    assert f"total {CALLS_PER_ROUND * rounds}" in [entry["MESSAGE"]
                                                   for entry in journal("TRACE_NAME=steady")]
    wait_for(lambda: semaphore_of(marked.pid) == 0, "the semaphore's release")
    marked.release()
    wait_for(lambda: run("umount", "/mnt", status=None).returncode == 0, "its files' release")
    leftovers.unload_and_find_nothing_left()
