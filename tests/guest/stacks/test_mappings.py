# SPDX-License-Identifier: GPL-2.0-or-later
"""Processes with very many executable mappings, and with code in files that they write."""

import os
import re
from pathlib import Path

import pytest

from helpers import Trace, wait_for
from mappers import Mapper, assert_agrees_with_proc_maps, files
from readers import (OWN_FUNCTIONS, PRINT_STACK, Blocked, objects, on_read, own_names, stacks,
                     variant)


def next_stack(trace, mapper):
    """The program's own frames in its next step; None if its mappings were not known."""
    pattern = rf"(?s)^read {mapper.process.pid}\n(?:(?!^read ).)*?^done\n"
    # The read in which it waits may have begun before the trace, or be printed yet.
    start = len(trace.stdout)
    mapper.step()
    text = wait_for(lambda: re.findall(pattern, trace.stdout[start:], re.MULTILINE), "a stack")[-1]
    if "stack ends" in text:
        assert "no-mappings" in text, text
        return None
    return own_names(stacks(text)[0][1])


PRINT_WHOLE_STACK = on_read('printf("read %d\\n", pid()); print_ubacktrace(); println("done")')


def assert_keeps_its_stacks(count, file_count):
    expected = ["step", "burst", "main", "_start"]
    paths = files(file_count)
    with Mapper("burst", count, *paths) as earlier:
        assert len(earlier.code()) > count
        trace = Trace(PRINT_WHOLE_STACK)
        assert next_stack(trace, earlier) == expected
    with Mapper("burst", count, *paths) as later:
        assert wait_for(lambda: next_stack(trace, later), "the copy") == expected
        Path("unmap").touch()
        later.step()
        assert len(later.code()) < 10
        assert next_stack(trace, later) == expected


@pytest.mark.smoke
def test_thousands_of_mappings():
    assert_keeps_its_stacks(3000, 2)


@pytest.mark.full
@pytest.mark.timeout(400)
def test_as_many_mappings_as_the_kernel_allows_of_2000_files():
    assert_keeps_its_stacks(int(Path("/proc/sys/vm/max_map_count").read_text()) - 100, 2000)


@pytest.mark.parametrize("seed, steps", [(1, 2), pytest.param(2, 20, marks=pytest.mark.full)])
def test_random_changes_agree_with_proc_maps(seed, steps):
    assert_agrees_with_proc_maps(seed, steps)


def test_a_jit_that_maps_a_memfd_twice_makes_no_mapped_object():
    trace = Trace(PRINT_WHOLE_STACK)
    with Mapper("jit", 100) as mapper:
        assert sum("memfd:jit" in path for *_, path in mapper.code()) == 100
        assert [name for name in next_stack(trace, mapper) if name] == [
            "step", "jit", "main", "_start"]
        assert not [entry for entry in objects() if "memfd" in entry["Path"]]


def test_a_program_in_a_memfd_keeps_its_tables():
    fd = os.memfd_create("program")
    os.write(fd, variant(9500, "program").read_bytes())
    trace = Trace(PRINT_STACK)
    program = os.open(f"/proc/self/fd/{fd}", os.O_RDONLY)
    os.close(fd)
    Blocked(f"/proc/self/fd/{program}", pass_fds=[program]).release()
    os.close(program)
    [(_, stack)] = stacks(trace.stop())
    assert own_names(stack) == ["leaf_9500", *OWN_FUNCTIONS]
