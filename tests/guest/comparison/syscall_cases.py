# SPDX-License-Identifier: GPL-2.0-or-later
"""Every system call with valid and invalid arguments, for tests/fixtures/syscalls/cases.c.

An argument is a number; or bytes or a string, which it then points at; or a tuple, for a pointer to
an array of such arguments. A list in place of an argument stands for a case with each item.
"""

import itertools
import re
import struct
import subprocess
import tempfile
from dataclasses import dataclass

from helpers import FIXTURES
from syscall_scripts import SCRATCH

# It owns nothing, so the calls can change nothing that matters.
USER = 70001
# No descriptor, process or memory has these numbers.
FD, PID, BAD = 77, 0x7fff_0000, 0x7000
PATH, CWD = "/no/such", -100
# Negative as a long, an int and a short.
JUNK = [0xc000_0001_8fff_9001 + 0x10 * index for index in range(6)]
TEXTS = [f'/{letter * 3}"!\n' + "zyxwvutsrqponmlkjihgfedcba" * 2 for letter in "abcdef"]
# These wait for good, or start the program anew with the stack's contents for registers.
LEFT_OUT = {"pause", "sigsuspend", "sigreturn", "rt_sigreturn"}
WAIT_ON_ZEROES = re.compile(r"ppoll.*|pselect6.*|_newselect|select")
# As flags, these would make threads. As times they would be a long wait, or past
# 2038, which ends SystemTap's script.
TAKE_NO_TEXT = re.compile(r"v?fork|clone|utime|nanosleep")


@dataclass
class Case:
    name: str
    number: int
    arguments: tuple
    rows: bytes = b""  # for the second page of the scratch memory


def pack(code, *values):
    mask = 256 ** struct.calcsize(code) - 1
    return struct.pack(f"={len(values)}{code}", *(value & mask for value in values))


def ints(*values):
    return pack("I", *values)


def quads(*values):
    return pack("Q", *values)


def family(number, rest=b""):
    return pack("H", number) + rest


INET = family(2, struct.pack("!H4B8x", 8080, 192, 0, 2, 1))
INET6 = family(10, struct.pack("!HI8H", 8080, 7, 0x2001, 0xdb8, 0, 0, 0, 0, 0, 1) + ints(3))
ADDRESSES = [(INET, 16), (INET6, 28), (family(1, b"/no/such\0"), 110), (INET, 4),
             (family(1, b"\0abstract"), 11), (family(16, b"\0\0" + ints(5, 6)), 12),
             (family(17, struct.pack("!H", 0x800) + ints(2) + b"\1\0\4\6abcdef\0\0"), 20),
             (family(40, bytes(14)), 16)]
LONG_TEXT = "0123456789" * 60
BINARY = [bytes(70), bytes(range(70)), b"\xff" * 70, b"a" + b"\xff" * 70, b"ab" + b"\n" * 70,
          b"1\0" * 35, b"\x019" * 35, ("aé€😀" * 7).encode()]


def _socket_cases():
    for address, size in ADDRESSES:
        yield "bind|connect", FD, address, size
        yield "sendto", FD, b"a\1b\n", 4, 0x4040, address, size
    yield "socket", [1, 2, 10, 16, 99], [0x80801, 3], [0, 6]
    yield "socketpair", 2, 0x802, 17, BAD
    yield "accept", FD, BAD, BAD + 8
    yield "accept4", FD, 0, 0, [0x800, 0x80800]
    yield "[gs]etsockopt", FD, [0, 1, 6, 41], [1, 2], ints(1), 4
    yield "getsockname|getpeername", FD, BAD, BAD + 8
    yield "listen|shutdown", FD, [2, -5]
    yield "send|recv|recvfrom", FD, b"a\1b\n", 4, 0x42
    yield "sendmsg|recvmsg", FD, BAD, 0x42
    yield "sendmmsg|recvmmsg.*", FD, BAD, 2, 0x42


def _ipc_cases(times):
    yield "msgget", 70001, [0o644, 0o2644]
    yield "semget", 70001, -1, [0o644, 0o3644]
    yield "shmget", 70001, 0, [0o644, 0o7644]
    yield "msgctl|shmctl", 70001, [0, 2, 11, 0x102], BAD
    yield "semctl", 70001, 1, [0, 12, 16, 0x102], 5
    yield "msgsnd", 70001, BAD, 5, 0o4000
    yield "msgrcv", 70001, BAD, 5, -7, 0o14000
    yield "shmat", 70001, BAD, 0o30000
    yield "shmat", [0, 1, 2], 0x10_0000, 0
    yield "semop|semtimedop.*", 70001, BAD, 1, times(1, 5)


