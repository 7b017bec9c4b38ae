# SPDX-License-Identifier: GPL-2.0-or-later
"""What traces take of the kernel's memory, against the kernel's own count."""

import contextlib
import functools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from probe_counts import CALL, CALLER, attach, call_on_cpus, last_words, messages, probe, status
from helpers import Trace, run, tracectl, wait_for

MIB = 1 << 20
TOTAL_LIMIT = Path("/sys/module/tracectl/parameters/memory_max")
COUNT = f'global n probe {CALL} {{ n++ }} probe end {{ println("end ", n) }}'
GROW = f"""global kept, n probe {CALL} {{ kept[n + 1] = execname(); n++ }}
           probe end {{ println("end ", n, " ", kept[1]) }}\n"""


def kernel_memory():
    fields = dict(re.findall(r"(\w+): +(\d+) kB", Path("/proc/meminfo").read_text()))
    return 1024 * sum(int(fields[name]) for name in ("VmallocUsed", "Percpu", "SUnreclaim"))


def memory_of_all():
    return json.loads(tracectl("status", "--json").stdout)["MemoryBytes"]


@contextlib.contextmanager
def total_limit(room):
    tracectl("list")
    wait_for(lambda: memory_of_all() == 0, "the last traces to be freed")
    before = TOTAL_LIMIT.read_text()
    TOTAL_LIMIT.write_text(str(room))
    try:
        yield
    finally:
        TOTAL_LIMIT.write_text(before)


def check_status_is_true(script, *options, copies=4):
    """The first copy sets up what all share. The kernel's figures move by themselves a little."""
    attach("first", script, *options)
    before = kernel_memory()
    for number in range(copies):
        attach(f"copy{number}", script, *options)
    taken = (kernel_memory() - before) / copies
    shown = status("copy0")["MemoryBytes"]
    assert abs(shown - taken) < taken / 10 + MIB / 2, (shown, taken)
    return shown


WIDE = "global s probe syscall.*, syscall.*.return { s[name]++ }"
LARGE_STRINGS = ("""probe syscall.openat, syscall.execve {
    if (pid() == 99999) { println(argstr, cmdline_str()); print_ubacktrace() } }""",
                 "-DMAXSTRINGLEN=4096", "-DMAXBACKTRACE=512")


def test_status_shows_what_a_trace_takes():
    check_status_is_true(*LARGE_STRINGS)


@pytest.mark.possible_cpus
@pytest.mark.timeout(600)
@pytest.mark.parametrize("script", [(WIDE,), LARGE_STRINGS], ids=["wide", "large-strings"])
def test_memory_max_covers_all_on_a_machine_with_room_for_many_cpus(script):
    assert check_status_is_true(*script, "--property=MemoryMax=16M") <= 16 * MIB


@pytest.mark.parametrize("script", [
    pytest.param(COUNT, id="scalar"),
    pytest.param(COUNT, id="scalar-possible", marks=pytest.mark.possible_cpus),
    pytest.param(COUNT, id="scalar-many", marks=pytest.mark.many_cpus),
    pytest.param(f"global n probe {CALL} {{ n[execname()] <<< 1 }}"
                 "probe timer.s(5) { foreach (k in n) println(k, @count(n[k])) }",
                 id="report-possible", marks=pytest.mark.possible_cpus)])
@pytest.mark.timeout(600)
def test_a_trace_that_only_counts_takes_little(script):
    assert check_status_is_true(script) < 2 * MIB


def test_memory_max_holds_and_the_data_is_kept():
    attach("hungry", GROW, MemoryMax="1M", CPUBudget="infinity")
    run(CALLER, 30000)
    state = status("hungry")
    assert 1 << 19 < state["MemoryBytes"] <= state["MemoryMax"] == 1 << 20
    assert state["PoolFailures"] > 0
    assert last_words("hungry") == f"end {30000 - state['Errors']} caller"


def test_memory_max_too_small_for_the_rings_is_refused():
    done = tracectl("attach", "--property=MemoryMax=1M", "-s", "4", "-e", "probe begin { exit() }",
                    "-w", status=1)
    assert re.search(r"MemoryMax is 1024K, but .* needs \d+K", done.stderr)


