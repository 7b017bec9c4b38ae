# SPDX-License-Identifier: GPL-2.0-or-later
"""The values of constants, from each architecture's headers. `headers` has spaces between them."""

import re
import subprocess
import sys
from collections.abc import Sequence
from functools import cache

# Of 32-bit Arm, only numbers are read, which any compiler can do.
COMPILERS = {"x86_64": ["x86_64-linux-gnu-gcc"], "arm64": ["aarch64-linux-gnu-gcc"],
             "arm": ["aarch64-linux-gnu-gcc", "-D__ARM_EABI__",
                     "-I/usr/arm-linux-gnueabihf/include"]}


def _compile(arch: str, headers: str, code: str, *options: str) -> str:
    source = "".join(f"#include <{header}>\n" for header in headers.split()) + code
    return subprocess.check_output([*COMPILERS[arch], "-D_GNU_SOURCE", "-xc", "-", *options],
                                   input=source, text=True)


@cache
def words_in(arch: str, headers: str) -> dict[str, None]:
    """In the headers' order."""
    return dict.fromkeys(re.findall(r"\w+", _compile(arch, headers, "", "-E", "-dD", "-P")))


def values(arch: str, headers: str, names: Sequence[str]) -> dict[str, int]:
    """As ints. They are read from the assembly, since another machine's program cannot be run."""
    marks = "".join(f'__asm__("# value %c0" : : "i"((int)(long)({name})));' for name in names)
    assembly = _compile(arch, headers, f"void values(void) {{ {marks} }}", "-S", "-o-")
    return dict(zip(names, map(int, re.findall(r"# value (-?\d+)", assembly)), strict=True))


def constants(arch: str, headers: str, pattern: str) -> dict[str, int]:
    """The names that match, in the headers' order, with their values."""
    names = [word for word in words_in(arch, headers) if re.fullmatch(pattern, word)]
    if not names:
        sys.exit(f"nothing in {headers} matches {pattern}")
    return values(arch, headers, names)
