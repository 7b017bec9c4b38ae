# SPDX-License-Identifier: GPL-2.0-or-later
"""What the running kernel says about itself, for scenarios whose answers depend on that."""

import functools
import re
from pathlib import Path

import pytest
from helpers import VMLINUX, tracectl

TRACEFS = Path("/sys/kernel/tracing")


def has_btf_name(name):
    """Of a type, a member, an enumerator or a function."""
    return f"\0{name}\0".encode() in _btf()


@functools.cache
def _btf():
    return Path("/sys/kernel/btf/vmlinux").read_bytes()


def is_char_signed():
    layout = (TRACEFS / "events/sched/sched_kthread_stop/format").read_text()
    return bool(re.search(r"field:char comm.*signed:1", layout))


@functools.cache
def syscall_functions(listing):
    return set(re.findall(r"__(?:x64|ia32|arm64)_(?:compat_)?sys_(\w+)", listing.read_text()))


def has_syscall(name):
    return name in syscall_functions(Path("/proc/kallsyms"))


def is_untraceable(name):
    """Older kernels compile the file of perf_event_open(2) without ftrace's instructions."""
    return name == "perf_event_open" and name not in syscall_functions(
        TRACEFS / "available_filter_functions")


MODULES_HAVE_BTF = has_btf_name("btf_module")
# For a scenario that reads a module's variables.
needs_module_types = pytest.mark.no_debuginfo if MODULES_HAVE_BTF else pytest.mark.any_debuginfo


def is_refused(alias, variable):
    """Whether this guest lacks the types of modules. Then reading the variable must be an error."""
    if MODULES_HAVE_BTF or VMLINUX.exists():
        return False
    error = tracectl("attach", "-e", f"probe {alias} {{ println({variable}) }}", status=1).stderr
    assert f"alias '{alias}'" in error and "debug package" in error, error
    return True
