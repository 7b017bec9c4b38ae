# SPDX-License-Identifier: GPL-2.0-or-later
"""mk/check-layers, on small trees that break its rules one at a time."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "mk/check-layers"
SOUND = {
    "mk/layers": "uses\n\tbase\nuses base # a comment\n\ttop/low\n\ttop/high\nuses base\n\tside\n",
    "base/a.h": "int a(void);\n",
    "top/low/b.c": '#include "base/a.h"\n',
    "top/low/x86/b.c": '#include "top/low/b.h"\n',
    "top/high/c.c": '#include "top/low/x86/b.h"\nint c(void)\n{\n}\n',
    "side/d.c": '#include "base/a.h"\n',
}


def check(tree, changes):
    for name, text in {**SOUND, **changes}.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    done = subprocess.run([CHECK, tree], capture_output=True, text=True)
    return done.returncode, done.stderr


def test_a_sound_tree_passes(tmp_path):
    assert check(tmp_path, {}) == (0, "")


@pytest.mark.parametrize("changes, fault", [
    ({"top/low/b.c": '\n#include "top/high/c.h"\n'}, "top/low/b.c:2: top/low may not use top/high"),
    ({"side/d.c": '#include "top/low/b.h"\n'}, "side/d.c:1: side may not use top/low/b.h"),
    ({"top/low/b.h": "int c(void);\n"}, "top/low/b.h:1: c() is defined in top/high"),
    ({"top/new/e.c": ""}, "top/new is not listed"),
    ({"mk/layers": SOUND["mk/layers"] + "\tgone\n"}, "gone has no C files"),
    ({f"side/{number}.c": "" for number in range(21)}, "side: 22 sources"),
])
def test_a_fault_is_named(tmp_path, changes, fault):
    status, text = check(tmp_path, changes)
    assert status == 1 and fault in text and text.count("\n") == 1
