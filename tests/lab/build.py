# SPDX-License-Identifier: GPL-2.0-or-later
"""Build the module for each of the lab's stock kernels, and show only what went wrong."""

import argparse
import subprocess
from pathlib import Path

from . import foreign
from .architecture import ARCHITECTURES, Architecture
from .debian import OLD_SUITE, SUITE
from .host import JOBS, TREE, LabError, say, tool_environment
from .kernel import Kernel
from .kernels import ON_ARM64
from .stock_kernel import STOCK, get_stock_headers

TARGETS = (*STOCK, *(f"{name}-arm64" for name in ON_ARM64))


def guest_folder(architecture: Architecture, suite: str = SUITE) -> Path:
    return Path(architecture.qualify("build/guest" if suite == SUITE else f"build/guest-{suite}"))


def fixture_folder(architecture: Architecture) -> Path:
    return Path(architecture.qualify("build/fixtures"))


def _make(architecture: Architecture) -> list[str]:
    cross = [f"CROSS_COMPILE={architecture.triplet}-"] if architecture.is_foreign else []
    return ["make", JOBS, *cross]


def make_for_programs(architecture: Architecture, suite: str = SUITE) -> list[str]:
    """A make command that lacks only its targets."""
    make = _make(architecture)
    if architecture.is_foreign:
        make.append(f"SYSROOT={foreign.get_sysroot(architecture)}")
    if suite != SUITE:
        make = [*foreign.builder_prefix(suite), *make, "CC=gcc"]
    if suite == OLD_SUITE:
        make.append(f"ZYDIS={foreign.get_zydis_source()}")
    return [*make, f"OUT={guest_folder(architecture, suite)}", "PREFIX=/usr",
            f"FIXTURE_DIR={fixture_folder(architecture)}"]


def make_for_modules(kernel: Kernel) -> list[str]:
    """The same for kernel modules."""
    prefix = [] if kernel.suite == SUITE else foreign.compiler_prefix(kernel.suite)
    return [*prefix, *_make(kernel.architecture), f"KDIR={kernel.headers}", "PRECOMPILE=1",
            f"MODULEDIR=/usr/lib/modules/{kernel.release}/extra"]


def _build(target: str, goals: list[str]) -> bool:
    name, _, architecture = target.partition("-")
    kernel = get_stock_headers(name, ARCHITECTURES[architecture or "x86_64"])
    command = [*make_for_modules(kernel), "--silent", "--keep-going", *goals]
    built = not subprocess.run(command, cwd=TREE, env=tool_environment()).returncode
    print(f"{'ok' if built else 'not ok'} module for {kernel.release}", flush=True)
    return built


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/modules", description=__doc__)
    parser.add_argument("--kernel", action="append", choices=TARGETS, help="only for this one")
    parser.add_argument("goals", nargs="*", metavar="ARGUMENT", default=["module"],
                        help="for make, instead of the target `module`")
    options = parser.parse_args()
    targets = options.kernel or TARGETS
    print(f"1..{len(targets)}", flush=True)
    try:
        return 0 if all([_build(target, options.goals) for target in targets]) else 1
    except LabError as error:
        say(str(error))
        return 1