def test_memory_max_too_small_for_the_script_is_refused():
    done = tracectl("attach", "--property=MemoryMax=256K", "-e", WIDE, "-w", status=1)
    assert "MemoryMax is 256K, but" in done.stderr


def test_a_full_trace_says_so_sorts_and_recovers():
    def row():
        return re.search(r"^full .*", tracectl("list").stdout, re.MULTILINE)[0].split()

    attach("full", GROW + """global names
        probe procfs("top").read {
            foreach (k- in kept limit 10) rows++
            foreach (k in kept+) all++
            $value = sprintf("%d %d", rows, all) }
        probe procfs("clear").write { delete kept; names[$value] = sprintf("%400s", $value) }""",
           MemoryMax="2M", CPUBudget="infinity")
    run(CALLER, 40000)
    full = status("full")
    assert row()[1] == "memory-full" and full["State"] == "running"
    assert Path("/proc/systemtap/full/top").read_text() == f"10 {40000 - full['Errors']}"

    Path("/proc/systemtap/full/clear").write_text("other sizes")
    run(CALLER, 5000)
    assert Path("/proc/systemtap/full/top").read_text() == "10 5000"
    assert row()[1] == "running" and status("full")["Errors"] == full["Errors"]


def test_deleting_gives_the_memory_back():
    attach("back", GROW + 'probe procfs("clear").write { delete kept }', CPUBudget="infinity")
    run(CALLER, 100000)
    assert status("back")["MemoryBytes"] > 8 * MIB
    Path("/proc/systemtap/back/clear").write_text("1")
    wait_for(lambda: status("back")["MemoryBytes"] < 3 * MIB, "the memory")


def test_the_limit_of_all_traces_is_a_tenth_of_ram():
    tracectl("list")
    ram = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert abs(int(TOTAL_LIMIT.read_text()) - ram / 10) < MIB


def test_at_the_limit_of_all_arming_is_refused_and_no_trace_is_ended():
    with total_limit(6 * MIB):
        victim = Trace(GROW, "--name", "victim", "-s", "1")
        attach("glutton", GROW.replace(CALL, "syscall.getpgid"), CPUBudget="infinity")
        for _ in range(100000):
            os.getpgid(0)
        run(CALLER, 30000)
        assert memory_of_all() <= 6 * MIB
        refused = tracectl("attach", "-e", COUNT, status=1)
        assert "all traces together have reached their memory limit of 6144K" in refused.stderr

        state = status("victim")
        assert state["State"] == "running" and state["MemoryFull"] and state["Errors"] > 0
        assert "all traces together" in victim.stderr
        tracectl("detach", "glutton")
        wait_for(lambda: not status("victim")["MemoryFull"], "room")
        # The first call finds out that there is room again.
        run(CALLER, 1000)
        assert status("victim")["Errors"] <= state["Errors"] + 1


def test_a_real_time_task_on_every_cpu_does_not_starve_the_pool():
    attach("hog", GROW, CPUBudget="infinity")
    # chrt would make the probed call itself. With PREEMPT_RT, interrupts have priority 50.
    real_time = functools.partial(os.sched_setscheduler, 0, os.SCHED_FIFO, os.sched_param(49))
    hogs = [subprocess.Popen(["taskset", "-c", str(cpu), CALLER, "40000"], preexec_fn=real_time)
            for cpu in os.sched_getaffinity(0)]
    assert [hog.wait() for hog in hogs] == [0] * len(hogs)
    assert last_words("hog") == f"end {40000 * len(hogs)} caller"


def test_a_cpu_that_comes_online_later_is_traced():
    run("chcpu", "--disable", "1")
    try:
        attach("late", f"""global n probe {CALL} {{ n[ubacktrace()] <<< 1; println("on ", cpu()) }}
            probe end {{ foreach (s in n) sum += @count(n[s]); println("end ", sum) }}""")
        before = status("late")["MemoryBytes"]
    finally:
        run("chcpu", "--enable", "1")
    call_on_cpus([0, 1], 3)
    state = status("late")
    assert probe(state, "min$")["Handled"] == 6 and state["MemoryBytes"] >= before + MIB
    assert last_words("late") == "end 6"
    assert messages("late").count("on 1") == 3
