# SPDX-License-Identifier: GPL-2.0-or-later
"""Embedded C for another distribution's root, whose compiler the host lacks. Runs on the host."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from lab import cache  # noqa: E402
from lab.debian import NEXT_SUITE, Archive  # noqa: E402
from lab.host import TREE  # noqa: E402

TRACECTL = Path(os.environ.get("TRACECTL", TREE / "build/tracectl")).resolve()
SCRIPT = """function f:string (p) %{
    kwrite((long *)STAP_ARG_p, kread((long *)STAP_ARG_p));
    strlcpy(STAP_RETVALUE, current->comm, MAXSTRINGLEN);
%}
probe begin { println(f(0)) }"""


@pytest.fixture(scope="module")
def root():
    def unpack(folder):
        Archive(suite=NEXT_SUITE).unpack_system(
            ["?essential", "mawk", "make", "linux-headers-cloud-amd64"], folder / "root")
        (folder / "root/usr/bin/awk").symlink_to("mawk")

    return cache.entry(f"sysroots/{NEXT_SUITE}", "fetching Debian 13's headers", unpack) / "root"


def test_the_roots_own_compiler_builds_the_companion(root, tmp_path):
    [config] = root.glob("usr/src/linux-headers-*-amd64/.config")
    compiler = re.search(r'^CONFIG_CC_VERSION_TEXT="\S+ (.*)"', config.read_text(), re.MULTILINE)[1]
    series = compiler.split()[-1].split(".")[0]
    assert not Path(f"/usr/bin/gcc-{series}").exists()
    before = sorted((root / "tmp").iterdir())

    done = subprocess.run([TRACECTL, "build", "-g", "-k", "--disable-cache", "--sysroot", root,
                           "-o", "x.bundle", "-e", SCRIPT], cwd=tmp_path, text=True,
                          env=os.environ | {"TMPDIR": str(tmp_path)}, stderr=subprocess.PIPE)
    assert done.returncode == 0, done.stderr
    assert "this machine's" not in done.stderr
    [module] = tmp_path.glob("tracectl-*/*.ko")
    built = module.read_bytes()
    assert f"GCC: (Debian {series}.".encode() in built
    assert built in (tmp_path / "x.bundle").read_bytes()
    assert sorted((root / "tmp").iterdir()) == before

    module.unlink()
    subprocess.run(["make", "-C", module.parent], check=True)
    assert module.read_bytes() == built
