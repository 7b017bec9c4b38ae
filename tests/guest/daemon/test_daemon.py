# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon's life cycle: the journal, several traces at once, restarts, and who is refused."""

import hashlib
import http.server
import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from helpers import (FIXTURES, UNPRIVILEGED_USER, Trace, daemon_using_debuginfod, journal, run,
                     tracectl, wait_for)
from readers import (OWN_FUNCTIONS, PRINT_STACK, Blocked, addresses, build_id, daemon_pid, frames,
                     on_read, own_names, stacks, status, variant)

READER = FIXTURES / "reader-a"
SOCKET = Path("/run/tracectl/private")
COUNT = "global n\n" + on_read("n++") + '\nprobe end { printf("count %d\\n", n) }'


def background(name, script, *options):
    tracectl("attach", "--background", "--name", name, *options, "-e", script)


def messages(name):
    return [entry["MESSAGE"] for entry in journal(f"TRACE_NAME={name}")]


def names():
    return [trace["Name"] for trace in json.loads(tracectl("list", "--json").stdout)]


def test_backtrace_is_one_journal_entry():
    script = on_read("print_ubacktrace()")
    background("demo", script)
    reader = Blocked(READER)
    [entry] = wait_for(lambda: journal("TRACE_NAME=demo", f"TRACE_PID={reader.pid}"), "the entry")
    reference = reader.reference()
    reader.release()

    assert addresses(frames(entry["MESSAGE"])) == reference
    assert own_names(frames(entry["MESSAGE"])) == ["leaf_aaaa", *OWN_FUNCTIONS]
    assert entry["SYSLOG_IDENTIFIER"] == "tracectl"
    assert (entry["TRACE_COMM"], entry["TRACE_COUNT"]) == ("reader-a", "1")
    assert entry["TRACE_STACK_END"] == "complete"
    assert "vfs_read" in entry["TRACE_PROBE"]
    assert f"0::{entry['TRACE_CGROUP']}\n" in Path("/proc/self/cgroup").read_text()
    assert entry["TRACE_FRAMES"].count(build_id(READER)) == 4
    assert int(entry["TRACE_TIME"]) <= int(entry["__REALTIME_TIMESTAMP"])
    assert entry["TRACE_STACK_ID"] and entry["TRACE_HIT"]
    assert "leaf_aaaa" in tracectl("logs", "demo").stdout

    tracectl("detach", "demo")
    digest = hashlib.sha256(script.encode()).hexdigest()
    changes = journal("TRACE_NAME=demo", "TRACE_USER=root", f"TRACE_SCRIPT_HASH={digest}")
    assert [change["MESSAGE"].split()[0] for change in changes] == ["Attached", "Detached"]


def test_traces_come_and_go_and_the_module_unloads():
    background("first", COUNT)
    run(READER, 3)
    second, killed = Trace(COUNT), Trace(COUNT)
    run(READER, 5)
    killed.process.kill()
    wait_for(lambda: names() == ["first", f"tracectl-{second.process.pid}"], "the orphan's end")
    assert "already" in tracectl("attach", "--background", "--name", "first", "-e", COUNT,
                                 status=1).stderr
    tracectl("detach", "first")
    run(READER, 7)

    assert "count 8" in messages("first")
    assert second.stop() == "count 12\n"
    assert names() == []
    run("systemctl", "stop", "tracectld.service")
    run("rmmod", "tracectl")

    obstacle = Path("/run/modprobe.d/tracectl.conf")
    obstacle.parent.mkdir(exist_ok=True)
    obstacle.write_text("install tracectl /bin/false\n")
    try:
        assert "module is not loaded" in tracectl("list", status=1).stderr
    finally:
        obstacle.unlink()
    assert names() == []
    assert Path("/sys/module/tracectl").exists()


def test_restart_loses_and_repeats_nothing():
    background("survivor", COUNT + on_read("print_ubacktrace()"))
    programs = [variant(number, f"p{number}") for number in (8000, 8001, 8002)]
    run(programs[0])
    wait_for(lambda: any("leaf_8000" in text for text in messages("survivor")), "the first stack")

    # One program that the old daemon knew and one that it did not, both gone before the new starts.
    run("systemctl", "stop", "tracectld.service")
    for program in programs[:2]:
        run(program)
        program.unlink()
    assert status("survivor")["State"] == "running"
    wait_for(lambda: any("leaf_8001" in text for text in messages("survivor")), "the third stack")

    os.kill(daemon_pid(), signal.SIGKILL)
    run(programs[2])
    tracectl("detach", "survivor")
    logged = [own_names(frames(text)) for text in messages("survivor") if frames(text)]
    assert logged == [[f"leaf_{number}", *OWN_FUNCTIONS] for number in (8000, 8000, 8001, 8002)]
    assert "count 4" in messages("survivor")


