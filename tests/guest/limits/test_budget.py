# SPDX-License-Identifier: GPL-2.0-or-later
"""Budgets, scopes and the accounts of each probe, against a workload with a known count."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from probe_counts import CALL, CALLER, FUNCTION, attach, last_words, messages, probe, status
from configs import configure, reload, remove_configs
from helpers import Trace, by_architecture, run, tracectl, wait_for


def in_unit(unit, *command):
    run("systemd-run", "--quiet", "--wait", "--collect", f"--unit={unit}", *command)


def signal_daemon(name):
    run("systemctl", "kill", "--kill-whom=main", f"--signal={name}", "tracectld.service")


def test_with_a_stalled_reader_every_event_is_handled_or_lost():
    trace = Trace(f"""probe {CALL} {{ printf("hit %d %d\\n", pid(), cpu()) }}
                      global returns probe {CALL}.return {{ returns <<< 1 }}
                      probe end {{ println("returns ", @count(returns)) }}""",
                  "--name", "stalled", "--property=MemoryMax=1M")
    signal_daemon("STOP")
    try:
        callers = [subprocess.Popen([CALLER, "20000"]) for _ in range(2)]
        assert [caller.wait() for caller in callers] == [0, 0]
    finally:
        signal_daemon("CONT")

    state = status("stalled")
    entries, returns = probe(state, "min$"), probe(state, r"\.return$")
    assert entries["Events"] == returns["Events"] == returns["Handled"] == 40000
    assert entries["LostRing"] > 0
    output = trace.stop()
    assert output.count("hit ") == entries["Handled"]
    assert "returns 40000" in output


def test_hits_inside_a_handler_are_lost_to_reentry():
    attach("nested", f"""global n
        probe kernel.function("pid_task").call {{ n <<< 1 }}
        probe {FUNCTION} {{ n <<< pid2task(1) }}
        probe end {{ println(@count(n)) }}""", CPUBudget="infinity")
    run(CALLER, 1000)
    assert probe(status("nested"), "pid_task")["LostReentry"] == 1000


def test_too_many_skipped_hits_end_a_trace_with_the_limits_name():
    ended = tracectl("attach", "-DMAXSKIPPED=7", "-c", f"{CALLER} 1000", "-e", f"""global n
        probe kernel.function("pid_task").call {{ n <<< 1 }}
        probe {FUNCTION} {{ n <<< pid2task(1) }}""", status=1)
    assert "ERROR: more than 7 hits were skipped; -DMAXSKIPPED= allows more" in ended.stderr


@pytest.mark.full
def test_timing_a_hit_is_no_event_for_a_probe_on_the_clock_source():
    source, function = by_architecture(x86_64=("acpi_pm", "acpi_pm_read"),
                                       arm64=("arch_sys_counter", "arch_counter_read"))
    choice = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
    usual = choice.read_text()
    choice.write_text(source)
    try:
        attach("clock", f'global n probe kernel.function("{function}") {{ n <<< 1 }}',
               CPUBudget="infinity")
        state = wait_for(lambda: (now := probe(status("clock"), function))["Handled"] > 200 and now,
                         "readings of the clock")
        assert state["LostReentry"] == 0
    finally:
        choice.write_text(usual)


def test_a_lock_that_stays_taken_loses_the_hit():
    attach("locked", f"""global n probe {CALL} {{ n++; if (cpu() == 1) mdelay(1500) }}
        probe end {{ println("end ", n) }}""", "-g", CPUBudget="infinity")
    # CPU 0 may spend the whole time waiting for CPU 1 to answer an interrupt instead.
    for rounds in range(1, 11):
        with subprocess.Popen(["taskset", "-c", "0", CALLER, "200", "10000"]):
            run("taskset", "-c", "1", CALLER, 1)
        calls = probe(status("locked"), "min$")
        assert calls["Events"] == 201 * rounds
        if calls["LostLock"]:
            break
    assert calls["LostLock"] > 0
    assert last_words("locked") == f"end {calls['Handled']}"


@pytest.mark.parametrize("entry, leave, guard", [
    (CALL, f"{CALL}.return", ""),
    (FUNCTION, f"{FUNCTION}.return", ""),
    ("syscall_any", "syscall_any.return", 'if (name != "sched_get_priority_min") next'),
], ids=["kernel", "user", "tracepoints"])
def test_over_budget_entries_and_returns_are_sampled_together(entry, leave, guard, request):
    name, calls = f"sampled-{request.node.callspec.id}", 1500
    attach(name, f"""global inside, entries, returns, orphans
        probe {entry} {{ {guard}
            orphans += inside[tid()]; inside[tid()] = 1; entries++; mdelay(2) }}
        probe {leave} {{ {guard}
            orphans += !inside[tid()]; inside[tid()] = 0; returns++ }}
        probe end {{ printf("end %d %d %d\\n", entries, returns, orphans) }}""",
           "-g", CPUBudget="2%", Unit="calls")
    in_unit("calls", CALLER, calls, 500)

    state = status(name)
    entries, returns, orphans = map(int, last_words(name).split()[1:])
    assert entries == returns < calls and orphans == 0
    assert state["SampledUSec"] > 0 and state["DisarmedUSec"] == 0
    assert state["CPUNSec"] >= entries * 1_500_000
    if not guard:
        for account in probe(state, r"(?<!return)$"), probe(state, "return$"):
            assert (account["Handled"], account["LostBudget"]) == (entries, calls - entries)
    assert any("events" in line and "1 in" in line for line in messages(name))


def test_a_flood_is_sampled_then_disarmed_then_tried_again():
    def is_instrumented():
        functions = Path("/sys/kernel/tracing/enabled_functions").read_text()
        return "sys_sched_get_priority_min" in functions

    attach("flood", f"global n probe {CALL} {{ n <<< 1 }} "
           'probe procfs("n").read { $value = sprint(@count(n)) } '
           'probe end { println("end ", @count(n)) }', CPUBudget="0.01%")
    assert is_instrumented()
    with subprocess.Popen([CALLER, str(10**12)]) as flood:
        try:
            # The module needs no daemon for this.
            signal_daemon("STOP")
            wait_for(lambda: not is_instrumented(), "disarming")
        finally:
            signal_daemon("CONT")
            flood.kill()
    disarmed = status("flood")
    assert disarmed["Disarmed"]
    assert [gap["SampleOneIn"] for gap in disarmed["Gaps"]] == [512, 0]
    assert int(Path("/proc/systemtap/flood/n").read_text()) == probe(disarmed, "min$")["Handled"]

    wait_for(lambda: not status("flood")["Disarmed"], "the next try")
    calls = 0

    def handles_another_call():
        nonlocal calls
        run(CALLER, 1000)
        calls += 1000
        return probe(status("flood"), "min$")["Handled"] > probe(disarmed, "min$")["Handled"]

    wait_for(handles_another_call, "a handler to run again")
    state = status("flood")
    handled = probe(state, "min$")["Handled"]
    seen = probe(state, "min$")["Events"] - probe(disarmed, "min$")["Events"]
    # So small a budget may be overdrawn again at once.
    assert seen == calls or [gap["SampleOneIn"] for gap in state["Gaps"]].count(0) > 1
    pauses = [gap for gap in state["Gaps"] if gap["SampleOneIn"] == 0]
    ended = sum(gap["UntilUSec"] - gap["SinceUSec"] for gap in pauses if gap["UntilUSec"])
    if pauses[-1]["UntilUSec"]:
        assert abs(state["DisarmedUSec"] - ended) <= len(pauses)
    else:
        open_for = time.time_ns() // 1000 - pauses[-1]["SinceUSec"]
        assert 0 < ended <= state["DisarmedUSec"] <= ended + open_for
    assert last_words("flood") == f"end {handled}"
    assert any("was disarmed and saw no events" in line for line in messages("flood"))


@pytest.mark.full
def test_slow_handlers_within_the_tick_leave_time_for_tasks():
    """Together they would take several ticks, for each tick."""
    points = ",".join(f'kernel.function("{name}").call' for name in (
        "hrtimer_interrupt", "update_process_times", "account_process_tick", "rcu_sched_clock_irq"))
    slow = f"probe {points} {{ for (i = 0; i < 10000; i++) x = (x * 31 + i) % 65521; sink <<< x }} "
    attach("tick", f"global n, sink probe {CALL} {{ n++ }} " + slow * 16,
           "-DMAXACTION=20000", CPUBudget="infinity")
    run(CALLER, 1000)
    state = wait_for(lambda: (now := status("tick"))["SkippedBudget"] and now, "throttling")
    tracectl("detach", "tick")
    calls = probe(state, "min$")
    assert (calls["Events"], calls["Handled"], state["Errors"]) == (1000, 1000, 0)


@pytest.mark.many_cpus
def test_the_budget_of_many_cpus_is_not_spent_on_one():
    """Half of one CPU is within 2% of 32, but beyond ten times 2% of its own."""
    assert os.cpu_count() == 32
    attach("one", f"probe {CALL} {{ mdelay(5) }}", "-g", CPUBudget="2%")
    with subprocess.Popen(["taskset", "-c", "3", CALLER, str(10**12), "5000"]) as load:
        try:
            wait_for(lambda: status("one")["SampledUSec"], "sampling", 120)
        finally:
            load.kill()


def test_a_scope_takes_a_units_events_from_the_first_and_no_others():
    script = f'global n probe {CALL}, {CALL}.return, {FUNCTION}.return {{ n++ }} ' \
             'probe end { println("end ", n) }'
    attach("unit", script, Unit="scoped")
    attach("group", script, ControlGroup="/system.slice/scoped.service")
    attach("slice", script, Unit="system.slice", CPUBudget="infinity")
    attach("prefix", script, ControlGroup="/system.slice/scope")
    for _ in range(2):
        in_unit("scoped", CALLER, 10)
    in_unit("scoped-not", CALLER, 7)

    assert {one["Events"] for one in status("unit")["Probes"]} == {20}
    assert [last_words(name) for name in ("unit", "group", "slice", "prefix")] == [
        "end 60", "end 60", "end 81", "end 0"]


def test_a_config_sets_the_scope_and_the_budgets():
    configure("confined", f"global n probe {CALL} {{ n++ }}",
              "Unit=scoped\nCPUBudget=25%\nMemoryMax=2M\n")
    try:
        reload()
        in_unit("scoped", CALLER, 10)
        run(CALLER, 7)
        state = status("confined")
    finally:
        remove_configs()
    assert probe(state, "min$")["Events"] == 10
    assert (state["CPUBudgetPPM"], state["MemoryMax"]) == (250000, 2 << 20)


def test_errors_of_a_background_trace_are_counted_and_few_are_logged():
    attach("faulty", f"global zero probe {CALL} {{ println(1 / zero) }} probe end {{ zero = 1 }}",
           CPUBudget="infinity")
    run(CALLER, 20000)
    state = status("faulty")
    assert state["State"] == "running"
    assert state["Errors"] == probe(state, "min$")["Errors"] == 20000
    tracectl("detach", "faulty")
    logged = messages("faulty")
    assert 0 < sum("division by 0" in line for line in logged) < 200
    assert any("ended in an error" in line for line in logged)
