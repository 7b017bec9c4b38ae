# SPDX-License-Identifier: GPL-2.0-or-later
"""The hooks on kernel functions' returns grow with the calls in flight, and are charged."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

import kernel_stacks
import kretprobes
from helpers import FIXTURES, Trace, run, tracectl, wait_for

pytestmark = pytest.mark.no_debuginfo

MIB = 1 << 20


def counting(name, depth, *options, suffix=""):
    """Counts the calls of the crowd's threads, each as deep as that, and the returns of dd."""
    points = ",".join(['function("vfs_read")'] * depth)
    return Trace(f"""
        global calls, returns, others
        function in_crowd() {{ return tid() != pid() && execname() == "crowd" }}
        probe kernel.{{{points}}}.call {{ if (in_crowd()) calls <<< 1 }}
        probe kernel.{{{points}}}.return{suffix} {{
            if (in_crowd()) returns <<< 1
            if (execname() == "dd" && $return == 77) others <<< 1
        }}
        probe procfs("calls").read {{ $value = sprint(@count(calls)) }}
        probe end {{ printdln(" ", @count(calls), @count(returns), @count(others)) }}""",
                 "--name", name, *options)


@contextlib.contextmanager
def crowd(threads, name, calls):
    process = subprocess.Popen([FIXTURES / "crowd", str(threads)], stdin=subprocess.PIPE)
    try:
        wait_for(lambda: Path(f"/proc/systemtap/{name}/calls").read_text() == str(calls),
                 "all to sleep", seconds=150)
        yield
        process.stdin.close()
        wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 1, "all to return", 150)
    finally:
        process.kill()
        process.wait()


def outcome(trace):
    """Calls, returns, dd's returns, and missed returns."""
    counts = list(map(int, trace.stop().split()))
    missed = re.search(r"(\d+) returns were missed", trace.stderr)
    return *counts, int(missed[1]) if missed else 0


def memory(name):
    return json.loads(tracectl("status", "--json", name).stdout)["MemoryBytes"]


def read_77_bytes(times):
    run("dd", "if=/dev/zero", "of=/dev/null", "bs=77", f"count={times}")


@pytest.mark.parametrize("threads, depth", [
    (1000, 6), pytest.param(5000, 1, marks=[pytest.mark.full, pytest.mark.any_debuginfo])])
def test_threads_that_block_later_starve_nobody(threads, depth):
    growing = counting("growing", depth)
    roomy = counting("roomy", depth, suffix=".maxactive(8000)")
    before = memory("growing")
    with crowd(threads, "growing", threads * depth):
        read_77_bytes(100)
        # Each call keeps at least the 16 words for @entry.
        assert memory("growing") - before > 128 * (threads * depth - 2000)
    assert outcome(roomy) == (threads * depth, threads * depth, 100 * depth, 0)
    calls, returns, others, missed = outcome(growing)
    assert (calls, others) == (threads * depth, 100 * depth)
    assert calls - returns <= missed <= calls // 10


def test_calls_that_find_no_room_are_counted_as_missed():
    tight = counting("tight", 6, "--property=MemoryMax=1M")
    with crowd(1000, "tight", 6000):
        pass
    calls, returns, _, missed = outcome(tight)
    assert calls == 6000 and 0 < calls - returns <= missed


def kernel_memory():
    """Bytes that are not free, of the kinds that return hooks come from."""
    fields = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    return 1024 * (int(fields["SUnreclaim"]) + int(fields["VmallocUsed"]))


@pytest.mark.possible_cpus
@pytest.mark.any_debuginfo
def test_hooks_do_not_grow_with_the_possible_cpus():
    def cost(name, suffix):
        before = kernel_memory()
        tracectl("attach", "--background", "--name", name, "-e",
                 f'global n probe kernel.function("vfs_read"){suffix} {{ n++ }}')
        return memory(name), kernel_memory() - before

    cost("first", "")
    plain = cost("plain", "")
    for name, suffix, most in (("few", ".return", MIB),
                               ("many", ".return.maxactive(5000)", 2 * MIB)):
        for with_hooks, without in zip(cost(name, suffix), plain):
            assert with_hooks - without < most
        assert memory(name) > memory("plain")


@pytest.mark.smoke
def test_a_cpu_that_comes_later_gives_calls_back():
    online = Path("/sys/devices/system/cpu/cpu1/online")
    online.write_text("0")
    try:
        trace = counting("later", 1)
    finally:
        online.write_text("1")
    run("taskset", "--cpu-list", 1, "dd", "if=/dev/zero", "of=/dev/null", "bs=77", "count=3000")
    read_77_bytes(3000)
    assert outcome(trace) == (0, 0, 6000, 0)


def test_another_tools_handlers_may_call_a_function_whose_return_is_probed():
    """A hook there could end the other tool's breakpoint, or wait for a lock that it holds."""
    with kretprobes.of_tracefs("p:entered ksys_setsid word=+0($stack)",
                               "r:returned ksys_setsid word=+0($stack)") as profile:
        trace = Trace("""global n
            probe kernel.function("copy_from_kernel_nofault").return {}
            probe kernel.function("ksys_setsid").return { n++ }
            probe end { println(n) }""")
        for _ in range(3):
            run("setsid", "--wait", "true")
        assert trace.stop() == "3\n"
        assert profile() == {"entered": (3, 0), "returned": (3, 0)}


def test_a_stack_through_another_tools_return_probe_is_right_or_ends_there():
    trace = Trace("""probe kernel.function("vfs_read") {
        if ($count == 77) { println("hit"); print_backtrace() } }""")
    read_77_bytes(1)
    with kretprobes.of_tracefs("r100:returned ksys_read"):
        read_77_bytes(1)
    output = trace.stop()
    plain, hooked = map(kernel_stacks.addresses, kernel_stacks.split(output))
    assert len(plain) > 2
    if kretprobes.ARE_HASHED:
        assert hooked == plain[:1] and "kernel-unwinder" in output
    else:
        assert hooked == plain and "stack ends" not in output


@pytest.mark.full
@pytest.mark.any_debuginfo
@pytest.mark.only_on("x86_64")
def test_the_locks_of_the_return_hook_are_no_events_of_a_script():
    """Where the hook takes them, their returns are refused."""
    trace = Trace("""global n
        probe kernel.function("_raw_spin_lock_irqsave") {}
        probe kernel.function("vfs_read").return { if ($return == 77) n++ }
        probe end { println(n) }""")
    read_77_bytes(500)
    assert (trace.stop(), trace.stderr) == ("500\n", "")
    done = tracectl("attach", "-c", "true", "-e",
                    'probe kernel.function("_raw_spin_lock_irqsave").return {}', status=None)
    assert ("the return hook itself calls" in done.stderr) == kretprobes.ARE_HASHED, done.stderr
