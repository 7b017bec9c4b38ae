# SPDX-License-Identifier: GPL-2.0-or-later
"""Calls of the library's functions, as a script and as requests to tests/fixtures/functions.

The script holds the calls and the requests hold their arguments, so one hit makes one call. In a
call, a, b, c and d are the numbers among its arguments, and s, t and u are the strings. MEMORY
starts with the bytes of s. At a kernel event, k is the kernel's copy of it, or the packet, and p is
a, moved to that copy if it points into MEMORY.
"""

import json
import os
import re
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

PARENT, CALLER = 4000000, 4000001
REQUEST, MEMORY, MEMORY_END = 0x10000000, 0x20000000, 0x20010000
FILE, PIPE, SOCKET, EVENTFD, DELETED, ROOT, SOCKET6 = range(10, 17)
STRING_SIZE = 640
# Each one's probe point, and its k.
EVENTS = {"user": ('process("{}").function("inner")', "0"),
          "user return": ('process("{}").function("returning").return', "0"),
          "user inline": ('process("{}").function("inlined")', "0"),
          "kernel": ('kernel.function("vfs_setxattr").call', "pointer_arg(4)"),
          "kernel return": ('kernel.function("vfs_setxattr").return', "0"),
          "packet": ('kprobe.function("tcp_v4_rcv")', "pointer_arg(1)")}
PARAMETERS = "n:long, a:long, b:long, c:long, d:long, k:long, p:long, s:string, t:string, u:string"
# SystemTap's compiler is slow on long functions.
CALLS_IN_A_FUNCTION = 25

AGGREGATES = ("samples", "by_one", "by_two", "by_nine")

PRELUDE = f"""
global last_serial
function asked:long(word:long) {{ return user_int64({REQUEST} + 8 * word) }}
function asked_text:string(i:long) {{ return user_string({REQUEST} + 56 + {STRING_SIZE} * i) }}
function is_asked:long(event:long) {{
    if (tid() != {CALLER} || asked(1) != event || asked(0) == last_serial)
        return 0
    last_serial = asked(0)
    return 1
}}
@define me %( task_current() %)
@define file_of(fd) %( @cast(task_fd_lookup(task_current(), @fd), "file", "kernel") %)
@define sock_of(fd) %( @cast(@file_of(@fd)->private_data, "socket", "kernel")->sk %)
"""


@dataclass(frozen=True)
class Call:
    """An expression to print, or statements that end in a semicolon."""
    text: str
    arguments: list
    event: str = "user"
    # What its numbers depend on: the "run", or the "build" of the kernel or the program.
    varies: str = ""

    def label(self, values):
        event = "" if self.event == "user" else f" at {self.event}"
        return f"{self.text}{event}" + (f" of {', '.join(map(_shown, values))}" if values else "")


def _shown(value):
    if isinstance(value, int):
        return f"MEMORY+{value - MEMORY}" if MEMORY <= value <= MEMORY_END else \
            hex(value) if abs(value) > 9999 else str(value)
    return ascii(value) if len(value) < 60 else f"{value[:4]!a}...{len(value)}"


def each(calls):
    """Every call with every set of its arguments."""
    return [(call, values if isinstance(values, tuple) else (values,))
            for call in calls for values in call.arguments]


def _texts(calls):
    return list(dict.fromkeys(call.text for call in calls))


def _choice(texts, first):
    """Statements that make call n, if it is one of those from `first` on."""
    return "".join(f"    if (n == {n}) {{ {text if text.endswith(';') else f'print({text})'} }}\n"
                   for n, text in enumerate(texts[first:first + CALLS_IN_A_FUNCTION], first))


def _handler(choice):
    return f"""
        n = asked(2); a = asked(3); b = asked(4); c = asked(5); d = asked(6)
        s = asked_text(0); t = asked_text(1); u = asked_text(2)
        p = a >= {MEMORY} && a < {MEMORY_END} ? a - {MEMORY} + k : a
        printf("<call %d>", asked(0))
        try {{ {choice} }} catch (why) {{ printf("<error %s>", why) }}
        print("</call>\\n")
    """


