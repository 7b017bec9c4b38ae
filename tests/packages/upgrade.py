# SPDX-License-Identifier: GPL-2.0-or-later
"""From the packages of the last release, in /share/old, to this tree's. The steps go in order."""

import json
from pathlib import Path

from configs import configure, printed, reload, states, traces, write
from guest import COUNT, MODULE, SHARE, call_getpgid, daemon_pid, install
from helpers import RELEASE, Trace, journal, run, tracectl

ARMED = Path("/var/lib/tracectl/armed")
MODULES = f"tracectl-modules-{RELEASE}"


def install_one(name):
    done = run("dpkg", "--install", *SHARE.glob(f"new/{name}_*.deb"))
    return done.stdout + done.stderr


def protocol():
    return json.loads(tracectl("status", "--json").stdout)["ProtocolVersion"]


def start_on_the_old_release(suffix):
    """A configured trace, one that was attached by hand, and one that a crash holds back."""
    run("sh", "-c", "rm -rf /etc/tracectl/traces.d/*")
    run("dpkg", "--purge", "tracectl", MODULES)
    write(ARMED / ("0" * 32) / "held", "")
    configure("held", COUNT)
    configure(f"configured{suffix}", COUNT)
    install("old")
    reload()
    tracectl("attach", "--background", "--name", f"manual{suffix}", "--property=LogRate=77",
             "-e", COUNT)
    assert protocol() == 1
    call_getpgid(30)


def assert_all_is_back(suffix, first_counts):
    names = [f"configured{suffix}", f"manual{suffix}"]
    assert protocol() == int((MODULE / "parameters/protocol").read_text()) > 1
    assert states() == {"held": "held", **dict.fromkeys(names, "running")}
    assert traces()[f"manual{suffix}"]["LogRate"] == 77
    call_getpgid(12)
    tracectl("detach", *names)
    assert [printed(name) for name in names] == [[*first_counts, "count 12"]] * 2


def test_both_packages_at_once():
    start_on_the_old_release(1)
    foreground = Trace(COUNT)
    call_getpgid(5)
    old_daemon, old_module = daemon_pid(), MODULE.stat().st_ino
    install("new")
    assert daemon_pid() != old_daemon and MODULE.stat().st_ino != old_module
    foreground.process.wait()
    assert foreground.stdout == "count 5\n"
    assert_all_is_back(1, ["count 35"])
    for name in ("configured1", "manual1"):
        [last_words] = journal(f"TRACE_NAME={name}", "MESSAGE=count 35")
        assert int(last_words["_PID"]) == old_daemon
    assert tracectl("release", "held").stdout == "held: started\n"


def test_the_old_daemon_goes_on_until_the_module_comes():
    start_on_the_old_release(2)
    before = daemon_pid()
    assert "goes on running" in install_one("tracectl")
    assert "install the module" in tracectl("reload", "--module", status=1).stderr
    assert daemon_pid() == before
    call_getpgid(5)
    install_one(MODULES)
    assert_all_is_back(2, ["count 35"])


def test_a_new_daemon_that_meets_the_old_module_names_the_cure():
    start_on_the_old_release(3)
    run("dpkg", "--unpack", *SHARE.glob("new/*.deb"))
    run("systemctl", "daemon-reload")
    run("systemctl", "restart", "tracectld.service", status=1)
    assert "'tracectl reload --module'" in tracectl("list", status=1).stderr
    assert "manual3 loses its unread output" in tracectl("reload", "--module").stderr
    assert_all_is_back(3, [])
