# SPDX-License-Identifier: GPL-2.0-or-later
"""With PREEMPT_RT a spinlock_t sleeps, and a real-time task can keep its CPU for good."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import LIBRARIES, Trace, run, tracectl, wait_for
from kernel_stacks import TRACEFS
from mappers import assert_agrees_with_proc_maps
from probe_counts import CALL, CALLER, attach, messages
from readers import OWN_FUNCTIONS, PRINT_STACK, install, own_names, stacks

pytestmark = [pytest.mark.preempt_rt, pytest.mark.no_debuginfo]

HOOKED = "perf_event_mmap unmap_vmas copy_vma uprobe_dup_mmap uprobe_clear_state"
LIBC = LIBRARIES / "libc.so.6"
FORKS = """
import os, sys
for _ in range(int(sys.argv[1])):
    if not os.fork():
        os._exit(os.getpgid(0) < 0)
    os.wait()
"""


def write(name, text, append=False):
    run("sh", "-c", f'cat {">>" if append else ">"}"{TRACEFS / name}"', stdin=text + "\n")


@pytest.fixture(autouse=True)
def no_sleeping_lock_in_atomic_context():
    """What CONFIG_DEBUG_ATOMIC_SLEEP would check. Without it, only a contended lock shows."""
    if not (TRACEFS / "trace").exists():
        run("mount", "-t", "tracefs", "tracefs", TRACEFS)
    # The scheduler always calls the last with preemption off, which shows that the filter works.
    functions = ["rt_spin_lock", "rt_spin_trylock", "rt_read_lock", "rt_write_lock",
                 "select_task_rq_fair"]
    write("trace", "")
    for function in functions:
        event = f"events/atomic/{function}"
        write("kprobe_events", f"p:atomic/{function} {function}", append=True)
        write(f"{event}/filter", "common_preempt_count & 15 || common_flags & 1")
        write(f"{event}/enable", "1")
    write("events/atomic/rt_spin_lock/trigger",
          "stacktrace:5 if common_preempt_count & 15 || common_flags & 1")
    try:
        wait_for(lambda: "select_task_rq_fair:" in (TRACEFS / "trace").read_text(), "a wake-up")
        write("events/atomic/select_task_rq_fair/enable", "0")
        write("trace", "")
        yield
    finally:
        write("events/atomic/rt_spin_lock/trigger", "!stacktrace")
        write("events/atomic/enable", "0")
        found = (TRACEFS / "trace").read_text()
        write("kprobe_events", "")
    assert not re.search(r" rt_\w+lock: ", found), found[:8000]


@contextlib.contextmanager
def second_tracer():
    """Where a function has two, ftrace calls both with preemption off."""
    instance = TRACEFS / "instances/second"
    instance.mkdir()
    try:
        write("instances/second/set_ftrace_filter", HOOKED)
        write("instances/second/current_tracer", "function")
        yield
    finally:
        write("instances/second/current_tracer", "nop")
        instance.rmdir()


def test_mappings_are_followed_beside_another_tracer():
    with second_tracer():
        assert_agrees_with_proc_maps(seed=3, steps=1)


def test_new_programs_and_children_have_stacks_beside_another_tracer():
    trace = Trace(PRINT_STACK + """
        global children
        probe kernel.syscall("getpgid") { if (execname() == "python3") children[ubacktrace()]++ }
        probe end {
            println("children")
            foreach (stack in children) { printf("%d at\\n", children[stack]); print_ustack(stack) }
        }""")
    with second_tracer():
        users = (TRACEFS / "enabled_functions").read_text()
        assert all(re.search(rf"^{name} \(2\)", users, re.MULTILINE) for name in HOOKED.split())
        readers = [subprocess.Popen([install("a", f"reader{number}")], stdin=subprocess.DEVNULL)
                   for number in range(8)]
        assert [reader.wait() for reader in readers] == [0] * 8
        run(sys.executable, "-c", FORKS, 40)
    output, forked = trace.stop().split("children\n")
    assert [own_names(stack) for _, stack in stacks(output)] == 8 * [["leaf_aaaa", *OWN_FUNCTIONS]]
    whole = re.findall(r"^(\d+) at\n(?: 0x.*\n)+? 0x\w+ : _start\+", forked, re.MULTILINE)
    assert sum(map(int, whole)) == 40 and trace.stderr == "", forked


def test_calls_are_followed_across_fork_and_exec():
    """There are more children than blocks in the module's reserve."""
    Path("forks.py").write_text(FORKS)
    done = tracectl("attach", "-c", f"env {sys.executable} forks.py 300", "-e", f"""
        global parents, children
        probe process("{LIBC}").function("fork").return {{
            if (returnval()) parents++ else children++
        }}
        probe end {{ printdln(" ", parents, children) }}""")
    assert (done.stdout, done.stderr) == ("300 300\n", "")


def test_handlers_leave_sleeping_work_to_threads():
    trace = Trace(f"""global calls, seen, ticks
        probe {CALL}.return {{
            if (execname() != "caller") next
            calls[seen++] = execname()
            if (seen % 50 == 0) print(".")
        }}
        probe timer.ms(2).randomize(1) {{ ticks++ }}
        probe kernel.syscall("getpgid") {{ if ($arg1 == 123456) {{ printk(7, "rt"); raise(10) }} }}
        probe end {{ foreach (call in calls) kept++; printf("\\n%d %d\\n", kept, ticks > 0) }}""",
                  "-g", "-DMAXMAPENTRIES=5000")
    run(CALLER, 5000)
    run(sys.executable, "-c", "import os; os.getpgid(123456)", status=-10)
    assert trace.stop() == "." * 100 + "\n5000 1\n"


def test_a_trace_ends_while_a_real_time_task_keeps_the_cpu_of_its_hits():
    attach("hogged", f"""probe {CALL} {{ if (execname() == "python3") exit() }}
        probe end {{ println("end") }}""")
    hog = subprocess.Popen(["taskset", "-c", "1", "chrt", "--fifo", "90", sys.executable, "-c",
                            "import os\nos.sched_get_priority_min(0)\nwhile True: pass"])
    try:
        wait_for(lambda: "end" in messages("hogged"), "the end probe")
        assert hog.poll() is None
    finally:
        hog.kill()
        hog.wait()
