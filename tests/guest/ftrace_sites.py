# SPDX-License-Identifier: GPL-2.0-or-later
"""What ftrace's list of functions gets wrong on x86-64, by the kernel's own code.

Before Linux 5.19 it gives an overridden weak function's site the name of the function before it,
even if that one has no site.
"""

import collections
import functools
import os
import struct
from pathlib import Path

PT_LOAD = 1
ENDBR64 = bytes.fromhex("f30f1efa")
# A call, and the two nops of its size.
SITE_STARTS = (b"\xe8", bytes.fromhex("0f1f440000"), bytes.fromhex("6666666690"))


def _code_reader(core):
    header = os.pread(core, 64, 0)
    table, size, count = struct.unpack_from("32xQ14x2H", header)
    segments = [struct.unpack("I4xQQ8xQ", os.pread(core, 40, table + size * i))
                for i in range(count)]

    def read(address):
        offset = next(offset + address - start for kind, offset, start, length in segments
                      if kind == PT_LOAD and start <= address < start + length)
        return os.pread(core, 16, offset)

    return read


@functools.cache
def listed_without_a_site():
    """The names of vmlinux's functions that are in the list, though none of that name has one."""
    addresses = collections.defaultdict(list)
    for address, kind, name, *module in map(str.split, Path("/proc/kallsyms").open()):
        if kind in "tTwW" and not module:
            addresses[name].append(int(address, 16))
    listed = Path("/sys/kernel/tracing/available_filter_functions").read_text().splitlines()
    with open("/proc/kcore", "rb") as core:
        read = _code_reader(core.fileno())
        return {name for name in addresses.keys() & listed
                if not any(read(address).removeprefix(ENDBR64).startswith(SITE_STARTS)
                           for address in addresses[name])}
