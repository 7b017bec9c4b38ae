# SPDX-License-Identifier: GPL-2.0-or-later
"""Each alias that works in SystemTap is here with its variables and their types, or is left out."""

import subprocess

import pytest
from stages import aliases
from lab.host import TREE
from lab.kernels import get_kernel
from stages.omitted import is_omitted

THEIRS = aliases.recorded()
WANTED = [alias for alias in THEIRS if not is_omitted("probe", alias)]


@pytest.fixture(scope="module")
def ours():
    kernel = get_kernel("6.1")
    done = subprocess.run([TREE / "build/tracectl", "attach", "--sysroot", kernel.folder, "-r",
                           kernel.release, "-L", ",".join(f"{alias}?" for alias in WANTED)],
                          capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return aliases.parse_listing(done.stdout)


def test_every_alias_is_there(ours):
    assert len(WANTED) > 500 and not [alias for alias in WANTED if alias not in ours]


def test_every_variable_is_there_with_its_type(ours):
    """One whose type SystemTap does not know may have either."""
    wrong = [f"{alias} {name}:{kind}" for alias in WANTED for name, kind in THEIRS[alias].items()
             if alias in ours and not is_omitted("variable", name, alias)
             and (name not in ours[alias] or kind not in ("unknown", ours[alias][name]))]
    assert not wrong, "\n".join(wrong)
