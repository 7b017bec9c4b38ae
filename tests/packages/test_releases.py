# SPDX-License-Identifier: GPL-2.0-or-later
"""The programs, built without a warning on the Debian releases around 12, and run there."""

import pytest
from shipping import PYTEST, in_guest


@pytest.mark.parametrize("release, kernel_name, systemd",
                         [("11", "6.1", 247), ("11", "5.10", 247), ("13", "6.1", 257)])
def test_main_job(release, kernel_name, systemd, tmp_path):
    in_guest(tmp_path, f"systemctl --version | grep '^systemd {systemd} ' && "
             f"{PYTEST} /share/main_job.py", f"--release={release}", f"--kernel={kernel_name}")
