# SPDX-License-Identifier: GPL-2.0-or-later
"""A perf probe counts the samples that it does not get, and leaves the host's limits alone."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from helpers import FIXTURES, Trace, run, tracectl, wait_for

pytestmark = pytest.mark.no_debuginfo

MAX_RATE = Path("/proc/sys/kernel/perf_event_max_sample_rate")
BUSY = "while :; do :; done"


@pytest.fixture(autouse=True)
def usual_rate():
    usual = MAX_RATE.read_text()
    yield
    MAX_RATE.write_text(usual)


def account(name):
    [found] = (each for each in json.loads(tracectl("status", "--json", name).stdout)["Probes"]
               if each["Name"].startswith("perf"))
    return found


def test_samples_that_the_kernel_throttles_are_counted():
    """With one or two allowed in a tick of 4 ms, most of a clock's 2,000 a second are held back."""
    def lost_for_each_handled():
        trace = Trace("probe perf.sw.task_clock.sample(500000) {}", "--name", "clock")
        counts = wait_for(lambda: (now := account("clock"))["Handled"] > 1000 and now, "samples")
        trace.stop()
        return counts["LostBudget"] / counts["Handled"]

    # An idle CPU's tick stops, so even the usual allowance runs out now and then.
    assert lost_for_each_handled() < 0.05
    MAX_RATE.write_text("250")
    assert 2 < lost_for_each_handled() <= 8


@pytest.mark.only_on("x86_64")
def test_a_handler_runs_in_the_nmi_but_not_in_the_part_that_is_timed():
    run("modprobe", "nmi_pmu")
    type_ = int(Path("/sys/bus/event_source/devices/nmi_pmu/type").read_text())
    flag = run("grep", "-w", "nmi_pmu_is_timed", "/proc/kallsyms").stdout.split()[0]
    trace = Trace(f"""probe perf.type({type_}).config(0).sample(1) {{
        printdln(" ", execname(), kernel_int(0x{flag}),
                 isinstr(sprint_backtrace(), "param_attr_store"))
    }}""", "--name", "nmi")
    run("taskset", "--cpu-list", 0, "bash", "-c",
        "for i in {1..200}; do echo >/sys/module/nmi_pmu/parameters/overflow; done")
    counts = account("nmi")
    lines = trace.stop().splitlines()
    run("rmmod", "nmi_pmu")
    assert set(lines) == {"bash 0 1"}
    assert (len(lines), counts["Events"]) == (counts["Handled"], 200)


@pytest.mark.full
@pytest.mark.only_on("x86_64")
def test_an_nmi_sees_no_user_registers_until_entry_code_has_saved_them():
    run("modprobe", "nmi_pmu")
    type_ = int(Path("/sys/bus/event_source/devices/nmi_pmu/type").read_text())
    trace = Trace(f"""probe perf.type({type_}).config(0).sample(1) {{
        if (execname() == "caller" && !user_mode()) println(symname(addr()), " ", uaddr() != 0)
    }}""")
    caller = subprocess.Popen(["taskset", "--cpu-list", "0", FIXTURES / "caller", str(10**12)])

    def interrupt():
        run("taskset", "--cpu-list", 1, "bash", "-c",
            "for i in {1..20}; do echo >/sys/module/nmi_pmu/parameters/overflow; done")
        return re.search("^entry_SYSCALL_64(_safe_stack)? ", trace.stdout, re.MULTILINE)

    try:
        wait_for(interrupt, "an NMI within entry code", 300)
    finally:
        caller.kill()
        caller.wait()
        samples = {tuple(line.split()) for line in trace.stop().splitlines()}
        run("rmmod", "nmi_pmu")
    assert {seen for name, seen in samples if re.fullmatch("entry_SYSCALL_64(_safe_stack)?", name)
            } == {"0"}
    assert {seen for name, seen in samples if re.match("do_syscall|syscall_e|__x64", name)} == {"1"}


@pytest.mark.only_on("arm64")
def test_a_slow_handler_is_not_a_part_of_the_counters_interrupt():
    """Under emulation the interrupt alone is slow enough to lower the rate, so ftrace is asked."""
    trace = Trace("""
        global inside, samples, timed
        probe kernel.function("armpmu_dispatch_irq") { inside[cpu()] = 1 }
        probe kernel.function("perf_sample_event_took") { inside[cpu()] = 0 }
        probe perf.hw.cpu_cycles.sample(10000000) {
            timed += inside[cpu()]
            if (execname() == "bash" && user_mode() && ubacktrace() != "") samples++
        }
        probe end { println(samples, " ", timed) }""")
    run("timeout", 2, "bash", "-c", BUSY, status=124)
    assert re.fullmatch(r"[1-9]\d+ 0\n", trace.stop())


@pytest.mark.only_on("arm64")
def test_the_stack_of_a_counters_sample_starts_where_the_kernel_was():
    trace = Trace("""
        global samples, elsewhere
        probe perf.hw.cpu_cycles.sample(10000000) {
            if (user_mode()) next
            samples++
            elsewhere += stack(0) != addr()
        }
        probe end { println(samples, " ", elsewhere) }""")
    run("timeout", 1, "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", status=124)
    assert re.fullmatch(r"[1-9]\d* 0\n", trace.stop())
