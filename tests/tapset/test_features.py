# SPDX-License-Identifier: GPL-2.0-or-later
"""Distributions backport changes, so nothing that is shipped may go by a kernel's version."""

import re

from built_kernel import SOURCES


def test_no_script_tests_the_version():
    assert len(SOURCES) > 80
    assert not [path.name for path in SOURCES if re.search(r"\bkernel_vr?\b", path.read_text())]
