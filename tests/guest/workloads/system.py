# SPDX-License-Identifier: GPL-2.0-or-later
"""Workloads of system calls, files, disks, memory and processes."""

import contextlib
import ctypes
import faulthandler
import fcntl
import mmap
import os
import resource
import signal
import socket
import struct
import subprocess
import termios
import time
import tty
from pathlib import Path

from helpers import ARCHITECTURE, by_architecture, run, wait_for

from . import uring

libc = ctypes.CDLL(None, use_errno=True)
# Those that Python does not make, by their numbers on x86-64 and on arm64.
CALLS = {"open": (2, None), "futex": (202, 98), "semget": (64, 190), "semop": (65, 193),
         "semctl": (66, 191), "io_setup": (206, 0), "io_submit": (209, 2), "nanosleep": (35, 101),
         "ptrace": (101, 117), "openat2": (437, 437)}
MIB = 1 << 20
MADV_COLD, MADV_COLLAPSE = 20, 25


def call(name, *arguments):
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return libc.syscall(CALLS[name][by_architecture(x86_64=0, arm64=1)], *words)


def calls():
    """Seven failures, three waits for a lock, and one each of some rarer calls."""
    lock = ctypes.c_int(5)
    semaphores = call("semget", 0, 3, 0o600)
    yield {"lock": hex(ctypes.addressof(lock)), "semaphores": semaphores}
    for _ in range(7):
        libc.rmdir(b"/no/such/folder")
    for _ in range(3):
        call("futex", ctypes.byref(lock), 0, 5, struct.pack("qq", 0, 30_000_000))
    for _ in range(4321):
        os.getpgid(0)
    call("nanosleep", struct.pack("qq", 0, 100_000_000), 0)
    call("semop", semaphores, struct.pack("HhhHhh", 2, 1, 0, 0, 1, 0), 2)
    pipe = os.pipe()
    for _ in range(3):
        fcntl.ioctl(pipe[0], termios.FIONREAD, bytes(4))
    yield
    call("semctl", semaphores, 0, 0)


def _read_asynchronously(fd):
    context, buffer = ctypes.c_ulong(), ctypes.create_string_buffer(512)
    call("io_setup", 1, ctypes.byref(context))
    request = ctypes.create_string_buffer(
        struct.pack("QQHhIQQq16x", 0, 0, 0, 0, fd, ctypes.addressof(buffer), 512, 1024))
    call("io_submit", context, 1, struct.pack("P", ctypes.addressof(request)))


def files():
    """Writes 3 MiB to a file in one call, reads 2 MiB of it in another, and changes its mode."""
    fd = os.open("data", os.O_RDWR | os.O_CREAT)
    status = os.fstat(fd)
    major, minor = os.major(status.st_dev), os.minor(status.st_dev)
    yield {"fd": fd, "inode": status.st_ino, "major": major, "minor": minor,
           "device": status.st_dev, "kernel_device": hex(major << 20 | minor),
           "disk": Path(f"/sys/dev/block/{major}:{minor}").resolve().name}
    os.write(fd, bytes(3 * MIB))
    os.pread(fd, 2 * MIB, 0)
    os.chmod("data", 0o640)
    os.close(os.open("data", os.O_RDONLY))
    _read_asynchronously(fd)
    if ARCHITECTURE == "x86_64":
        call("open", b"archive.tar.gz", os.O_RDONLY)
        call("open", b"archive.txt", os.O_RDONLY)
    yield


def copies():
    """Moves a different power of two between two files in each way, and copies one with cp."""
    Path("source").write_bytes(bytes(MIB))
    source, target = os.open("source", os.O_RDONLY), os.open("target", os.O_WRONLY | os.O_CREAT)
    pipe = os.pipe()
    yield
    os.preadv(source, [bytearray(1)], 0)
    os.pwritev(target, [bytes(1)], 0)
    os.copy_file_range(source, target, 2)
    os.sendfile(target, source, 0, 4)
    os.splice(source, pipe[1], 8)
    os.splice(pipe[0], target, 8)
    uring.request(uring.READ, source, bytes(16), 16)
    uring.request(uring.WRITE, target, bytes(16), 16)
    _read_asynchronously(source)
    run("cp", "--reflink=never", "target", "copy")
    run("cp", "source", "duplicate")
    yield {"size": os.path.getsize("target")}


