# SPDX-License-Identifier: GPL-2.0-or-later
"""Inlined frames and source lines in dumps and in the journal, against eu-addr2line."""

import json
import re
import shutil
import subprocess

import pytest
from helpers import (FIXTURES, UNPRIVILEGED_USER, VMLINUX, by_architecture, journal, run, tracectl,
                     wait_for)
from results import attach, dump, dump_json

OBJECTS = FIXTURES / "objects"
# arm64 has no pause(2): its C library polls no descriptors instead.
IS_PAUSE = by_architecture(x86_64="$id == 34", arm64="$id == 73 && !$regs->regs[0]")


def trace_pauses(body):
    attach("inlined", f"""
        global pauses, stacks
        probe kernel.trace("sys_enter") {{ if ({IS_PAUSE}) {{ pauses++; {body} }} }}""")


def pause(*programs, earlier=0):
    """Run each until it has paused, and kill it."""
    processes = [subprocess.Popen([program]) for program in programs]
    try:
        wait_for(lambda: dump("inlined", "pauses") == f"pauses={earlier + len(programs)}\n",
                 "the pauses")
    finally:
        for process in processes:
            process.kill()
            process.wait()


def positions(frame):
    return [f"{at['File'].rsplit('/')[-1]}:{at['Line']}"
            for at in [*frame.get("Inlined", []), frame]]


def assert_like_eu_addr2line(callers, path, base=0):
    """Each frame is a return address."""
    text = run("eu-addr2line", "-ais", "-e", path,
               *[hex(base + frame["Address"] - 1) for frame in callers]).stdout
    expected = [re.findall(r"^[^:\n]+:\d+", part, re.M) for part in re.split(r"(?m)^0x\w+$", text)]
    assert [positions(frame) for frame in callers] == expected[1:]
    assert any("Inlined" in frame for frame in callers)


def only_stack(found, *keys):
    (entry,) = [entry for entry in found["Globals"]["stacks"]["Entries"]
                if entry["Keys"][:-1] == list(keys)]
    return entry["Keys"][-1]


def objects_with_lines():
    return {item["Path"] for item in json.loads(tracectl("objects", "--json").stdout)
            if item.get("LineSource")}


def test_dumps_have_the_inlined_frames_of_programs(tmp_path):
    programs = [tmp_path / name for name in ("eh_frame", "cxx", "deleted")]
    for program, source in zip(programs, ("eh_frame", "cxx", "linked/clang-lld-pie")):
        shutil.copy(OBJECTS / source, program)
    shutil.chown(programs[1], UNPRIVILEGED_USER)
    with open(programs[2], "ab") as file:
        file.write(b"unlike any other file")
    shutil.chown(programs[2], UNPRIVILEGED_USER)
    had_lines = objects_with_lines()
    trace_pauses("stacks[execname(), ubacktrace()]++")
    pause(*programs)
    dump("inlined")
    programs.pop().unlink()

    found = dump_json("inlined")
    for program in programs:
        stack = only_stack(found, program.name)
        assert len(stack["FrameDetails"]) == len(stack["Frames"])
        assert_like_eu_addr2line([frame for frame in stack["FrameDetails"][:-1]
                                  if frame["Object"] == str(program)], program)

    folded = tracectl("dump", "inlined", "--format=folded")
    assert ";chain_outer;chain_enter;chain_hidden;inlined_outer;inlined_inner;" in folded.stdout
    assert ";shop::Queue<long>::wait(long);shop::Queue<long>::poll(long);" in folded.stdout
    assert re.search(r"^deleted;.*;chain_enter;chain_hidden;(?!inlined)", folded.stdout, re.M)
    assert f"Inlined frames and lines are missing for {tmp_path}/deleted" in folded.stderr
    assert objects_with_lines() <= had_lines


@pytest.mark.full
def test_any_copy_of_a_build_gives_its_inlined_frames(tmp_path):
    copies = [tmp_path / name for name in ("first", "second", "third")]
    trace_pauses("stacks[ubacktrace()]++")
    for earlier, copy in enumerate(copies):
        shutil.copy(OBJECTS / "linked/gcc-mold-pie", copy)
        pause(copy, earlier=earlier)
    dump("inlined")
    copies[0].unlink()
    copies[2].unlink()

    folded = tracectl("dump", "inlined", "--format=folded")
    assert re.fullmatch(r".*;chain_hidden;inlined_outer;inlined_inner;.* 3\n", folded.stdout)
    assert folded.stderr == ""


@pytest.mark.full
def test_dumps_have_the_inlined_frames_of_the_kernel():
    attach("inlined", f"""
        global pauses, stacks, pausing
        probe kernel.trace("sys_enter") {{ if ({IS_PAUSE}) pausing = tid() }}
        probe kernel.function("schedule") {{
            if (pausing && tid() == pausing) {{ pausing = 0; pauses++; stacks[backtrace()]++ }}
        }}""")
    pause(OBJECTS / "eh_frame")

    found = dump_json("inlined")
    assert found["Caveats"] == []
    start = int(run("eu-addr2line", "-a", "-e", VMLINUX, "_stext").stdout.split()[0], 16)
    assert_like_eu_addr2line(only_stack(found)["FrameDetails"][1:], VMLINUX, start)


@pytest.mark.full
def test_the_journal_has_the_frames_as_json():
    program = OBJECTS / "cxx"
    trace_pauses("print_ubacktrace_fileline()")
    pause(program)

    (entry,) = wait_for(lambda: journal("TRACE_NAME=inlined", "TRACE_STACK_END=complete"),
                        "a stack")
    frames = json.loads(entry["TRACE_FRAME_DETAILS"])
    assert entry["TRACE_FRAMES"].split() == [f"{at['BuildId']}+{at['Address']:#x}" for at in frames]
    assert_like_eu_addr2line([at for at in frames[:-1] if at["Object"] == str(program)], program)
