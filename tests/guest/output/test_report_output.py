# SPDX-License-Identifier: GPL-2.0-or-later
"""What timers and end probes print: whole, with names, and under the right process."""

import subprocess

import pytest

from probe_counts import messages
from helpers import journal, journald_stopped, run, tracectl, wait_for
from results import CALLER, attach, call, dump, lines, on_call, status

STACK = "MESSAGE_ID=b7e49a2c61d84f03a5c8f21d7e90346b"


@pytest.mark.full
def test_a_report_beyond_the_ring_and_the_log_rate_waits_for_journald():
    """Each line is printed in two parts. The report goes on while journald takes nothing."""
    count, padding = 2200, "x" * 400
    attach("whole", "global a, reports " + on_call("a[n] = 1") + f"""probe timer.ms(200) {{
        if (!({count - 1} in a)) next
        foreach (k in a) {{ printf("%d %s", k, "{padding}"); println(" ", "{padding}") }}
        delete a; reports++ }}""")
    with journald_stopped():
        call(count)
        wait_for(lambda: dump("whole", "reports") == "reports=1\n", "the report's end")
    wait_for(lambda: status("whole")["LogEntries"] >= count, "the lines")
    state = status("whole")
    tracectl("detach", "whole")
    assert (state["LostOutput"], state["LogDropped"]) == (0, 0)
    assert lines("whole")[:count] == [f"{k} {padding} {padding}" for k in range(count)]
    assert len({entry["TRACE_TIME"] for entry in journal("TRACE_NAME=whole")
                if entry["MESSAGE"].endswith(padding)}) == 1


def test_a_report_fits_the_smallest_ring():
    done = tracectl("attach", "--property=MemoryMax=1M", "-e", """global h probe timer.ms(10) {
        for (i = 0; i < 900; i++) h <<< i
        print(@hist_linear(h, 0, 899, 1)); exit() }""")
    assert [int(row.split()[0]) for row in done.stdout.splitlines() if "|@" in row] == [*range(900)]
    assert done.stderr == ""


def test_stacks_in_globals_that_are_shown_at_the_end_have_names():
    shown = tracectl("attach", "-c", f"{CALLER} 3 2", "-e", "global counts, last "
                     + on_call("counts[execname(), ubacktrace(), 7]++; last = backtrace()")).stdout
    left, right = shown.split('counts["callers",<stack>,7]=')[1:]
    right, last = right.split("last=<stack>\n")
    assert left.startswith("3\n") and " : left+" in left
    assert right.startswith("2\n") and " : right+" in right
    assert "sys_getpgid+" in last.splitlines()[0]


def test_a_stored_stack_is_logged_under_the_process_that_it_was_taken_from():
    attach("stored", "global user, kernel, done " + on_call(
        "user[pid()] = ubacktrace(); kernel = backtrace(); print_backtrace(); done++") + """
        probe timer.ms(100) { if (done != 2) next
            foreach (p in user) print_usyms(user[p])
            print_syms(kernel); done++ }""")
    pids = []
    for _ in range(2):
        with subprocess.Popen([CALLER, "1"]) as caller:
            pids.append(str(caller.pid))
    entries = wait_for(lambda: len(found := journal("TRACE_NAME=stored", STACK)) == 5 and found,
                       "the stacks")
    # Both have had the same kernel stack.
    assert [(entry["TRACE_PID"], entry["TRACE_COMM"]) for entry in entries] == [
        (pid, "callers") for pid in pids * 2] + [("0", "")]


@pytest.mark.full
def test_an_adopted_trace_does_not_repeat_its_warnings():
    attach("warned", "global zero " + on_call("zero = 1 / zero"))
    call(20)
    for _ in range(2):
        wait_for(lambda: status("warned")["Errors"] == 20, "the trace")
        run("systemctl", "restart", "tracectld")
    tracectl("detach", "warned")
    assert sum("hits ended in an error" in line for line in messages("warned")) == 1
