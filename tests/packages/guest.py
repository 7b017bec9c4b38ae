# SPDX-License-Identifier: GPL-2.0-or-later
"""A clean guest's life with the packages in /share. The steps depend on each other, in order."""

import json
import os
from pathlib import Path

from helpers import RELEASE, journal, run, tracectl

SHARE = Path("/share")
MODULE = Path("/sys/module/tracectl")
COUNT = f"""global n
    probe syscall.getpgid {{ if (pid() == {os.getpid()}) n++ }}
    probe end {{ printf("count %d\\n", n) }}"""
BOTH_STACKS = """probe kernel.function("vfs_write") {
    if (pid() == target()) { print_backtrace(); print_ubacktrace() } }"""


def install(folder):
    run("dpkg", "--install", *sorted((SHARE / folder).glob("*.deb")))


def daemon_pid():
    return int(run("systemctl", "show", "--value", "--property=MainPID", "tracectld").stdout)


def call_getpgid(count):
    for _ in range(count):
        os.getpgid(0)


def assert_prints_both_stacks(*command):
    output = run(*command, "-e", BOTH_STACKS, "-c", "ls /proc/version").stdout
    assert "ksys_write+" in output and "__libc_start_main+" in output, output


def our_files(*folders):
    return run("find", *folders, "-name", "*tracectl*", "-o", "-name", "stap*").stdout.split()


def test_the_guest_is_clean():
    assert our_files("/etc", "/usr/bin", "/usr/local", "/usr/lib/systemd", "/run") == []
    run("sh", "-c", "command -v cc", status=127)


def test_install_starts_the_daemon():
    install("first")
    assert daemon_pid() and MODULE.exists()
    assert run("systemctl", "is-enabled", "tracectld.socket").stdout == "enabled\n"
    run("getent", "passwd", "tracectl")


def test_main_job():
    assert_prints_both_stacks("tracectl", "attach")
    assert_prints_both_stacks("/usr/bin/stap")


def test_upgrade_keeps_a_trace_and_its_count():
    tracectl("attach", "--background", "--name", "steady", "-e", COUNT)
    call_getpgid(30)
    before = daemon_pid()
    install("second")
    assert daemon_pid() not in (0, before)
    assert os.readlink(f"/proc/{daemon_pid()}/exe") == "/usr/lib/tracectl/tracectld"
    call_getpgid(12)
    state = json.loads(tracectl("status", "--json", "steady").stdout)
    assert (state["State"], state["Hits"] >= 42) == ("running", True)


def test_purge_ends_the_trace_and_leaves_nothing():
    run("dpkg", "--purge", "tracectl-stap", "tracectl", f"tracectl-modules-{RELEASE}")
    assert "count 42" in [entry["MESSAGE"] for entry in journal("TRACE_NAME=steady")]
    assert not daemon_pid() and not MODULE.exists()
    assert our_files("/etc", "/usr/bin", "/usr/lib/systemd", "/usr/share/doc", "/var/cache",
                     "/var/lib", "/run",
                     f"/lib/modules/{RELEASE}") == []
    assert not Path("/usr/lib/tracectl").exists() and not Path("/usr/share/tracectl").exists()
    run("modinfo", "tracectl", status=1)


def test_make_install_works_without_the_checkout():
    run("tar", "-C", "/", "--keep-directory-symlink", "-xf", SHARE / "installed.tar")
    run("depmod")
    run("systemd-sysusers")
    run("systemctl", "enable", "--now", "tracectld.socket")
    assert_prints_both_stacks("/usr/local/bin/tracectl", "attach")
    assert os.readlink(f"/proc/{daemon_pid()}/exe") == "/usr/local/lib/tracectl/tracectld"
