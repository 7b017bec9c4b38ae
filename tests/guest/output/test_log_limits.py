# SPDX-License-Identifier: GPL-2.0-or-later
"""Output under pressure: floods, the log rate, a journald or a terminal that takes nothing."""

import fcntl
import os
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest
from helpers import Trace, journal, journald_stopped, pid_of, run, sleeps_in, tracectl, wait_for
from results import CALLER, attach, call, dump, dump_json, lines, on_call, status, total


def test_the_log_rate_counts_what_it_drops():
    attach("limited", on_call("println(n)"), "LogRate=5")
    start = time.monotonic()
    call(1000)
    allowed = 5 * (10 + time.monotonic() - start)
    shown = wait_for(lambda: (now := status("limited"))["LogEntries"] + now["LogDropped"] == 1000
                     and now, "the lines")
    tracectl("detach", "limited")
    assert 50 <= len(lines("limited")) == shown["LogEntries"] <= allowed
    assert total("limited", "TRACE_DROPPED") == shown["LogDropped"]


def test_journalds_own_limit_drops_nothing():
    limit = Path("/run/systemd/journald.conf.d/limit.conf")
    limit.parent.mkdir(exist_ok=True)
    limit.write_text("[Journal]\nRateLimitIntervalSec=1h\nRateLimitBurst=10\n")
    run("systemctl", "restart", "systemd-journald")
    try:
        run("systemd-run", "--wait", "--unit=control", "sh", "-c", "seq 300; sleep 1")
        attach("exempt", on_call("println(n)"))
        call(300)
        tracectl("detach", "exempt")
        wait_for(lambda: len(lines("exempt")) == 300, "the lines")
        assert len(journal("_SYSTEMD_UNIT=control.service")) < 300
    finally:
        limit.unlink()
        run("systemctl", "restart", "systemd-journald")


def test_a_stopped_journald_stops_nothing_else():
    attach("patient", "global calls\n" + on_call("println(n); calls++"))
    daemon = pid_of("tracectld")
    with journald_stopped():
        call(700)
        wait_for(lambda: status("patient")["LogEntries"] == 700, "the queue")
        assert dump("patient") == "calls=700\n"
        assert tracectl("attach", "-e", "probe oneshot { println(1) }").stdout == "1\n"
        tracectl("detach", "patient")
    wait_for(lambda: len(lines("patient")) > 700, "the lines")
    assert lines("patient") == [*map(str, range(700)), "calls=700"]
    assert pid_of("tracectld") == daemon


def test_counts_that_die_with_the_daemon_are_reported():
    attach("killed", on_call("print_backtrace()"), "LogRate=1")
    call(500)
    wait_for(lambda: (now := status("killed"))["LogFolded"] + now["LogEntries"] >= 500, "folding")
    os.kill(pid_of("tracectld"), signal.SIGKILL)
    wait_for(lambda: tracectl("status", "killed", status=None).returncode == 0, "the next daemon")
    tracectl("detach", "killed")
    assert total("killed", "TRACE_COUNT") + total("killed", "TRACE_DROPPED") == 500


def test_flight_recorder():
    attach("box", on_call('println(n); if (n == 499) { warn("now"); flight_recorder_dump() }'),
           "FlightRecorder=4K", "LogRate=1")
    call(400)
    wait_for(lambda: status("box")["RecorderDiscarded"], "old hits to make way")
    run("systemctl", "restart", "tracectld")
    assert lines("box") == []

    recorded = dump_json("box")["Recorded"]
    assert 100 < len(recorded) < 200
    assert recorded == [str(n) for n in range(400 - len(recorded), 400)]
    wait_for(lambda: lines("box") == recorded, "the journal to have them")
    assert dump("box") == ""

    call(600)
    wait_for(lambda: lines("box")[-1] == "499", "the script's request")
    assert len(journal("TRACE_NAME=box", "MESSAGE=WARNING: now")) == 1
    tracectl("detach", "box")
    assert lines("box")[-200:] == [str(n) for n in range(400, 600)]


def blocked_trace(name, *options):
    """A trace that has filled its stdout, a pipe that nobody reads."""
    script = ('probe timer.ms(1) { printf("%1000d\\n", 1) } probe end { println("ended") }')
    process = subprocess.Popen(["tracectl", "attach", "--name", name, *options, "-e", script],
                               stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
    wait_for(lambda: struct.unpack("i", fcntl.ioctl(process.stdout, termios.FIONREAD, b"1234"))[0]
             and sleeps_in(process.pid, "pipe_write"), "a block")
    return process


@pytest.mark.parametrize("cause", ["Ctrl-C", "command"])
def test_a_blocked_trace_is_disarmed(cause):
    os.mkfifo("fifo")
    process = blocked_trace("blocked", *(["-c", "cat fifo"] if cause == "command" else []))
    if cause == "command":
        Path("fifo").write_text("")
    else:
        process.send_signal(signal.SIGINT)
    wait_for(lambda: " running " not in tracectl("list").stdout, "the stop")
    assert process.poll() is None
    assert process.communicate()[0].endswith(b"ended\n")
    assert process.returncode == 0


def test_a_flood_and_a_blocked_terminal_cost_others_nothing():
    blocked = blocked_trace("blocked")
    attach("flood", on_call('printf("%d\\n", n); print_backtrace()'))
    quiet = on_call("if (n % 200 == 0) println(n)")
    attach("quiet", quiet)
    watched = Trace(quiet)
    try:
        run(CALLER, 20000)
    finally:
        blocked.kill()
        blocked.wait()
    expected = [str(n) for n in range(0, 20000, 200)]
    assert watched.stop().split() == expected
    tracectl("detach", "quiet")
    wait_for(lambda: lines("quiet") == expected, "the quiet trace's lines")


def call_no_faster_than_the_daemon_reads(name, count):
    def has_room():
        now = status(name)
        return now["Hits"] - now["LogFolded"] < 50000

    with subprocess.Popen([CALLER, str(count)]) as caller:
        while caller.poll() is None:
            caller.send_signal(signal.SIGSTOP)
            try:
                wait_for(has_room, "room in the ring")
            finally:
                caller.send_signal(signal.SIGCONT)
            time.sleep(0.2)
    assert caller.returncode == 0


@pytest.mark.full
@pytest.mark.timeout(400)
def test_a_million_equal_stacks_add_up():
    attach("million", on_call("print_ubacktrace()"), "LogRate=1", options=["-s", "64"])
    start = time.monotonic()
    call_no_faster_than_the_daemon_reads("million", 1000000)
    lost = status("million")["LostOutput"]
    tracectl("detach", "million")
    entries = [entry for entry in journal("TRACE_NAME=million") if "TRACE_COUNT" in entry]
    print(f"{len(entries)} entries in {time.monotonic() - start:.0f} s")
    assert (sum(int(entry["TRACE_COUNT"]) for entry in entries), lost) == (1000000, 0)
    assert len(entries) <= 4 + (time.monotonic() - start) / 10
