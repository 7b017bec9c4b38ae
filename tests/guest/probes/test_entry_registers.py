# SPDX-License-Identifier: GPL-2.0-or-later
"""The registers at the entry of a kernel function, of which ftrace saves only some."""

import os
import re

import pytest

import kernel_stacks
from helpers import Trace, by_architecture

# By our names, and by those of the kernel's own kprobe events.
SAVED = by_architecture(
    x86_64={**{f"r{name}": name for name in ("ax", "cx", "dx", "si", "di", "bp", "sp")},
            "r8": "r8", "r9": "r9"},
    arm64={name: name for name in ("sp", *(f"x{number}" for number in (*range(9), 29, 30)))})
NOT_SAVED = by_architecture(x86_64=["rbx", *(f"r{number}" for number in range(10, 16))],
                            arm64=[f"x{number}" for number in range(9, 29)])
MARK = 0x7ab1e


@pytest.mark.parametrize("probes", [1, 2], ids=["alone", "shared"])
def test_each_register_is_the_one_that_a_kprobe_sees_or_an_error(probes):
    reads = " ".join(f'show("{name}")' for name in (*SAVED, *NOT_SAVED))
    trace = Trace("""
        function show(name) {
            try { printf("%s=%#x\\n", name, register(name)) }
            catch (why) { println(name, "=", why) }
        }""" + probes * f"""
        probe kprobe.function("ksys_read") {{ if (ulong_arg(3) == {MARK}) {{ {reads} }} }}""")
    fields = " ".join(f"{ours}=%{theirs}" for ours, theirs in SAVED.items())
    with kernel_stacks.kprobe_event(f"ksys_read {fields}", f"common_pid == {os.getpid()}") as text:
        with open("/dev/null", "rb", buffering=0) as null:
            null.read(MARK)
    [event] = [line for line in text if f"={MARK:#x}" in line]
    expected = {name: int(value, 16) for name, value in re.findall(r" (\w+)=(0x\w+)", event)}
    seen = [line.split("=") for line in trace.stop().splitlines()]

    assert [name for name, _ in seen] == probes * [*SAVED, *NOT_SAVED]
    for name, value in seen:
        if name in SAVED:
            assert int(value, 16) == expected[name], name
        else:
            assert "not kept at the entry of a kernel function" in value
