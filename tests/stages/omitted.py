# SPDX-License-Identifier: GPL-2.0-or-later
"""The list of SystemTap's names that the library leaves out."""

import functools
import re
from typing import NamedTuple

from lab.host import TREE


class Omission(NamedTuple):
    kind: str  # probe, variable, function, macro or global
    alias: str  # of a variable; else ""
    name: str
    reason: str

    def covers(self, kind: str, name: str, alias: str = "") -> bool:
        return kind == self.kind and _matches(self.name, name) and _matches(self.alias, alias)


def _matches(pattern: str, name: str) -> bool:
    expression = re.escape(pattern).replace(r"\*\*", ".*").replace(r"\*", "[^.]*")
    return re.fullmatch(expression, name) is not None


@functools.cache
def omissions() -> list[Omission]:
    found, reason = [], ""
    for line in (TREE / "translator/tapset/omitted.txt").read_text().splitlines():
        if line.startswith("\t"):
            kind, *names = line.split()
            alias = names.pop(0) if kind == "variable" else ""
            found += [Omission(kind, alias, name, reason) for name in names]
        elif line and not line.startswith("#"):
            reason = line
    return found


def is_omitted(kind: str, name: str, alias: str = "") -> bool:
    return any(each.covers(kind, name, alias) for each in omissions())
