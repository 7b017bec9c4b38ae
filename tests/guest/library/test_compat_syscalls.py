# SPDX-License-Identifier: GPL-2.0-or-later
"""The system calls of 32-bit programs, and those made with int 0x80, against strace."""

import re
import struct
import subprocess
from pathlib import Path

import pytest
from helpers import ARCHITECTURE, FIXTURES, SLOWDOWN, UNPRIVILEGED_USER, Trace, by_architecture
from kernel_features import is_untraceable

pytestmark = pytest.mark.no_debuginfo

PROGRAMS = by_architecture(x86_64=["replay-32", "replay-int80"], arm64=["replay-32"])
IMAGE, IMAGE_SIZE, DATA = 0x1000_0000, 0x10_0000, 0x8000
UMASK = 60
LINE = re.compile(r"^(\w+)\((.*)\) += (.*)", re.MULTILINE)
PRINTER = r"""
    @define mine %( if (substr(execname(), 0, 6) != "replay") next %)
    probe syscall_any { @mine printf("\nany %s", name) }
    probe syscall.* { @mine printf("\n%s(%s)", name, argstr) }
    probe syscall.*.return { @mine print(" = ", retstr, " by ", name) }"""


class Image:
    """What the programs replay. Each piece of data has a page that the program never touches."""

    def __init__(self):
        self.bytes, self.next = bytearray(IMAGE_SIZE), DATA

    def put(self, data):
        self.next += 0x1000
        self.bytes[self.next:self.next + len(data)] = data
        return IMAGE + self.next

    def words(self, *values):
        return self.put(struct.pack(f"{len(values)}I", *(v & 0xffffffff for v in values)))

    def replay(self, program, calls, *strace_options):
        """Returns strace's lines."""
        rows = [(*call, *[0] * 6)[:7] for call in [(UMASK, 0o123), *calls]]
        words = [len(rows), *(value & 0xffffffff for row in rows for value in row)]
        struct.pack_into(f"{len(words)}I", self.bytes, 0, *words)
        Path("image").write_bytes(self.bytes)
        with open("image") as stdin:
            done = subprocess.run(["timeout", "-sKILL", str(30 * SLOWDOWN), "strace", "-o", "log",
                                   "-u", UNPRIVILEGED_USER, *strace_options, FIXTURES / program],
                                  stdin=stdin)
        assert not done.returncode, program + Path("log").read_text()[-300:]
        log = after_marker(Path("log").read_text())
        if ARCHITECTURE == "arm64":
            # Ours is the name in <asm/unistd.h>.
            log = log.replace("\nfadvise64_64(", "\narm_fadvise64_64(")
        return LINE.findall(log)[:-1]


def after_marker(text):
    return re.split(r"(?m)^umask\(.*\n", text, maxsplit=1)[1]


def each_run(output):
    """For each program, each call's name in syscall_any and the lines of syscall.*."""
    for run in re.findall(r"(?ms)^umask\(0123\).*?\n(.*?)^any exit$", output):
        yield [(part.split()[0], LINE.findall(part)) for part in run.split("any ")[1:]]


def call_of(name):
    """What a variant's name has in common with its call's."""
    return re.sub(r"^(_new|_|u(?=getr)|(old)+|arm_)|(_time64|64_64|16|32|64|2)$", "", name)


def low_half(text):
    """None for what is shown by name."""
    if not re.fullmatch(r"-?\d+|0x\w+", text):
        return None
    return int(text, 8 if re.match(r"0\d", text) else 0) & 0xffffffff


def large_numbers(text):
    """But for the addresses of the image's data, which strace shows by their contents."""
    numbers = {int(word, 0) for word in re.findall(r"(?<![\w.])-?(?:0x\w+|[1-9]\d*)", text)}
    return {each for each in numbers if abs(each) > 999 and not IMAGE <= each < IMAGE + IMAGE_SIZE}


def is_same_result(ours, theirs):
    if theirs.startswith("-1 "):
        return f"({theirs.split()[1]})" in ours
    return low_half(ours.split()[0]) == low_half(theirs.split()[0])


# These would end, copy or stop the caller: exit, fork, pause, sigreturn and their kin. And brk
# would put memory where the other calls are to find none.
LEFT_OUT = {1, 2, 29, 45, 72, 119, 120, 173, 190, by_architecture(x86_64=252, arm64=248)}
# Their argstr does not list their registers. decoded_calls() or test_syscall_answers.py has them.
REARRANGED = re.compile(r"p(read|write)(64|v2?)|f?truncate64|.*fadvise64.*|readahead|"
                        r"sync_file_range2?|fallocate|fanotify_mark|mmap2?|select|umount|"
                        r"[lf]?chown|set(fs|re|res)?[ug]id|sigsuspend|open(at)?|mq_open|"
                        r"futex(_time64)?|membarrier|pipe2?|utime|lookup_dcookie")
