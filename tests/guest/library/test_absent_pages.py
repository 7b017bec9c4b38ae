# SPDX-License-Identifier: GPL-2.0-or-later
"""Strings on pages that the process has not faulted in."""

import ctypes
import mmap
import os
import tempfile
from pathlib import Path

import pytest
from helpers import IS_PREEMPT_RT, Trace

pytestmark = pytest.mark.no_debuginfo

PAGE = mmap.PAGESIZE
libc = ctypes.CDLL(None)


class Mapping:
    """A private mapping of a file on the disk, with a path that ends on its third page."""

    def __init__(self, name):
        self.path = f"/no/such/{name}/{'x' * 100}"
        with tempfile.TemporaryFile(dir="/var/tmp") as file:
            file.write(bytes(2 * PAGE - 50) + self.path.encode().ljust(PAGE + 50, b"\0"))
            file.flush()
            os.fsync(file.fileno())
            self.fd = os.dup(file.fileno())
        self.memory = mmap.mmap(self.fd, 0, flags=mmap.MAP_PRIVATE)
        self.start = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        self.pointer = ctypes.c_void_p(self.start + 2 * PAGE - 50)

    def is_mapped(self):
        with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
            return bool(os.pread(pagemap.fileno(), 8, self.pointer.value // PAGE * 8)[7] & 0x80)

    def evict(self):
        os.posix_fadvise(self.fd, 0, 0, os.POSIX_FADV_DONTNEED)
        cached = ctypes.create_string_buffer(3)
        assert not libc.mincore(ctypes.c_void_p(self.start), ctypes.c_size_t(3 * PAGE), cached)
        assert cached.raw == bytes(3)


def own_trace(script):
    return Trace(script.replace("MINE", "if (tid() != target()) next;"), "-x", os.getpid())


def test_a_page_in_the_page_cache_is_read_in_any_probe():
    plain, partly_copied, copied = Mapping("plain"), Mapping("partly"), Mapping("copied")
    partly_copied.memory[0] = copied.memory[2 * PAGE - 49] = ord("N")
    # The process's own copy is out of reach, and the file's text would be wrong.
    assert not libc.mprotect(ctypes.c_void_p(copied.start), ctypes.c_size_t(3 * PAGE), 0)
    trace = own_trace("""
        probe syscall_any {
            MINE if (name == "getpriority") println(user_string(pointer_arg(3), "unreadable"))
        }
        probe syscall.getpriority { MINE println(user_buffer_quoted(pointer_arg(3), 12)) }""")
    for mapping in plain, partly_copied, copied:
        libc.getpriority(0, 0, mapping.pointer)
        assert mapping is copied or not mapping.is_mapped()
    # Whether a page has been copied is known only under a lock, which with PREEMPT_RT may sleep.
    partly = (["unreadable", hex(partly_copied.pointer.value)] if IS_PREEMPT_RT
              else [partly_copied.path, '"/no/such/par"'])
    assert trace.stop().splitlines() == [plain.path, '"/no/such/pla"', *partly,
                                         "unreadable", hex(copied.pointer.value)]


def test_reading_at_the_end_of_each_interrupt_lets_the_task_go_on():
    """Each such read raises an interrupt."""
    mapping = Mapping("endless")
    trace = own_trace(f"""global n
        probe kernel.function("irq_exit_rcu").return {{
            MINE n += user_string({mapping.pointer.value}, "") == "{mapping.path}"
        }}
        probe end {{ println(n > 0) }}""")
    assert sum(range(10**6)) and trace.stop() == "1\n"


@pytest.mark.only_on("x86_64")
def test_what_a_call_reads_is_fetched_from_the_disk():
    old, new, entered, argument, buffer = mappings = [
        Mapping(name) for name in ("old", "new", "entered", "argument", "buffer")]
    for mapping in mappings:
        mapping.evict()
    trace = own_trace("""
        probe syscall.rename { MINE println(argstr) }
        probe syscall.chdir.return { MINE println(@entry(user_string($arg1)), " ", retstr) }
        probe syscall.execve { MINE println(args) }
        probe syscall.pwrite { MINE println(buf_str) }
        probe syscall.rmdir { MINE println(pathname) }""")
    libc.rename(old.pointer, new.pointer)
    libc.chdir(entered.pointer)
    libc.execve(b"/no/such", (ctypes.c_void_p * 2)(argument.pointer), None)
    with Path("file").open("wb") as file:
        assert libc.pwrite(file.fileno(), buffer.pointer, ctypes.c_size_t(12), 0) == 12
    assert libc.rmdir(ctypes.c_void_p(4096)) == -1
    assert trace.stop().splitlines() == [
        f'"{old.path}", "{new.path}"', f"{entered.path} -2 (ENOENT)", f'["{argument.path}"]',
        '"/no/such/buf"', "0x1000"]
