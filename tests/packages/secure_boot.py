# SPDX-License-Identifier: GPL-2.0-or-later
"""Secure Boot in a guest: the class Before, a reboot through MokManager, and the class After."""

import json
import shutil
from pathlib import Path

from helpers import RELEASE, run, tracectl

CERTIFICATE = "/share/certificate.der"
INSTALLED = Path(f"/lib/modules/{RELEASE}/extra/tracectl.ko")


def install_the_signed_module():
    shutil.copy("/share/tracectl.ko", INSTALLED)
    assert run("modinfo", "--field=signer", "tracectl").stdout == "test key\n"


def assert_is_locked_down():
    assert run("mokutil", "--sb-state").stdout == "SecureBoot enabled\n"
    assert "[integrity]" in Path("/sys/kernel/security/lockdown").read_text()


def assert_is_refused():
    assert "Key was rejected by service" in run("modprobe", "tracectl", status=1).stderr
    complaint = tracectl("attach", "-e", "probe begin { exit() }", status=1).stderr
    assert "only signed modules" in complaint and "tracectl doctor" in complaint, complaint
    findings = json.loads(tracectl("doctor", "--json", status=1).stdout)
    [module] = [found for found in findings if found["Topic"] == "Module"]
    print(complaint, module)
    assert "signed" in module["Finding"] and "mokutil --import" in module["Fix"], module


class TestBefore:
    def test_secure_boot_is_on(self):
        assert_is_locked_down()

    def test_an_unsigned_module_is_refused(self):
        assert run("modinfo", "--field=signer", "tracectl").stdout.strip() == ""
        assert_is_refused()

    def test_so_is_one_whose_key_is_not_enrolled(self):
        install_the_signed_module()
        assert_is_refused()

    def test_ask_for_enrolment(self):
        run("mokutil", "--import", CERTIFICATE, stdin="lab\nlab\n")
        assert "CN=test key" in run("mokutil", "--list-new").stdout


class TestAfter:
    def test_the_key_is_enrolled(self):
        assert_is_locked_down()
        assert "CN=test key" in run("mokutil", "--list-enrolled").stdout

    def test_the_unsigned_module_is_still_refused(self):
        """The lab has put it back."""
        assert_is_refused()

    def test_the_signed_module_loads(self):
        install_the_signed_module()
        run("modprobe", "tracectl")
        assert "E" not in Path("/sys/module/tracectl/taint").read_text()

    def test_a_script_cannot_change_the_system(self):
        script = 'probe kernel.function("vfs_read") { if (pid() == -1) set_kernel_int($buf, 0) }'
        refused = tracectl("attach", "-g", "-c", "true", "-e", script, status=1)
        assert "locked down" in refused.stderr
