# SPDX-License-Identifier: GPL-2.0-or-later
"""Each name that the library leaves out is an error that gives the reason."""

import subprocess

import pytest
from lab.host import TREE
from lab.kernels import get_kernel
from stages.omitted import omissions


def script(omission):
    name, _, arity = omission.name.replace("**", "x").replace("*", "x").partition("/")
    return {
        "probe": f"probe {name} {{ println(1) }}",
        "variable": f"probe {omission.alias} {{ println({name}) }}",
        "function": f"probe begin {{ {name}({', '.join('0' * int(arity or 0))}) }}",
        "macro": f"probe begin {{ {name} }}",
        "global": f"probe begin {{ println({name}) }}",
    }[omission.kind]


def translate(text):
    kernel = get_kernel("6.1")
    return subprocess.run([TREE / "build/tracectl", "attach", "--sysroot", kernel.folder, "-r",
                           kernel.release, "-w", "-p2", "-e", text], capture_output=True, text=True)


@pytest.mark.parametrize("reason", sorted({each.reason for each in omissions()}))
def test_use_is_an_error(reason):
    for omission in {each.kind: each for each in omissions() if each.reason == reason}.values():
        done = translate(script(omission))
        assert done.returncode and f"is left out: {reason}\n" in done.stderr, done.stderr


def test_a_script_may_define_such_a_name():
    done = translate("function module_size() { return 1 } probe stap.pass0 = begin {} "
                     "probe stap.pass0 { println(module_size()) }")
    assert not done.returncode, done.stderr
