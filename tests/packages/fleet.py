# SPDX-License-Identifier: GPL-2.0-or-later
"""docs/fleet.md, followed in a clean guest that is its own controller and its own collector."""

import json
import re
import shutil
import socket
from pathlib import Path

from helpers import run, tracectl, wait_for

SHARE = Path("/share")
SOURCE, PLACED = SHARE / "traces", Path("/etc/tracectl/traces.d")
PLAYBOOK = """
- hosts: all
  gather_facts: false
  roles: [tracectl]
  vars:
    ansible_python_interpreter: /usr/bin/python3
    ansible_pipelining: true
    tracectl_traces: traces
    tracectl_remove_others: true
"""
PACKAGES = {"tracectl_debs": sorted(map(str, SHARE.glob("*.deb")))}
# Later plays spare the emulated CPU the comparison of packages.
NO_PACKAGES = {"tracectl_packages": []}


def play(variables, status=0):
    (SHARE / "site.yml").write_text(PLAYBOOK)
    return run("ansible-playbook", "-i", "localhost,", "-c", "local", "-e", json.dumps(variables),
               SHARE / "site.yml", status=status).stdout


def slots():
    listed = json.loads(tracectl("list", "--json").stdout)
    return {trace["Name"]: trace["Slot"] for trace in listed if trace["State"] == "running"}


def test_role_installs_and_arms():
    assert not shutil.which("tracectl")
    SOURCE.mkdir()
    (SOURCE / "syncs.conf").write_text("[Trace]\nScript=syncs.stp\n")
    (SOURCE / "syncs.stp").write_text('probe kernel.function("ksys_sync") { print_backtrace() }\n')
    play(PACKAGES)
    assert list(slots()) == ["syncs"]
    assert run("systemctl", "is-enabled", "tracectld.service").stdout == "enabled\n"


def test_role_places_nothing_if_a_config_is_broken():
    (SOURCE / "typo.conf").write_text("[Trace]\nScirpt=syncs.stp\n")
    assert "typo.conf:2: unknown key 'Scirpt'" in play(NO_PACKAGES, status=2)
    (SOURCE / "typo.conf").unlink()
    assert sorted(path.name for path in PLACED.iterdir()) == ["syncs.conf", "syncs.stp"]


def test_role_changes_only_what_differs():
    shutil.copy(PLACED / "syncs.conf", PLACED / "stray.conf")
    tracectl("reload")
    before = slots()
    output = play(NO_PACKAGES | {"tracectl_swap_module": True})
    assert slots() == {"syncs": before["syncs"]} and "stray" in before
    assert re.search(r"changed=2\b", output), output  # the removal and the reload


def drop_in(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def test_stacks_reach_a_collector_and_group_by_id():
    drop_in("/etc/systemd/system/systemd-journal-remote.socket.d/loopback.conf",
            "[Socket]\nListenStream=\nListenStream=127.0.0.1:19532\n")
    drop_in("/etc/systemd/system/systemd-journal-remote.service.d/http.conf",
            "[Service]\nExecStart=\nExecStart=/lib/systemd/systemd-journal-remote --listen-http=-3"
            " --output=/var/log/journal/remote/\n")
    drop_in("/etc/systemd/journal-upload.conf.d/collector.conf",
            "[Upload]\nURL=http://127.0.0.1:19532\n")
    run("systemctl", "daemon-reload")
    run("systemctl", "start", "systemd-journal-remote.socket")
    for _ in range(3):
        run("sync")
    run("systemctl", "start", "systemd-journal-upload.service")

    [query] = re.findall(r"```sh\n(journalctl --directory.*?)```", (SHARE / "fleet.md").read_text(),
                         re.DOTALL)
    command = query.replace("slow-fsync", "syncs")
    [group] = wait_for(lambda: [group for group in json.loads(run("sh", "-c", command).stdout)
                                if group["count"] == 3], "the collector")
    assert group["hosts"] == [socket.gethostname()] and "ksys_sync" in group["stack"]