def _multiplexed_cases(words):
    numbers = {"socket": 1, "bind": 2, "connect": 3, "listen": 4, "accept": 5, "getsockname": 6,
               "getpeername": 7, "socketpair": 8, "send": 9, "recv": 10, "sendto": 11,
               "recvfrom": 12, "shutdown": 13, "setsockopt": 14, "getsockopt": 15, "sendmsg": 16,
               "recvmsg": 17, "accept4": 18, "recvmmsg": 19, "sendmmsg": 20}
    for name, number in numbers.items():
        yield "socketcall", number, tuple(JUNK)
        rows = [row for pattern, *row in _socket_cases() if re.fullmatch(pattern, name)]
        yield "socketcall", number, (*next(_each_choice(rows[0])), 0, 0, 0)
    for number in (1, 2, 3, 4, 11, 12, 13, 14, 21, 22, 23, 24):
        yield "ipc", number, *JUNK[:3], tuple(JUNK), JUNK[4]
    yield "ipc", 3, 70001, 1, 0x10c, (5,)
    yield "ipc", 4, 70001, 1, 0, BAD, words(1, 5)
    yield "ipc", [12, 0x1000c], 70001, 5, 0o4000, (BAD, -7), -8
    yield "ipc", [14, 24], 70001, 0x102, 0, BAD
    yield "ipc", 21, 70001, 0o30000, BAD, BAD + 8
    yield "mmap", (0, 70001, 1, 2, FD, 8192)
    yield "select", (-1, 0, 0, 0, words(1, 5))


def _file_cases(words, times):
    flags = [1, 0o102, 0o2004002, 0o20200002, 0o10200000, 0o4010001]
    yield "open|mq_open", PATH, flags, 0o644
    yield "openat", CWD, PATH, flags, 0o644
    yield "open_by_handle_at", CWD, BAD, 0o102
    yield "access", [PATH, LONG_TEXT], [0, 6]
    yield "creat|chmod|mkdir|mknod", PATH, [0o644, 0o20644], 0x105
    yield "faccessat2?|fchmodat|mkdirat|mknodat", CWD, PATH, [6, 0o10644], 0x200
    yield "fchownat", CWD, PATH, -1, 70001, 0x100
    yield "[lf]?chown(32)?", PATH, -1, 0x7_1234
    yield "newfstatat|fstatat64|readlinkat", CWD, PATH, BAD, 0x1100
    yield "unlinkat", CWD, PATH, 0x200
    yield "statx", CWD, PATH, 0x4100, 0x7ff, BAD
    yield "name_to_handle_at", CWD, PATH, BAD, BAD, 0x400
    yield "linkat|renameat2?", CWD, PATH, CWD, "/nor/this", [2, 0x400]
    yield "symlinkat", PATH, CWD, "/nor/this"
    yield "fanotify_mark", FD, 1, 0x23, *([0] if len(words(0)) == 4 else []), CWD, PATH
    yield "inotify_add_watch", FD, PATH, 0x102
    yield "mount", "none", PATH, "tmpfs", [0x1001, 0xc0ed0001], ["size=1m", LONG_TEXT]
    yield "[lf]?setxattr", PATH, "user.a", [b"text", b"a\0\xff\n", LONG_TEXT], [4, 70], 1
    yield "write|pwrite64", FD, b"a\1\xff\n\"\\", [0, 6], 70001
    yield "write", FD, LONG_TEXT, [44, 45, 46, 47, 48, 49, 50, 51]
    yield "write", FD, BINARY, [10, 11, 12, 13, 22, 23, 24, 25, 70]
    yield "sendto|pwrite64", FD, BINARY, 70
    yield "access|sethostname", ["/é€😀", "é" * 300, b"\xff\xc3(\x011\0"], 10
    yield "sethostname|setdomainname|getrandom", "hostname", 4, 0x70
    yield "fcntl(64)?", FD, [2, 4, 6, 13, 1030], 0x801
    yield "dup3", FD, FD + 1, 0x80000
    yield "pipe2?", ints(8, 9), [0, 0x80800]
    yield "eventfd2", 5, 0x80801
    yield "epoll_create1|inotify_init1|userfaultfd|memfd_secret", 0x80000
    yield "signalfd4?", FD, quads(0x4002), 8, 0x80800
    yield "preadv2?|pwritev2?", FD, BAD, 1, 70001, 1, 9
    yield "utime", PATH, words(70001, 1_700_000_000)
    yield "utimes", PATH, words(1, 5, 2, 6)
    yield "futimesat", CWD, PATH, words(1, 5, 2, 6)
    yield "utimensat.*", CWD, PATH, [times(1, 5, 2, 6), times(0, 2**30 - 1, 0, 2**30 - 2)], 0x100
    yield "execve", PATH, [(0,), ("a", 0), ("a", "b c", 'd"', 0), ("a", BAD, 0), ("x",) * 13 + (0,),
                           (LONG_TEXT, "b", 0)], ("A=1", "B=2", 0)
    yield "execve", PATH, ("a", 0), [(0,), ("A=1", 0)]
    yield "execveat", CWD, PATH, ("a", "b", 0), ("A=1", 0), 0x100
    commands = [0x8000_0100 + (n << 8) for n in range(9)] + [0x8000_0701, 0x58_0100, 0x58_0300]
    yield "quotactl", commands, PATH, 2, quads(*range(1, 10))
    yield "quotactl", 0x8000_0200, PATH, 2, PATH
    yield "sysfs", 2, *JUNK[1:3]
    yield "sysfs", [1, 2, 3], "nofs", BAD


