# SPDX-License-Identifier: GPL-2.0-or-later
"""Long work in timers and files, beside other handlers and other traces."""

import os
import subprocess
from pathlib import Path

import pytest

from probe_counts import CALL, CALLER, FUNCTION, attach, call_on_cpus, last_words, probe, status
from helpers import UNPRIVILEGED_USER, Trace, run, tracectl, wait_for

MANY_ACTIONS = "-DMAXACTION=100000000"


def check_adders_lose_nothing(elements, calls, cpus):
    """Every report sorts a full array, and takes from it what the calls have added."""
    trace = Trace(f"""global sums, samples, plain, reports, total, next_key
        probe {CALL} {{
            key = next_key++ % {elements}; sums[key] += 2; samples[key % 999] <<< 3; plain++ }}
        probe timer.ms(100), end {{
            foreach (key in sums-) total += sums[key]
            foreach (key in samples @sum- limit 50) total += @count(samples[key]) < 0
            foreach (key in samples) total += @sum(samples[key])
            total += plain
            delete sums; delete samples; plain = 0
            for (key = 0; key < {elements}; key++) sums[key] = 0
            println("report ", ++reports) }}
        probe end(1) {{ println("total ", total) }}""", MANY_ACTIONS, "--name", "adders",
                  "--property=MemoryMax=250M")
    trace.wait_for_output("report 1")
    call_on_cpus(cpus, calls, 20)
    reports = trace.stdout.count("report")
    trace.wait_for_output(f"report {reports + 1}")
    assert probe(status("adders"), "min$")["Handled"] == calls * len(cpus)
    assert f"total {6 * calls * len(cpus)}\n" in trace.stop()
    assert trace.stderr == ""


@pytest.mark.smoke
@pytest.mark.any_debuginfo
def test_handlers_that_add_lose_nothing_to_long_reports():
    check_adders_lose_nothing(20000, 5000, [0, 1])


@pytest.mark.full
@pytest.mark.timeout(600)
def test_a_million_elements_are_sorted_and_cleared_in_a_timer():
    check_adders_lose_nothing(1000000, 100000, [0, 1])


@pytest.mark.many_cpus
@pytest.mark.timeout(600)
def test_many_cpus_add_beside_long_reports():
    check_adders_lose_nothing(20000, 500, range(os.cpu_count()))


def test_the_default_limits_allow_a_long_report():
    attach("long", f"""global a, n, sum probe {CALL} {{ a[n++] = 1 }}
        probe procfs("n").read {{ foreach (k in a) count += a[k]; $value = sprint(count) }}
        probe timer.ms(100) {{ if (n == 150000) {{ foreach (k in a) sum += a[k]; delete a }} }}
        probe end {{ println("end ", sum) }}""", CPUBudget="infinity")
    run(CALLER, 149999)
    assert Path("/proc/systemtap/long/n").read_text() == "149999"
    run(CALLER, 1)
    wait_for(lambda: Path("/proc/systemtap/long/n").read_text() == "0", "the report")
    assert last_words("long") == "end 150000"


def test_a_long_timer_handler_still_sees_the_interrupted_task():
    look = """printf("%s %d %d %d %d %s %d %d\\n", execname(), pid(), uid(), cpu(), user_mode(),
                     cmdline_arg(1), task_pid(task_current()), usymname(uaddr()) != "")
              print_ubacktrace()"""
    cpu = max(os.sched_getaffinity(0))
    spinners = [subprocess.Popen(["taskset", "-c", str(number), CALLER, "9" * 15],
                                 user=UNPRIVILEGED_USER) for number in range(cpu + 1)]
    try:
        lines = tracectl("attach", MANY_ACTIONS, "-e", f"""global a, seen
            probe begin {{ for (i = 0; i < 30000; i++) a[i] = i * 7919 % 10007 }}
            probe timer.ms(10) {{
                if (execname() != "caller" || !user_mode() || seen++) next
                {look}
                foreach (k in a- limit 20000) n++
                println("--")
                {look}
                exit() }}""").stdout
    finally:
        for spinner in spinners:
            spinner.kill()
    before, after = lines.split("--\n")
    _, pid, uid, cpu, *rest = before.splitlines()[0].split()
    assert int(pid) == spinners[int(cpu)].pid and rest == ["1", "9" * 15, pid, "1"]
    assert uid == run("id", "-u", UNPRIVILEGED_USER).stdout.strip()
    assert " : main+" in before
    assert after == before


def test_a_report_larger_than_its_ring_arrives_whole():
    done = tracectl("attach", MANY_ACTIONS, "-e", """probe timer.ms(10) {
        for (k = 0; k < 12000; k++) println(k, " ", sprintf("%100d", k)); exit() }""")
    assert done.stdout.split() == [str(k) for k in range(12000) for _ in range(2)]
    assert done.stderr == ""


def test_an_event_may_not_work_long_whatever_maxaction_says():
    done = tracectl("attach", MANY_ACTIONS, "-c", f"{CALLER} 1", "-e",
                    f"global n probe {CALL} {{ while (1) n++ }}", status=1)
    assert "too much work with interrupts off" in done.stderr


def test_an_endless_report_is_stopped_by_force():
    attach("endless", "global n probe timer.ms(1) { while (1) n++ }", "-DMAXACTION=4000000000",
           CPUBudget="infinity")
    wait_for(lambda: status("endless")["CPUNSec"] > 10**8, "the report")
    tracectl("detach", "--force", "endless")
    assert "endless" not in tracectl("list").stdout


def test_timers_leave_time_for_everything_else():
    timer = """probe timer.us(100), timer.profile {
        for (i = 0; i < 900; i++) sink <<< strlen(sprint(i)) }\n"""
    done = tracectl("attach", "-c", f"{CALLER} 100", "-e", f"""global sink, n {timer * 6}
        probe {CALL} {{ n++ }} probe end {{ println(n, " ", @count(sink) > 0) }}""")
    assert done.stdout == "100 1\n"


def test_hits_that_another_trace_causes_to_be_skipped_do_not_end_this_one():
    victim = Trace('global n probe kernel.function("pid_task").call { n <<< 1 }', "-DMAXSKIPPED=7",
                   "--name", "victim")
    attach("other", f"global n probe {FUNCTION} {{ n <<< pid2task(1) }} "
           "probe end { println(@count(n)) }", CPUBudget="infinity")
    run(CALLER, 1000)
    assert probe(status("victim"), "pid_task")["LostReentry"] == 1000
    victim.stop()
    assert "1000 hits were skipped" in victim.stderr
