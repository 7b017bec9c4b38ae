# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs whose functions and lines run a known number of times.

Beside each PROGRAM is PROGRAM.json:

    output          what the program prints, which shows that it ran as the model did
    is_optimised    otherwise no function may be refused
    probes          a list of {"point": TEXT, "count": N, "is_twin": BOOL}
"""

import json
from dataclasses import asdict
from pathlib import Path

from lab.architecture import Architecture

from ..toolchains import SUFFIXES, TOOLCHAINS, Toolchain, build
from .source import Source

FLAGS = {"c++": ("-std=c++20",), "rust": ("-Cpanic=abort",)}
ICF = ("-O2", "-ffunction-sections", "-Wl,--icf=all")
FOLDING = [Toolchain("gcc", "O2-icf", (*ICF, "-fno-ipa-icf", "-fuse-ld=gold")),
           Toolchain("clang", "O2-icf", (*ICF, "-fuse-ld=lld"))]
SMALL_SET = (("c", "gcc-O2", 4), ("c", "clang-O2-icf", 3), ("c++", "gcc-O2", 2),
             ("rust", "rustc-O2", 2), ("go", "go-O2", 1))


def toolchains_of(language: str) -> list[Toolchain]:
    return TOOLCHAINS[language] + (FOLDING if language in ("c", "c++") else [])


def wide_set() -> list[tuple[str, str, int]]:
    """A language, a toolchain and a seed for each program."""
    return [(language, toolchain.name, 100 * round_ + number)
            for language in TOOLCHAINS for round_ in range(1, 2 if language[0] == "c" else 3)
            for number, toolchain in enumerate(toolchains_of(language))]


def make_program(folder: Path, architecture: Architecture, language: str, toolchain_name: str,
                 seed: int) -> None:
    toolchain = next(each for each in toolchains_of(language) if each.name == toolchain_name)
    program = folder / f"{language.replace('+', 'x')}-{toolchain_name}-{seed}"
    path = folder / (program.name + SUFFIXES[language])
    source = Source(language, seed, path.name)
    path.write_text(source.text)
    build(toolchain, [path], program, architecture, FLAGS.get(language, ()))
    Path(f"{program}.json").write_text(json.dumps({
        "output": source.output, "is_optimised": not toolchain.variant.startswith("O0"),
        "probes": [asdict(probe) for probe in source.probes]}))


def generate(folder: Path, architecture: Architecture, is_wide: bool) -> None:
    for language, toolchain_name, seed in wide_set() if is_wide else SMALL_SET:
        make_program(folder, architecture, language, toolchain_name, seed)
