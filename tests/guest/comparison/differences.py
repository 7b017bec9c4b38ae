# SPDX-License-Identifier: GPL-2.0-or-later
"""The tables of docs/systemtap.md, for comparisons in a guest or on the host.

A row is named by the whole text of its first column, or by anything in backquotes there.
"""

import functools
import re
from pathlib import Path

_IN_TREE = Path(__file__).resolve().parents[3] / "docs/systemtap.md"
PAGE = _IN_TREE if _IN_TREE.exists() else Path("/usr/share/doc/tracectl/systemtap.md")


@functools.cache
def subjects():
    """Every name of every row."""
    rows = "".join(re.findall(r"^\|---.*\n((?:\|.*\n)+)", PAGE.read_text(), re.MULTILINE))
    cells = [cell.replace(r"\|", "|") for cell in re.findall(r"^\| (.*?) \| ", rows, re.MULTILINE)]
    return {*cells, *(name for cell in cells for name in re.findall(r"`([^`]+)`", cell))}


def require(*names):
    """Fail unless each of these names a row."""
    missing = sorted(set(names) - subjects())
    assert not missing, f"{PAGE.name} has no row for {missing}"


def check(found, allowed):
    """Fail unless the cases that differed are exactly those that may.

    `found` maps each case that differed to a text that shows how. `allowed` maps each case that is
    known to differ to the name of its row.
    """
    require(*allowed.values())
    complaints = [f"{case}: {how}" for case, how in found.items() if case not in allowed]
    complaints += [f"{case}: no longer differs, but is allowed to by the row '{name}'"
                   for case, name in allowed.items() if case not in found]
    assert not complaints, "\n".join(complaints)
