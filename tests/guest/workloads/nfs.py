# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's kernel as NFS server and client on its loopback, with none of nfs-utils' daemons."""

import contextlib
import ctypes
import fcntl
import mmap
import os
import socket
import struct
import threading
from pathlib import Path

from helpers import run

from .system import libc

NFSD = Path("/proc/fs/nfsd")
NEVER = 2**31 - 1
# NFSEXP_FSID, NFSEXP_NOSUBTREECHECK and NFSEXP_INSECURE_PORT.
EXPORT_FLAGS = 0x2000 | 0x400 | 0x2


def _agree_to_all(client):
    with client:
        while header := client.recv(4, socket.MSG_WAITALL):
            request = client.recv(int.from_bytes(header) & 0x7fffffff, socket.MSG_WAITALL)
            is_null = request[20:24] == bytes(4)
            reply = request[:4] + struct.pack("!5I", 1, 0, 0, 0, 0) + (b"" if is_null else
                                                                       (1).to_bytes(4))
            client.sendall((0x80000000 | len(reply)).to_bytes(4) + reply)


def _start_port_mapper():
    """The server does not start unless its programs can be registered."""
    server = socket.create_server(("127.0.0.1", 111))

    def serve():
        while True:
            threading.Thread(target=_agree_to_all, args=server.accept()[:1], daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()


def _ask_server(name, request):
    with open(NFSD / name, "r+b", buffering=0) as file:
        file.write(request.encode() + b"\n")
        return file.read(4096).decode().strip()


def _mount(source, target, kind, options):
    os.makedirs(target, exist_ok=True)
    if libc.mount(source.encode(), bytes(Path(target)), kind.encode(), 0, options):
        raise OSError(ctypes.get_errno(), f"cannot mount {kind}")


@contextlib.contextmanager
def server(folder):
    """Export a folder, by filling the caches that rpc.mountd would. Yields its file handle."""
    run("modprobe", "--all", "nfsd", "nfsv3", "nfsv4")
    _start_port_mapper()
    _mount("nfsd", NFSD, "nfsd", None)
    # With somewhere to record its clients, the server can be spared its period of grace.
    os.makedirs("/var/lib/nfs/v4recovery", exist_ok=True)
    _ask_server("nfsv4gracetime", "10")
    _ask_server("portlist", "tcp 2049")
    _ask_server("threads", "2")
    with contextlib.suppress(OSError):
        _ask_server("v4_end_grace", "Y")
    for cache, entry in {"auth.unix.ip": f"nfsd 127.0.0.1 {NEVER} guest",
                         "nfsd.export": f"guest {folder} {NEVER} {EXPORT_FLAGS} 65534 65534 0",
                         "nfsd.fh": f"guest 1 \\x00000000 {NEVER} {folder}"}.items():
        Path(f"/proc/net/rpc/{cache}/channel").write_text(entry + "\n")
    yield bytes.fromhex(_ask_server("filehandle", f"guest {folder} 64")[2:])
    _ask_server("threads", "0")
    libc.umount(bytes(NFSD))


def _version_3_options(handle):
    """A struct nfs_mount_data. It holds the handle, so the MOUNT protocol is not needed."""
    tcp, version_3, no_locks, no_acl = 0x40, 0x80, 0x200, 0x800
    address = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", 2049, 127, 0, 0, 1)
    return struct.pack("ii32x9i16s256siIH64s4096x", 4, -1, tcp | version_3 | no_locks | no_acl,
                       65536, 65536, 600, 2, 3, 60, 30, 60, address, b"127.0.0.1", 255, 0,
                       len(handle), handle)


def _use_files():
    fd = os.open("mount/first", os.O_RDWR | os.O_CREAT, 0o640)
    os.pwrite(fd, bytes(5000), 0)
    os.fsync(fd)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    os.pread(fd, 5000, 0)
    os.lseek(fd, 77, os.SEEK_SET)
    fcntl.lockf(fd, fcntl.LOCK_UN, 20, 10)
    fcntl.fcntl(fd, fcntl.F_SETFL, os.O_NONBLOCK)
    mmap.mmap(fd, 4096).close()
    # More than one request's worth is written unstably, and then committed.
    os.pwrite(fd, bytes(100000), 65536)
    inode = os.fstat(fd).st_ino
    os.close(fd)
    os.path.exists("mount/nothing")
    os.mkdir("mount/folder")
    os.rename("mount/first", "mount/second")
    os.unlink("mount/second")
    return {"inode": inode}


def _session(version):
    os.mkdir("export")
    with server(Path("export").resolve()) as handle:
        yield
        _mount("127.0.0.1:/", "mount", "nfs", _version_3_options(handle) if version == 3 else
               b"vers=4.1,addr=127.0.0.1,clientaddr=127.0.0.1,rsize=65536,wsize=65536")
        facts = _use_files()
        libc.umount(b"mount")
        yield facts


def nfs3():
    """Mounts; writes and reads 5,000 bytes of "first"; renames it "second" and removes it."""
    yield from _session(3)


def nfs4():
    """The same, with version 4.1."""
    yield from _session(4)
