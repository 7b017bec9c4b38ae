# SPDX-License-Identifier: GPL-2.0-or-later
"""Every system call's name, arguments and result against strace."""

import re
from pathlib import Path

import pytest
from helpers import UNPRIVILEGED_USER, Trace, by_architecture, run
from kernel_features import has_syscall, is_untraceable

pytestmark = pytest.mark.no_debuginfo

# These would end, copy or stop the caller: exit, clone, pause, rt_sigreturn and their kin.
LEFT_OUT = by_architecture(x86_64={15, 34, 56, 57, 58, 60, 231, 335}, arm64={93, 94, 139, 220})
# No memory is there, and as an int it is no descriptor, process or command.
ARGUMENTS = [0x4000_7fff_1001 + 0x10 * index for index in range(6)]
CALLER = f"""
import ctypes, os
call = ctypes.CDLL(None).syscall
arguments = [ctypes.c_long(value) for value in {ARGUMENTS}]
numbers = [number for number in range(473) if number not in {LEFT_OUT}]
open("/proc/self/comm", "w").write("caller")
os.umask(0o123)
for number in numbers:
    call(number, *arguments)
os._exit(0)
"""
STAP_NAMES = {"mmap": "mmap2", "pread64": "pread", "pwrite64": "pwrite", "newfstatat": "fstatat",
              "umount2": "umount", "getdents64": "getdents"}
# Their argstr is not a list of their registers. test_syscall_answers.py has them.
RESHAPED = {"open", "openat", "mq_open", "futex", "membarrier", "pipe", "pipe2", "utime", "preadv2",
            "pwritev2"}
NOT_IN_EVERY_KERNEL = """
    perf_event_open epoll_pwait2 mount_setattr quotactl_fd landlock_create_ruleset landlock_add_rule
    landlock_restrict_self memfd_secret process_mrelease futex_waitv set_mempolicy_home_node
    """.split()
# strace is older than these. It shows their numbers, and all six registers.
NEWER = {f"syscall_{number:#x}": name for number, name in [(336, "uprobe"), *enumerate("""
    cachestat fchmodat2 map_shadow_stack futex_wake futex_wait futex_requeue statmount listmount
    lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal setxattrat getxattrat listxattrat
    removexattrat open_tree_attr file_getattr file_setattr listns rseq_slice_yield fchroot
    """.split(), 451)]}


def low_half(text):
    """None for what is shown by name."""
    if not re.fullmatch(r"-?\d+|0x\w+", text):
        return None
    return int(text, 8 if re.match(r"0\d", text) else 0) & 0xffffffff


def after_marker(calls):
    return calls[next(index for index, call in enumerate(calls) if call[0] == "umask") + 1:]


def test_every_call_agrees_with_strace():
    trace = Trace(r"""
        probe syscall.* { if (execname() == "caller") printf("\n%s(%s)", name, argstr) }
        probe syscall.*.return { if (execname() == "caller") print(" = ", retstr) }""")
    run("strace", "-u", UNPRIVILEGED_USER, "-e", "raw=all", "-o", "log", "python3", "-Sc", CALLER)
    line = re.compile(r"^(\w+)\((.*)\) += (.*)", re.MULTILINE)
    ours = {name: rest for name, *rest in after_marker(line.findall(trace.stop()))}
    theirs = [call for call in after_marker(line.findall(Path("log").read_text()))
              if call[0] != "exit_group"]

    differences, compared = [], 0
    for name, arguments, result in theirs:
        our_name = (STAP_NAMES | NEWER).get(name, name)
        if our_name not in ours:
            if "ENOSYS" not in result and not is_untraceable(name):
                differences.append(f"{name} is missing")
            continue
        our_arguments, our_result = ours[our_name]
        shown, raw = (text.split(", ") if text else [] for text in (our_arguments, arguments))
        if result.startswith("-1 "):
            is_same = f"({result.split()[1]})" in our_result
        else:
            is_same = low_half(our_result) == low_half(result)
        if name not in RESHAPED:
            is_same &= len(shown) == len(raw) or name in NEWER
            is_same &= all(low_half(a) in (None, low_half(b)) for a, b in zip(shown, raw))
        if not is_same:
            differences.append(f"{name}({our_arguments}) = {our_result}; ({arguments}) = {result}")
        compared += 1
    assert not differences, "\n".join(differences)
    unseen = set(re.findall(r"only syscall_any sees '(\w+)'", trace.stderr))
    assert unseen == set(filter(is_untraceable, NOT_IN_EVERY_KERNEL))
    compared += sum(not has_syscall(name) or is_untraceable(name) for name in NOT_IN_EVERY_KERNEL)
    assert compared > by_architecture(x86_64=330, arm64=280)
