# SPDX-License-Identifier: GPL-2.0-or-later
"""No alias or shipped script misses calls where a kernel has no debug info to show its copies.

A probe on a function's symbol sees none of its inlined copies. So each function that holds a copy
must be probed along with it.
"""

import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass

import pytest
from built_kernel import SOURCES, symbols_of
from lab.host import TREE
from translator.reference.generate import read_definitions

pytestmark = pytest.mark.full

# A clone's parameters have no types without debug info. These are used by position, or not at all.
CLONES = {"finish_task_switch"}
# Each function, and a host whose copy of it is no event of the probe's.
HARMLESS = {
    ("filemap_dirty_folio", "folio_redirty_for_writepage"),  # not a file system's operation
    ("flush_signals", "ignore_signals"),  # kthreadd calls it once, at boot
    ("vfs_fsync_range", "do_fsync"),  # the body of the two system calls that are probed with it
}
# docs/language.md names these among the library's limits.
MISSED = {("tcp_enter_memory_pressure", "tcp_stream_alloc_skb")}


@dataclass
class Code:
    hosts: dict[str, set[str]]  # the other functions that hold a copy of each
    symbols: dict[str, list[str]]  # of each function and its clones


def points_of_each_probe():
    for path in SOURCES:
        for each in read_definitions(path.read_text()):
            points = each.text.partition(" {")[0]
            # The functions of leaks.stp are a program's.
            if each.kind == "probe" and not points.startswith("heap."):
                yield f"{path.name}: {points.split()[0]}", points


@pytest.fixture(scope="module")
def code(kernel):
    subprocess.run(["make", "-s", "-C", TREE, "build/inlined-copies"], check=True)
    code = Code(defaultdict(set), defaultdict(list))
    for path in kernel.vmlinux, *kernel.modules.values():
        listing = subprocess.check_output([TREE / "build/inlined-copies", path], text=True)
        for line in set(listing.splitlines()):
            function, _, host = line.partition("\t")
            code.hosts[function] |= {host} - {function}
        for symbol, _, kind in symbols_of(path):
            if kind in "tTW" and ".cold" not in symbol:
                code.symbols[symbol.partition(".")[0]].append(symbol)
    return code


def problems(code, points):
    # One that has no symbol is refused, or gives way to the next point.
    functions = {name for name in re.findall(r'function\("(\w+)"\)', points) if code.symbols[name]}
    calls = re.findall(r'syscall(?:\.|\(")(\w+)', points)
    all_hosts = set().union(*(code.hosts[name] for name in functions))
    for name in sorted(functions):
        if code.symbols[name] != [name] and name not in CLONES:
            yield f"{name} is {', '.join(code.symbols[name])}"
        unseen = {host for host in code.hosts[name] - functions
                  if host.partition("_sys_")[2] not in calls
                  and (name, host) not in HARMLESS | MISSED}
        # One that is probed for the copy in it has no events of its own.
        if unseen and name not in all_hosts:
            yield f"{name} is inlined in {', '.join(sorted(unseen))}"


def test_no_probe_misses_a_copy(code):
    probes = list(points_of_each_probe())
    found = [f"{place}: {problem}" for place, points in probes
             for problem in problems(code, points)]
    assert sum("function(" in points for _, points in probes) > 200
    assert not found, "\n".join(found)


def test_no_system_call_is_inlined(code):
    functions = [name for name in code.symbols if re.match(r"__(x64|ia32|arm64)_\w*sys_", name)]
    assert len(functions) > 400 and not [name for name in functions if code.hosts[name]]


@pytest.mark.parametrize("function", ["vfs_fsync_range", "__sock_release", "tty_init_dev"])
def test_known_copies_are_found(code, function):
    assert list(problems(code, f'kernel.function("{function}").return'))
