# SPDX-License-Identifier: GPL-2.0-or-later
"""A boot with tracectl.disable=1."""

from pathlib import Path

from configs import configure, counter, is_probed, reload, states
from helpers import run, tracectl

configure("wanted", counter())
run("systemctl", "start", "tracectld")
assert states() == {"wanted": "disabled"}
assert "tracectl.disable=1" in reload()[1]
assert "tracectl.disable=1" in tracectl("attach", "-e", counter(), status=1).stderr
assert Path("/sys/module/tracectl/parameters/disable").read_text() == "Y\n"
assert not is_probed("vfs_read")
print("nothing is armed")