def scratch_disk():
    """The name of a SCSI disk that keeps nothing."""
    run("modprobe", "--all", "sd_mod", "virtio_scsi")
    found = wait_for(lambda: list(Path("/sys/block").glob("sd*")), "the disk")
    wait_for(Path(f"/dev/{found[0].name}").exists, "the disk's device file")
    return found[0].name


def disk():
    """Five reads of 8 KiB from a scratch disk, the first at sector 0; and a write at sector 64."""
    name = scratch_disk()
    fd = os.open(f"/dev/{name}", os.O_RDWR | os.O_DIRECT)
    memory = mmap.mmap(-1, 8192)
    host, channel, target, lun = Path(f"/sys/block/{name}/device").resolve().name.split(":")
    yield {"disk": name, "address": f"{host} {channel} {target} {lun}",
           "numbers": Path(f"/sys/block/{name}/dev").read_text().strip()}
    for index in range(5):
        os.preadv(fd, [memory], index * 65536)
    os.pwrite(fd, memory, 64 * 512)
    yield


def memory():
    """Writes to a new page and to a huge one, and asks for more memory than there is."""
    small = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE)
    huge = mmap.mmap(-1, 4 * MIB, flags=mmap.MAP_PRIVATE)
    yield {"page": ctypes.addressof(ctypes.c_char.from_buffer(small))}
    small[0] = 1
    huge[2 * MIB] = 1
    with contextlib.suppress(OSError):
        mmap.mmap(-1, 1 << 40, flags=mmap.MAP_PRIVATE)
    Path("/proc/sys/vm/dirty_ratio").read_text()
    yield


def huge_pages():
    """Fills 4 MiB with small pages and has them collapsed; then splits a huge page."""
    area = mmap.mmap(-1, 6 * MIB, flags=mmap.MAP_PRIVATE)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(area)) % (2 * MIB)
    area.madvise(mmap.MADV_NOHUGEPAGE)
    area[:] = bytes(6 * MIB)
    yield
    area.madvise(mmap.MADV_HUGEPAGE)
    area.madvise(MADV_COLLAPSE, start, 2 * MIB)
    area.madvise(MADV_COLD, start, 4096)
    yield


def reclaim():
    """Adds 768 pages of a file to the page cache, and has its control group give them up."""
    group = Path("/sys/fs/cgroup/reclaimed")
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
    group.mkdir()
    (group / "cgroup.procs").write_text("0")
    fd = os.open("data", os.O_RDWR | os.O_CREAT)
    yield
    os.write(fd, bytes(3 * MIB))
    os.fsync(fd)
    with contextlib.suppress(BlockingIOError):
        (group / "memory.reclaim").write_text("2M")
    yield
    Path("/sys/fs/cgroup/cgroup.procs").write_text("0")
    group.rmdir()


def full_disk():
    """Asks an ext4 file system of 2 MiB for more room than it has."""
    Path("image").write_bytes(bytes(2 * MIB))
    os.mkdir("mount")
    run("sh", "-c", "modprobe loop && mkfs.ext4 -q image && mount -o loop image mount")
    device = os.stat("mount").st_dev
    yield {"major": os.major(device), "minor": os.minor(device)}
    with contextlib.suppress(OSError), open("mount/data", "wb", buffering=0) as file:
        os.posix_fallocate(file.fileno(), 0, 4 * MIB)
    yield
    run("umount", "mount")


def slow_call():
    """Reads one byte of /dev/zero 200 times, and then 256 MiB at once."""
    fd = os.open("/dev/zero", os.O_RDONLY)
    yield
    for size in [1] * 200 + [256 * MIB]:
        os.read(fd, size)
    yield


def _run_out_of_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, before[1]))
    opened = []
    with contextlib.suppress(OSError):
        while True:
            opened.append(os.dup(0))
    time.sleep(0.01)
    for fd in opened:
        os.close(fd)
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def _wait_until_asleep(child):
    wait_for(lambda: "nanosleep" in Path(f"/proc/{child.pid}/stack").read_text(), "sleep")


