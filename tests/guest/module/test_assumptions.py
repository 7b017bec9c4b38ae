# SPDX-License-Identifier: GPL-2.0-or-later
"""What is refused when the kernel's BTF is not as the module assumes, and what still works."""

import contextlib
import json
import re
import struct
from pathlib import Path

import pytest

from helpers import RELEASE, VMLINUX, run, tracectl

BTF = Path("/sys/kernel/btf/vmlinux")
ASSUMPTIONS = Path("/sys/module/tracectl/parameters/assumptions")
USER_STACK = "probe syscall.exit_group { if (pid() == target()) print_ubacktrace() }"
PLAIN = 'probe kernel.function("do_exit") { if (pid() == target()) println("gone") }'


def renamed(*names):
    """The kernel's BTF, where the last letter of each name is a capital X."""
    data = BTF.read_bytes()
    for name in names:
        assert f"\0{name}\0".encode() in data
        data = data.replace(f"\0{name}\0".encode(), f"\0{name[:-1]}X\0".encode())
    Path("btf").write_bytes(data)
    return "btf"


def doctor(shown, topic, status=0):
    """Its findings on a topic, where each file is shown in place of another."""
    mounts = "".join(f"mount --bind {file} {place} && " for place, file in shown.items())
    found = run("unshare", "--mount", "sh", "-c", mounts + "tracectl doctor --json", status=status)
    return [finding for finding in json.loads(found.stdout) if finding["Topic"] == topic]


@contextlib.contextmanager
def daemon_seeing(file):
    run("mount", "--bind", file, BTF)
    try:
        run("systemctl", "restart", "tracectld.service")
        yield
    finally:
        run("umount", BTF)


def attach(script, *options, status=0):
    return tracectl("attach", *options, "-e", script, "-c", "true", status=status)


def refusal(script):
    """The cache has an index of the true BTF."""
    return attach(script, "--disable-cache", status=1).stderr


@pytest.mark.any_debuginfo
@pytest.mark.full
def test_only_the_feature_that_rests_on_a_wrong_prototype_is_refused():
    reason = ("user stacks and symbols do not work on this kernel: parameter 2 of "
              "uprobe_dup_mmap() is 'struct mm_struct* newmX', not 'struct mm_struct *newmm'")
    file = renamed("newmm")
    assert [finding["Finding"] for finding in doctor({BTF: file}, "Prototypes")] == [reason]
    with daemon_seeing(file):
        assert reason in refusal(USER_STACK)
        assert attach(PLAIN, "--disable-cache").stdout == "gone\n"
    assert "libc.so" in attach(USER_STACK).stdout


@pytest.mark.any_debuginfo
@pytest.mark.full
def test_a_tracepoint_of_another_prototype_is_not_attached_to():
    with daemon_seeing(renamed("preempt")):
        errors = refusal('probe perf.sw.page_faults.process.counter("a") {} '
                         'probe syscall.exit_group { println(@perf("a")) }')
        assert "perf counters do not work on this kernel: parameter 2 of __traceiter_sch" in errors
        assert "libc.so" in attach(USER_STACK, "--disable-cache").stdout
    attach(PLAIN)


@pytest.mark.any_debuginfo
@pytest.mark.full
def test_without_btf_debug_info_or_the_headers_serve():
    Path("btf").write_bytes(struct.pack("<HBB9I", 0xeb9f, 1, 0, 24, 0, 16, 16, 5, 1, 1 << 24, 4, 32)
                            + b"\0int\0")
    has_private = any(line.split("\t")[1] == "0" for line in ASSUMPTIONS.read_text().splitlines())
    script = 'probe kernel.function("do_group_exit") { print_ubacktrace() }'
    with daemon_seeing("btf"):
        if has_private and not VMLINUX.exists():
            assert "cannot be checked, since neither BTF nor debug info" in refusal(script)
        else:
            assert "libc.so" in attach(script, "--disable-cache").stdout
    attach(PLAIN)


@pytest.mark.any_debuginfo
@pytest.mark.full
def test_doctor_refuses_kcfi_and_names_the_distributions_packages():
    Path("boot").mkdir()
    config = f"boot/config-{RELEASE}"
    Path(config).write_text(Path("/", config).read_text() + "CONFIG_CFI=y\n")
    [finding] = doctor({"/boot": "boot"}, "Options", status=1)
    assert finding["Finding"].startswith("the kernel has CONFIG_CFI: kCFI")

    Path("os-release").write_text("ID=rocky\nID_LIKE=rhel\n")
    [finding] = doctor({"/etc/os-release": "os-release"}, "Headers")
    assert re.search(r"install kernel-(\S+-)?devel-", finding["Fix"])
