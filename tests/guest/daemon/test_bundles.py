# SPDX-License-Identifier: GPL-2.0-or-later
"""Bundles that the host has built, in a guest with neither debug info nor a compiler."""

import hashlib
import json
import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from configs import ETC, remove_configs, traces, wait_for_state, write
from helpers import RELEASE, VMLINUX, journal, run, tracectl, wait_for

pytestmark = [pytest.mark.bundles, pytest.mark.no_debuginfo]

SHARE = Path("/share")
BOTH = SHARE / "both.bundle"
# The shell's open(2) gets the lowest free descriptor, which is made to be 6.
OPEN_AS_6 = "sh -c 'exec 3<&0 4<&0 5<&0; : </etc/hostname'"


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("eu-readelf", "--notes", path).stdout)[1]


def running_build_id():
    notes = Path("/sys/kernel/notes").read_bytes()
    return re.search(b"\x14\0\0\0\x03\0\0\0GNU\0(.{20})", notes, re.DOTALL)[1].hex()


def messages(name):
    return [entry["MESSAGE"] for entry in journal(f"TRACE_NAME={name}")]


def open_and_close():
    fd = os.open("/etc/hostname", os.O_RDONLY)
    os.close(fd)
    return fd


def test_a_statement_probe_reads_a_local_where_the_script_cannot_be_translated():
    assert not VMLINUX.exists() and not shutil.which("gcc") and not shutil.which("make")
    refusal = tracectl("attach", SHARE / "local.stp", "do_sys_openat2@fs/open.c:*", status=1)
    assert "no debug information" in refusal.stderr
    assert tracectl("attach", "-c", OPEN_AS_6, BOTH).stdout.splitlines()[-1] == "fd 6"


def test_a_background_bundle_takes_globals_and_survives_the_daemon():
    tracectl("attach", "--background", "--name", "opens", "-G", "label=got", "-G",
             f"wanted={os.getpid()}", BOTH)
    run("systemctl", "restart", "tracectld.service")
    spare = [os.open("/dev/null", os.O_RDONLY) for _ in range(40)]
    fd = open_and_close()
    for each in spare:
        os.close(each)
    wait_for(lambda: f"got {fd}" in messages("opens"), "the descriptor in the journal")
    status = json.loads(tracectl("status", "--json", "opens").stdout)
    assert run("sha256sum", SHARE / "local.stp").stdout.split()[0] in str(status)


def test_a_config_runs_a_bundle_also_after_a_swap_of_the_module():
    write(ETC / "opens.conf", f"[Trace]\nBundle={BOTH}\nGlobal=wanted={os.getpid()}\n")
    write(ETC / "other.conf", f"[Trace]\nBundle={SHARE}/other.bundle\n")
    try:
        assert running_build_id() in tracectl("check", "--config", status=1).stderr
        tracectl("attach", "--background", "--name", "with-c", SHARE / "embedded.bundle")
        tracectl("reload", "--module", status=None)
        wait_for_state("opens", "running")
        fd = open_and_close()
        wait_for(lambda: f"fd {fd}" in messages("opens"), "the descriptor in the journal")
        wait_for_state("other", "failed")
        assert (SHARE / "other-id").read_text() in traces()["other"]["ConfigProblem"]
        wait_for(lambda: messages("with-c").count("error 7 is odd") == 2, "a second begin probe")
    finally:
        remove_configs()


def test_a_bundle_for_another_kernel_is_refused_with_both_ids():
    refusal = tracectl("attach", SHARE / "other.bundle", status=1).stderr
    assert running_build_id() in refusal and RELEASE in refusal
    assert (SHARE / "other-id").read_text() in refusal


def test_a_damaged_bundle_is_refused_with_the_cause():
    data = bytearray(BOTH.read_bytes())
    data[len(data) // 2] ^= 1
    Path("flipped").write_bytes(data)
    assert "damaged: its checksum is" in tracectl("attach", "flipped", status=1).stderr
    assert "no such global" in tracectl("attach", "-G", "nope=1", BOTH, status=1).stderr


@pytest.mark.only_on("x86_64")
def test_the_sample_of_version_1_still_runs():
    """It uses nothing of its kernel, so it is relabelled for this one."""
    body = (SHARE / "version-1.bundle").read_bytes()[56:]
    body = body.replace(b"\6\0\0\0sample", struct.pack("<I", len(RELEASE)) + RELEASE.encode())
    checked = struct.pack("<QII", 56 + len(body), 1, 0) + body
    Path("sample").write_bytes(b"\x89TCBNDL\n" + hashlib.sha256(checked).digest() + checked)
    assert tracectl("attach", "-T", "0.1", "sample").stdout == "squares 1 4 9 sum 14\nended\n"


def test_a_stripped_program_has_locals_and_names():
    assert "sum_to" not in run("eu-readelf", "--symbols", SHARE / "summer").stdout
    output = tracectl("attach", "-c", "/share/summer 100", SHARE / "program.bundle").stdout
    assert "total 5050\n" in output and "ended\n" in output
    assert re.findall(r" : (\w+)\+0x.*/share/summer", output)[:2] == ["sum_to", "main"]


def test_another_build_of_the_program_is_refused_with_both_ids():
    ids = build_id(SHARE / "summer"), build_id(SHARE / "other-summer")
    (SHARE / "summer").rename(SHARE / "kept")
    try:
        shutil.copy(SHARE / "other-summer", SHARE / "summer")
        refusal = tracectl("attach", SHARE / "program.bundle", status=1).stderr
    finally:
        (SHARE / "kept").rename(SHARE / "summer")
    assert f"/share/summer has build-id {ids[1]}, but the bundle is for {ids[0]}" in refusal


def test_the_kernels_source_lines_come_from_the_bundle():
    command = "python3 -Sc 'import os; os.dup2(1, 9, inheritable=False)'"
    output = tracectl("attach", "-c", command, SHARE / "stack.bundle").stdout
    assert re.fullmatch(r"\S*fs/file\.c:\d+\n", output)


def test_a_module_is_probed_when_it_comes():
    run("modprobe", "-r", "dummy", status=None)
    output = tracectl("attach", "-c", "modprobe dummy numdummies=1", SHARE / "module.bundle").stdout
    run("modprobe", "-r", "dummy")
    assert output.startswith("setting up ")
