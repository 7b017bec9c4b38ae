# SPDX-License-Identifier: GPL-2.0-or-later
"""tracectl as stap and staprun. SystemTap's answers come from test_differential_wrappers.py."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import differences
import systemtap
import wrapped
from helpers import FIXTURES, run, tracectl, wait_for

STAP, STAPRUN = "/usr/lib/tracectl/compat/stap", "/usr/lib/tracectl/compat/staprun"
PROGRAM = FIXTURES / "wrapped"
ALLOWED = {"pointer to a number": "`$p$` of a pointer to a number",
           "marker's function": "`ppfunc()` of a marker",
           "registers at the end": "Registers in `process.end`",
           "unterminated array": "`$x$` of an array of characters"}
IN_KERNEL = "inlined in __schedule"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def expected():
    return wrapped.parse(systemtap.answer("wrappers-module.txt"))


@pytest.mark.only_on("x86_64")
def test_a_module_answers_as_systemtaps_does():
    script = wrapped.SCRIPT.read_text().partition("global switched")[0]
    made = run(STAP, "-p4", "-m", "wrappers", "-", *wrapped.arguments_for(PROGRAM, PROGRAM),
               stdin=script)
    done = run(STAPRUN, "-c", PROGRAM, made.stdout.strip(), *wrapped.GLOBALS)
    ours, theirs = wrapped.parse(done.stdout, PROGRAM), expected()
    differences.check({case: f"{ours.get(case)} against {theirs.get(case)}"
                       for case in {*ours, *theirs} - {IN_KERNEL}
                       if ours.get(case) != theirs.get(case)}, ALLOWED)
    assert (ours["pointer to a number"], ours["unterminated array"]) == ("10", '"bc"')


@pytest.mark.full
def test_code_that_is_inlined_in_the_scheduler():
    """Against the tracepoint, which fires once before each."""
    done = run(STAP, "-c", "sleep 1", "-e", """
        global chosen, switches, wrong
        probe kernel.trace("sched_switch") { chosen[cpu()] = $next }
        probe kernel.function("context_switch") {
            if (cpu() in chosen) { switches++; wrong += chosen[cpu()] != $next }
            delete chosen[cpu()]
        }
        probe end { println(switches > 0, " ", wrong) }""")
    assert done.stdout == "1 0\n"


def test_the_run_is_announced_before_its_output():
    done = subprocess.run([STAP, "-v", "-e", 'probe begin { println("hello"); exit() }'],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True)
    assert [line[:16] for line in done.stdout.splitlines()] == [
        "Pass 1: parsed u", "Pass 2: analyzed", "Pass 3: translat", "Pass 4: compiled",
        "Pass 5: starting", "hello", "Pass 5: run comp"]


def test_a_stack_has_only_frames():
    options = ["-DMAXBACKTRACE=2", "-c", PROGRAM, "-e",
               'probe process.function("work") { print_ubacktrace() print_ubacktrace() }']
    done = run(STAP, *options)
    assert [re.match(r" 0x\w+ : (\w+)\+", line)[1]
            for line in done.stdout.splitlines()] == ["work", "main"] * 2
    assert done.stderr.count("WARNING: a backtrace is cut short") == 1
    assert "(stack ends: depth-limit" in tracectl("attach", *options).stdout


def test_a_module_can_be_left_running():
    run(STAP, "-p4", "-m", "left", "-e", 'global word = "unset" probe end { println(word) }')
    run(STAPRUN, "-L", "left.ko", "word=given")
    assert "left" in tracectl("list").stdout
    run(STAPRUN, "-d", "left")
    wait_for(lambda: "given" in tracectl("logs", "left", status=None).stdout, "its last words")


def test_ids_in_the_namespaces_of_another_process():
    """Seen from a new namespace, its first process is 1, and we are not there at all."""
    with subprocess.Popen(["unshare", "--pid", "--fork", "--kill-child", "sleep", "600"]) as outer:
        try:
            inner, = wait_for(lambda: Path(f"/proc/{outer.pid}/task/{outer.pid}/children")
                              .read_text().split(), "the namespace")
            script = (f"probe begin {{ println(task_ns_pid(pid2task({inner})), ' ', "
                      f"task_ns_pid(pid2task({outer.pid}))); exit() }}").replace("'", '"')
            assert run(STAP, f"--target-namespaces={inner}", "-e", script).stdout == "1 0\n"
            run(STAP, "-p4", "-m", "ids", "-e", script)
            assert run(STAPRUN, "-N", outer.pid, "ids.ko").stdout == f"{inner} {outer.pid}\n"
        finally:
            outer.kill()


@pytest.mark.full
def test_ids_are_by_default_those_of_staps_own_namespaces():
    script = 'probe process("%s").function("main") { println(ns_pid() == pid(), ns_pid() == 1) }'
    options = ["-c", f"unshare --pid --fork {PROGRAM}", "-e", script % PROGRAM]
    assert run(STAP, *options).stdout == "10\n"
    assert tracectl("attach", *options).stdout == "01\n"

    script = "probe oneshot { println(task_ns_pid(pid2task(1)), task_ns_pid(pid2task(stp_pid()))) }"
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    assert run(*inside, STAP, "-e", script).stdout == "01\n"
    run(STAP, "-p4", "-m", "ids", "-e", "probe oneshot { println(task_ns_pid(pid2task(1))) }")
    assert (run(*inside, STAPRUN, "ids.ko").stdout, run(STAPRUN, "ids.ko").stdout) == ("0\n", "1\n")


@pytest.mark.full
@pytest.mark.only_on("x86_64")
def test_the_timing_report_is_systemtaps():
    Path("timed.stp").write_text(wrapped.TIMED_SCRIPT)
    run(STAP, "-p4", "-m", "timed", *wrapped.TIMED_OPTIONS, "timed.stp", PROGRAM)
    report = wrapped.timing_report(run(STAPRUN, "-c", PROGRAM, "timed.ko").stdout, PROGRAM)
    assert report == systemtap.answer("wrappers-timing.txt")


def test_the_timing_report_stays_out_of_a_pipe():
    """Two samples are known from their extremes, and so is their variance."""
    done = run(STAP, "-t", "-w", "-DSTP_TIMING_NSECS", "-e",
               'global n probe timer.ms(1) { if (++n == 2) { println("done"); exit() } }')
    assert done.stdout == "done\n"
    least, mean, most, variance = map(int, re.search(
        r"^timer.ms\(1\), \(<input>:1:10\), hits: 2, nsecs: (\d+)min/(\d+)avg/(\d+)max, "
        r"variance: (\d+), from: timer.ms\(1\), index: 0$", done.stderr, re.MULTILINE).groups())
    assert mean == (least + most) // 2
    assert abs(variance - (most - least) ** 2 // 2) <= 1


@pytest.mark.full
def test_the_timing_report_goes_to_a_terminal():
    terminal, far_end = os.openpty()
    subprocess.run([STAP, "-t", "-e", "probe begin { exit() }"], stdout=far_end, check=True)
    os.close(far_end)
    with open(terminal, "rb") as shown:
        assert shown.readline() == b"----- probe hit report: \r\n"


def test_newer_names():
    """SystemTap 5.1 has none of these. The values are those of the sources."""
    done = run(STAP, "-c", PROGRAM, "-e", """
        probe process.function("work") {
            println(@enum("BLUE"), @enum("LOCAL"), " ", @enumname($colour), @enumname(-3, "colour"),
                    @enumname(6, "enum colour"), @enumname(4, "colour"), " ",
                    @enum("PIDTYPE_SID", "kernel"), @enumname(1, "pid_type", "kernel"))
        }
        probe kernel.tracepoint("sched_process_exit") {
            if (pid() == target()) println(pp(), $p->pid == pid())
        }""")
    assert done.stdout.splitlines() == ["677 GREENBELOWBLUE4 3PIDTYPE_TGID",
                                        'kernel.tracepoint("sched:sched_process_exit")1']


def test_an_example_by_its_name():
    example = min(Path("/usr/share/doc/tracectl/examples").glob("*.stp"))
    assert (run(STAP, "-p1", "--example", example.name).stdout == run(STAP, "-p1", example).stdout
            != "")
