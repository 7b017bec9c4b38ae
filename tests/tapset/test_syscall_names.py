# SPDX-License-Identifier: GPL-2.0-or-later
"""Each system call alias of SystemTap's is there, with its variables and their types."""

import re
import subprocess

from guest.comparison.syscall_scripts import aliases, helpers
from lab.host import TREE
from lab.kernels import get_kernel


def tracectl(*arguments):
    kernel = get_kernel("6.1")
    return subprocess.run([TREE / "build/tracectl", "attach", "--sysroot", kernel.folder, "-r",
                           kernel.release, *arguments], capture_output=True, text=True,
                          check=True).stdout


def test_aliases_and_variables():
    ours = {words[0]: set(words[1:]) for words in map(str.split, tracectl(
        "-L", "tp_syscall.*, tp_syscall.*.return").splitlines())}
    expected = {f"{name}.return": ["name:string", "retval", "retstr:string"]
                for name in aliases() if "." not in name}
    for name, variables in aliases().items():
        expected[name] = expected.get(name, ["name:string", "argstr:string"]) + variables
    assert len(expected) > 750
    assert not {name: lacking for name, variables in expected.items() if (
        lacking := {each if ":" in each else f"{each}:long" for each in variables}
        - ours.get(f"tp_syscall.{name}", set()))}


def test_decoding_functions():
    ours = {head: len(parameters.split(",")) for head, parameters
            in re.findall(r"(?m)^(\w+:\w+) ?\((.*)\)", tracectl("-vv", "--dump-functions"))}
    assert {head: ours.get(head) for head in helpers()} == {
        head: len(parameters) for head, parameters in helpers().items()}


def test_families_and_suffixes():
    points = ["nd2_syscall.read", "nd_syscall.execve.return.maxactive(7)",
              "syscall.read.return.maxactive(50)", "tp_syscall.read.return"]
    assert tracectl("-l", ", ".join(points)).split() == points
