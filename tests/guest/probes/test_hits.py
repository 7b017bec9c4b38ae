# SPDX-License-Identifier: GPL-2.0-or-later
"""A probe fires once for each call, or is refused. test_generated_hits.py has more shapes."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest
from helpers import FIXTURES, LIBRARIES, Trace, by_architecture, run, tracectl, wait_for

KPROBES_SWITCH = Path("/sys/kernel/debug/kprobes/enabled")


def trace(program, script, **options):
    return tracectl("attach", "-c", FIXTURES / program, "-e", script, **options)


def test_loops_unrolled_copies_and_split_functions():
    done = trace("rounds", """
        global calls, again, returns
        probe process.function("spin") { calls++ }
        probe process.function("spin").call, process.statement("spin") { again++ }
        probe process.function("spin").return { returns++ }
        probe process.function("note") { println("note ", $value) }
        probe process.statement("note@rounds.c+2") { println("line ", $value) }
        probe process.function("split") { println("split ", $value) }
        probe process.function("split").return { println("returned") }
        probe end { println(calls, " ", again, " ", returns) }""")
    assert done.stdout.splitlines() == [
        *(f"{what} {value}" for value in range(10, 14) for what in ("note", "line")),
        "split -1", "returned", "split 1", "returned", "split -2", "split 2", "30 60 30"]
    assert done.stderr.count("warning") == 1
    assert "inlined in 1 place, such as that of 'split' in 'inlines_split'" in done.stderr


def test_folded_functions_are_told_apart_by_their_callers_or_refused():
    assert trace("twins", """
        probe process.function("price"), process.function("weight") { println(ppfunc(), $count) }
        probe process.function("weight").return { println($return) }
        """).stdout.split() == ["price1", "weight2", "69", "weight3", "100", "price4"]
    assert "also serves 'depth'" in trace("twins", 'probe process.function("height") {}',
                                          status=1).stderr


def traps(pid, path):
    """How many of the file's no-ops have become traps, in the mappings that can be read."""
    original, count = path.read_bytes(), 0
    nop = by_architecture(x86_64=b"\x90", arm64=b"\x1f\x20\x03\xd5")
    trap = by_architecture(x86_64=b"\xcc", arm64=b"\xa0\x00\x20\xd4")
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, access, offset, *_, name = line.split()
            start, end, offset = (int(number, 16) for number in (*span.split("-"), offset))
            if name == str(path) and "r" in access and offset < len(original):
                mapped = os.pread(memory.fileno(), min(end - start, len(original) - offset), start)
                count += sum(original.startswith(nop, offset + found.start())
                             for found in re.finditer(re.escape(trap), mapped))
    return count


@pytest.mark.parametrize("linker", by_architecture(x86_64=["lld", "mold"], arm64=["lld"]))
def test_semaphores_of_files_whose_segments_share_a_page(linker):
    program = FIXTURES / f"sale-{linker}"
    files = program, FIXTURES / "libsale.so"
    script = f"""probe process("{program}").mark("sale"),
                       process("{FIXTURES}/libsale.so").mark("sale") {{ println($arg1) }}"""
    first, second = Trace(script), Trace(script)
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          bufsize=1) as shop:
        # Each file has two markers, on a page that two read-only segments map.
        assert shop.stdout.readline() == "4 4\n"
        assert all(traps(shop.pid, file) >= 4 for file in files)
        assert first.stop().split() == second.stop().split() == ["10", "11", "20", "21"]
        assert [traps(shop.pid, file) for file in files] == [0, 0]
        assert shop.communicate("\n")[0] == "0 0\n"


@pytest.mark.parametrize("name", by_architecture(x86_64=["gettimeofday", "time"],
                                                 arm64=["gettimeofday"]))
def test_an_ifunc_that_picks_the_vdso_is_refused(name):
    script = f'probe process("{LIBRARIES}/libc.so.6").function("{name}") {{}}'
    assert "vDSO" in tracectl("attach", "-e", script, status=1).stderr


@pytest.mark.full
def test_a_kernel_function_fires_in_its_inlined_copies():
    """fdatasync() has a copy of it."""
    counting = Trace(f"""
        probe kernel.function("vfs_fsync_range") {{ if (pid() == {os.getpid()}) println("sync") }}
        probe kernel.function("vfs_fsync_range").return {{}}""")
    with open("synced", "w") as file:
        os.fsync(file.fileno())
        os.fdatasync(file.fileno())
    assert counting.stop() == "sync\n" * 2
    assert '("vfs_fsync_range").return misses the calls that were inlined' in counting.stderr


@pytest.fixture
def rounds():
    run("modprobe", "rounds")
    yield 'probe module("rounds").function("rounds_spin") { println("spin") }'
    run("modprobe", "-r", "rounds")


def test_a_loop_in_the_kernel_is_one_call(rounds):
    counting = Trace(rounds)
    Path("/sys/module/rounds/parameters/run").read_text()
    assert counting.stop() == "spin\n" * 3


@contextlib.contextmanager
def kprobes_switched_off():
    KPROBES_SWITCH.write_text("0")
    try:
        yield
    finally:
        KPROBES_SWITCH.write_text("1")


def test_switching_kprobes_off_is_noticed(rounds):
    running = Trace(rounds)
    with kprobes_switched_off():
        assert "kprobes are switched off" in tracectl("attach", "-e", rounds, status=1).stderr
        wait_for(lambda: f"misses its hits while {KPROBES_SWITCH} is 0" in running.stderr,
                 "the warning")
    Path("/sys/module/rounds/parameters/run").read_text()
    assert running.stop() == "spin\n" * 3


def test_nothing_is_paired_across_the_time_that_kprobes_were_off(rounds):
    pairing = Trace('global start probe kernel.syscall("sync") { start = 1 } '
                    + rounds.replace('println("spin")', "println(start); start = 0"))
    run("sync")
    with kprobes_switched_off():
        wait_for(lambda: "misses its hits" in pairing.stderr, "the warning")
    Path("/sys/module/rounds/parameters/run").read_text()
    assert pairing.stop() == "0\n" * 3
