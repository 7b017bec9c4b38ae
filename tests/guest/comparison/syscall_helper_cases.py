# SPDX-License-Identifier: GPL-2.0-or-later
"""Arguments for the functions that decode what system calls are given."""

import re

from syscall_cases import ADDRESSES, BAD, INET6, LONG_TEXT, Case, family, ints, quads, words_of
from syscall_scripts import HELPER_CALL, SCRATCH, helpers

ROWS_PER_CASE = 20
# Where the headers have constants.
NUMBERS = list(dict.fromkeys([
    *range(-10, 300), -100, *range(1024, 1040), *range(0x1000, 0x1026), *range(0x2000, 0x2005),
    *range(0x4200, 0x4212), *(1 << bit for bit in range(64)), *(3 << bit for bit in range(33)),
    *(n << 12 | 0o644 for n in range(16)), *(n << 28 | 0x1003 for n in range(16)),
    *(n << 24 | 0xfff for n in range(8)), *(0x8000_0000 + (n << 8) + n % 4 for n in range(11)),
    *(0x58_0000 + (n << 8) for n in range(11)), 0o4010000, 0o20200000, 0x7ff, 0xfff, 0x57f,
    0x7fff_ffff, 0xffff_ffff, 0xffff_ff9c, 0x1_0000_0001, 0x3_057f, 0x8b, 0xffff, 0x3f3f_3f3f,
    0x4004, 0xc0ed_0001, 0xfee1dead, 0xfee1dead - 2**32, 672274793, 85072278, 369367448, 537993216,
    0x0123_4567, 0xcdef0123, 0x89abcdef, 0x4321fedc, 0xa1b2c3d4, 0xd000fce2, 0x45584543,
    0x5961_6d61, 0x5356_4d41, 0x189, 0x18b, 0x3e_0000,
    *(event << 16 | 0x57f for event in (1, 2, 4, 5, 6, 7, 128)), 0x857f, 0x8002, 0x4000_0001,
    0x80801]))
# Each byte says where it is, and no field is small or has its sign set; then each is negative.
COUNTING = bytes(range(1, 128)) * 2
NEGATIVE = bytes(range(255, 128, -1)) * 2


def _structures(name, words):
    yield from (bytes(256), COUNTING, NEGATIVE, words(*range(1, 40)))
    if "siginfo" in name:
        for signal in (4, 5, 7, 8, 10, 11, 17, 29, 31):
            for code in (*range(-8, 0), 0, 1, 128) if signal == 10 else (*range(-1, 10), 128):
                yield ints(signal, 2 * (code == 2), code, *range(11, 40))
    if "sigaction" in name:
        yield from (words(handler, flags, 7, 2, 0, 0) for handler in (0, 1, -1, BAD)
                    for flags in (0, 4, 0x400_0000))
        yield from (words(BAD, 2, flags, 7) for flags in (0x400_0004, 0x1000_0000))
    if "sigset" in name:
        yield from (quads(1 << 31), quads(3 << 32), quads(1 << 63), quads(-1), quads(2**31 - 1))
    if "sigaltstack" in name:
        yield from (words(BAD, flags, 8192) for flags in (0, 1, 2, 3, 1 << 31))
    if "timespec" in name:
        yield words(5, 2**30 - 1, 5, 2**30 - 2)
    if "timex" in name:
        yield from (words(modes, *range(2, 27)) for modes in (0x8001, 0xa001, 0x100, 0x2000, 0x80))
    if re.search("dq|sched_attr|user_desc", name):
        yield from (ints(*range(1, 40)), quads(*range(1, 20)))


def _inputs(name, parameters, bits):
    """Pairs of what is in the scratch memory, and rows of arguments."""
    words = words_of(bits)
    pointers = [SCRATCH, 0, BAD]
    if "sockaddr" in name:
        for address, size in [*ADDRESSES, (INET6, 24), (family(0, COUNTING), 16),
                              (family(1, LONG_TEXT.encode()), 110), (family(99, COUNTING), 16)]:
            yield address, [(SCRATCH, n) for n in (size, size - 1, size + 1, 200, 2, 0, -1)]
        yield b"", [(0, 16), (BAD, 16)]
    elif "argv" in name:
        words = words_of(32 if "compat" in name else 64)
        for vector in ([], [0x100], [0x100, 0x103, 0x100], [0x100, BAD - SCRATCH], [0x100] * 31,
                       [0x108, 0x100]):
            yield (words(*(SCRATCH + each for each in vector), 0).ljust(0x200, b"\0")[:0x100]
                   + b'ab\0c "d\0' + LONG_TEXT.encode(), [(SCRATCH, 0), (SCRATCH, 1)])
        yield b"", [(0, 0), (BAD, 0)]
    elif name == "_stp_xattr_val_str":
        for data in (b"text", b"te\0t\xff\n", LONG_TEXT.encode()):
            yield data, [(each, size) for each in pointers for size in (0, 4, 5, 6, 70, 600, -1)]
    elif name.startswith("_ptrace_return"):
        yield COUNTING, [(request, each, code) for request in (2, 30, 0x4201) for each in pointers
                         for code in (0x1001, 0x1003, 0x1004)]
    elif parameters[0] in ("uaddr", "setptr") and name != "_sighandler_str":
        seconds = [(0, 5), (1, 5), (2, 5), (3, 5)] if len(parameters) > 1 else [()]
        for data in _structures(name, words_of(32) if re.search("compat|32", name) else words):
            yield data, [(SCRATCH, *rest) for rest in seconds]
        yield b"", [(each, 1, 5) for each in pointers[1:]]
    elif name.endswith("_argstr"):
        yield b"name", [(number, 2, SCRATCH, 15, 5) for number in NUMBERS]
        yield b"name", [(number, -1, -2, -3, -4) for number in (*range(45), 0x5961_6d61)]
        yield b"", [(option, number, number % 3)
                    for option in (6, 10, 12, 14, 20, 22, 23, 26, 28, 33, 35)
                    for number in (*range(42), 64, 128, 0x3_0000, 0x10_0000) if "prctl" in name]
        yield b"", [(30, 2, BAD, code) for code in range(0x1000, 0x1006)]
    elif name == "_sock_protocol_str":
        yield b"", [(each, number) for each in (2, 10, 16) for number in NUMBERS]
        yield b"", [(each, number) for each in range(46) for number in (-1, 0, 1, 6)]
    elif bits == 64:
        yield b"", [(number,) for number in NUMBERS]


def helper_calls(bits, wanted=None):
    """Pairs of a case, last, and a label for each call that it makes. `wanted` holds labels."""
    names = wanted and {label.split()[0] for label in wanted if label.split()[1] == str(bits)}
    for index, (head, parameters) in enumerate(helpers().items()):
        name = head.split(":")[0]
        for number, (data, rows) in enumerate(_inputs(name, parameters, bits)
                                              if not wanted or name in names else ()):
            labelled = {f"{name} {bits} {number} {' '.join(map(str, row))}": row for row in rows}
            labels = [label for label in labelled if not wanted or label in wanted]
            for start in range(0, len(labels), ROWS_PER_CASE):
                some = labels[start:start + ROWS_PER_CASE]
                values = [value for label in some for value in (*labelled[label], 0, 0, 0, 0)[:5]]
                yield some, Case(name, HELPER_CALL, (data,), quads(index, len(some), *values))
