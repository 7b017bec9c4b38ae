# SPDX-License-Identifier: GPL-2.0-or-later
"""Which compiler kmod/run-kbuild gives to kbuild."""

import os
import re
from pathlib import Path

import pytest

from commands import TREE, run


@pytest.fixture
def kbuild(tmp_path):
    """Run kmod/run-kbuild for a kernel built with gcc 47.2.0, given these compilers."""
    def tool(name, text):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def start(compilers, *arguments, status=0, machine="X86_64", distribution="debian"):
        Path(".config").write_text('CONFIG_CC_VERSION_TEXT="own-gcc (Own) 47.2.0"\n'
                                   f"CONFIG_GCC_VERSION=470200\nCONFIG_{machine}=y\n")
        Path("Makefile").touch()
        tool("make", 'echo "$@"')
        for name, version in compilers.items():
            target = "aarch64" if name.startswith("aarch64") else "x86_64"
            tool(name, f"case $1 in -dumpmachine) echo {target}-linux;; *) echo {version};; esac")
        Path("os-release").write_text(f"ID={distribution}\n")
        return run("env", "-u", "MAKE", "OS_RELEASE=os-release",
                   f"PATH={tmp_path}:{os.environ['PATH']}",
                   TREE / "kmod/run-kbuild", ".", *arguments, status=status)
    return start


def test_the_compiler_that_the_config_names_is_picked(kbuild):
    done = kbuild({"own-gcc": "47.2.0", "gcc-47": "47.2.0", "gcc": "48.1.0"})
    assert (done.stdout.split()[-1], done.stderr) == ("CC=own-gcc", "")


def test_another_release_of_the_series_gets_a_note(kbuild):
    done = kbuild({"own-gcc": "48.1.0", "gcc-47": "47.3.1"})
    assert done.stdout.split()[-1] == "CC=gcc-47"
    assert re.fullmatch(r"note: .*47\.2\.0.*47\.3\.1\n", done.stderr)


def test_another_series_is_refused_unless_forced(kbuild):
    refusal = kbuild({"gcc": "48.1.0"}, status=1)
    assert "install the package gcc-47," in refusal.stderr and not refusal.stdout
    assert "gcc is gcc 48.1.0" in kbuild({"gcc-47": "47.2.0"}, "CC=gcc", status=1).stderr
    assert kbuild({}, "CC=gcc", "FORCE_COMPILER=1").stdout.split()[-1] == "CC=gcc"


def test_another_architecture_takes_a_cross_compiler(kbuild):
    refusal = kbuild({"own-gcc": "47.2.0"}, machine="ARM64", status=1)
    assert "gcc-47-aarch64-linux-gnu" in refusal.stderr
    words = kbuild({"aarch64-linux-gnu-gcc-47": "47.2.0"}, machine="ARM64").stdout.split()
    assert {"ARCH=arm64", "CC=aarch64-linux-gnu-gcc-47"} <= set(words)


@pytest.mark.parametrize("distribution, machine, advice", [
    ("fedora", "X86_64", "install the package gcc,"),
    ("fedora", "ARM64", "install the package gcc-aarch64-linux-gnu"),
    ("gentoo", "X86_64", "install gcc 47,")])
def test_the_compiler_is_named_as_the_distribution_does(kbuild, distribution, machine, advice):
    compilers = {"gcc": "48.1.0", "aarch64-linux-gnu-gcc": "48.1.0"}
    assert advice in kbuild(compilers, machine=machine, distribution=distribution, status=1).stderr


def test_the_modules_own_build_checks_its_compiler(kdir):
    refusal = run("make", "-C", TREE, "module", f"KDIR={kdir}", f"MODULE_OUT={Path.cwd()}",
                  "KBUILD_FLAGS=CC=clang", status=2)
    assert "install the package gcc-" in refusal.stderr
