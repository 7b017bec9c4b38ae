# SPDX-License-Identifier: GPL-2.0-or-later
"""SystemTap's probe aliases that work on the guests' Linux 6.1, with their variables."""

import argparse
import re
import subprocess
from collections import defaultdict

from lab import systemtap
from lab.host import TREE

RECORD = TREE / "tests/tapset/systemtap_aliases.txt"
HEADER = """\
# Written by tests/list-aliases. A line has aliases that have the same variables, and then those.
# A variable is a long unless it has a type. syscall.* stands for nd_syscall.* and its kin too.
"""
# A listing has only what all of an alias's handlers share, and @entry adds a handler that has this.
ENTRY_HANDLER = "_entry_tvar_tid"
UNASSIGNED = "never_assigned"
USUAL = {**dict.fromkeys([UNASSIGNED, "ret", "error", "err", "success", "size", "bytes_read",
                          "bytes_written", "status"], "long"),
         **dict.fromkeys(["name", "retstr", "error_str", "units"], "string")}
# These have no variables.
BARE = ("perf.", "timer.")

Aliases = dict[str, dict[str, str]]


def _stap(*arguments: str, script: str = "", listing: bool = True) -> str:
    """Returns a listing; or else the diagnostics, since the output is the library's own code."""
    done = subprocess.run([*systemtap.command(TREE), *arguments], input=script, text=True,
                          stdout=subprocess.PIPE if listing else subprocess.DEVNULL,
                          stderr=subprocess.PIPE)
    return done.stdout if listing else done.stderr


def parse_listing(text: str) -> Aliases:
    """What -L prints, in either tracer."""
    return {line.split()[0]: dict(re.findall(r" (\w+):(long|string|unknown)\b", line))
            for line in text.splitlines()}


def _try_variables(candidates: Aliases) -> Aliases:
    """A name is an alias's variable if reading it brings no warning."""
    script = "".join(f"probe {alias} {{ {' '.join(f'print({name});' for name in names)} }}\n"
                     for alias, names in candidates.items())
    lacking = defaultdict(set)
    # Without -vv, a warning that repeats is left out.
    for name, line in re.findall(r"never-assigned local variable '(\w+)'.* at \S*:(\d+):\d+",
                                 _stap("-vv", "-p2", "-", script=script, listing=False)):
        lacking[list(candidates)[int(line) - 1]].add(name)
    return {alias: {name: kind for name, kind in names.items() if name not in lacking[alias]}
            for alias, names in candidates.items() if UNASSIGNED in lacking[alias]}


def _related(alias: str, listed: Aliases) -> list[str]:
    """Its family; but system calls are too many."""
    family = alias.split(".")[0]
    return [other for other in listed if other.split(".")[0] == family and
            (family != "syscall" or other.endswith(".return") or alias == f"{other}.return")]


def complete(listed: Aliases) -> Aliases:
    """Find the variables that a listing hides, among those of related aliases."""
    listed = listed | _try_variables({
        alias: USUAL | {name: kind for other in _related(alias, listed)
                        for name, kind in listed[other].items()
                        if kind != "unknown" and not name.startswith("_")}
        for alias, variables in listed.items()
        if ENTRY_HANDLER in variables or (not variables and not alias.startswith(BARE))})
    return {alias: {name: kind for name, kind in variables.items() if not name.startswith("_")}
            for alias, variables in listed.items()}


def ask(pattern: str) -> Aliases:
    names = sorted({line.split()[0] for line in _stap("--dump-probe-aliases").splitlines()
                    if re.match(pattern, line)})
    listed = parse_listing(_stap("-L", ",".join(f"{name}?" for name in names)))
    return complete({name: listed[name] for name in names if name in listed})


def recorded() -> Aliases:
    aliases = {}
    for line in RECORD.read_text().removeprefix(HEADER).splitlines():
        names, _, variables = line.partition(" =")
        for name in names.split():
            aliases[name] = {each.partition(":")[0]: each.partition(":")[2] or "long"
                             for each in variables.split()}
    return aliases


def record(aliases: Aliases) -> None:
    groups = defaultdict(list)
    for alias, variables in sorted(aliases.items()):
        groups[tuple(f"{name}:{kind}".removesuffix(":long")
                     for name, kind in sorted(variables.items()))].append(alias)
    RECORD.write_text(HEADER + "".join(" ".join([*names, "=", *variables]) + "\n"
                                       for variables, names in groups.items()))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tests/list-aliases",
        description=f"Ask SystemTap for its aliases, and write {RECORD.relative_to(TREE)}.")
    parser.add_argument("patterns", nargs="*", metavar="REGEX",
                        default=[r"(?!\w*syscall\.|stap)", r"syscall\."],
                        help="ask only about the names that start so; all take several minutes")
    for pattern in parser.parse_args().patterns:
        kept = {name: each for name, each in recorded().items() if not re.match(pattern, name)}
        record(kept | ask(pattern))
