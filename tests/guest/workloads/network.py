# SPDX-License-Identifier: GPL-2.0-or-later
"""Workloads on the guest's loopback, and on virtual devices that lead nowhere else."""

import contextlib
import ctypes
import socket
import struct
from pathlib import Path

from helpers import run, wait_for

from . import uring

SO_ATTACH_FILTER, SO_DETACH_FILTER = 26, 27


def ip(*commands):
    run("ip", "-batch", "-", stdin="\n".join(commands) + "\n")


def udp_socket(host="127.0.0.1"):
    bound = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    bound.bind((host, 0))
    return bound


@contextlib.contextmanager
def connection(server):
    with socket.create_connection(server.getsockname()) as client, server.accept()[0] as peer:
        yield client, peer


def force_retransmission(client, peer):
    """The peer drops all that comes, until the client has had to send it again."""
    drop = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    peer.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER,
                    struct.pack("HP", 1, ctypes.addressof(drop)))
    client.send(b"again")
    # The third byte of struct tcp_info counts timeouts.
    wait_for(lambda: client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 8)[2], "a timeout")
    peer.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
    peer.recv(100)


def loopback():
    """A TCP exchange with a retransmission; three datagrams from 127.0.0.2 to 127.0.0.3."""
    server = socket.create_server(("127.0.0.1", 0))
    sender, receiver = udp_socket("127.0.0.2"), udp_socket("127.0.0.3")
    receiver.connect(sender.getsockname())
    yield {"port": server.getsockname()[1], "udp_port": receiver.getsockname()[1],
           "sender_port": sender.getsockname()[1]}
    with connection(server) as (client, peer):
        facts = {"client_port": client.getsockname()[1], "client_fd": client.fileno()}
        client.send(b"hello")
        peer.recv(100)
        peer.send(b"goodbye")
        client.recv(100)
        force_retransmission(client, peer)
    for _ in range(3):
        sender.sendto(b"eleven byte", receiver.getsockname())
        receiver.recv(100)
    sender.sendto(b"to nobody", ("127.0.0.1", 9))
    yield facts


def unusual_connections():
    """Connects once by TCP Fast Open, and once through io_uring."""
    with (socket.create_server(("127.0.0.4", 0)) as fast, socket.socket() as first,
          socket.create_server(("127.0.0.5", 0)) as queued, socket.socket() as second):
        port = queued.getsockname()[1]
        yield {"fast_port": fast.getsockname()[1], "queued_port": port}
        first.sendto(b"hello", socket.MSG_FASTOPEN, fast.getsockname())
        address = struct.pack("=H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 5)
        uring.request(uring.CONNECT, second.fileno(), address, offset=len(address))
        yield


def full_send_buffer():
    """Sends on a TCP connection that nobody reads, until that has blocked for 0.1 s."""
    with socket.create_server(("127.0.0.1", 0)) as server, connection(server) as (client, _):
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("qq", 0, 100_000))
        yield
        client.send(bytes(16 << 20))
        yield


def two_datagrams():
    """Sends "first" and "second", and tells which comes first."""
    receiver = udp_socket()
    yield
    for text in (b"first", b"second"):
        receiver.sendto(text, receiver.getsockname())
    yield {"received": receiver.recv(100).decode()}


def device():
    """The life of a device called "spare"."""
    yield
    ip("link add spare address 02:00:00:00:00:06 type dummy",
       "link set spare mtu 1400 address 02:00:00:00:00:07 promisc on up", "link delete spare")
    yield


BRIDGE_MAC, LEFT_MAC = "02:00:00:00:00:0b", "02:00:00:00:00:0a"


def _octets(mac):
    return bytes.fromhex(mac.replace(":", ""))


def _arp_request():
    """Who has 192.0.2.1? Tell 192.0.2.2."""
    return (b"\xff" * 6 + _octets(LEFT_MAC) + struct.pack("!HHHBBH", 0x806, 1, 0x800, 6, 4, 1)
            + _octets(LEFT_MAC) + socket.inet_aton("192.0.2.2")
            + bytes(6) + socket.inet_aton("192.0.2.1"))


def _bridge_announcement():
    """A configuration BPDU of IEEE 802.1D. Its times count 256ths of a second."""
    unit = struct.pack("!HBBBH6sIH6sHHHHH", 0, 0, 0, 1, 0x1000, _octets("02:00:00:00:00:01"), 19,
                       0x2000, _octets(LEFT_MAC), 0x8001, 1 * 256, 20 * 256, 2 * 256, 15 * 256)
    return (_octets("01:80:c2:00:00:00") + _octets(LEFT_MAC) + struct.pack("!H", 3 + len(unit))
            + b"\x42\x42\x03" + unit)


def bridge():
    """An ARP request and a BPDU come to a bridge that has two ports and the address 192.0.2.1."""
    run("modprobe", "--all", "bridge", "veth", "br_netfilter")
    ip(f"link add switch address {BRIDGE_MAC} type bridge", "address add 192.0.2.1/24 dev switch",
       "link add left type veth peer name port1", "link add right type veth peer name port2",
       "link set port1 master switch", "link set port2 master switch")
    names = ("left", "right", "port1", "port2", "switch")
    for name in names:
        Path(f"/proc/sys/net/ipv6/conf/{name}/disable_ipv6").write_text("1")
    Path("/proc/sys/net/ipv4/conf/left/arp_ignore").write_text("8")
    Path("/proc/sys/net/ipv4/conf/right/arp_ignore").write_text("8")
    ip(*(f"link set {name} up" for name in names))
    wait_for(lambda: all(Path(f"/sys/class/net/port{number}/brport/state").read_text() == "3\n"
                         for number in (1, 2)), "the ports to forward")
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("left", 0x806))
        wire.settimeout(30)
        yield
        wire.send(_bridge_announcement())
        wire.send(_arp_request())
        wire.recv(100)
    yield
    ip("link delete switch", "link delete left", "link delete right")
