# SPDX-License-Identifier: GPL-2.0-or-later
"""A FUSE file system in which every name is one program, whose reads never end for our workers.

hanging_fs.py FOLDER PROGRAM: prints a line once it is mounted, and one for each read that hangs.
The structures are those of <linux/fuse.h>.
"""

import ctypes
import errno
import os
import stat
import struct
import sys
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 15, 26, 36, 42
ROOT, HANGING, DIRECT_IO, KEEP_CACHE, LONG = 1, 1, 1, 2, 3600

contents = Path(sys.argv[2]).read_bytes()


def attributes(node):
    mode = (stat.S_IFDIR if node == ROOT else stat.S_IFREG) | 0o755
    return struct.pack("6Q10I", node, len(contents), 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 0, 0)


def serve(opcode, node, pid, body):
    """Return the answer, a negative errno, or None to give none."""
    if opcode == INIT:
        return struct.pack("6I", 7, 22, 0, 0, 0, 4096)
    if opcode == LOOKUP:
        node = 2 + int(body.rstrip(b"\0")) if body[:1].isdigit() else None
        return struct.pack("4Q2I", node, 0, LONG, LONG, 0, 0) + attributes(node) if node else -2
    if opcode == GETATTR:
        return struct.pack("Q2I", LONG, 0, 0) + attributes(node)
    if opcode == OPEN:
        is_worker = Path(f"/proc/{pid}/comm").read_text().startswith("tracectl-")
        return struct.pack("Q2I", *((HANGING, DIRECT_IO) if is_worker else (0, KEEP_CACHE)), 0)
    if opcode == READ:
        handle, offset, size = struct.unpack_from("2QI", body)
        return print("hangs", flush=True) if handle == HANGING else contents[offset:offset + size]
    return None if opcode in (FORGET, BATCH_FORGET, INTERRUPT) else -errno.ENOSYS


def main():
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    assert not ctypes.CDLL(None).mount(b"hanging", sys.argv[1].encode(), b"fuse", 0,
                                       options.encode())
    print("mounted", flush=True)
    while request := os.read(device, 1 << 17):
        _, opcode, unique, node, _, _, pid, _ = struct.unpack_from("2I2Q4I", request)
        answer = serve(opcode, node, pid, request[40:])
        if answer is not None:
            code, data = (answer, b"") if isinstance(answer, int) else (0, answer)
            os.write(device, struct.pack("IiQ", 16 + len(data), code, unique) + data)


main()
