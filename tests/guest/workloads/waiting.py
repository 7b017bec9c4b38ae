# SPDX-License-Identifier: GPL-2.0-or-later
"""Workloads that wait in the kernel, and some rarer things for it to do."""

import ctypes
import mmap
import os
import socket
import struct
import time
from pathlib import Path

from helpers import by_architecture

from .system import MIB, call, libc

MEMBARRIER, MEMBARRIER_GLOBAL = by_architecture(x86_64=324, arm64=283), 1
MAP_HUGETLB = 0x40000
NETLINK_AUDIT, AUDIT_USER_AVC, NLM_F_REQUEST = 9, 1107, 1


def _submit_read(context, fd, offset):
    buffer = ctypes.create_string_buffer(4096)
    request = ctypes.create_string_buffer(
        struct.pack("QQHhIQQq16x", 0, 0, 0, 0, fd, ctypes.addressof(buffer), 4096, offset))
    assert call("io_submit", context, 1, struct.pack("P", ctypes.addressof(request))) == 1


def waits():
    """Sleeps for two seconds, and waits for the disk inside io_submit() and for grace periods."""
    pstack = Path("/usr/bin/pstack")
    pstack.write_text('#!/bin/sh\necho "pstack of $1"\n')
    pstack.chmod(0o755)
    fd, context = os.open("data", os.O_RDWR | os.O_CREAT), ctypes.c_ulong()
    os.write(fd, bytes(MIB))
    os.fsync(fd)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)
    call("io_setup", 64, ctypes.byref(context))
    yield
    call("nanosleep", struct.pack("qq", 2, 0), 0)
    for page in range(64):
        _submit_read(context, fd, page * 4096)
    for _ in range(50):
        libc.syscall(MEMBARRIER, MEMBARRIER_GLOBAL, 0, 0)
    yield
    pstack.unlink()


def long_sleeps():
    """Sleeps twenty times for a second."""
    yield
    for _ in range(20):
        time.sleep(1)
    yield


def copied_huge_page():
    """Writes to a page of hugetlbfs that a child still shares."""
    Path("/proc/sys/vm/nr_hugepages").write_text("2")
    page = mmap.mmap(-1, 2 * MIB, flags=mmap.MAP_PRIVATE | MAP_HUGETLB)
    page[0] = 1
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.close(writer)
        os._exit(len(os.read(reader, 1)))
    yield
    page[0] = 2
    yield
    os.close(writer)
    os.waitpid(child, 0)
    Path("/proc/sys/vm/nr_hugepages").write_text("0")


def audited():
    """Sends the kernel a message of the one type that it logs even while auditing is off."""
    text = b"from the workload".ljust(20, b"\0")
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_AUDIT) as audit:
        yield
        audit.send(struct.pack("IHHII", 16 + len(text), AUDIT_USER_AVC, NLM_F_REQUEST, 1, 0) + text)
        yield
