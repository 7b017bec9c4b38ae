# SPDX-License-Identifier: GPL-2.0-or-later
"""An empty folder and cache for every test, and kernel headers for those that build."""

import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("commands")

import commands  # noqa: E402


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))


@pytest.fixture(scope="session")
def kdir():
    """The guest kernel's headers. The folder that holds them is laid out as a root."""
    return Path(subprocess.run([commands.TREE / "tests/vm", "--print-kdir"], stdout=subprocess.PIPE,
                               text=True, check=True).stdout.strip())
