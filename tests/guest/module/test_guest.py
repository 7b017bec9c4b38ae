# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest is the machine that the other scenarios take it to be."""

import os
import shutil
from pathlib import Path

import pytest

from helpers import RELEASE, UNPRIVILEGED_USER, VMLINUX, journal, run


@pytest.mark.any_debuginfo
def test_nothing_can_be_compiled():
    assert not any(shutil.which(name) for name in ("cc", "gcc", "clang", "as", "make"))
    assert not Path(f"/lib/modules/{RELEASE}/build").exists()


def test_there_is_no_network():
    assert not list(Path("/sys/class/net").glob("*/device"))


@pytest.mark.only_on("arm64")
def test_kernel_has_kaslr_and_signs_return_addresses():
    log = run("dmesg").stdout
    assert "KASLR enabled" in log and "Address authentication" in log


@pytest.mark.only_on("x86_64")
def test_kernel_addresses_are_randomised():
    # The address of _stext would not tell: now and then the link-time one is drawn.
    loadflags = Path("/sys/kernel/boot_params/data").read_bytes()[0x211]
    kaslr_flag = 1 << 1
    assert loadflags & kaslr_flag


@pytest.mark.only_on("x86_64")
def test_the_kernel_is_kept_from_user_memory():
    assert {"smap", "smep"} <= set(Path("/proc/cpuinfo").read_text().split())


@pytest.mark.many_cpus
def test_there_are_many_cpus():
    assert os.cpu_count() >= 32


@pytest.mark.possible_cpus
def test_few_of_the_possible_cpus_are_online():
    last_possible = int(Path("/sys/devices/system/cpu/possible").read_text().split("-")[1])
    assert os.cpu_count() == 2 and last_possible >= 254


def test_debug_info_matches_the_kernel():
    build_id = run("eu-readelf", "--notes", VMLINUX).stdout.split("Build ID: ")[1].split()[0]
    assert bytes.fromhex(build_id) in Path("/sys/kernel/notes").read_bytes()
    assert Path(f"/usr/lib/debug/lib/modules/{RELEASE}/kernel/drivers/net/dummy.ko").exists()


@pytest.mark.no_debuginfo
def test_only_btf_describes_the_kernel():
    assert not list(Path("/usr/lib/debug").rglob("vmlinux*"))
    assert Path("/sys/kernel/btf/vmlinux").exists()


def test_stock_modules_come_and_go():
    run("modprobe", "dummy")
    assert Path("/sys/module/dummy").exists()
    run("rmmod", "dummy")
    assert not Path("/sys/module/dummy").exists()


def test_journal_names_the_unprivileged_user():
    run("logger", "--tag", "guest-check", "hello", user=UNPRIVILEGED_USER)
    [entry] = journal("SYSLOG_IDENTIFIER=guest-check")
    assert (entry["MESSAGE"], entry["_UID"]) == ("hello", "1000")
