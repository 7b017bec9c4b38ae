# SPDX-License-Identifier: GPL-2.0-or-later
"""Who gets in: only a process with CAP_SYS_ADMIN in the initial user namespace."""

import errno
import json
import subprocess
from pathlib import Path

import pytest

import protocol
from helpers import UNPRIVILEGED_USER, journal, run, tracectl, wait_for

AS_USER = ["setpriv", f"--reuid={UNPRIVILEGED_USER}", f"--regid={UNPRIVILEGED_USER}",
           "--clear-groups"]
USERS = {
    "unprivileged": AS_USER,
    "root in a user namespace": [*AS_USER, "unshare", "--map-root-user"],
    "CAP_NET_ADMIN": [*AS_USER, "--inh-caps=+net_admin", "--ambient-caps=+net_admin"],
}
# These own root's files, and so can read the journal and open the daemon's socket.
ROOTS = {
    "uid 0 with only CAP_NET_ADMIN": ["setpriv", "--bounding-set=-all,+net_admin"],
    "uid 0 in a user namespace": ["unshare", "--map-root-user"],
}
OUR_FILES = ["/run/tracectl", "/var/cache/tracectl", "/var/lib/tracectl", "/sys/module/tracectl"]


def test_root_is_answered():
    tracectl("list")
    answers = json.loads(run("python3", "-B", protocol.__file__).stdout)
    assert (answers["commands"][0], answers["device"]) == (0, 0)
    assert errno.EPERM not in answers["commands"]


@pytest.mark.parametrize("who", USERS | ROOTS)
def test_module_and_daemon_refuse(who):
    prefix = (USERS | ROOTS)[who]
    tracectl("list")
    answers = json.loads(run(*prefix, "python3", "-B", protocol.__file__).stdout)
    assert set(answers["commands"]) == {errno.EPERM}
    assert answers["device"] == (errno.EPERM if who in ROOTS else errno.EACCES)

    for verb in (["attach", "-e", 'probe oneshot { println("ran") }'], ["objects"]):
        refused = run(*prefix, "tracectl", *verb, status=1)
        assert refused.stdout == "" and refused.stderr


def test_users_find_no_record_and_no_kernel_address():
    tracectl("attach", "--background", "--name", "secret", "-e",
             'probe kernel.function("ksys_setsid") { print_backtrace() }')
    run("setsid", "--wait", "true")
    wait_for(lambda: any("ksys_setsid" in entry["MESSAGE"]
                         for entry in journal("TRACE_NAME=secret")), "the stack")
    look = (f"find {' '.join(OUR_FILES)} -type f -readable -exec cat {{}} +; dmesg; "
            "journalctl --quiet --no-pager TRACE_NAME=secret; tracectl status secret")
    assert "ksys_setsid" in run("sh", "-c", look, status=None).stdout
    for prefix in USERS.values():
        seen = run(*prefix, "sh", "-c", look, status=None).stdout
        assert "ksys_setsid" not in seen and "ffff" not in seen


@pytest.mark.parametrize("request_", protocol.Ioctl, ids=lambda each: each.name)
def test_an_inherited_descriptor_gives_nothing(request_):
    tracectl("list")
    with open(protocol.DEVICE) as device:
        script = f"import fcntl; fcntl.ioctl(0, {request_.value}, 1)"
        done = subprocess.run([*AS_USER, "python3", "-c", script], stdin=device, text=True,
                              capture_output=True)
    assert "Operation not permitted" in done.stderr


@pytest.mark.full
@pytest.mark.last(2)
def test_lockdown_refuses_writes_and_then_tracing():
    write = ["attach", "-g", "-c", "true", "-e",
             'probe kernel.function("vfs_read") { if (pid() == -1) set_kernel_int($buf, 0) }']
    read = ["attach", "-c", "true", "-e", 'probe kernel.function("do_exit") { println("exit") }']
    level = Path("/sys/kernel/security/lockdown")
    tracectl(*write)

    level.write_text("integrity")
    assert "locked down, which forbids scripts that change it" in tracectl(*write, status=1).stderr
    assert "exit\n" in tracectl(*read).stdout

    level.write_text("confidentiality")
    refused = tracectl(*read, status=1)
    assert refused.stdout == "" and "locked down for confidentiality" in refused.stderr
