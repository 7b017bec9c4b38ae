# SPDX-License-Identifier: GPL-2.0-or-later
"""A clean guest's life with the RPM packages in /share. The steps depend on each other, in order.

The guest is Debian, made to pass for EL 9 so that Ansible takes dnf.
"""

import json
import os
import re
from pathlib import Path

from configs import printed, states, write
from fleet import SOURCE, play
from guest import (COUNT, MODULE, SHARE, assert_prints_both_stacks, call_getpgid, daemon_pid,
                   our_files)
from helpers import RELEASE, run, tracectl

RPMS = sorted(map(str, SHARE.glob("rpms/*.rpm")))
FINISH_UPGRADE = Path("/usr/libexec/tracectl/finish-upgrade")


def test_the_role_installs_and_arms():
    assert our_files("/etc", "/usr/bin", "/usr/lib/systemd", "/run") == []
    write(Path("/etc/redhat-release"), "AlmaLinux release 9.6 (Sage Margay)\n")
    write(Path("/etc/os-release"), 'NAME="AlmaLinux"\nID=almalinux\nVERSION_ID=9.6\n')
    write(Path("/etc/systemd/system-preset/99-default-disable.preset"), "disable *\n")
    run("rpm", "--install", SHARE / "base-system.rpm")
    write(SOURCE / "syncs.conf", "[Trace]\nScript=syncs.stp\n")
    write(SOURCE / "syncs.stp", 'probe kernel.function("ksys_sync") { print_backtrace() }\n')
    play({"tracectl_rpms": RPMS, "tracectl_debs": ["for-other-hosts.deb"]})
    assert states() == {"syncs": "running"}
    assert run("systemctl", "is-enabled", "tracectld.service").stdout == "enabled\n"
    run("getent", "passwd", "tracectl")


def test_a_second_play_changes_nothing():
    output = play({"tracectl_rpms": RPMS, "tracectl_traces": ""})
    assert re.search(r"changed=0\b", output), output


def test_main_job():
    assert_prints_both_stacks("tracectl", "attach")
    assert_prints_both_stacks("/usr/bin/stap")
    assert run("rpm", "--verify", "--nodeps", "tracectl", "tracectl-stap").stdout == ""


def test_upgrade_keeps_a_trace_and_its_count():
    """Reinstalling runs the scriptlets of both the new and the old package, as upgrading does."""
    tracectl("attach", "--background", "--name", "steady", "-e", COUNT)
    call_getpgid(30)
    before, module = daemon_pid(), MODULE.stat().st_ino
    assert run("rpm", "--reinstall", "--force-debian", *RPMS).stderr == ""
    assert daemon_pid() not in (0, before) and MODULE.stat().st_ino == module
    assert os.readlink(f"/proc/{daemon_pid()}/exe") == "/usr/libexec/tracectl/tracectld"
    call_getpgid(12)
    assert json.loads(tracectl("status", "--json", "steady").stdout)["State"] == "running"


def test_programs_of_a_later_protocol_leave_the_daemon_running():
    later = re.sub(r"(?m)^protocol=\d+$", "protocol=999", FINISH_UPGRADE.read_text())
    before = daemon_pid()
    assert "goes on running" in run("sh", "-c", later, "sh", "--restart").stderr
    assert daemon_pid() == before


def test_erase_ends_the_trace_and_leaves_no_file():
    run("rm", *Path("/etc/tracectl/traces.d").iterdir())
    run("rpm", "--erase", "tracectl-stap", "tracectl", f"kmod-tracectl-{RELEASE}")
    assert printed("steady") == ["count 42"]
    assert not daemon_pid() and not MODULE.exists()
    assert our_files("/etc", "/usr/bin", "/usr/lib/systemd", "/usr/libexec", "/usr/share/doc",
                     f"/lib/modules/{RELEASE}") == []
    assert not Path("/usr/lib/tracectl").exists() and not Path("/usr/share/tracectl").exists()
    run("modinfo", "tracectl", status=1)
