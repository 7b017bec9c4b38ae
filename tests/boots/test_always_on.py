# SPDX-License-Identifier: GPL-2.0-or-later
"""Configured traces across reboots and crashes. The guests' side is in always_on/."""

import subprocess
from pathlib import Path

TREE = Path(__file__).resolve().parents[2]
STORIES = Path(__file__).with_name("always_on")


def boot(story, *options):
    command = f"PYTHONPATH=/opt/tests/guest python3 -u /share/{story}.py"
    output = subprocess.run([TREE / "tests/vm", "--no-debuginfo", "--share", STORIES, *options,
                             command], check=True, text=True, stdout=subprocess.PIPE).stdout
    return output.splitlines()


def test_traces_come_back_at_boot_unless_they_were_new_at_a_crash():
    assert boot("crash", "--reboots") == ["rebooting", "crashing", "released", "survived"]


def test_the_kernel_command_line_disables_arming():
    assert boot("disabled", "--append", "tracectl.disable=1") == ["nothing is armed"]
