# SPDX-License-Identifier: GPL-2.0-or-later
"""The scripts of `tests/compare language`, for the host and the guest."""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parents[2] / "scripts"), str(HERE.parents[2] / "property")]


@dataclass(frozen=True)
class Script:
    name: str
    text: str
    args: tuple = ()
    differs: str = ""  # the row of docs/systemtap.md that lets it


def parse_line(line):
    """A line is `[options] script #differs row`. Statements alone are a begin probe."""
    name, _, row = line.partition(" #differs ")
    options, text = re.fullmatch(r"(?:\[([^]]*)\] )?(.*)", name).groups("")
    is_whole = re.search(r"\bprobe\b|^global|^function", text)
    return Script(name, text if is_whole else f"probe begin {{ {text} }}",
                  tuple(shlex.split(options)), row)


def read_lines(file):
    lines = (HERE / file).read_text().splitlines()
    return [parse_line(line) for line in lines if line and not line.startswith("#")]
