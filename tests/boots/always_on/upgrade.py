# SPDX-License-Identifier: GPL-2.0-or-later
"""The first release arms a trace; this tree's daemon takes it over, and then swaps the module."""

import json
from pathlib import Path

from configs import READER, configure, counter, printed, reload, states, traces
from helpers import run, tracectl, wait_for
from readers import on_read

RELEASE = Path("/share/release")
LOADED_BUILD = Path("/sys/module/tracectl/notes/.note.gnu.build-id")


def is_swap_pending():
    is_pending = json.loads(tracectl("status", "--json").stdout)["SwapPending"]
    assert is_pending == ("reload --module" in tracectl("status").stdout)
    return is_pending


def counts(name):
    return [line for line in printed(name) if line.startswith("count")]


def stacks(name):
    return [line for line in printed(name) if "leaf_aaaa" in line]


files = [path.relative_to(RELEASE) for path in RELEASE.rglob("*") if not path.is_dir()]
run("tar", "-C", "/", "-cf", "/tmp/new.tar", "--ignore-failed-read", "usr/share/tracectl",
    *(path for path in files if "share" not in path.parts))
run("rm", "-r", "/usr/share/tracectl")
run("cp", "-a", RELEASE / "usr", "/")
run("systemctl", "daemon-reload")
assert "unknown verb" in tracectl("reload", status=1).stderr
tracectl("attach", "--background", "--name", "veteran", "-e",
         counter() + on_read("print_ubacktrace()"))
run(READER)
wait_for(lambda: stacks("veteran"), "the old daemon's output")
old_build, slot = LOADED_BUILD.read_bytes(), traces()["veteran"]["Slot"]

run("systemctl", "stop", "tracectld.service")
run(READER, 2)
run("tar", "-C", "/", "-xf", "/tmp/new.tar")
run("systemctl", "daemon-reload")
assert traces()["veteran"]["Slot"] == slot and is_swap_pending()
configure("recruit", counter())
assert reload()[0] == {"recruit": "started"}
run(READER, 4)
wait_for(lambda: len(stacks("veteran")) == 7, "the new daemon's output")
hello = 'probe begin { println("hello"); exit() }'
assert tracectl("attach", "-e", hello).stdout == "hello\n"
assert run(RELEASE / "usr/bin/tracectl", "attach", "-e", hello).stdout == "hello\n"
assert LOADED_BUILD.read_bytes() == old_build

tracectl("reload", "--module")
assert LOADED_BUILD.read_bytes() != old_build and not is_swap_pending()
assert states() == {"recruit": "running", "veteran": "running"}
run(READER)
tracectl("detach", "--all")
assert (counts("veteran"), counts("recruit")) == (["count 7", "count 1"], ["count 4", "count 1"])
assert len(stacks("veteran")) == 8
print("upgraded")
