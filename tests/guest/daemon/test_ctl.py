# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line against the daemon: options, verbs, diagnostics and exit codes."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from helpers import UNMOVED, UNPRIVILEGED_USER, Trace, run, syscall_function, tracectl, wait_for

STAP = "/usr/lib/tracectl/compat/stap"

# The scenario's own process is the target, and each os.getpgid(0) in it is one hit.
FUNCTION = syscall_function("getpgid")
PROBE = f'probe kernel.function("{FUNCTION}")'
COUNTER = f'global n {PROBE} {{ if (pid() == target()) n++ }} probe end {{ println("n=", n) }}'


def hit(times):
    for _ in range(times):
        os.getpgid(0)


def traces():
    return {trace["Name"]: trace for trace in json.loads(tracectl("list", "--json").stdout)}


def test_the_script_sees_the_command_as_strace_does():
    script = '''probe kernel.trace("sys_enter") { if (pid() == target()) println($id) }
                probe kernel.trace("sys_exit") { if (pid() == target()) println("returned") }'''
    assert not run(*UNMOVED, STAP, "-e", script, "-c", "true", "-o", "out").stdout
    calls = run(*UNMOVED, "strace", "-n", "true").stderr
    numbers = re.findall(r"^\[ *(\d+)\] \w+\(", calls, re.MULTILINE)
    expected = [word for number in numbers for word in (number, "returned")]
    assert Path("out").read_text().split() == expected[:-1]  # exit_group does not return


def test_a_failing_command_fails_the_run():
    done = run(STAP, "-e", 'probe end { println("end") }', "-c", "false", status=1)
    assert done.stdout == "end\n" and "status 1" in done.stderr


def test_target_pid_and_ctrl_c():
    trace = Trace(COUNTER, "-x", os.getpid())
    hit(25)
    assert trace.stop() == "n=25\n"
    assert not traces()


def test_timeout_relative_paths_and_system():
    Path("library").mkdir()
    Path("library/answer.stp").write_text("function answer() { return 42 }")
    Path("a.stp").write_text('probe end { println(answer()); system("echo $PWD >where") }')
    before = time.monotonic()
    assert tracectl("attach", "a.stp", "-I", "library", "-T", "1").stdout == "42\n"
    assert time.monotonic() - before >= 1
    assert Path("where").read_text() == f"{Path.cwd()}\n"


def test_output_is_whole_and_in_order():
    script = '''global n
                probe timer.profile { printf("%d ", ++n); println("x"); if (n >= 300) exit() }
                probe end { for (i = 0; i < 3000; i++) printf("%999d\\n", i) }'''
    lines = tracectl("attach", "-DMAXACTION=100000", "-e", script).stdout.splitlines()
    ticks, table = lines[:-3000], lines[-3000:]
    assert len(ticks) >= 300 and ticks == [f"{i + 1} x" for i in range(len(ticks))]
    assert list(map(int, table)) == list(range(3000))


def test_a_closed_pipe_ends_the_trace():
    pipeline = f"""{STAP} -e 'probe timer.ms(10) {{ println("y") }}' | head -1"""
    done = run("bash", "-o", "pipefail", "-c", pipeline)
    assert (done.stdout, done.stderr) == ("y\n", "")
    assert not traces()


def test_list_status_and_detach():
    for name in "first", "second":
        tracectl("attach", "--background", "--name", name, "-x", os.getpid(), "-e", COUNTER)
    assert "first" in tracectl("attach", "--background", "--name", "first", "-e", COUNTER,
                               status=1).stderr
    hit(7)

    status = json.loads(tracectl("status", "--json", "first").stdout)
    assert (status["State"], status["Hits"], status["Background"]) == ("running", 7, True)
    assert re.search(r"^first +running +background +\d+ +7 +0 +0 ", tracectl("list").stdout, re.M)
    assert re.search(r"^ +Hits: 7$", tracectl("status", "second").stdout, re.M)
    assert re.findall(r"^\* (\S+)", tracectl("status").stdout, re.M) == [
        "tracectld", "first", "second"]

    tracectl("detach", "first")
    assert list(traces()) == ["second"]
    wait_for(lambda: " n=7\n" in tracectl("logs", "first").stdout, "the end probe's output")
    assert "first" in tracectl("status", "first", status=4).stderr
    assert "first" in tracectl("detach", "first", status=1).stderr

    foreground = Trace(COUNTER)
    tracectl("detach", "--all")
    assert foreground.process.wait() == 0 and foreground.stdout == "n=0\n"
    assert tracectl("list").stdout == "0 traces listed.\n"


