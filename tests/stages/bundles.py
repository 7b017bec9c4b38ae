# SPDX-License-Identifier: GPL-2.0-or-later
"""Build bundles and companions on the host, and run the scenarios that use them in a guest with
neither debug info nor a compiler. Other arguments go to pytest."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import build, cache
from lab.architecture import X86_64
from lab.host import TREE, LabError, progress, run, say
from lab.kernel import Kernel
from lab.kernels import add_kernel_options, chosen_kernel, get_kernel, kernel_arguments

SOURCES = TREE / "tests/fixtures/bundles"
GUEST_BUILD = TREE / build.guest_folder(X86_64)
TRACECTL = GUEST_BUILD / "tracectl"
EMBEDDED = ("-g", "-DANSWER=42", str(SOURCES / "embedded.stp"))


def _link_into(root: Path, kernel: Kernel, pattern: str) -> None:
    """Hard links, since a symbolic one would not lead out of a root."""
    for folder, name in ((kernel.modules, f"lib/modules/{kernel.release}"),
                         (kernel.debuginfo, "usr/lib/debug")):
        for path in folder.glob(pattern):
            copy = root / name / path.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            os.link(path, copy)


def _build_program(root: Path, share: Path, triplet: str) -> None:
    """The root has the program with its debug info, and the guest a stripped copy."""
    (root / "share").mkdir()
    run(f"{triplet}-gcc", "-g", "-O0", "-o", root / "share/summer", SOURCES / "summer.c")
    run(f"{triplet}-strip", "-o", share / "summer", root / "share/summer")
    run(f"{triplet}-gcc", "-O1", "-o", share / "other-summer", SOURCES / "summer.c")


def _statement(system: list[str]) -> str:
    """The first line at which do_sys_openat2() has both a descriptor and a file."""
    listing = run(TRACECTL, "attach", *system, "-L",
                  'kernel.statement("do_sys_openat2@fs/open.c:*")')
    found = re.search(r'"(.*)"\).* \$fd:int .*\$f:struct file', listing)
    if not found:
        raise LabError(f"no statement has the variables that are wanted:\n{listing}")
    return found[1]


def _system(root: Path, kernel: Kernel) -> list[str]:
    for pattern in ("boot/vmlinux-*", "modules.order", "**/drivers/net/dummy.ko*"):
        _link_into(root, kernel, pattern)
    return ["--sysroot", str(root), "-r", str(kernel.headers), "-a", kernel.architecture.name]


def _build(output: Path, *arguments: str | Path) -> None:
    run(TRACECTL, "build", "-o", output, *arguments)


def _build_bundles(kernel: Kernel, other: Kernel, root: Path, share: Path) -> None:
    system, other_system = _system(root, kernel), _system(root, other)
    _build_program(root, share, kernel.architecture.triplet)
    for name in ("stack", "program", "module"):
        _build(share / f"{name}.bundle", *system, SOURCES / f"{name}.stp")
    _build(share / "embedded.bundle", *system, *EMBEDDED)

    local = SOURCES / "local.stp"
    _build(share / "other.bundle", *other_system, local, _statement(other_system))
    shutil.copy(share / "other.bundle", share / "both.bundle")
    _build(share / "both.bundle", "--append", *system, local, _statement(system))
    (share / "other-id").write_text(_build_id(other))


def _build_id(kernel: Kernel) -> str:
    notes = run("readelf", "--notes", kernel.debuginfo / f"boot/vmlinux-{kernel.release}")
    return str(re.findall(r"Build ID: (\w+)", notes)[0])


def _fill_share(kernel: Kernel, other: Kernel, folder: Path) -> None:
    share = folder / "share"
    _build_bundles(kernel, other, folder / "root", share)
    (share / "companions").mkdir()
    for path in folder.glob("cache/tracectl/objects/tracectl_c_*"):
        shutil.copy(path, share / "companions")


def _run(options: argparse.Namespace, rest: list[str], folder: Path) -> int:
    kernel = chosen_kernel(options)
    share = shutil.copytree(SOURCES, folder / "share")
    environment = dict(os.environ)
    machine = ["--with", f"make,linux-headers-{kernel.release}"] if options.compiler else []
    if not options.compiler:
        other = get_kernel("6.12" if options.kernel == "6.1" else "6.1")
        with progress("building bundles", quiet_seconds=5):
            with cache.locked(GUEST_BUILD):
                run(*build.make_for_programs(X86_64), cwd=TREE)
            os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
            _fill_share(kernel, other, folder)

    pytest = ["pytest-3", "-m", "compiler" if options.compiler else "bundles", *rest,
              "daemon/test_bundles.py", "daemon/test_embedded_c.py"]
    command = f"cd /opt/tests/guest && PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.join(pytest)}"
    return subprocess.run([TREE / "tests/vm", *kernel_arguments(options), "--timeout=1500",
                           "--no-debuginfo", f"--share={share}", *machine, command],
                          env=environment).returncode


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bundle-scenarios", description=__doc__,
                                     allow_abbrev=False)
    add_kernel_options(parser)
    parser.add_argument("--compiler", action="store_true",
                        help="instead, give the guest a compiler and use that")
    options, rest = parser.parse_known_args()
    cache.CACHE.mkdir(parents=True, exist_ok=True)
    try:
        # Beside the kernels, for the hard links.
        with tempfile.TemporaryDirectory(dir=cache.CACHE, prefix="bundles-") as folder:
            sys.exit(_run(options, rest, Path(folder)))
    except LabError as error:
        say(str(error))
        sys.exit(1)