def _time_cases(words, times):
    yield "nanosleep", words(0, 5), BAD
    yield "clock_nanosleep.*", 1, 1, times(0, 5), BAD
    yield "clock_settime.*", [0, -6], times(70001, 5)
    yield "clock_adjtime.*", 99, times(1, *range(2, 27))
    yield "adjtimex", [words(1, *range(2, 27)), bytes(208)]
    yield "settimeofday", words(70001, 5), ints(-60, 1)
    yield "setitimer", 2, words(1, 5, 70001, 6), 0
    yield "timer_settime.*|timerfd_settime.*", FD, 1, times(1, 5, 2, 6), BAD
    yield "timerfd_create", 1, 0x80800
    yield "select|_newselect", -1, 0, 0, 0, words(1, 5)
    yield "pselect6.*", -1, 0, 0, 0, times(1, 5), BAD
    yield "ppoll.*", BAD, 1, times(1, 5), quads(2), 8
    yield "io_getevents", FD, 1, 2, BAD, times(1, 5)
    yield "recvmmsg.*", FD, BAD, 2, 0x42, times(1, 5)
    yield "mq_timed.*", FD, b"text", 4, 1, times(1, 5)
    yield "futex.*", BAD + 1, [4, 9], *JUNK[2:]
    operations = [*range(15), 0x80, 0x81, 0x85, 0x189]
    yield "futex.*", BAD + 1, operations, 1, times(1, 5), BAD, 0x1400_2003


def _process_cases(words, times):
    action = [words(handler, 0x1400_0004, BAD) + quads(0x4002) for handler in (0, 1, BAD)]
    info = ints(10, 0, -1) + bytes(len(words(0)) - 4) + ints(5, 6, 7, 0)
    yield "rt_sigaction", 9, action, BAD, 8
    yield "sigaction", 9, [words(1, 2, 0x1000_0000, 0), words(BAD, 0x4002, 4, BAD)], 0
    yield "signal", 9, [1, BAD]
    yield "rt_sigprocmask|sigprocmask", 1, [quads(0x4002), quads(-1)], 0, 8
    yield "rt_sigsuspend|rt_sigpending", quads(0x4002), 9
    yield "rt_sigtimedwait.*", quads(0x4002), info, times(0, 5), 8
    yield "rt_sigqueueinfo", PID, 10, info
    yield "rt_tgsigqueueinfo", PID, PID, 10, info
    yield "kill|tkill", PID, [15, 34, 65]
    yield "sigaltstack", words(BAD, 2, 8192), 0
    yield "setrlimit", 7, words(70001, -1)
    yield "prlimit64", PID, 7, quads(70001, -1), BAD
    yield "sched_[gs]etattr", PID, ints(48, 1) + quads(1) + ints(-5, 7) + quads(8, 9, 10), 48, 0
    yield "[gs]et_thread_area|modify_ldt", ints(3, BAD, 0xfffff, 0x51)
    yield "clone", [0x1_0011, 0x3d_0700], BAD, BAD + 8, BAD + 16, BAD + 24
    yield "wait4|waitpid", PID, ints(0x100), 3, 0
    yield "prctl", list(range(1, 66)) + [0x59616d61], 2, 3, 4, 5
    yield "prctl", 15, "name"
    yield "ptrace", [*range(1, 34), *range(0x4200, 0x4210)], PID, BAD, 15
    yield "ptrace", 30, PID, BAD, [0x1001, 0x1003]
    yield "arch_prctl", 0x1003, BAD
    yield "keyctl", list(range(33)), -9, BAD, 0x3f01_0000, -3
    yield "keyctl", list(range(23)), *JUNK[1:5]
    yield "keyctl", [1, 10, 14, 22], [-3, "name"], "user", "text", 4
    yield "add_key", "none", "text", b"a\1b", 3, -3
    yield "request_key", "none", "text", "info", -3
    yield "reboot", 0xfee1dead, 0x28121969, [0x89abcdef, 0xa1b2c3d4], "text"
    yield "mmap2?", 0, 70001, 3, 0x12, FD, 0x12_3000
    yield "mmap2?", 0x10_0000, 4096, 3, 0x32, -1, 0
    yield "mremap", SCRATCH + 0x8000, 4096, 4096, 0
    yield "mremap", BAD, 4096, 8192, [1, 3], BAD + 4096
    yield "ioprio_set", 1, PID, 0x4004


