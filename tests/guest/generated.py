# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the programs of tests/generate are."""

from pathlib import Path

from helpers import FIXTURES


def generated_folder(name):
    """The wide set under `tests/scenarios --generated NAME`, and otherwise the small one."""
    wide = Path("/share") / name
    return wide if wide.is_dir() else FIXTURES / "generated" / name
