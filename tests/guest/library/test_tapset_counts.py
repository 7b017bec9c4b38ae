# SPDX-License-Identifier: GPL-2.0-or-later
"""Events that reach the kernel by several ways, against their known counts."""

import contextlib
import ctypes
import mmap
import os
import socket
from collections import Counter
from pathlib import Path

import pytest
from helpers import Trace, run
from workloads import uring

pytestmark = pytest.mark.no_debuginfo

libc = ctypes.CDLL(None)


def own_trace(script):
    return Trace(script.replace("MINE", "if (pid() != target()) next;"), "-x", os.getpid())


def lines_of(trace):
    return Counter(trace.stop().splitlines())


def test_sockets():
    pairs = {kind: socket.socketpair(type=kind)
             for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM, socket.SOCK_SEQPACKET)}
    raw = socket.socket(socket.AF_INET6, socket.SOCK_RAW, 253)
    udp = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    udp.bind(("::", 0))
    trace = own_trace("""
        probe socket.send, socket.receive, socket.sendmsg.return, socket.recvmsg.return {
            MINE println(name, " ", family, " ", type, " ", size)
        }
        probe udp.sendmsg, udp.recvmsg.return { MINE println(name, " ", size) }
        probe socket.close { MINE println(name, " ", type) }
        probe socket.close.return { MINE println(name) }""")
    for left, right in pairs.values():
        left.send(b"one")
        right.recv(9)
        os.write(left.fileno(), b"two")
        os.read(right.fileno(), 9)
    raw.sendto(b"raw!", ("::1", 0))
    raw.recv(9)
    for host in "::1", "::ffff:127.0.0.1":
        udp.sendto(b"seven b", (host, udp.getsockname()[1]))
        udp.recv(9)
    raw.close()
    # The kernel makes two sockets, and gives them up since they cannot be paired.
    with contextlib.suppress(OSError):
        socket.socketpair(socket.AF_INET, socket.SOCK_DGRAM)

    transfers = {**{f"1 {int(kind)} 3": 2 for kind in pairs}, "10 3 4": 1, "10 2 7": 2}
    assert lines_of(trace) == {
        **{f"socket.{name} {rest}": count for rest, count in transfers.items()
           for name in ("send", "receive", "sendmsg.return", "recvmsg.return")},
        "udp.sendmsg 7": 2, "udp.recvmsg 7": 2, "socket.close 3": 1, "socket.close 2": 2,
        "socket.close.return": 3}


def test_files_terminals_and_pages():
    for name in "lower", "upper", "work", "merged":
        Path(name).mkdir()
    Path("lower/stacked").touch()
    run("mount", "-t", "overlay", "-o", "lowerdir=lower,upperdir=upper,workdir=work", "x", "merged")
    page = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE)
    cached = os.open("/var/tmp", os.O_TMPFILE | os.O_RDWR)
    os.write(cached, bytes(5 * 4096))
    trace = own_trace(f"""
        probe vfs.open {{ MINE if (pathname =~ "stacked|queue|ptmx") println("open ", pathname) }}
        probe vfs.open.return {{ MINE if (pathname =~ "stacked") println("opened ", ret) }}
        probe tty.init {{ MINE println("init ", name) }}
        probe vfs.remove_from_page_cache {{
            for (i = 0; ino == {os.fstat(cached).st_ino} && i < size; i++)
                println("removed ", index + i)
        }}
        probe vm.write_shared_copy {{
            MINE
            if (address == {ctypes.addressof(ctypes.c_char.from_buffer(page))})
                println("copied ", zero)
        }}""")
    try:
        Path("merged/stacked").read_text()
    finally:
        run("umount", "merged")
    # mq_open(3) goes by dentry_open().
    os.close(libc.mq_open(b"/queue", os.O_CREAT | os.O_RDWR, 0o600, None))
    libc.mq_unlink(b"/queue")
    for fd in os.openpty():
        os.close(fd)
    os.ftruncate(cached, 0)
    os.close(cached)
    page[0] += 1
    assert lines_of(trace) == {
        f"open {Path('merged/stacked').resolve()}": 1, "open /queue": 1, "open /dev/ptmx": 1,
        "opened 0": 1, 'init "ptm"': 1, **{f"removed {index}": 1 for index in range(5)},
        "copied 1": 1}


def test_the_fsync_sample_sees_each_way_to_wait_once():
    script = Path("/usr/share/tracectl/samples/slow-fsync.stp").read_text()
    fd = os.open("/var/tmp", os.O_TMPFILE | os.O_RDWR)
    synchronous = os.open("/var/tmp", os.O_TMPFILE | os.O_RDWR | os.O_DSYNC)
    os.write(fd, bytes(4096))
    name = Path("/proc/self/comm").read_text().strip()
    trace = Trace(script.replace("$1", "0").replace("print_ubacktrace()", ""))
    ways = {"fsync": lambda: os.fsync(fd), "fdatasync": lambda: os.fdatasync(fd),
            "msync": mmap.mmap(fd, 4096).flush, "dsync": lambda: os.write(synchronous, b"x")}
    for way, wait in ways.items():
        Path("/proc/self/comm").write_text(way)
        wait()
    Path("/proc/self/comm").write_text(name)
    assert uring.request(uring.FSYNC, fd) == 0
    waiters = Counter(line.split()[0].rstrip("0123456789") for line in trace.stop().splitlines())
    assert all(waiters[way] == 1 for way in [*ways, "iou-wrk-"]), waiters
