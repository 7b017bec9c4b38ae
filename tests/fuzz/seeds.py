# SPDX-License-Identifier: GPL-2.0-or-later
"""The inputs that each target starts from. Most are made from the other tests' files."""

import struct
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

TREE = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(TREE / "tests/scripts"))

from cases import written_cases  # noqa: E402

BUILD = TREE / "build/fuzz"
MAX_SCRIPT = 2000

# Small programs with each kind of unwind and debug information.
COMPILERS = (
    "gcc -O2 -gdwarf-5",
    "gcc -O0 -gdwarf-4 -fno-asynchronous-unwind-tables -no-pie",
    "gcc -O2 -m32 -g -gz -mstackrealign",
    "clang -O2 -g -fuse-ld=lld --target=aarch64-linux-gnu -mbranch-protection=standard",
)
PROGRAM = """
    extern int outside(char *);
    static int inner(int n) { char room[n] __attribute__((aligned(64))); return outside(room); }
    int outer(int n) { return n ? inner(n) + outer(n - 1) : 0; }
    __attribute__((noinline)) int outside(char *text) { return *(volatile char *)text; }
    int _start(void) { return outer(3); }
"""

CONFIG = """\ufeff[Match]\r
Host=web-* !db-?
Architecture=x86-64 !arm64
KernelVersion=>=6.1 <7
OSRelease=ID=debian VERSION_ID>=12
[Trace]
Script = ../a.stp
Arguments=1 "two words" \\
    'three'
Global=verbose=1
Define=MAXACTION=10
CPUBudget=0.5%
LogRate=10
FlightRecorder=4K
Metrics=yes
Unit=nginx.service
"""

MARKER_ARGUMENTS = (
    "-4@%edi 8@-24(%rbp) 1@$7 -2@%ah",
    "8@counter+8(%rip) 4@16(%rax,%r8,4) 8f@(,%rbx,8) $counter",
    "-4@x0 8@[sp, 16] 8@[x1, x2] 4@5 1@w3",
)

# A frame base and a location, in DWARF's encoding.
EXPRESSIONS = (
    ("9c", "9170"),                            # call_frame_cfa; fbreg -16
    ("56", "55 9304 7408 9304"),               # rbp; two pieces
    ("7708", "a301 55 2302 9f"),               # entry_value(rdi) + 2
    ("9c", "03 8010000000000000 06 9404"),     # an address, followed twice
    ("9c", "9e 04 01020304"),                  # implicit_value
    ("9c", "7500 12 1e 33 24 16 14 2b 1f 9f"),  # arithmetic
)


def _scripts() -> Iterator[bytes]:
    """One that starts with a comment is translated with the real tapset."""
    for case in written_cases():
        lines = [line for line in case.script.splitlines() if not line.startswith("#")]
        script = "\n".join(lines).encode(errors="surrogateescape")
        if len(script) < MAX_SCRIPT:
            yield script
            if "tapset" in case.name:
                yield b"#\n" + script


@cache
def _converted() -> Path:
    """A folder of scripts and programs, with what tests/fuzz/convert.c makes of them."""
    folder = BUILD / "converted"
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    for number, script in enumerate(_scripts()):
        (folder / f"{number}.stp").write_bytes(script)
    for number, compiler in enumerate(COMPILERS):
        subprocess.run([*compiler.split(), "-nostdlib", "-Wl,--build-id,-z,noseparate-code",
                        "-Wl,-z,norelro,-z,max-page-size=4096", "-xc", "-", "-o",
                        folder / f"{number}.elf"], input=PROGRAM, text=True, check=True)
    subprocess.run([BUILD / "convert", *folder.iterdir()], cwd=TREE, check=True)
    return folder


def _made(pattern: str) -> Callable[[], Iterable[bytes]]:
    return lambda: (path.read_bytes() for path in sorted(_converted().glob(pattern)))


def _cfi() -> Iterator[bytes]:
    for program in sorted(_converted().glob("*.elf")):
        is_arm64 = program.read_bytes()[18] == 183
        for choice, section in ((0, ".eh_frame"), (2, ".debug_frame")):
            dump = subprocess.run(["readelf", "-z", "--hex-dump", section, program], text=True,
                                  capture_output=True, check=True).stdout
            rows = [line[13:48] for line in dump.splitlines() if line.startswith("  0x")]
            yield bytes([choice + is_arm64]) + bytes.fromhex("".join(rows))


def _bundles() -> Iterator[bytes]:
    yield from _made("*.bundle")()
    yield from (path.read_bytes() for path in sorted(TREE.glob("tests/fixtures/bundles/*.bundle")))


def _configs() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in sorted(TREE.glob("units/samples/*.conf")))
    yield CONFIG.encode()


def _markers() -> Iterator[bytes]:
    return (bytes([choice]) + text.encode() for text in MARKER_ARGUMENTS for choice in range(4))


def _locations() -> Iterator[bytes]:
    for base, location in EXPRESSIONS:
        for choice in range(8):
            yield bytes([choice, len(base) // 2]) + bytes.fromhex(base + location)


def _stacks() -> Iterator[bytes]:
    """For each machine, frames of two words under one rule; see struct input in fuzz_walker.c."""
    code, stack = 24 << 2, 1
    for machine, sp in enumerate((7, 4, 31)):
        rule = struct.pack("<ihhhhBBBBBBH", 16, 0, -8, -16, 0, 1, sp, 2, 2, 0, 0, 0)
        yield (struct.pack("<4B4H", machine, 0, 20, 0, code, stack, stack, 2)
               + struct.pack("<32H", *[stack] * 32) + struct.pack("<256H", *[stack, code] * 128)
               + rule * 15)


SEEDS: dict[str, Callable[[], Iterable[bytes]]] = {
    "bundle": _bundles,
    "cfi": _cfi,
    "config": _configs,
    "elf": _made("*.elf"),
    "location": _locations,
    "marker": _markers,
    "script": _scripts,
    "tables": _made("*.table"),
    "verifier": _made("*.image"),
    "walker": _stacks,
}
