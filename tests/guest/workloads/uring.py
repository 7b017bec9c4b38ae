# SPDX-License-Identifier: GPL-2.0-or-later
"""One io_uring request at a time."""

import ctypes
import mmap
import os
import struct

libc = ctypes.CDLL(None)
SETUP, ENTER = 425, 426
FSYNC, CONNECT, OPENAT, READ, WRITE = 3, 16, 18, 22, 23
REQUESTS_OFFSET, GETEVENTS = 0x1000_0000, 1


def request(opcode, fd, data=b"", length=0, offset=0):
    """Returns its result."""
    parameters, buffer = ctypes.create_string_buffer(120), ctypes.create_string_buffer(data)
    ring = libc.syscall(SETUP, 1, parameters)
    assert ring >= 0
    [tail], [completions] = (struct.unpack_from("I", parameters, at) for at in (44, 100))
    with mmap.mmap(ring, 4096) as queues, mmap.mmap(ring, 64, offset=REQUESTS_OFFSET) as requests:
        struct.pack_into("BxxxiQQI", requests, 0, opcode, fd, offset,
                         ctypes.addressof(buffer) if data else 0, length)
        struct.pack_into("I", queues, tail, 1)
        assert libc.syscall(ENTER, ring, 1, 1, GETEVENTS, None, None) == 1
        [result] = struct.unpack_from("i", queues, completions + 8)
    os.close(ring)
    return result