def script(calls, program):
    """A few calls stand in the probe itself. Only there does SystemTap find every type."""
    texts = _texts(calls)
    lines = [PRELUDE, *(f"global {name}" for name in AGGREGATES if name in " ".join(texts))]
    if len(texts) <= CALLS_IN_A_FUNCTION:
        handler = _handler(_choice(texts, 0))
    else:
        firsts = range(0, len(texts), CALLS_IN_A_FUNCTION)
        lines += [f"function calls_{first}({PARAMETERS}) {{\n{_choice(texts, first)}}}"
                  for first in firsts]
        choice = "".join(f"if (n < {first + CALLS_IN_A_FUNCTION}) "
                         f"calls_{first}(n, a, b, c, d, k, p, s, t, u) else " for first in firsts)
        choice += ' error("no such call")'
        lines.append(f"function make_call(k:long) {{{_handler(choice)}}}")
        handler = "make_call(k)"
    for number, (event, (point, k)) in enumerate(EVENTS.items()):
        if any(call.event == event for call in calls):
            lines.append(f"probe {point.format(program)} {{ "
                         f"if (is_asked({number})) {{ k = {k}; {handler} }} }}")
    return "\n".join(lines) + "\n"


def _request(serial, number, call, values):
    numbers = [value % 2**64 for value in values if isinstance(value, int)]
    strings = [value.encode() if isinstance(value, str) else value
               for value in values if not isinstance(value, int)]
    return struct.pack("7Q" + f"{STRING_SIZE}s" * 3, serial, list(EVENTS).index(call.event), number,
                       *[*numbers, 0, 0, 0, 0][:4], *[*strings, b"", b"", b""][:3])


def make(calls, program):
    """Have the program cause the events of these calls."""
    numbers = {text: number for number, text in enumerate(_texts(calls))}
    Path("/proc/sys/kernel/pid_max").write_text("4194304")
    with tempfile.TemporaryFile() as requests:
        for serial, (call, values) in enumerate(each(calls), 1):
            requests.write(_request(serial, numbers[call.text], call, values))
        requests.seek(0)
        # SystemTap reads no string that starts near the top of the address space.
        padding = "PADDING=" + "x" * 8192
        # On CPU 0, SystemTap's task_cpu() would be right.
        done = subprocess.run(
            ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), "setarch",
             "--addr-no-randomize", "env", "-i", "HOME=/root", "EMPTY=", "A=b=c", padding,
             program, "two words", "", 'q"\n', "last"], stdin=requests, capture_output=True)
    assert not done.returncode and not done.stderr, done.stderr


def results(calls, output):
    """What each call printed, by its label."""
    printed = dict(re.findall(r"<call (\d+)>(.*?)</call>\n", output, re.DOTALL))
    return {call.label(values): printed.get(str(serial), "<no hit>")
            for serial, (call, values) in enumerate(each(calls), 1)}


def comparable(call, text, across_builds=False):
    """Without the wording of an error, and without the numbers that may differ."""
    text = re.sub(r"<error .*>", "<error>", text, flags=re.DOTALL)
    if call.event == "kernel" and not call.varies:
        text = re.sub(r"^0xffff[0-9a-f]{12}$", "<k>", text)
    if call.varies == "run" or (call.varies == "build" and across_builds):
        return re.sub(r" *(0x[0-9a-f]+|\b[0-9a-f]{16}\b|-?\d+)", "#", text)
    return text


def as_text(calls, answers):
    """Each call on a line, and below it a line for each set of arguments."""
    lines = []
    for call in calls:
        head = call.label(())
        lines += [head, *(f"\t{call.label(values).removeprefix(head)[4:]}\t"
                          f"{json.dumps(answers[call.label(values)])}"
                          for _, values in each([call]))]
    return "\n".join(lines) + "\n"


def from_text(text):
    answers, head = {}, ""
    for line in text.splitlines():
        if line.startswith("\t"):
            _, values, answer = line.split("\t")
            answers[f"{head} of {values}" if values else head] = json.loads(answer)
        else:
            head = line
    return answers