def processes():
    """Starts `sleep 600` and kills it, signals itself five times, and moves from CPU 0 to 1."""
    signal.signal(signal.SIGUSR1, lambda *_: None)
    os.sched_setaffinity(0, {0})
    yield
    with subprocess.Popen(["/bin/sleep", "600"]) as child:
        _wait_until_asleep(child)
        child.kill()
    for _ in range(5):
        os.kill(os.getpid(), signal.SIGUSR1)
    os.sched_setaffinity(0, {1})
    _run_out_of_descriptors()
    yield {"child": child.pid}


def tracing_child():
    """A child asks to be traced."""
    yield
    if not (child := os.fork()):
        os._exit(call("ptrace", 0, 0, 0, 0) != 0)
    os.waitpid(child, 0)
    yield {"child": child}


def proc_file():
    """Reads one file of /proc, and fails to open others."""
    yield
    Path("/proc/sys/vm/swappiness").read_text()
    libc.open(b"/proc/nothing", os.O_RDONLY)
    call("openat2", 0, b"/proc/no-openat2", bytes(24), 24)
    uring.request(uring.OPENAT, 0, b"/proc/no-uring")
    yield


def terminal():
    """Types a word on a terminal."""
    master, slave = os.openpty()
    tty.setraw(slave)
    yield
    os.write(master, b"typed")
    os.read(slave, 100)
    yield


def holding():
    """Has a file and a socket open, and SIGUSR2 ignored."""
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    limits = "%d %d" % resource.prlimit(1, resource.RLIMIT_NOFILE)
    with open("held", "w"), socket.create_server(("127.0.0.1", 0)) as server:
        yield {"port": server.getsockname()[1], "init_limits": limits}
        yield


def busy():
    """Spends half a second of CPU time in the kernel, reading /dev/urandom."""
    fd = os.open("/dev/urandom", os.O_RDONLY)
    yield
    end = time.process_time() + 0.5
    while time.process_time() < end:
        os.read(fd, 65536)
    yield


def out_of_memory():
    """A child uses more than the 16 MiB that its control group may have."""
    group = Path("/sys/fs/cgroup/workload")
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
    group.mkdir()
    (group / "memory.max").write_text("16M")
    (group / "memory.swap.max").write_text("0")
    yield
    if not (child := os.fork()):
        (group / "cgroup.procs").write_text("0")
        os._exit(len(b"x" * (100 * MIB)) == 0)
    os.waitpid(child, 0)
    yield {"child": child}
    group.rmdir()


def leaking():
    """Allocates five blocks of 1,000,003 bytes, and frees two."""
    libc.malloc.restype = ctypes.c_void_p
    yield
    blocks = [libc.malloc(1000003) for _ in range(5)]
    for block in blocks[:2]:
        libc.free(ctypes.c_void_p(block))
    yield


def leaking_in_other_ways():
    """Keeps one block from each of the other allocators, and frees another."""
    size, block = ctypes.c_size_t, ctypes.c_void_p
    for name in "aligned_alloc memalign valloc pvalloc calloc realloc reallocarray".split():
        getattr(libc, name).restype = block

    def posix_memalign():
        libc.posix_memalign(ctypes.byref(result := block()), size(64), size(1_000_000))
        return result.value

    yield
    for is_freed in False, True:
        blocks = [posix_memalign(), libc.aligned_alloc(size(64), size(2_000_000)),
                  libc.memalign(size(8), size(4_000_000)), libc.valloc(size(8_000_000)),
                  libc.pvalloc(size(16_000_000)), libc.calloc(size(32), size(1_000_000)),
                  libc.reallocarray(block(libc.realloc(None, size(5))), size(64), size(1_000_000))]
        assert not libc.realloc(block(blocks[0]), size(1 << 62))
        for each in blocks * is_freed:
            libc.free(block(each))
    yield


def signals():
    """Wakes a sleeper with SIGTERM, ignores SIGUSR2, and has a child crash."""
    yield
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    os.kill(os.getpid(), signal.SIGUSR2)
    with subprocess.Popen(["/bin/sleep", "600"]) as sleeper:
        _wait_until_asleep(sleeper)
        sleeper.terminate()
    if not (child := os.fork()):
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(8)
    os.waitpid(child, 0)
    yield {"sleeper": sleeper.pid, "child": child}