def test_foreground_trace_ends_with_the_daemon():
    trace = Trace(COUNT)
    run(READER, 2)
    run("systemctl", "restart", "tracectld.service")
    assert trace.process.wait() == 1
    assert trace.stdout == "count 2\n"
    assert "being stopped" in trace.stderr


def test_blocked_terminal_stalls_only_its_own_trace():
    flood = """probe timer.ms(4) {
        for (i = 0; i < 100; i++) print(sprintf("%200d", cpu()))
        println("") }"""
    stalled = subprocess.Popen(["tracectl", "attach", "--name", "stalled", "-e", flood],
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: "stalled" in names() and status("stalled")["LostOutput"], "a full ring")
    assert tracectl("attach", "-e", COUNT, "-c", f"{READER} 4").stdout == "count 4\n"

    tracectl("detach", "stalled")
    final = status("stalled")
    output, errors = stalled.communicate()
    assert len(output.splitlines()) + final["LostOutput"] == final["Hits"]
    assert f"{final['LostOutput']} hits lost their output" in errors


def test_background_errors_are_counted_and_not_fatal():
    background("dividing", on_read("println(1 / (pid() - pid()))"))
    run(READER, 20)
    state = status("dividing")
    assert (state["State"], state["Errors"]) == ("running", 20)
    wait_for(lambda: any("division by" in text for text in messages("dividing")), "the error")


def test_background_trace_that_cannot_begin_fails():
    tracectl("attach", "--background", "--name", "stillborn", "-e",
             'probe begin { error("no luck") } probe timer.s(1) { }', status=1)
    assert names() == []
    assert any("no luck" in text for text in messages("stillborn"))


def test_background_command_runs_outside_the_sandbox():
    path = Path("written-\xe9").absolute()
    background("commander", f'probe begin {{ system("x=1; echo $x >{path}") }}')
    wait_for(lambda: path.exists() and path.read_text() == "1\n", "the command")


def test_files_are_parsed_without_privileges():
    trace = Trace(on_read("print_ubacktrace()") + """
        probe kernel.function("do_exit") {
            if (execname() == "tracectl-object" && is_parser[pid()]) printf("uid %d\\n", uid())
        }
        global is_parser
        probe kernel.function("memfd_fcntl") { is_parser[pid()] = 1 }""")
    run(variant(8100, "program"))
    assert trace.wait_for_output(r"^uid (\d+)")[1] != "0"
    assert "uid 0\n" not in trace.stop()


def test_unprivileged_user_is_refused_by_the_daemon():
    attach = ["attach", "-e", 'probe begin { println("ran"); exit() }']
    assert tracectl(*attach).stdout == "ran\n"
    refused = tracectl(*attach, user=UNPRIVILEGED_USER, status=1)
    assert refused.stdout == "" and "root" in refused.stderr

    SOCKET.chmod(0o666)
    try:
        assert tracectl(*attach, user=UNPRIVILEGED_USER, status=1).stdout == ""
    finally:
        SOCKET.chmod(0o600)
    assert any("of user 1000" in entry["MESSAGE"] for entry in journal("_COMM=tracectld"))


@pytest.fixture
def debuginfod_server():
    """A server on the guest's loopback that holds each request until its event is set."""
    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            may_answer.wait()
            super().do_GET()

    may_answer = threading.Event()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with daemon_using_debuginfod(server.server_port):
        yield may_answer
        may_answer.set()
    server.shutdown()


@pytest.mark.full
def test_stalled_debuginfod_server_delays_no_event(debuginfod_server):
    program = variant(8200, "program")
    served = Path("buildid", build_id(program), "debuginfo")
    served.parent.mkdir(parents=True)
    run("eu-strip", "-f", served, program)
    trace = Trace(PRINT_STACK)
    run(program)
    trace.wait_for_output("__libc_start_main")

    debuginfod_server.set()
    fetched = f"MESSAGE=Fetched the debug file of build {build_id(program)}."
    wait_for(lambda: journal(fetched), "the debug file")
    run(program)
    assert [own_names(stack) for _, stack in stacks(trace.stop())] == [
        [None] * 4, ["leaf_8200", *OWN_FUNCTIONS]]
