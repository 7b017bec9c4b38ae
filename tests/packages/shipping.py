# SPDX-License-Identifier: GPL-2.0-or-later
"""The lab, signatures and guests, for the tests of this folder."""

import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
TREE = HERE.parents[1]
sys.path.insert(0, str(TREE / "tests"))

from lab.debian import SUITE, Archive  # noqa: E402
from lab.host import JOBS, run  # noqa: E402, F401
from lab.kernels import get_kernel  # noqa: E402, F401

WORK = TREE / "build/packages"
SIGNATURE_MARK = b"~Module signature appended~\n"
PYTEST = "PYTHONPATH=/opt/tests/guest pytest-3 -v --tb=short"


def assert_signed(module, certificate, folder):
    """The layout is that of the kernel's include/linux/module_signature.h."""
    data = module.read_bytes()
    assert data.endswith(SIGNATURE_MARK)
    data = data.removesuffix(SIGNATURE_MARK)
    [size] = struct.unpack(">I", data[-4:])
    (folder / "content").write_bytes(data[:-12 - size])
    (folder / "signature").write_bytes(data[-12 - size:-12])
    run("openssl", "x509", "-inform", "DER", "-in", certificate, "-out", folder / "signer.pem")
    run("openssl", "cms", "-verify", "-binary", "-inform", "DER", "-in", folder / "signature",
        "-content", folder / "content", "-certfile", folder / "signer.pem", "-nointern",
        "-noverify", "-out", os.devnull)


def in_guest(share, command, *options):
    """The guest has the folder `share` at /share, and there the scenarios of this one."""
    for path in HERE.glob("*.py"):
        if path.name != "conftest.py":
            shutil.copy(path, share)
    subprocess.run([TREE / "tests/vm", "--no-debuginfo", "--share", share, *options, command],
                   check=True)


def in_fresh_root(packages, *hooks):
    """Runs mmdebstrap's hooks in a minimal Debian 12, and throws that away."""
    unable_to_load = ["setpriv", "--bounding-set=-sys_module"] if os.geteuid() == 0 else []
    run(*unable_to_load, "mmdebstrap", "--variant=apt", f"--include={packages}",
        *(f"--customize-hook={hook}" for hook in hooks), SUITE, os.devnull, *Archive().sources)
