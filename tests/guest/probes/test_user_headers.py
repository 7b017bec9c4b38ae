# SPDX-License-Identifier: GPL-2.0-or-later
"""@cast to a user header, in traces that outlive their client or have none."""

import os
import shutil

import pytest

import configs
from helpers import FIXTURES, run, tracectl, wait_for

pytestmark = pytest.mark.full
PROGRAM = FIXTURES / "wrapped"
SA_RESTART = 0x10000000


@pytest.fixture(autouse=True)
def without_configs():
    yield
    configs.remove_configs()


def printing(value, program=PROGRAM):
    return f'probe process("{program}").function("work") {{ println({value}) }}'


def output_of(name, program=PROGRAM):
    run(program)
    return wait_for(lambda: configs.printed(name), f"the output of {name}")


def test_without_a_compiler_the_layout_is_the_programs():
    script = printing('@cast(&$action, "sigaction", "<signal.h>")->sa_flags')
    tracectl("attach", "--background", "--name", "by-hand", "-e", script)
    assert output_of("by-hand") == [str(SA_RESTART)]
    configs.configure("by-config", script)
    configs.reload()
    configs.wait_for_state("by-config", "running")
    assert output_of("by-config") == [str(SA_RESTART)]


def test_a_configured_trace_says_that_it_lacks_the_layout():
    configs.configure("lacking", printing('@cast(0, "inner", "<inner.h>")->a'))
    assert "the layout of 'inner' in <inner.h> is not known" in configs.reload(status=1)[1]


def test_a_background_trace_keeps_what_its_client_compiled(tmp_path, monkeypatch):
    """Guests have no compiler. This one's result is the fixture, where `inner` is of no header."""
    compiler = tmp_path / "cc"
    compiler.write_text(f'#!/bin/sh\nwhile [ "$1" != -o ]; do shift; done\ncp {PROGRAM} "$2"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    program = shutil.copy(PROGRAM, tmp_path / "program")
    tracectl("attach", "--background", "--name", "compiled", "-e",
             printing('@cast(&$shapes->pair[1], "inner", "<inner.h>")->a', program))
    assert output_of("compiled", program) == ["4"]

    # A new file at that path is translated for with no client at hand.
    compiler.unlink()
    os.rename(shutil.copy(PROGRAM, tmp_path / "new"), program)
    wait_for(lambda: len(output_of("compiled", program)) > 1, "a hit in the new file")
    assert set(configs.printed("compiled")) == {"4"}
