# SPDX-License-Identifier: GPL-2.0-or-later
"""A second client of kmod/uapi.h, which can send our module what the daemon never would.

As a program: prints as JSON how each command, and opening the device, is answered.
"""

import enum
import json
import socket
import struct

Command = enum.IntEnum("Command", """
    INFO UPLOAD_BEGIN UPLOAD_CHUNK OBJECT_GET OBJECT_SET_TABLE PLACE_GET PLACE_BIND PLACE_RELEASE
    PLACE_ADD SLOT_CREATE SLOT_ADD_SITES SLOT_HOLD_MODULE SLOT_PREPARE SLOT_START SLOT_STOP
    SLOT_REMOVE SLOT_GET SLOT_METADATA STACK_GET SLOT_DROP_SITES SLOT_SET_METADATA""")
Attribute = enum.IntEnum("Attribute", """
    info upload size offset data key table_kind object_info place place_info path segments build_id
    fd slot name slot_config metadata force next slot_info message serial hooks""")
Site = enum.IntEnum("Site", """
    BEGIN END ERROR TIMER PROFILE KERNEL_ENTRY KERNEL_ADDRESS KERNEL_RETURN TRACEPOINT
    USER_ADDRESS USER_RETURN""", start=0)
State = enum.IntEnum("State", "LOADED PREPARED RUNNING STOPPING STOPPED", start=0)

DEVICE = "/dev/tracectl"
IOC_WATCH, IOC_RINGS, IOC_OPEN_PLACE = 0xb770, 0xb771, 0xb772
MAX_CHUNK = 60 << 10
RING_SIZE = 16 << 10
SYMBOL_TABLE = 1

_GENERIC_NETLINK, _CONTROLLER, _GET_FAMILY, _FAMILY_ID, _FAMILY_NAME = 16, 16, 3, 1, 2
_SOL_NETLINK, _CAP_ACK, _EXTENDED_ACK, _ERROR, _REQUEST_AND_ACK = 270, 10, 11, 2, 5


class Refusal(OSError):
    """Its strerror is the module's reason, or empty."""


def attribute(number, value):
    data = struct.pack("I", value) if isinstance(value, int) else value
    return struct.pack("HH", 4 + len(data), number) + data + bytes(-len(data) % 4)


def pack(**values):
    return b"".join(attribute(Attribute[name], value) for name, value in values.items())


def _unpack(data):
    found = {}
    while data:
        size, number = struct.unpack_from("HH", data)
        found[number], data = data[4:size], data[(size + 3) & ~3:]
    return found


def slot_config(ring_size=RING_SIZE, flags=0, max_backtrace=0):
    never = 0xffffffff
    return struct.pack("Q12I", 0, 0, 0, 0, 0, 0, max_backtrace, never, never, flags, ring_size,
                       0, 0)


def site(kind, handler, *, place=0, fd=-1, address=0, count=0, offset=0, period=0, name=b"f"):
    texts = b"point\0name\0" + name + b"\0\0"
    texts += bytes(-len(texts) % 8)
    return struct.pack("6Ii3I4Q", 72 + len(texts), kind, 0, handler, 0xffffffff, place, fd, 0,
                       address, count, offset, 0, period, 0) + texts


def symbol_table(size):
    """A sound table of that many bytes."""
    return struct.pack("8I", 0x314d5953, 1, size - 32, 0, 16, 16, 16, 0) + bytes(size - 32)


class Client:
    """Closing it removes its uploads and its foreground slots."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _GENERIC_NETLINK)
        for option in (_CAP_ACK, _EXTENDED_ACK):
            self.socket.setsockopt(_SOL_NETLINK, option, 1)
        self._family = _CONTROLLER
        found = self.ask_raw(_GET_FAMILY, attribute(_FAMILY_NAME, b"tracectl\0"))
        [self._family] = struct.unpack("H", found[_FAMILY_ID])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def message(self, command, attributes):
        return struct.pack("IHHIIBBH", 20 + len(attributes), self._family, _REQUEST_AND_ACK, 0, 0,
                           command, 1, 0) + attributes

    def answer(self):
        """The reply's attributes. The module has answered by the time that send() returns."""
        reply = {}
        while (data := self.socket.recv(65536, socket.MSG_DONTWAIT))[4] != _ERROR:
            reply = _unpack(data[20:])
        if code := -struct.unpack_from("i", data, 16)[0]:
            assert not reply
            raise Refusal(code, _unpack(data[36:]).get(1, b"").rstrip(b"\0").decode())
        return reply

    def ask_raw(self, command, attributes):
        self.socket.send(self.message(command, attributes))
        return self.answer()

    def ask(self, command, **values):
        return self.ask_raw(command, pack(**values))

    def ask_number(self, command, wanted, **values):
        return struct.unpack("I", self.ask(command, **values)[wanted])[0]

    def upload(self, data):
        number = self.ask_number(Command.UPLOAD_BEGIN, Attribute.upload, size=len(data))
        for at in range(0, len(data), MAX_CHUNK):
            self.ask(Command.UPLOAD_CHUNK, upload=number, offset=at, data=data[at:at + MAX_CHUNK])
        return number

    def create(self, image, **config):
        return self.ask_number(Command.SLOT_CREATE, Attribute.slot, name=b"test\0",
                               slot_config=slot_config(**config), upload=self.upload(image))

    def add_sites(self, slot, sites):
        self.ask(Command.SLOT_ADD_SITES, slot=slot, upload=self.upload(sites))

    def info(self):
        names = "version lanes anchor table_bytes table_bytes_max objects places slots".split()
        data = self.ask(Command.INFO)[Attribute.info]
        return dict(zip(names, struct.unpack_from("2I3Q3I", data)))

    def slot_info(self, slot):
        data = self.ask(Command.SLOT_GET, slot=slot)[Attribute.slot_info]
        return dict(zip(("id", "state", "sites", "hits"), struct.unpack_from("2I64xI4xQ", data)))

    def first_slot(self):
        data = self.ask(Command.SLOT_GET, slot=0, next=b"")[Attribute.slot_info]
        return struct.unpack_from("I", data)[0]


def _error_number(action):
    try:
        action()
    except OSError as error:
        return error.errno
    return 0


def _ask_everything():
    with Client() as client:
        return [_error_number(lambda: client.ask(command)) for command in Command]


if __name__ == "__main__":
    print(json.dumps({"commands": _ask_everything(),
                      "device": _error_number(lambda: open(DEVICE).close())}))
