# SPDX-License-Identifier: GPL-2.0-or-later
"""Workloads that reach the probe aliases which the others do not."""

import contextlib
import fcntl
import mmap
import os
import select
import signal
import socket
import struct
import termios
import threading
import tty

from helpers import by_architecture, run

from .system import libc, scratch_disk

SIOCGIFMTU = 0x8921
TKILL = by_architecture(x86_64=200, arm64=130)


def file_operations():
    """Each operation on a file of ramfs, which has the generic ones; and two that fail."""
    os.mkdir("ram")
    run("mount", "-t", "ramfs", "ram", "ram")
    pipe = os.pipe()
    yield
    for name in "ram/data", "data":
        fd = os.open(name, os.O_RDWR | os.O_CREAT)
        os.write(fd, bytes(5000))
        os.writev(fd, [b"some", b"bytes"])
        os.fsync(fd)
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        os.lseek(fd, 77, os.SEEK_SET)
        os.read(fd, 123)
        os.readv(fd, [bytearray(4), bytearray(7)])
        os.splice(fd, pipe[1], 8)
        with mmap.mmap(fd, 4096) as memory:
            memory[0] = 1
        os.close(fd)
        os.remove(name)
    for fail in (lambda: os.read(pipe[1], 3), lambda: os.write(pipe[0], b"abc"),
                 lambda: os.readv(pipe[1], [bytearray(3)]), lambda: os.writev(pipe[0], [b"abc"])):
        with contextlib.suppress(OSError):
            fail()
    yield
    run("umount", "ram")


def cached_disk():
    """Reads a scratch disk through the page cache, and dirties a page of it."""
    fd = os.open(f"/dev/{scratch_disk()}", os.O_RDWR)
    yield
    os.pread(fd, 512, 1 << 20)
    with mmap.mmap(fd, 4096) as memory:
        memory[0] = 1
    os.fsync(fd)
    yield


def _part_from_peer(each):
    libc.connect(each.fileno(), bytes(16), 16)


def socket_operations():
    """Options, transfers and disconnection, over TCP and UDP of both families."""
    yield
    for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
        with (socket.create_server((host, 7001), family=family) as server,
              socket.create_connection((host, 7001)) as client, server.accept()[0] as peer):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
            client.setsockopt(*((socket.IPPROTO_IP, socket.IP_TTL) if family == socket.AF_INET else
                                (socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS)), 9)
            os.write(client.fileno(), b"hello")
            os.read(peer.fileno(), 100)
            peer.sendmsg([b"good", b"bye"])
            client.recvmsg(50)
            _part_from_peer(client)
        with socket.socket(family, socket.SOCK_DGRAM) as datagrams:
            datagrams.bind((host, 7002))
            datagrams.connect((host, 7002))
            datagrams.send(b"eleven byte")
            datagrams.recv(100)
            with contextlib.suppress(BlockingIOError):
                datagrams.recv(100, socket.MSG_DONTWAIT)
            _part_from_peer(datagrams)
            fcntl.ioctl(datagrams, SIOCGIFMTU, struct.pack("16s24x", b"lo"))
    with contextlib.suppress(OSError):
        socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_UDP)
    yield


def signal_operations():
    """Sends signals in each way, to a handler, to be ignored and to stay pending."""
    signal.signal(signal.SIGUSR1, lambda *_: None)
    timer = bytes(8)
    yield
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    os.kill(os.getpid(), signal.SIGUSR1)
    signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
    libc.syscall(TKILL, os.getpid(), signal.SIGUSR1)
    libc.sigqueue(os.getpid(), signal.SIGUSR1, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGWINCH, signal.SIGUSR1})
    os.kill(os.getpid(), signal.SIGWINCH)
    libc.timer_create(1, struct.pack("qii48x", 0, signal.SIGUSR1, 0), timer)
    libc.timer_settime(struct.unpack("q", timer)[0], 0, struct.pack("4q", 0, 0, 0, 1000), None)
    while signal.SIGUSR1 not in signal.sigpending():
        select.select([], [], [], 0.05)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    with contextlib.suppress(OSError):
        os.kill(os.getpid(), 99)
    yield


def terminal_operations():
    """The life of a pseudoterminal."""
    yield
    master, slave = os.openpty()
    tty.setraw(slave)
    termios.tcsetwinsize(master, (31, 97))
    os.write(master, b"typed")
    select.select([slave], [], [])
    os.read(slave, 100)
    os.close(slave)
    os.close(master)
    yield
