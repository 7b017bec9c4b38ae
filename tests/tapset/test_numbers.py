# SPDX-License-Identifier: GPL-2.0-or-later
"""The numbers that the library shares with the runtime's headers."""

import re

from lab.host import TREE


def test_the_library_knows_every_kind_of_site():
    header = (TREE / "runtime/abi/site.h").read_text()
    kinds = re.findall(r"^\tTC_SITE_(\w+),", header, re.MULTILINE)
    macros = re.findall(r"^@define __site_(\w+) %\( (\d+) %\)",
                        (TREE / "translator/tapset/runtime.stpm").read_text(), re.MULTILINE)
    assert macros == [(kind.lower(), str(number)) for number, kind in enumerate(kinds)]
