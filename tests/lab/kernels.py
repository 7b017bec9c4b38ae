# SPDX-License-Identifier: GPL-2.0-or-later
"""Choosing a guest's kernel."""

import argparse
from pathlib import Path

from .architecture import ARCHITECTURES, X86_64, Architecture
from .compiled_kernel import SOURCES, get_built_tree, get_compiled
from .host import LabError
from .kernel import Kernel
from .stock_kernel import STOCK, get_stock

ON_ARM64 = ("6.1", "13", "newest")


def get_kernel(name: str, architecture: Architecture = X86_64, debuginfo: bool = True) -> Kernel:
    """Return the kernel of that name, fetching or building it on first use."""
    if architecture.is_foreign and name not in ON_ARM64:
        raise LabError(f"the kernels for {architecture.name} are {', '.join(ON_ARM64)}")
    return get_compiled(name) if name in SOURCES else get_stock(name, architecture, debuginfo)


def add_kernel_options(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--kernel", choices=(*STOCK, *SOURCES), default="6.1",
                        help="docs/testing.md describes them (default: %(default)s)")
    choice.add_argument("--kernel-dir", type=Path, metavar="DIR",
                        help="the kernel that has been built in DIR")
    parser.add_argument("--arch", choices=ARCHITECTURES, default=X86_64.name)


def chosen_kernel(options: argparse.Namespace, debuginfo: bool = True) -> Kernel:
    architecture = ARCHITECTURES[options.arch]
    if options.kernel_dir:
        return get_built_tree(options.kernel_dir, architecture)
    return get_kernel(options.kernel, architecture, debuginfo)


def kernel_arguments(options: argparse.Namespace) -> list[str]:
    """The same choice, for another command."""
    kernel = (f"--kernel-dir={options.kernel_dir}" if options.kernel_dir
              else f"--kernel={options.kernel}")
    return [kernel, f"--arch={options.arch}"]
