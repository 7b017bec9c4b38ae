# SPDX-License-Identifier: GPL-2.0-or-later
"""Counting results in what test programs print. A skipped test counts as failed."""

import re
from dataclasses import dataclass, field


@dataclass
class Tally:
    passed: int = 0
    failures: list[str] = field(default_factory=list)


def count_tap(output: str) -> Tally:
    """Read the Test Anything Protocol. A program may print several plans, one for each group."""
    tally = Tally()
    for match in re.finditer(r"^(not )?ok (?!- )(?:\d+ )?(?:- )?(.*)", output, re.MULTILINE):
        if match[1] or re.search(r"# *(SKIP|TODO)", match[2], re.IGNORECASE):
            tally.failures.append(match[2])
        else:
            tally.passed += 1
    ran = tally.passed + len(tally.failures)
    planned = sum(map(int, re.findall(r"^1\.\.(\d+)", output, re.MULTILINE)))
    if ran != planned:
        tally.failures.append(f"planned {planned} tests but ran {ran}")
    return tally


def count_pytest(output: str) -> Tally:
    """Read the lines of pytest --verbose."""
    results = re.findall(r"^(\S+::.+?) (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b", output,
                         re.MULTILINE)
    failures = dict.fromkeys(name for name, outcome in results if outcome != "PASSED")
    return Tally(sum(name not in failures for name, _ in results), list(failures))


def count_as_one(output: str) -> Tally:
    """For a command that says all with its exit status."""
    return Tally(passed=1)