# These choose a call by their first argument, which here names none; or only the hardware has them.
NOT_CALLS = re.compile(r"socketcall|ipc|pciconfig_\w+|lookup_dcookie")


def problems_of_plain_call(ours, theirs):
    (any_name, lines), (name, arguments, result) = ours, theirs
    # For Arm, strace also names the numbers that its EABI has left without a call.
    if name.startswith("syscall_") or (
            ARCHITECTURE == "arm64" and any_name.startswith("syscall_") and "ENOSYS" in result):
        return
    if any_name != name:
        yield f"syscall_any says {any_name}"
    if not lines:
        if "ENOSYS" not in result and not NOT_CALLS.fullmatch(name) and not is_untraceable(name):
            yield "it is missing"
        return
    [(our_name, our_arguments, our_result)] = lines
    if our_name != our_result.split()[-1] or call_of(our_name) != call_of(name):
        yield "the name differs"
    if not is_same_result(our_result, result):
        yield "the result differs"
    shown, raw = (text.split(", ") if text else [] for text in (our_arguments, arguments))
    if not REARRANGED.fullmatch(name) and (len(shown) != len(raw) or any(
            low_half(a) not in (None, low_half(b)) for a, b in zip(shown, raw))):
        yield "the arguments differ"


def decoded_calls(image):
    """Each call's registers, and the line for it. None of them succeeds."""
    big, other = 0x1_2345_6789, 0x2_0000_0001
    low, high, other_low, other_high = 0x2345_6789, 1, 1, 2
    path, text = image.put(b"/no/such\0"), image.put(b"hello")
    address = image.put(struct.pack("=H", 2) + struct.pack("!H4B8x", 8080, 192, 0, 2, 1))
    time32, time64 = image.words(70001, 5), image.words(low, high, 5, -1)
    pad = by_architecture(x86_64=[], arm64=[0])
    calls = [
        ((5, path, 1, 0), 'open("/no/such", O_WRONLY)'),
        ((195, path, text), f'stat("/no/such", {text:#x})'),
        ((19, 77, -70001, 1), "lseek(77, -70001, SEEK_CUR)"),
        ((181, 77, text, 5, *pad, low, high), f'pwrite(77, "hello", 5, {big})'),
        ((180, 77, text, 5, *pad, low, high), f"pread(77, {text:#x}, 5, {big})"),
        ((193, path, *pad, low, high), f'truncate("/no/such", {big})'),
        ((194, 77, *pad, low, high), f"ftruncate(77, {big})"),
        ((225, 77, *pad, low, high, 70001), f"readahead(77, {big}, 70001)"),
        ((by_architecture(x86_64=324, arm64=352), 77, 1, low, high, other_low, other_high),
         f"fallocate(77, FALLOC_FL_KEEP_SIZE, {big:#x}, {other})"),
        ((by_architecture(x86_64=333, arm64=361), 77, 0, 0, low, high),
         f"preadv(77, 0x0, 0, {big:#x})"),
        ((by_architecture(x86_64=339, arm64=368), 77, 1, 2, 0, -100, path),
         'fanotify_mark(77, FAN_MARK_ADD, FAN_MODIFY, AT_FDCWD, "/no/such")'),
        ((by_architecture(x86_64=268, arm64=266), path, 84, text),
         f'statfs64("/no/such", 84, {text:#x})'),
        ((192, 0, 70001, 1, 2, 77, 0x12_3456),
         f"mmap2(0x0, 70001, PROT_READ, MAP_PRIVATE, 77, {0x1_2345_6000})"),
        ((182, path, 0xffff, 0x7_1234), 'chown16("/no/such", -1, 4660)'),
        ((212, path, 70001, -1), 'chown("/no/such", 70001, -1)'),
        ((11, path, image.words(path, text, 0), 0),
         'execve("/no/such", ["/no/such", "hello"], [])'),
        ((by_architecture(x86_64=264, arm64=262), 0, time32),
         "clock_settime(CLOCK_REALTIME, [70001.000000005])"),
        ((404, 0, time64), f"clock_settime(CLOCK_REALTIME, [{big}.000000005])"),
        ((75, 7, image.words(70001, -1)), "setrlimit(RLIMIT_NOFILE, [70001,-1])"),
        ((174, 9, image.words(7, 0x1000_0000, 0, 2, 0), 0, 8),
         "rt_sigaction(SIGKILL, {0x7, SA_RESTART, 0x0, [SIGINT]}, 0x0, 8)"),
        ((67, 9, image.words(7, 2, 0x1000_0000, 0), 0),
         "sigaction(SIGKILL, {0x7, SA_RESTART, 0x0, [SIGINT]}, 0x0)"),
    ]
    if ARCHITECTURE == "arm64":
        return calls + [
            ((270, 77, 2, low, high, other_low, other_high),
             f"fadvise64(77, {big}, {other}, POSIX_FADV_SEQUENTIAL)"),
            ((341, 77, 2, low, high, other_low, other_high),
             f"sync_file_range(77, {big}, {other}, SYNC_FILE_RANGE_WRITE)"),
            ((283, 77, address, 16), "connect(77, {AF_INET, 192.0.2.1, 8080}, 16)"),
            ((289, 77, text, 5, 0x40), 'send(77, "hello", 5, MSG_DONTWAIT)'),
        ]
    return calls + [
        ((250, 77, low, high, 70001, 2), f"fadvise64(77, {big}, 70001, POSIX_FADV_SEQUENTIAL)"),
        ((272, 77, low, high, other_low, other_high, 2),
         f"fadvise64(77, {big}, {other}, POSIX_FADV_SEQUENTIAL)"),
        ((314, 77, low, high, other_low, other_high, 2),
         f"sync_file_range(77, {big}, {other}, SYNC_FILE_RANGE_WRITE)"),
        ((90, image.words(0, 70001, 1, 2, 77, 8192)),
         "mmap2(0x0, 70001, PROT_READ, MAP_PRIVATE, 77, 8192)"),
        ((82, image.words(-1, 0, 0, 0, image.words(70001, 5))),
         "select(-1, 0x0, 0x0, 0x0, [70001.000005])"),
        ((22, path), 'umount("/no/such", 0x0)'),
        ((102, 3, image.words(77, address, 16)), "connect(77, {AF_INET, 192.0.2.1, 8080}, 16)"),
        ((102, 9, image.words(77, text, 5, 0x40)), 'send(77, "hello", 5, MSG_DONTWAIT)'),
        ((102, 4, image.words(77, 70001)), "listen(77, 70001)"),
        ((117, 4, 70001, 1, 0, text, time32),
         f"semtimedop(70001, {text:#x}, 1, [70001.000000005])"),
        ((117, 14, 70001, 0x102, 0, text), f"msgctl(70001, IPC_STAT, {text:#x})"),
        ((117, 12, 70001, 5, 0o4000, image.words(text, -7)),
         f"msgrcv(70001, {text:#x}, 5, -7, IPC_NOWAIT)"),
        ((117, 0x1000c, 70001, 5, 0o4000, text, -7),
         f"msgrcv(70001, {text:#x}, 5, -7, IPC_NOWAIT)"),
    ]


