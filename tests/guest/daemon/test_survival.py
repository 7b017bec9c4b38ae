# SPDX-License-Identifier: GPL-2.0-or-later
"""Traces outlive the daemon, and the emergency stop outranks it. See also tests/boots."""

import collections
import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from configs import (READER, UNIT_DROP_IN, configure, counter, is_probed, printed, reload,
                     remove_configs, states, traces, write)
from helpers import SLOWDOWN, Trace, journal, run, tracectl, wait_for
from readers import build_id, daemon_pid

# Calls getpgid(n) for n from 1, in bursts, until its input ends. Prints the last n.
CALLER = """
import ctypes, select, sys
getpgid, n = ctypes.CDLL(None).getpgid, 0
while not select.select([sys.stdin], [], [], 0.05)[0]:
    for n in range(n + 1, n + 21):
        getpgid(n)
print(n)
"""


@pytest.fixture(autouse=True)
def no_configs_afterwards():
    reload()  # lifts the emergency stop with which each scenario ends
    yield
    remove_configs()


def set_service(text):
    write(UNIT_DROP_IN, f"[Service]\n{text}\n")
    run("systemctl", "daemon-reload")


@contextlib.contextmanager
def silent_file_system(path):
    """A FUSE mount whose server never answers, as a dead NFS server would not."""
    run("modprobe", "fuse")
    path.mkdir()
    with open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0,allow_other"
        assert ctypes.CDLL(None).mount(b"silent", bytes(path), b"fuse", 0, options.encode()) == 0
        yield
    run("umount", "--lazy", path)


def total(entries, field):
    return sum(int(entry.get(field, 0)) for entry in entries)