def test_the_emergency_stop_needs_no_daemon():
    tracectl("attach", "--background", "-e", COUNTER)
    run("mount", "-t", "tracefs", "none", "/sys/kernel/tracing", status=None)
    armed = Path("/sys/kernel/tracing/enabled_functions")
    assert FUNCTION in armed.read_text()

    run("systemctl", "kill", "--signal=STOP", "tracectld")
    try:
        assert "disarmed" in tracectl("detach", "--all", "--force").stderr
        assert FUNCTION not in armed.read_text()
    finally:
        run("systemctl", "kill", "--signal=CONT", "tracectld")
    wait_for(lambda: not traces(), "the daemon to notice")


def test_objects_of_a_process():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as cat:
        Trace(f"{PROBE} {{ print_ubacktrace() }}", "-x", cat.pid)
        listing = tracectl("objects", "--pid", cat.pid).stdout
    build_id = run("eu-readelf", "--notes", "/usr/bin/cat").stdout.split("Build ID: ")[1].split()[0]
    [block] = [block for block in listing.split("\n\n") if block.startswith("/usr/bin/cat\n")]
    assert f"Build ID: {build_id}\n" in block and ".eh_frame" in block


@pytest.mark.parametrize("script, culprit, advice", [
    ("probe begin { x = (1 + ) }", ") }", "expected"),
    ('probe begin { x = 1; x = "one"; print(x) }', None, "string"),
    ("probe begin { print(execnme()) }", "execnme", "execname"),
    ('probe kernel.function("vfs_wrte") { exit() }', None, "vfs_write"),
], ids=["syntax", "type", "function", "probe"])
def test_translation_errors(script, culprit, advice):
    Path("bad.stp").write_text(f"# a comment\n{script}\n")
    done = run(STAP, "bad.stp", status=1)
    lines = done.stderr.splitlines()
    source = next(number for number, line in enumerate(lines) if line.endswith(script))
    assert "bad.stp:2:" in done.stderr and advice in done.stderr and not done.stdout
    assert lines[source][lines[source + 1].index("^"):].startswith(culprit or "")


@pytest.mark.parametrize("statement, complaint", [
    ("while (1) n++", "MAXACTION"),
    ("n = kernel_long(8)", "0x8"),
    ("n = 1 / (pid() - target())", "division by"),
], ids=["loop", "pointer", "division"])
def test_run_time_errors_are_the_scripts_own(statement, complaint):
    Path("bad.stp").write_text(f'''global n = 0
        probe kernel.function("vfs_write") {{ if (pid() == target()) {statement} }}
        probe end {{ println("end", n) }} probe error {{ println("error") }}''')
    done = run(STAP, "bad.stp", "-c", "sh -c 'echo >/dev/null; exec sleep 100'", status=1)
    assert done.stdout == "error\n"
    assert re.search(f"^ERROR: .*{complaint}.*\nbad.stp:2:.*\n.*\n.*\\^$", done.stderr, re.M)


def test_an_unprivileged_user_is_told_what_is_left():
    script = 'probe begin { println("hello"); exit() }'
    os.chdir("/")
    for words in ["attach", "-e", script], ["list"], ["detach", "--all"]:
        assert "only root" in tracectl(*words, user=UNPRIVILEGED_USER, status=1).stderr
    tracectl("check", "-e", script, user=UNPRIVILEGED_USER)
    assert tracectl("attach", "--runtime=user", "-e", script,
                    user=UNPRIVILEGED_USER).stdout == "hello\n"


def test_without_the_daemon():
    hidden = "mount -t tmpfs none /run/tracectl && tracectl list"
    assert "tracectld.socket" in run("unshare", "--mount", "sh", "-c", hidden, status=1).stderr


@pytest.mark.parametrize("script", [COUNTER, f"{PROBE} {{ }}"], ids=["end", "bare"])
def test_timing_report(script):
    trace = Trace(script, "-t")
    for _ in range(25):
        os.getpgid(0)
    report = trace.stop().split("----- probe hit report:\n")[1]
    figures = re.search(r"getpgid.*, hits: 25, cycles: (\d+)min/(\d+)avg/(\d+)max", report)
    assert 0 < int(figures[1]) <= int(figures[2]) <= int(figures[3])
