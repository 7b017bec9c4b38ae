# SPDX-License-Identifier: GPL-2.0-or-later
"""What `status` and `doctor` tell an operator."""

import json
import re
from pathlib import Path

import pytest
from helpers import UNPRIVILEGED_USER, VMLINUX, run, tracectl, wait_for
from results import attach, call, on_call


def test_status_shows_output_settings_and_the_latest_entries():
    attach("shown", "global calls\n" + on_call('println("call ", n); calls++'), "LogRate=50")
    call(20)
    text = wait_for(lambda: (now := tracectl("status", "shown").stdout).endswith(" call 19\n")
                    and now, "the last entry")
    assert re.search(r"^ +State: running \(background\) since .* ago$", text, re.M)
    assert "Journal: 20 entries (stacks folded: 0, dropped: 0; rate: 50/s)\n" in text
    assert re.search(r"^ +20 +20 +0 +0 +0 +0 +0 +0 +\S+ +syscall.getpgid$", text, re.M)
    assert "Globals: calls\n" in text
    assert "call 0\n" not in text and "\033" not in text


GOOD_TOPICS = ("Options", "Daemon", "Module", "Prototypes", "Switches")


def findings(status, **options):
    found = json.loads(tracectl("doctor", "--json", status=status, **options).stdout)
    return {finding["Topic"]: finding for finding in found}


@pytest.mark.any_debuginfo
def test_doctor():
    found = findings(0)
    assert [found[topic]["Verdict"] for topic in GOOD_TOPICS] == ["ok"] * len(GOOD_TOPICS)
    if not VMLINUX.exists():
        assert "-dbg" in found["Debug info"]["Fix"]
    assert "sudo" in findings(0, user=UNPRIVILEGED_USER)["User"]["Fix"]

    # The kernel keeps ftrace on while the module uses it, so this doctor is shown another file.
    Path("off").write_text("0\n")
    shown = run("unshare", "--mount", "sh", "-c",
                "mount --bind off /proc/sys/kernel/ftrace_enabled && tracectl doctor", status=1)
    assert "-> sysctl kernel.ftrace_enabled=1" in shown.stdout
