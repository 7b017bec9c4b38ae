# SPDX-License-Identifier: GPL-2.0-or-later
"""A machine with Secure Boot on, whose owner enrols a key with mokutil and at the console."""

import shutil

from shipping import PYTEST, TREE, in_guest, run

from lab.build import make_for_modules

BOTH_BOOTS = f"""
if [ ! -e /root/status ]; then
    {PYTEST} /share/secure_boot.py::TestBefore
    echo $? >/root/status && systemctl reboot && sleep infinity
fi
{PYTEST} /share/secure_boot.py::TestAfter /share/main_job.py && exit $(cat /root/status)"""


def test_enrolment_and_the_main_job(kernel, certificate, tmp_path):
    run(*make_for_modules(kernel), "install-module", f"DESTDIR={tmp_path}", "MODULEDIR=/",
        "MODULE_STRIP=1", f"MODULE_SIGN_KEY={certificate.with_name('key.pem')}",
        f"MODULE_SIGN_CERT={certificate}", cwd=TREE)
    shutil.copy(certificate, tmp_path)
    in_guest(tmp_path, BOTH_BOOTS, "--secure-boot", "--reboots", "--no-fixtures", "--with=mokutil",
             "--timeout=1200")
