# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernel stacks as the kernel's own tracer sees them, and as tracectl prints them."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from helpers import by_architecture, run

TRACEFS = Path("/sys/kernel/tracing")
# Without ORC, a kernel's unwinder misses the caller of an interrupted function that has no frame.
HAS_ORC = run("grep", "-qw", "unwind_module_init", "/proc/kallsyms", status=None).returncode == 0
# So it does at a function's entry, where the caller is here.
LINK = "" if HAS_ORC else by_architecture(x86_64=" link=$stack0", arm64=" link=%x30")


@dataclass
class Frame:
    address: int
    function: str
    offset: int
    object: str
    remark: str  # what follows stap's shape on the line


def parse(text):
    pattern = r"^ (0x[0-9a-f]+) : (\S+?)\+(0x[0-9a-f]+)/0x[0-9a-f]+ \[(.*?)\](.*)$"
    found = re.findall(pattern, text, re.MULTILINE)
    assert len(found) == len(re.findall(r"^ 0x", text, re.MULTILINE)), f"unnamed frames:\n{text}"
    return [Frame(int(address, 16), function, int(offset, 16), place, remark)
            for address, function, offset, place, remark in found]


def split(output):
    """The stacks of a script that prints "hit" before each."""
    return [parse(text) for text in re.split(r"^hit.*\n", output, flags=re.MULTILINE)[1:]]


def addresses(stack):
    """Of all frames but the first, which a kprobe reports a few bytes further on."""
    return [frame.address for frame in stack[1:]]


def _append(name, line):
    # Python's append mode seeks, which these files refuse.
    run("sh", "-c", f'cat >>"{TRACEFS / name}"', stdin=line + "\n")


@contextlib.contextmanager
def kprobe_event(definition, condition):
    """Yield a list that, after the block, holds the lines that the event has written."""
    if not (TRACEFS / "trace").exists():
        run("mount", "-t", "tracefs", "tracefs", TRACEFS)
    (TRACEFS / "trace").write_text("")
    for option in ("sym-addr", "stacktrace"):
        (TRACEFS / "options" / option).write_text("1")
    _append("kprobe_events", f"p:reference {definition}")
    event = TRACEFS / "events/kprobes/reference"
    (event / "filter").write_text(condition)
    (event / "enable").write_text("1")
    lines = []
    try:
        yield lines
    finally:
        (event / "enable").write_text("0")
        lines += (TRACEFS / "trace").read_text().splitlines()
        _append("kprobe_events", "-:reference")


@contextlib.contextmanager
def reference(function, comm=None):
    """Yield a list that, after the block, holds the addresses of each call's callers."""
    stacks = []
    with kprobe_event(f"{function} name=$comm{LINK}",
                      f'name == "{comm}"' if comm else "0") as lines:
        yield stacks

    trace = "\n".join(lines)
    links = iter(re.findall(r" link=0x([0-9a-f]+)", trace))
    for text in trace.split("<stack trace>")[1:]:
        frames = re.findall(r"^ => (\S+).* <([0-9a-f]+)>$", text, re.MULTILINE)
        first = [name for name, _ in frames].index(function.split(":")[-1])
        callers = ([next(links)] if LINK else []) + [address for _, address in frames[first + 1:]]
        stacks.append([int(address, 16) for address in callers])
