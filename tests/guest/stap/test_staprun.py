# SPDX-License-Identifier: GPL-2.0-or-later
"""The options of staprun."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import configs
from helpers import run, wait_for

pytestmark = pytest.mark.full
STAP, STAPRUN = "/usr/lib/tracectl/compat/stap", "/usr/lib/tracectl/compat/staprun"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def module(script):
    return run(STAP, "-p4", "-m", "made", "-e", script).stdout.strip()


def test_a_target_and_a_file():
    made = module("probe oneshot { println(target()) }")
    assert run(STAPRUN, "-x", os.getpid(), "-o", "out-%%", made).stdout == ""
    assert Path("out-%").read_text() == f"{os.getpid()}\n"


def test_rotation():
    """3.5 MiB in files of 1 MiB, of which the last two stay."""
    made = module('probe oneshot { for (i = 0; i < 7168; i++) printf("%511d\\n", i) }')
    run(STAPRUN, "-o", "out", "-S", "1,2", made)
    assert {path.name: [int(line) for line in path.read_text().splitlines()]
            for path in Path().glob("out*")} == {"out.2": list(range(4096, 6144)),
                                                 "out.3": list(range(6144, 7168))}


def test_two_daemons_of_one_module():
    made = module('probe end { println(module_name()) }')
    assert "-D needs -o" in run(STAPRUN, "-D", made, status=1).stderr
    pids = [int(run(STAPRUN, "-D", "-R", "-o", name, made).stdout) for name in "ab"]
    names = configs.traces()
    assert len(names) == 2 and all(name.startswith("made_") for name in names)
    for pid in pids:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: {Path(name).read_text().strip() for name in "ab"} == set(names),
             "their last words")
    wait_for(lambda: not configs.traces(), "their end")


def mapped_rings():
    """In bytes, by the kernel's account of the daemon."""
    pid = run("systemctl", "show", "--value", "--property=MainPID", "tracectld").stdout.strip()
    maps = Path(f"/proc/{pid}/maps").read_text()
    ranges = re.findall(r"(?m)^(\w+)-(\w+) .*tracectl[^/d]*$", maps)
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


def test_the_size_of_the_buffers():
    made = module("probe begin { println(1) }")
    sizes = []
    for megabytes in (1, 8):
        with subprocess.Popen([STAPRUN, "-b", str(megabytes), made], stdout=subprocess.PIPE) as own:
            assert own.stdout.readline() == b"1\n"
            sizes.append(mapped_rings())
            own.terminate()
    assert sizes[1] - sizes[0] >= os.cpu_count() * (7 << 20)
