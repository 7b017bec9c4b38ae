# SPDX-License-Identifier: GPL-2.0-or-later
"""What tracectl is for, in a guest that has no fixtures and may have another Debian release."""

import json
import os
import shutil
from pathlib import Path

from configs import ETC, configure, printed, reload, states
from guest import COUNT, assert_prints_both_stacks
from helpers import journal, run, tracectl, wait_for


def test_attach_prints_both_stacks():
    assert_prints_both_stacks("tracectl", "attach")


def test_types_come_from_the_btf_of_the_kernel():
    script = """probe kernel.function("vfs_read") {
        if (pid() == target() && $count == 4242) println($file->f_inode->i_ino) }"""
    output = tracectl("attach", "-e", script, "-c", "dd if=/etc/passwd bs=4242 of=/dev/null")
    assert set(output.stdout.split()) == {str(os.stat("/etc/passwd").st_ino)}


def test_and_from_that_of_a_module_if_it_has_any():
    script = """probe oneshot {
        println(@cast_module_sizeof("virtio_pci", "struct virtio_pci_vq_info")) }"""
    if Path("/sys/kernel/btf/virtio_pci").exists():
        # A pointer, a list_head and an unsigned int; see drivers/virtio/virtio_pci_common.h.
        assert tracectl("attach", "-e", script).stdout == "32\n"
    else:
        assert "has no debug information" in tracectl("attach", "-e", script, status=1).stderr


def test_a_user_function_and_its_return():
    """These rest on the decoder of instructions."""
    script = """probe process("/usr/lib/x86_64-linux-gnu/libc.so.6").function("geteuid").return {
        if (pid() == target()) println("euid ", returnval()) }"""
    output = tracectl("attach", "-e", script, "-c", "setpriv --euid=1234 id -u").stdout
    assert "euid 1234\n" in output, output


def test_a_configured_trace_logs_a_backtrace_of_its_unit():
    configure("syncs",
              'probe kernel.function("ksys_sync") { print_backtrace(); print_ubacktrace() }',
              "Unit=syncer.service\n")
    Path("/run/systemd/system/syncer.service").write_text(
        "[Service]\nType=oneshot\nExecStart=/usr/bin/sync\n")
    reload()
    assert states() == {"syncs": "running"}
    run("sync")
    run("systemctl", "start", "syncer.service")

    def stacks():
        return [entry for entry in journal("TRACE_NAME=syncs") if "TRACE_STACK_ID" in entry]
    wait_for(lambda: len(stacks()) >= 2, "both stacks")
    tracectl("detach", "syncs")
    kernel, user = stacks()
    assert "ksys_sync" in kernel["MESSAGE"] and "__libc_start_main" in user["MESSAGE"]
    assert [(entry["TRACE_STACK_END"], entry["TRACE_COUNT"]) for entry in (kernel, user)] == [
        ("complete", "1")] * 2
    shutil.rmtree(ETC)
    ETC.mkdir()
    reload()


def test_a_background_trace_outlives_the_daemon():
    tracectl("attach", "--background", "--name", "steady", "-e", COUNT)
    os.getpgid(0)
    run("systemctl", "restart", "tracectld.service")
    os.getpgid(0)
    tracectl("detach", "steady")
    assert printed("steady") == ["count 2"]


def test_system_runs_each_command_once_and_spares_its_children():
    child = "(while kill -0 $$; do sleep 0.1; done 2>&-; sleep 1; echo child >>/run/ran)"
    tracectl("attach", "--background", "--name", "parent", "-e",
             f'probe oneshot {{ system("echo shell >>/run/ran; {child} &") }}')
    ran = Path("/run/ran")
    wait_for(lambda: ran.exists() and "child" in ran.read_text(), "the child")
    assert ran.read_text() == "shell\nchild\n"
    ran.unlink()
    assert "Cannot run" not in run("journalctl", "--unit=tracectld.service").stdout


def test_doctor_finds_no_fault():
    findings = json.loads(tracectl("doctor", "--json").stdout)
    assert [found for found in findings if found["Verdict"] not in ("ok", "note")] == []
