# SPDX-License-Identifier: GPL-2.0-or-later
"""A workload that moves the SNMP counters of a new network namespace, and tells by how much."""

import fcntl
import os
import socket
import struct
from pathlib import Path

from helpers import run, wait_for

from .network import connection, force_retransmission, ip
from .system import libc

CLONE_NEWNET = 0x40000000
TUNSETIFF, IFF_TUN_NO_PI = 0x400454ca, 0x1001
DONT_FRAGMENT, MORE_FRAGMENTS = 0x4000, 0x2000


def counters():
    """Those of /proc/net/snmp and netstat, under names such as "Ip_InReceives"."""
    lines = [line.split() for name in ("snmp", "netstat")
             for line in Path(f"/proc/self/net/{name}").read_text().splitlines()]
    return {f"{names[0][:-1]}_{name}": int(value) for names, values in zip(lines[::2], lines[1::2])
            for name, value in zip(names[1:], values[1:])}


def _wait_for_count(name):
    wait_for(lambda: counters()[name], name)


def _packet(to, protocol=socket.IPPROTO_UDP, size=8, flags=0):
    header = struct.pack("!BBHHHBBH4s4s", 0x45, 0, 20 + size, 1, flags, 64, protocol, 0,
                         socket.inet_aton("192.0.2.2"), socket.inet_aton(to))
    checksum = 0xffff - sum(struct.unpack("!10H", header)) % 0xffff
    return header[:10] + checksum.to_bytes(2) + header[12:] + bytes(size)


def _move_ip_counters(inlet):
    """Return what ForwDatagrams has gained from a packet that is too big to be forwarded."""
    os.write(inlet, _packet("198.51.100.2"))
    os.write(inlet, _packet("192.0.2.1", protocol=253))
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    os.write(inlet, _packet("203.0.113.1"))
    os.write(inlet, _packet("198.51.100.2"))
    os.write(inlet, _packet("198.51.100.2", size=1000))
    forwarded = counters()["Ip_ForwDatagrams"]
    os.write(inlet, _packet("198.51.100.2", size=1000, flags=DONT_FRAGMENT))
    Path("/proc/sys/net/ipv4/ipfrag_time").write_text("1")
    os.write(inlet, _packet("192.0.2.1", flags=MORE_FRAGMENTS))
    return counters()["Ip_ForwDatagrams"] - forwarded


def _move_tcp_counters():
    with socket.socket() as refused:
        refused.connect_ex(("127.0.0.1", 9))
    with socket.create_server(("127.0.0.1", 0)) as server, connection(server) as (client, peer):
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
        client.send(b"unread")
        _wait_for_count("TcpExt_DelayedACKs")
        force_retransmission(client, peer)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    # The queue takes one more than the backlog. One of 0 works only with SYN cookies.
    with (socket.create_server(("127.0.0.1", 0), backlog=1) as server,
          socket.create_connection(server.getsockname()),
          socket.create_connection(server.getsockname()), socket.socket() as one_too_many):
        one_too_many.setblocking(False)
        one_too_many.connect_ex(server.getsockname())
        _wait_for_count("TcpExt_ListenOverflows")


def snmp():
    run("modprobe", "--all", "tun", "dummy")
    assert libc.unshare(CLONE_NEWNET) == 0
    inlet = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(inlet, TUNSETIFF, struct.pack("16sH22x", b"inlet", IFF_TUN_NO_PI))
    ip("link set lo up", "link set inlet up", "address add 192.0.2.1/24 dev inlet",
       "link add outlet mtu 600 up type dummy", "address add 198.51.100.1/24 dev outlet")
    yield
    too_big = _move_ip_counters(inlet)
    _move_tcp_counters()
    _wait_for_count("Ip_ReasmTimeout")
    counts = counters()
    counts["Ip_ForwDatagrams"] -= too_big
    yield counts
