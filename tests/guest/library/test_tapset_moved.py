# SPDX-License-Identifier: GPL-2.0-or-later
"""What kernels do in different functions, structures and units, against known counts."""

import ctypes
import mmap
import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from helpers import Trace, run
from kernel_features import is_char_signed

pytestmark = pytest.mark.no_debuginfo
PAGES = 64


def own_trace(script):
    return Trace(script.replace("MINE", "if (pid() != target()) next;"), "-x", os.getpid())


def test_signal_masks_and_devices():
    trace = own_trace(r"""
        probe signal.procmask { MINE if (sigset == 1 << 27) println("mask ", how) }
        probe signal.procmask.return { MINE if (retstr != "0") println("mask ", retstr) }
        probe netdev.change_mtu { println(dev_name, " mtu ", old_mtu, " ", new_mtu) }
        probe netdev.change_mac { println(dev_name, " address ", new_mac) }
        probe netdev.change_rx_flag { printf("%s flag %#x\n", dev_name, flags) }
        probe netdev.unregister { if (dev_name == "spare") println("spare gone") }""")
    for how in signal.SIG_BLOCK, signal.SIG_UNBLOCK:
        signal.pthread_sigmask(how, {signal.SIGWINCH})
    with pytest.raises(OSError):
        signal.pthread_sigmask(7, {signal.SIGWINCH})
    run("ip", "-batch", "-", stdin="""link add spare type dummy
        link set spare mtu 1400 address 02:00:00:00:00:07 promisc on allmulticast on
        link delete spare\n""")
    assert Counter(trace.stop().splitlines()) == dict.fromkeys([
        "mask 0", "mask 1", "mask 7", "mask -22 (EINVAL)", "spare mtu 1500 1400",
        "spare address 02:00:00:00:00:07", "spare flag 0x100", "spare flag 0x200", "spare gone"], 1)


def test_sizes_count_pages_whatever_the_folios_are():
    fd = os.open("/var/tmp", os.O_TMPFILE | os.O_RDWR)
    inode, size = os.fstat(fd).st_ino, PAGES * mmap.PAGESIZE
    buffer = ctypes.create_string_buffer(size)
    os.write(fd, bytes(size))
    os.fsync(fd)
    trace = own_trace(f"""
        global pages
        probe vfs.remove_from_page_cache, vfs.add_to_page_cache, vfs.do_mpage_readpage {{
            if (ino == {inode}) pages[name] += size
        }}
        probe ioblock.request {{ if (ino == {inode}) pages[name] += size / mem_page_size() }}
        probe generic.fop.read_iter {{ MINE if (ino == {inode}) println("buffer ", buf) }}
        probe end {{ foreach (name in pages) println(name, " ", pages[name]) }}""")
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    assert ctypes.CDLL(None).pread(fd, buffer, size, 0) == size
    assert sorted(trace.stop().splitlines()) == [
        f"buffer {ctypes.addressof(buffer)}", f"do_mpage_readpage {PAGES}",
        f"ioblock.request {PAGES}", f"vfs.add_to_page_cache {PAGES}",
        f"vfs.remove_from_page_cache {PAGES}"]
    os.close(fd)


def test_char_has_a_sign_if_the_kernel_says_so():
    plain = -61 if is_char_signed() else 195
    Path("\xe9").symlink_to("/bin/true")
    done = run("/usr/lib/tracectl/compat/stap", "-c", "./\xe9", "-e", """
        probe kprocess.exit {
            if (pid() != target()) next
            name = task_current()->comm
            printdln(" ", name[0], stringat(execname(), 0), @cast(name, "s8", "kernel")[0],
                     @cast(name, "u8", "kernel")[0])
        }""")
    assert done.stdout == f"{plain} {plain} -61 195\n"
