# SPDX-License-Identifier: GPL-2.0-or-later
"""What `tracectl dump` says about its formats before it needs the daemon."""

import re

from commands import TRACECTL, TREE, run


def formats():
    return re.findall(r"^  (\w+) +\.\w+ +\w", run(TRACECTL, "dump", "--help").stdout, re.M)


def test_the_help_and_the_manuals_have_every_format():
    assert {"text", "json", "openmetrics", "folded", "svg"} <= set(formats())
    for name in formats():
        assert f"\n| `{name}` |" in (TREE / "docs/results.md").read_text()
        assert re.search(rf"^\.BR? {name}\b", (TREE / "docs/man/tracectl.1").read_text(), re.M)


def test_an_unknown_format_is_refused_with_the_known_ones():
    *others, last = formats()
    complaint = run(TRACECTL, "dump", "--format=yaml", "demo", status=1).stderr
    assert f"'yaml' is not a format; use {', '.join(others)} or {last}" in complaint
