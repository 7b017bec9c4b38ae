# SPDX-License-Identifier: GPL-2.0-or-later
"""A second client of uapi/tracectl.h, which can send our module what the daemon never would.

As a program: prints as JSON how each command, and opening the device, is answered.
"""

import contextlib
import enum
import json
import socket
import struct
import subprocess
from pathlib import Path

# The build derives this from the header.
_UAPI = json.loads(Path("/opt/tests/fixtures/uapi.json").read_text())


def _enum(name, values, prefix, rename=str):
    return enum.IntEnum(name, {rename(key.removeprefix(prefix)): value
                               for key, value in values.items()
                               if key.startswith(prefix) and not key.endswith(("UNSPEC", "COUNT"))})


Command = _enum("Command", _UAPI["enums"]["tc_command"], "TC_CMD_")
Attribute = _enum("Attribute", _UAPI["enums"]["tc_attribute"], "TC_ATTR_", str.lower)
Site = _enum("Site", _UAPI["enums"]["tc_site_kind"], "TC_SITE_")
State = _enum("State", _UAPI["enums"]["tc_slot_state"], "TC_SLOT_")
Ioctl = _enum("Ioctl", _UAPI["constants"], "TC_IOC_")

VERSION = _UAPI["constants"]["TC_PROTOCOL_VERSION"]
DEVICE = "/dev/tracectl"
MAX_CHUNK = _UAPI["constants"]["TC_MAX_CHUNK"]
RING_SIZE = 16 << 10
SYMBOL_TABLE = _UAPI["enums"]["tc_table_kind"]["TC_TABLE_SYMBOLS"]

_IMAGE_MAGIC = b"TSBC"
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


def build(tag, **values):
    """A struct or union of the header. A value is a number or bytes; the other fields are 0."""
    data = bytearray(_UAPI["sizes"][tag])
    for name, value in values.items():
        offset, size = _UAPI["fields"][tag][name]
        if isinstance(value, int):
            value = value.to_bytes(size, "little", signed=value < 0)
        data[offset:offset + len(value)] = value
    return bytes(data)


def parse(tag, data):
    """Each field, as an unsigned number."""
    return {name: int.from_bytes(data[offset:offset + size], "little")
            for name, (offset, size) in _UAPI["fields"][tag].items()}


def slot_config(ring_size=RING_SIZE, flags=0, max_backtrace=0):
    limits = build("tc_limits", max_backtrace=max_backtrace, max_errors=-1, max_skipped=-1)
    return build("tc_slot_config", limits=limits, flags=flags, ring_size=ring_size)


def site(kind, handler, *, fd=-1, name=b"f", **fields):
    texts = b"point\0name\0" + name + b"\0\0"
    texts += bytes(-len(texts) % 8)
    return build("tc_site_spec", size=_UAPI["sizes"]["tc_site_spec"] + len(texts), kind=kind,
                 handler=handler, entry_handler=-1, fd=fd, **fields) + texts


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

    def message(self, command, attributes, version=VERSION):
        return struct.pack("IHHIIBBH", 20 + len(attributes), self._family, _REQUEST_AND_ACK, 0, 0,
                           command, version, 0) + attributes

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

    def add_timer(self, slot, period_ns):
        """Return the number of the handler that it runs, which is the image's first."""
        for handler in range(100):
            with contextlib.suppress(Refusal):
                self.add_sites(slot, site(Site.TIMER, handler, period_ns=period_ns))
                return handler
        raise AssertionError("the image has no handler")

    def info(self):
        return parse("tc_info", self.ask(Command.INFO)[Attribute.info])

    def slot_info(self, slot):
        return parse("tc_slot_info", self.ask(Command.SLOT_GET, slot=slot)[Attribute.slot_info])

    def first_slot(self):
        data = self.ask(Command.SLOT_GET, slot=0, next=b"")[Attribute.slot_info]
        return parse("tc_slot_info", data)["id"]


def stored_image(script):
    """Its bytecode, from what the daemon stores in a slot. The bytes after that do no harm."""
    subprocess.run(["tracectl", "attach", "--background", "--name=donor", "-e", script], check=True)
    with Client() as client:
        slot, stored = client.first_slot(), b""
        while piece := client.ask(Command.SLOT_METADATA, slot=slot,
                                  offset=len(stored))[Attribute.data]:
            stored += piece
    subprocess.run(["tracectl", "detach", "donor"], check=True)
    return stored[stored.index(_IMAGE_MAGIC):]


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
