# SPDX-License-Identifier: GPL-2.0-or-later
"""A test that takes `kernel` runs for each packaged kernel, or for those that are named."""

from pathlib import Path

import pytest
from built_kernel import BuiltKernel
from lab.architecture import ARM64, X86_64
from lab.compiled_kernel import get_built_tree
from lab.kernels import get_kernel

PACKAGED = {f"{name}-{architecture.name}": (name, architecture)
            for architecture, names in ((X86_64, ("5.10", "6.1", "rt", "6.12", "newest")),
                                        (ARM64, ("6.1", "13", "newest"))) for name in names}


def pytest_addoption(parser):
    parser.addoption("--kernel-dir", action="append", default=[], metavar="DIR",
                     help="test against the x86-64 kernel that has been built in DIR")


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        metafunc.parametrize("kernel", metafunc.config.getoption("kernel_dir") or list(PACKAGED),
                             indirect=True, scope="session")


@pytest.fixture(scope="session")
def kernel(request):
    if request.param in PACKAGED:
        return BuiltKernel(get_kernel(*PACKAGED[request.param]))
    return BuiltKernel(get_built_tree(Path(request.param), X86_64))
