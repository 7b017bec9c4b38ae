# SPDX-License-Identifier: GPL-2.0-or-later
"""A background trace's entries, as journalctl and `tracectl logs` show them."""

import contextlib
import json
import mmap
import os
import re
import struct
import subprocess
import time
from pathlib import Path

from helpers import journal, journald_stopped, run, syscall_function, tracectl, wait_for

FUNCTION = syscall_function("getpgid")
POINT = f'kernel.function("{FUNCTION}")'
LOG_RATE = 200
JOURNAL_ENTRY_COUNT_OFFSET = 152


def attach(name, body):
    tracectl("attach", "--background", "--name", name, "-x", os.getpid(), "-e",
             f"probe {POINT} {{ if (pid() == target()) {{ {body} }} }}")


def stacks(name):
    return [entry for entry in journal(f"TRACE_NAME={name}") if "TRACE_STACK_ID" in entry]


def test_fields():
    attach("fields", 'println("before"); print_ubacktrace()')
    before = time.time()
    os.getpgid(0)
    after = time.time()
    [stack] = wait_for(lambda: stacks("fields"), "the stack")
    [line] = journal("TRACE_NAME=fields", "MESSAGE=before")

    assert stack["SYSLOG_IDENTIFIER"] == line["SYSLOG_IDENTIFIER"] == "tracectl"
    assert stack["TRACE_HIT"] == line["TRACE_HIT"]
    assert before - 0.1 < int(stack["TRACE_TIME"]) / 1e6 < after + 0.1
    assert FUNCTION in stack["TRACE_PROBE"]
    assert stack["TRACE_PID"] == str(os.getpid())
    assert stack["TRACE_COMM"] == Path("/proc/self/comm").read_text().strip()
    assert f'0::{stack["TRACE_CGROUP"]}\n' in Path("/proc/self/cgroup").read_text()
    assert (stack["TRACE_STACK_END"], stack["TRACE_COUNT"]) == ("complete", "1")

    frames, lines = stack["TRACE_FRAMES"].split(), stack["MESSAGE"].split("\n")
    libc = re.fullmatch(r" 0x\w+ : \w*getpgid\+0x\w+/0x\w+ \[(.*libc\.so\.6)\]", lines[0])[1]
    build_id, address = frames[0].split("+")
    assert len(frames) == len(lines)
    assert f"Build ID: {build_id}\n" in run("eu-readelf", "--notes", libc).stdout
    assert "getpgid" in run("eu-addr2line", "--symbols", "-e", libc, address).stdout

    assert stack["MESSAGE"] in tracectl("logs", "fields").stdout
    run("journalctl", "--update-catalog")
    assert "Backtrace from the trace fields" in run("journalctl", "-x", "TRACE_NAME=fields").stdout


def test_repeats_are_folded_and_add_up():
    attach("folded", "print_backtrace()")
    start = time.monotonic()
    for _ in range(3000):
        os.getpgid(0)
    allowed = LOG_RATE * (1 + time.monotonic() - start)
    lost = int(re.search(r"Lost: (\d+)", tracectl("status", "folded").stdout)[1])
    tracectl("detach", "folded")
    wait_for(lambda: sum(int(entry["TRACE_COUNT"]) for entry in stacks("folded")) == 3000 - lost,
             "the counts to add up")
    entries = stacks("folded")
    assert len(entries) <= allowed + 10
    assert len({entry["TRACE_STACK_ID"] for entry in entries}) == 1


def test_a_process_name_forges_nothing():
    attach("names", "println(execname()); print_backtrace()")
    comm = Path("/proc/self/comm")
    own_name = comm.read_text().strip()
    comm.write_text("\033[2J\nPRIORITY=0")
    os.getpgid(0)
    comm.write_text(own_name)

    [stack] = wait_for(lambda: stacks("names"), "the stack")
    assert (stack["PRIORITY"], stack["TRACE_COMM"]) == ("6", r"\x1b[2J\x0aPRIORITY=0")
    assert not journal("TRACE_NAME=names", "PRIORITY=0")
    shown = tracectl("logs", "names").stdout
    assert r"\x1b[2J" in shown and "\033" not in shown


@contextlib.contextmanager
def following(name):
    """Yield the process, and a function that causes an entry and returns all that is shown."""
    shown = Path("shown")

    def show_one_more():
        count = shown.read_text().count("pgid 1") + 1
        os.getpgid(0)
        wait_for(lambda: shown.read_text().count("pgid 1") == count, f"entry {count}")
        return shown.read_text()

    attach(name, 'println("pgid ", cpu() >= 0)')
    with shown.open("w") as file, subprocess.Popen(["tracectl", "logs", name, "-f"],
                                                   stdout=file) as follower:
        try:
            yield follower, show_one_more
        finally:
            follower.terminate()


def test_following():
    with following("followed") as (_, show_one_more):
        show_one_more()
        shown = show_one_more()
    assert tracectl("logs", "-n", "1", "followed").stdout == shown.splitlines(True)[-1]
    assert "never-attached" in tracectl("logs", "never-attached", status=1).stderr


def test_following_shows_an_entry_that_was_first_seen_half_written():
    """journald counts an entry in the file's header before it indexes the entry's fields."""
    def sleeps(pid):
        status = Path(f"/proc/{pid}/status").read_text()
        return "State:\tS" in status and int(re.search(r"\nvoluntary\w+:\t(\d+)", status)[1])

    [path] = Path("/").glob("*/log/journal/*/system.journal")
    with following("half") as (follower, show_one_more), path.open("r+b", buffering=0) as file:
        show_one_more()
        with journald_stopped(), mmap.mmap(file.fileno(), mmap.PAGESIZE) as header:
            [count] = struct.unpack_from("<Q", header, JOURNAL_ENTRY_COUNT_OFFSET)
            before = wait_for(lambda: sleeps(follower.pid), "the follower to wait")
            struct.pack_into("<Q", header, JOURNAL_ENTRY_COUNT_OFFSET, count + 1)
            try:
                file.truncate(path.stat().st_size)  # as journald wakes its readers
                wait_for(lambda: sleeps(follower.pid) > before, "the follower to look")
            finally:
                struct.pack_into("<Q", header, JOURNAL_ENTRY_COUNT_OFFSET, count)
        lines = show_one_more().splitlines()
    assert lines == tracectl("logs", "half").stdout.splitlines()


def test_long_entries_are_whole_in_json_without_all():
    attach("long", 'for (i = 0; i < 90; i++) printf("%050d%s", i, "\u20ac" . sprintf("%047d", 0))')
    os.getpgid(0)
    expected = "".join(f"{i:050}\u20ac{0:047}" for i in range(90))
    wait_for(lambda: expected in [entry["MESSAGE"] for entry in journal("TRACE_NAME=long")], "it")
    lines = run("journalctl", "-o", "json", "TRACE_NAME=long").stdout.splitlines()
    [entry] = (each for each in map(json.loads, lines) if each["MESSAGE"] is None)
    assert "".join(entry[f"MESSAGE_{number}"] for number in (1, 2, 3)) == expected
