# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of this folder share.

Nothing is installed on the host: packages go into a guest, or into a chroot that cannot load
modules.
"""

import shutil

import pytest
from shipping import TREE, WORK, get_kernel, run


@pytest.fixture(scope="session")
def kernel():
    return get_kernel("6.1", debuginfo=False)


@pytest.fixture(scope="session")
def work():
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    return WORK


@pytest.fixture(scope="session")
def clone(work):
    """Of the last commit."""
    run("git", "clone", TREE.as_uri(), work / "clone")
    return work / "clone"


@pytest.fixture(scope="session")
def certificate(work):
    """Its private key is key.pem, beside it. They are made as docs/install.md says."""
    run("openssl", "req", "-x509", "-newkey", "rsa:3072", "-nodes", "-subj", "/CN=test key",
        "-addext", "extendedKeyUsage=codeSigning", "-keyout", work / "key.pem",
        "-outform", "DER", "-out", work / "certificate.der")
    return work / "certificate.der"
