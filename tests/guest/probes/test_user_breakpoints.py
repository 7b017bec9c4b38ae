# SPDX-License-Identifier: GPL-2.0-or-later
"""Breakpoints in programs do no harm: to copied code, to other processes, to file systems."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import leftovers
from probe_counts import attach, messages, status
from helpers import FIXTURES, Trace, run, tracectl, wait_for

COPIER = FIXTURES / "copier"
WAYS = ["mremap", "back", "hugetlb", "memfd", "trampoline", "late"]
COUNT = (f'global n probe process("{COPIER}").{{function("leaf"),function("middle"),'
         'function("hooked")}.{call,return} { n <<< 1 }')


@pytest.fixture
def huge_pages():
    setting = Path("/proc/sys/vm/nr_hugepages")
    setting.write_text("4")
    yield
    setting.write_text("0")


def copier(way):
    process = subprocess.Popen([COPIER, way], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               text=True)
    assert process.stdout.readline() == "copied\n"
    return process


def outcome(process):
    return process.communicate()[0], process.returncode


@pytest.mark.smoke
def test_copies_of_probed_code_run_during_the_trace_and_after_it(huge_pages):
    expected = [outcome(copier(way)) for way in WAYS]
    assert [code for _, code in expected] == [0] * len(WAYS)

    trace = Trace(COUNT)
    assert [outcome(copier(way)) for way in WAYS] == expected
    assert outcome(copier("own-trap")) == ("", -signal.SIGTRAP)
    waiting = [copier(way) for way in WAYS]
    trace.stop()
    assert "runs a copy of" in trace.stderr
    assert [outcome(process) for process in waiting] == expected


@pytest.mark.full
def test_a_copy_that_was_under_way_runs_long_after_the_trace():
    expected, _ = outcome(copier("late"))
    trace = Trace(COUNT)
    process = copier("late")
    trace.stop()
    print(file=process.stdin, flush=True)
    wait_for(lambda: "force_sig" not in (leftovers.DEBUG / "kprobes/list").read_text(),
             "the end of catching traps", 90)
    assert outcome(process) == (expected, 0)


def test_code_that_was_moved_before_the_trace_is_named():
    process = copier("mremap")
    trace = Trace('probe process.function("leaf"), process.function("main") { println(1) }',
                  "-x", process.pid)
    outcome(process)
    assert re.findall(r'function\("(\w+).* will not fire in process', trace.stderr) == ["leaf"]


@pytest.mark.parametrize("way", ["mremap", "back", "memfd"])
def test_stacks_go_through_code_that_was_moved(way):
    before = copier(way)
    trace = Trace('probe syscall.getppid { if (execname() == "copier") print_ubacktrace() }')
    outcome(before)
    outcome(copier(way))
    names = [name for name in re.findall(r" : (\w+)\+", trace.stop()) if "libc" not in name]
    assert names == 2 * ["getppid", "ask", "relay", "main", "_start"]


def has_private_code(pid):
    """Whether a breakpoint has given the process a page of libc of its own."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    return re.findall(r"r-xp .*libc\.so\.6\n(?s:.*?)Anonymous: +(\d+)", smaps) != ["0"]


def test_only_the_target_and_its_descendants_get_breakpoints():
    stranger = copier("back")
    with subprocess.Popen(["sh", "-c", f"{COPIER} back; true"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        child = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().strip()
        Trace('probe process.library("libc.so").function("getpgid") { println(1) }',
              "-x", target.pid)
        assert [has_private_code(pid) for pid in (target.pid, child, stranger.pid)] == [
            True, True, False]
    outcome(stranger)


def handled(name):
    return sum(account["Handled"] for account in status(name)["Probes"])


@pytest.mark.smoke
def test_a_background_probe_lets_its_file_system_go_and_comes_back_with_it(tmp_path):
    image, folder = tmp_path / "image", tmp_path / "mount"
    program = folder / "copier"
    folder.mkdir()
    image.touch()
    os.truncate(image, 8 << 20)
    run("modprobe", "loop")
    run("mkfs.ext4", "-q", image)

    def is_probed():
        before = handled("mounted")
        run(program, "back")
        return handled("mounted") == before + 2

    def is_let_go():
        return run("umount", folder, status=None).returncode == 0

    run("mount", "-o", "loop", image, folder)
    shutil.copy(COPIER, program)
    attach("mounted",
           f'global n probe process("{program}").function("main").{{call,return}} {{ n <<< 1 }}')
    for _ in range(2):
        wait_for(is_probed, "the probes")
        wait_for(is_let_go, "the unmount", seconds=10)
        # The file system has really been shut down, and not just detached.
        wait_for(lambda: not run("losetup", "--associated", image).stdout, "the device", seconds=10)
        run("mount", "-o", "loop", image, folder)
    wait_for(is_probed, "the probes")
    wait_for(is_let_go, "the unmount", seconds=10)
    wait_for(lambda: any("was unmounted" in line for line in messages("mounted")), "the warning")
    tracectl("detach", "mounted")
