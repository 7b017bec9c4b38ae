# SPDX-License-Identifier: GPL-2.0-or-later
"""What SystemTap printed and decided in `tests/compare language --record`."""

import sys

import pytest

from commands import TRACECTL, TREE

sys.path += [str(TREE / "tests"), str(TREE / "tests/guest/comparison")]

import differences  # noqa: E402
from differential.language import fast_tracectl  # noqa: E402
from language_cases import outputs, parse_line, verdicts  # noqa: E402

ANSWERS = TREE / "tests/guest/comparison/systemtap_answers"
MODULES = [module for module in outputs.modules() if module.is_recorded and not module.needs_kernel]


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.name)
def test_output_is_systemtaps(module):
    theirs = outputs.from_text((ANSWERS / f"language_{module.name}.txt").read_text())
    module.check(theirs, TRACECTL, "attach", "--runtime=user")


def test_verdicts_are_systemtaps():
    command, found, allowed = [fast_tracectl(), "attach"], {}, {}
    lines = (ANSWERS / "language_verdicts.txt").read_text().splitlines()
    kept = [line.split("\t") for line in lines]
    assert len(kept) > 1000
    for theirs, row, line in kept:
        ours = verdicts.ask(command, parse_line(line))
        assert ours[0] != "crashed", line
        if ours[0] != theirs:
            found[line] = f"SystemTap has {theirs}, and we have {ours}"
        if row:
            allowed[line] = row
    differences.check(found, allowed)
