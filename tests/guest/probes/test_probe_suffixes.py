# SPDX-License-Identifier: GPL-2.0-or-later
"""Suffixes of probe points that name an address or a system call."""

import os
import re

import pytest

from helpers import FIXTURES, VMLINUX, Trace, run, tracectl

pytestmark = pytest.mark.full
PROGRAM = FIXTURES / "wrapped"


def address_of(name, path):
    symbols = run("sh", "-c", f"eu-readelf --symbols=.symtab {path} | grep ' {name}$'").stdout
    return "0x" + re.search(r": (\w+) ", symbols)[1]


def test_addresses_in_a_program():
    work = address_of("work", PROGRAM)
    done = tracectl("attach", "-c", PROGRAM, "-e", f"""
        probe process.function({work}).call {{ println("call ", ppfunc(), " ", $n) }}
        probe process.function({work}).exported {{ println("exported ", ppfunc(), " ", $n) }}
        probe process.statement({work}).nearest {{ println("nearest ", uaddr() == {work}) }}
        probe process.function({work}).return.maxactive(3) {{ println("return ", $return) }}""")
    assert sorted(done.stdout.splitlines()) == [
        "call work 21", "exported work 21", "nearest 1", f"return {2 * 21 + 77 + ord('z') + 5}"]

    static = address_of("frame_dummy", PROGRAM)
    assert "is static" in tracectl("attach", "-c", PROGRAM, "-e",
                                   f"probe process.function({static}).exported {{ }}",
                                   status=1).stderr


def test_addresses_in_the_kernel():
    write = address_of("vfs_write", VMLINUX)
    trace = Trace(f"""
        @define show(text) %( if (pid() == target() && $count == 13) println(@text) %)
        probe kernel.function({write}).call {{ @show("call") }}
        probe kernel.function({write}).exported {{ @show("exported") }}
        probe kernel.statement({write}).nearest {{ @show("nearest") }}
        probe kernel.function({write}).return.maxactive(40) {{ @show($return) }}""",
                  "-x", os.getpid())
    with open(os.devnull, "wb", buffering=0) as sink:
        sink.write(b"thirteen byte")
    assert sorted(trace.stop().split()) == ["13", "call", "exported", "nearest"]


def test_room_for_the_returns_of_a_system_call():
    trace = Trace("""
        probe syscall.getpgid.return.maxactive(50) { if (pid() == target()) println(name, retval) }
        """, "-x", os.getpid())
    group = os.getpgid(0)
    assert trace.stop() == f"getpgid{group}\n"
    assert "maxactive() takes" in tracectl(
        "attach", "-e", "probe syscall.getpgid.return.maxactive(0) { }", status=1).stderr