def _each_choice(arguments):
    return itertools.product(*(each if isinstance(each, list) else [each] for each in arguments))


def call_numbers(bits):
    text = (FIXTURES / f"unistd_{bits}.h").read_text()
    return {name: int(number) for name, number in re.findall(r"__NR_(\w+) (\d+)", text)}


def words_of(bits):
    return lambda *values: pack("Q" if bits == 64 else "I", *values)


def calls(bits):
    words = words_of(bits)
    tables = {times: [*_socket_cases(), *_ipc_cases(times), *_file_cases(words, times),
                      *_time_cases(words, times), *_process_cases(words, times),
                      *(_multiplexed_cases(words) if bits == 32 else [])]
              for times in (words, quads)}
    patterns = [re.compile(row[0]) for row in tables[words]]
    numbers = call_numbers(bits)
    for name, number in numbers.items():
        if name == "sigsuspend":
            # A SIGALRM is held back until the call, and then ends the process.
            yield Case(name, numbers["ssetmask"], (1 << 13,))
            yield Case(name, numbers["setitimer"], (0, words(0, 0, 0, 1)))
            yield Case(name, number, (1, 8, 0x8000_4002))
        if name in ("wait4", "waitpid"):
            for status in (ints(-1), 0):
                yield Case(name, numbers["fork"], ())
                yield Case(name, number, (-1, status, 0))
        if name == "shmat":
            yield Case(name, numbers["shmget"], (70002, 4096, 0o1600))
        if name in LEFT_OUT:
            continue
        # 32-bit calls have 64-bit times from number 403 on.
        table = tables[quads if number >= 403 else words]
        rows = [row[1:] for pattern, row in zip(patterns, table) if pattern.fullmatch(name)]
        rows += [JUNK] if WAIT_ON_ZEROES.fullmatch(name) else [JUNK, [0]]
        rows += [] if TAKE_NO_TEXT.fullmatch(name) else [[1, 2, 3, 4, 5, 6], TEXTS]
        for row in rows:
            yield from (Case(name, number, arguments) for arguments in _each_choice(row))


def _scratch(case, words):
    memory = bytearray()

    def place(argument):
        if isinstance(argument, int):
            return argument
        data = (words(*map(place, argument)) if isinstance(argument, tuple) else
                argument.encode() + b"\0" if isinstance(argument, str) else argument)
        address = SCRATCH + len(memory)
        memory.extend(data + bytes(-len(data) % 0x100))
        return address

    arguments = [*map(place, case.arguments), *[0] * 6][:6]
    return arguments, memory.ljust(0x1000 if case.rows else 0x800, b"\0") + case.rows


def run_cases(bits, cases, first_index=0):
    """The cases of one name share a process."""
    words = words_of(bits)
    with tempfile.TemporaryFile() as file:
        for index, (case, following) in enumerate(zip(cases, [*cases[1:], None]), first_index):
            arguments, memory = _scratch(case, words)
            is_last = not following or following.name != case.name
            file.write(words(index, is_last, len(memory), case.number, *arguments) + memory)
        file.seek(0)
        subprocess.run(["unshare", "--ipc", "--net", f"--setuid={USER}", f"--setgid={USER}",
                        FIXTURES / f"cases-{bits}"], stdin=file, cwd="/", start_new_session=True,
                       check=True)
