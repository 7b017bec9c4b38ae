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

EXPOSITIONS = (
    '# HELP a "An" \\n\n# TYPE a counter\na{x="1",y="\\"\\t"} 1 123\na{trace=b} NaN\n\0a 2\n',
    '# TYPE h histogram\nh_bucket{le="1"} 1\nh_bucket{le="+Inf"} 2\nh_sum 3\nh_count 2\n\0h_sum 1',
    '# TYPE s summary\ns{quantile="0.5"} 1e3\ns{quantile=".50"} 1\ns_count 1\n# EOF\n',
    'a{x=""} 1\na 2\na{x="1",y=""} 3\na{x="1"} 4\n',
)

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


def _padded(text: bytes) -> bytes:
    return text + bytes(8 - len(text) % 8)


def _stack_data(end: int) -> bytes:
    """A user stack of three frames in the place of tests/unit/support/fake_trace.h."""
    frames = (struct.pack("<QII", 0x401000 + offset, offset, 7 | 1 << 28)
              for offset in (0x1014, 0x1028, 0x1800))
    return struct.pack("<QHBBI", 1, 3, end, 1, 0) + b"".join(frames)


def _ring_records() -> Iterator[bytes]:
    """Each type of runtime/abi/record.h, in a hit of its own."""
    def record(kind: int, detail: int, payload: bytes) -> bytes:
        return struct.pack("<II", 8 + len(payload), kind | detail << 6) + payload

    text, number = _padded(b"a \x1b\xff line\n"), struct.pack("<q", -7)
    task = struct.pack("<QII16s", 1, 42, 43, b"prog")
    records = [record(0, 0, bytes(8)), record(2, 0, number + text), record(2, 1, _stack_data(0)),
               record(2, 2, number + _stack_data(1)), record(3, 10, text),
               *(record(4, style, task + _stack_data(style)) for style in range(4)),
               *(record(kind, 0, text) for kind in range(5, 10))]
    hits = [record(1, 0, struct.pack("<Q", time)) + each for time, each in enumerate(records)]
    for options in range(16):
        yield bytes([options]) + b"".join(bytes([lane * 43 % 256, len(hit) // 8]) + hit
                                          for lane, hit in enumerate(hits))


def _dump_records() -> Iterator[bytes]:
    """Entries of runtime/abi/dump.h for the globals of fuzz_dump.c."""
    def record(kind: int, number: int, payload: bytes) -> bytes:
        return struct.pack("<IHH", 8 + len(payload), kind, number) + payload

    def stat(*buckets: int) -> bytes:
        return struct.pack(f"<5qII{len(buckets)}Q", 3, 12, 1, 9, 4, 2 if buckets else 0,
                           len(buckets), *buckets)

    one = struct.pack("<q", 1)
    for texts in (b"plain", b""), (b'<"\\;\n&', b"\xff\x1b"), (b"\xff", b"\\xff"):
        records = [record(2, 0, one + _stack_data(0)), record(1, 2, b"")]
        for text in map(_padded, texts):
            entries = (one, text, text + one + one, one + text, text + stat(), stat(2, 1),
                       one + stat(1, 0, 2), one + text + stat(), one)
            records += (record(0, number, entry) for number, entry in enumerate(entries))
        yield b"".join(records)


SEEDS: dict[str, Callable[[], Iterable[bytes]]] = {
    "bundle": _bundles,
    "cfi": _cfi,
    "config": _configs,
    "dump": _dump_records,
    "elf": _made("*.elf"),
    "exposition": lambda: (text.encode() for text in EXPOSITIONS),
    "location": _locations,
    "marker": _markers,
    "records": _ring_records,
    "script": _scripts,
    "tables": _made("*.table"),
    "verifier": _made("*.image"),
    "walker": _stacks,
}
