# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs whose functions get known arguments and give known results.

Beside each PROGRAM is PROGRAM.json, a list of places:

    function  its name
    point     "entry", "return", or a line's number
    values    {path: {"value": N, "is_required": BOOL}}, with paths such as "p1->m0[2]"

A value that is required must be readable wherever gdb reads it. The others may also be refused.
"""

import json
import random
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from lab.architecture import Architecture
from lab.host import TREE, run

from ..toolchains import SUFFIXES, TOOLCHAINS, Toolchain, build, toolchain_named
from .c_family import CFamily
from .go import Go
from .model import Generator
from .rust import Rust

I386 = ("-m32", "-static")
SMALL_SET = (("c", "gcc-O0"), ("c", "clang-O2"), ("c++", "gcc-O2-split"), ("c++", "clang-O2-dwp"),
             ("rust", "rustc-O0"), ("go", "go-O2"))
SMALL_COUNT, WIDE_COUNT = 8, 20
ASK_GDB = TREE / "tests/guest/ask_gdb.py"


def _generator(language: str, seed: str, architecture: Architecture, is_32bit: bool) -> Generator:
    chance = random.Random(seed)
    if language in ("c", "c++"):
        return CFamily(chance, language == "c++", "i386" if is_32bit else architecture.name)
    return Rust(chance) if language == "rust" else Go(chance)


def _ask_gdb(program: Path, architecture: Architecture) -> None:
    """In an emulated guest gdb would take a minute, so a foreign program runs under qemu-user."""
    options = ("-nx", "-batch", "-iex", "set auto-load off")
    if not architecture.is_foreign:
        run("gdb", *options, "-x", ASK_GDB, program, cwd=program.parent)
        return
    sysroot = f"/usr/{architecture.triplet}"
    with tempfile.TemporaryDirectory() as folder:
        stub = Path(folder) / "stub"
        with subprocess.Popen([f"qemu-{architecture.triplet.split('-')[0]}", "-L", sysroot,
                               "-g", stub, program], stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as emulator:
            try:
                while not stub.exists() and emulator.poll() is None:
                    time.sleep(0.05)
                run("gdb-multiarch", *options, "-iex", f"set sysroot {sysroot}",
                    "-ex", f"target remote {stub}", "-x", ASK_GDB, program, cwd=program.parent)
            finally:
                emulator.kill()


def make_program(folder: Path, architecture: Architecture, language: str, toolchain: Toolchain,
                 count: int, seed: int = 0, is_32bit: bool = False) -> Path:
    """The program's name is the seed of all its choices."""
    name = f"{language.replace('+', 'x')}-{toolchain.name}{'-i386' * is_32bit}-{seed}"
    program, source = folder / name, folder / (name + SUFFIXES[language])
    generator = _generator(language, name, architecture, is_32bit)
    source.write_text(generator.write_program(count))
    Path(f"{program}.json").write_text(json.dumps(generator.places))
    flags = generator.flags + I386 * is_32bit

    # gdb 13 crashes on a package of DWARF 5, so it is asked before there is one.
    unpackaged = replace(toolchain, packager=None)
    build(unpackaged, [source], program, architecture, flags)
    _ask_gdb(program, architecture)
    if toolchain.packager:
        build(toolchain, [source], program, architecture, flags)
    return program


def generate(folder: Path, architecture: Architecture, is_wide: bool) -> None:
    if not is_wide:
        for language, name in SMALL_SET:
            make_program(folder, architecture, language, toolchain_named(language, name),
                         SMALL_COUNT)
        return
    for language, toolchains in TOOLCHAINS.items():
        for toolchain in toolchains:
            for seed in range(1, 2 if language in ("c", "c++") else 3):
                make_program(folder, architecture, language, toolchain, WIDE_COUNT, seed)
            if language == "c" and toolchain.variant in ("O0", "O2") \
                    and not architecture.is_foreign:
                make_program(folder, architecture, language, toolchain, WIDE_COUNT, 1, True)