@pytest.mark.full
def test_killed_daemons_lose_and_repeat_only_what_they_report():
    caller = subprocess.Popen(["sh", "-c", 'read _; exec "$0" -c "$1"', sys.executable, CALLER],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    probe = f"probe syscall.getpgid {{ if (pid() == {caller.pid}) {{ %s }} }}\n"
    lifted = "CPUBudget=infinity\nBufferSize=4M\n"
    # The journal lasts for the boot, so no other scenario may use these names.
    configure("killed-lines",
              "global n\n" + probe % "n++; println(pid)" + "probe end { println(-n) }",
              lifted + "LogRate=100000\n")
    configure("killed-stacks", probe % "print_backtrace()", lifted + "LogRate=1\n")
    reload()
    slots = [trace["Slot"] for trace in traces().values()]
    print(file=caller.stdin, flush=True)
    for _ in range(4):
        hits = traces()["killed-lines"]["Hits"]
        wait_for(lambda: traces()["killed-lines"]["Hits"] > hits + 100, "more hits")
        os.kill(daemon_pid(), signal.SIGKILL)
    calls = int(caller.communicate()[0])
    assert [(trace["Slot"], trace["LostOutput"]) for trace in traces().values()] == [
        (slot, 0) for slot in slots]
    tracectl("detach", "--all")

    wait_for(lambda: str(-calls) in printed("killed-lines"), "the last line")
    entries = journal("TRACE_NAME=killed-lines")
    seen = collections.Counter(int(line) for line in printed("killed-lines"))
    assert seen.pop(-calls) == 1
    missing = len(set(range(1, calls + 1)) - set(seen))
    assert missing <= total(entries, "TRACE_DROPPED") <= missing + 4
    assert seen.total() - len(seen) <= total(entries, "TRACE_REPEATED") <= 4

    wait_for(lambda: sum(total(journal("TRACE_NAME=killed-stacks"), field)
                         for field in ("TRACE_COUNT", "TRACE_DROPPED")) >= calls, "the last count")
    entries = journal("TRACE_NAME=killed-stacks")
    logged, dropped = total(entries, "TRACE_COUNT"), total(entries, "TRACE_DROPPED")
    assert 0 < dropped < calls
    assert logged <= calls + total(entries, "TRACE_REPEATED")


@pytest.mark.full
def test_the_watchdog_replaces_a_hung_daemon():
    set_service(f"WatchdogSec={6 * SLOWDOWN}\nWatchdogSignal=KILL")
    configure("watched", counter())
    run("systemctl", "restart", "tracectld")
    hung = daemon_pid()
    os.kill(hung, signal.SIGSTOP)
    run(READER, 3)
    wait_for(lambda: daemon_pid() not in (0, hung), "a new daemon")
    entries = journal("UNIT=tracectld.service")
    assert any("Watchdog timeout" in entry["MESSAGE"] for entry in entries)
    tracectl("detach", "watched")
    assert printed("watched") == ["count 3"]


def is_swap_pending():
    is_pending = json.loads(tracectl("status", "--json").stdout)["SwapPending"]
    assert is_pending == ("reload --module" in tracectl("status").stdout)
    return is_pending


def install_another_build_of_the_module():
    path = Path(run("modinfo", "--filename", "tracectl").stdout.strip())
    identity = bytes.fromhex(build_id(path))
    path.write_bytes(path.read_bytes().replace(identity, identity[::-1]))


def test_swapping_the_module_arms_everything_again():
    configure("filed", counter())
    reload()
    Path("lib").mkdir()
    write(Path("lib/twice.stp"), "function twice(n) { return 2 * n }")
    tracectl("attach", "--background", "--name", "manual", "-I", "lib", "-e",
             counter().replace("n++", "n += twice($1)"), "5")
    assert not is_swap_pending()
    install_another_build_of_the_module()
    assert is_swap_pending()
    run(READER, 2)
    foreground = Trace("probe end { println(1) }")
    assert "foreground" in tracectl("reload", "--module", status=1).stderr
    foreground.stop()

    loaded = Path("/sys/module/tracectl").stat().st_ino
    assert tracectl("reload", "--module").stdout.endswith("filed: started\nmanual: started\n")
    assert Path("/sys/module/tracectl").stat().st_ino != loaded and not is_swap_pending()
    run(READER, 3)
    tracectl("detach", "--all")
    assert printed("filed") == ["count 2", "count 3"]
    assert printed("manual") == ["count 20", "count 30"]


@pytest.mark.parametrize("daemon", ["dead", "hung"])
def test_the_emergency_stop_holds_until_a_reload(daemon):
    configure(daemon, counter())
    reload()
    assert is_probed("vfs_read")
    pid = daemon_pid()
    if daemon == "dead":
        run("systemctl", "stop", "tracectld.socket", "tracectld.service")
    else:
        os.kill(pid, signal.SIGSTOP)
    try:
        assert "disarmed" in tracectl("detach", "--all", "--force").stderr
        wait_for(lambda: not is_probed("vfs_read"), "the probe to go")
    finally:
        if daemon == "hung":
            os.kill(pid, signal.SIGCONT)
        run("systemctl", "start", "tracectld.service")

    wait_for(lambda: not traces(), "the daemon to tidy up")
    run("systemctl", "restart", "tracectld")
    assert not traces() and not is_probed("vfs_read") and not printed(daemon)
    assert "emergency stop" in tracectl("status").stdout
    assert reload()[0] == {daemon: "started"}


def test_a_hanging_trace_holds_up_the_start_only_until_the_deadline(tmp_path):
    configure("quick", counter())
    stuck = [f"hung{number}" for number in range(os.cpu_count())]
    for name in stuck:
        configure(name, f'probe process("{tmp_path}/mount/program").function("main") {{ next }}')
    set_service(f"Environment=TRACECTL_BOOT_DEADLINE_SEC={2 * SLOWDOWN}")
    with silent_file_system(tmp_path / "mount"):
        run("systemctl", "restart", "tracectld")
        expected = dict.fromkeys(stuck, "translating") | {"quick": "running"}
        wait_for(lambda: states() == expected, "the trace that can be armed")
    assert journal("MESSAGE=Not all traces are armed yet; the boot goes on without them.")
