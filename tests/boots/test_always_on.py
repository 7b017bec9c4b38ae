# SPDX-License-Identifier: GPL-2.0-or-later
"""Configured traces across reboots, a crash and an upgrade. The guests' side is in always_on/."""

import shutil
import subprocess
import sys
from pathlib import Path

TREE = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(TREE / "tests"))

from lab.host import JOBS, run  # noqa: E402
from lab.kernel import get_kernel  # noqa: E402

STORIES = Path(__file__).with_name("always_on")
FIRST_RELEASE = "1c37d0b"


def boot(story, *options, share=STORIES):
    command = f"PYTHONPATH=/opt/tests/guest python3 -u /share/{story}.py"
    output = subprocess.run([TREE / "tests/vm", "--no-debuginfo", "--share", share, *options,
                             command], check=True, text=True, stdout=subprocess.PIPE).stdout
    return output.splitlines()


def test_traces_come_back_at_boot_unless_they_were_new_at_a_crash():
    assert boot("crash", "--reboots") == ["rebooting", "crashing", "released"]


def test_the_kernel_command_line_disables_arming():
    assert boot("disabled", "--append", "tracectl.disable=1") == ["nothing is armed"]


def test_upgrade_from_the_first_release(tmp_path):
    kernel = get_kernel("6.1")
    source = TREE / "build/releases" / FIRST_RELEASE
    if not (source / "Makefile").exists():
        source.mkdir(parents=True, exist_ok=True)
        run("git", "archive", "-o", tmp_path / "source.tar", FIRST_RELEASE, cwd=TREE)
        run("tar", "-C", source, "-xf", tmp_path / "source.tar")
    share = shutil.copytree(STORIES, tmp_path / "share")
    run("make", JOBS, "install", "PREFIX=/usr", f"DESTDIR={share}/release",
        f"KDIR={kernel.headers}", f"MODULEDIR=/usr/lib/modules/{kernel.release}/extra", cwd=source)
    assert boot("upgrade", share=share) == ["upgraded"]