def test_calls_agree_with_strace():
    """Both halves share one trace, which is slow to arm."""
    image = Image()
    decoded = decoded_calls(image)
    # No memory is there, and as an int it is no descriptor, process or command.
    junk = [0x7fff_1001 + 0x10 * index for index in range(6)]
    plain = [(number, *junk) for number in range(451) if number not in LEFT_OUT]
    trace = Trace(PRINTER)
    logs = [(image.replay(program, plain, "-e", "raw=all"),
             image.replay(program, [call for call, _ in decoded])) for program in PROGRAMS]
    runs = each_run(trace.stop())

    problems = []
    for program, (plain_log, decoded_log) in zip(PROGRAMS, logs):
        ours = next(runs)
        assert len(ours) == len(plain_log) == len(plain)
        assert sum(bool(lines) for _, lines in ours) > 350
        problems += [f"{program}: {problem}: {pair}" for pair in zip(ours, plain_log)
                     for problem in problems_of_plain_call(*pair)]

        for (_, lines), (name, arguments, result), (_, expected) in zip(
                next(runs), decoded_log, decoded, strict=True):
            # strace takes the upper halves of the other program's registers for real.
            is_as_strace = program != "replay-32" or (
                call_of(expected.partition("(")[0]) == call_of(name)
                and large_numbers(expected) <= large_numbers(arguments))
            if ([f"{line[0]}({line[1]})" for line in lines] != [expected] or not is_as_strace
                    or not is_same_result(lines[0][2], result)):
                problems.append(f"{program}: {lines}, not {expected}: {name}({arguments}) {result}")
    assert not problems, "\n".join(problems)


def test_arguments_by_position_and_their_changing():
    image = Image()
    path, other = image.put(b"/no/such\0"), image.put(b"/nor/this\0")
    pad = by_architecture(x86_64=[], arm64=[0])
    trace = Trace(f"""
        @define mine %( if (substr(execname(), 0, 6) != "replay") next %)
        probe syscall.compat_truncate64 {{
            @mine println(user_string(pointer_arg(1)), " ", s64_arg(2), " ", $arg2)
            $arg1 = {other}
            set_s64_arg(2, 0x500000006)
        }}
        probe syscall.compat_truncate64 {{ @mine println(argstr) }}
        probe syscall.compat_truncate64.return {{ @mine println(retval) }}
        probe syscall_any.return {{
            @mine if (name == "truncate64") println(syscall_num(name), " ", retval)
        }}""", "-g")
    for program in PROGRAMS:
        image.replay(program, [(193, path, *pad, 2, 1)])
    assert trace.stop() == len(PROGRAMS) * (
        f'/no/such {0x100000002} {0x100000002}\n"/nor/this", {0x500000006}\n-2\n193 -2\n')
