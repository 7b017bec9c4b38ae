# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that are generated and committed."""

from lab.host import TREE
from translator.reference import generate as reference
from translator.syscalls import decoders
from translator.syscalls import generate as syscalls

TAPSET = TREE / "translator/tapset"


def test_system_call_aliases_are_current():
    is_current = (TAPSET / "kernel/syscall.stp").read_text() == syscalls.aliases_file()
    assert is_current, "run `make syscall-tapset`"


def test_system_call_functions_are_current():
    committed = (TREE / "translator/probes/kinds/syscall_variants.def").read_text()
    is_current = committed == syscalls.variants_file()
    assert is_current, "run `make syscall-tapset`"


def test_system_call_flags_are_current():
    is_current = (TAPSET / "kernel/syscall_flags.stp").read_text() == decoders.decoders_file()
    assert is_current, "run `make syscall-tapset`"


def test_reference_pages_are_current():
    committed = {path.name: path.read_text() for path in (TREE / "docs/tapset").iterdir()}
    stale = {name for name, _ in committed.items() ^ reference.pages(TAPSET).items()}
    assert not stale, "run `make tapset-reference`"


def test_functions_and_aliases_are_described():
    library = reference.Library(TAPSET)
    assert not [entry.definitions[0].names[0] for path in library.files
                if path.name != "syscall.stp" for entry in library.entries(path)
                if not entry.comment and entry.definitions[0].kind in ("function", "probe")]


def test_a_page_follows_the_comments(tmp_path):
    (tmp_path / "pets.stp").write_text("""\
// SPDX-License-Identifier: GPL-2.0-or-later
// Animals. They are tame.

@define __legs(n) %(
\tlegs = @n
%)

probe __pet = begin { name = "x = y" }

/** A dog | barks. */
probe pet.dog = __pet { @__legs(4) }

probe pet.dog.return = end { tired = 1 }

/**
 * Two
 * lines.
 */
function feed:long(grams:long) { return 0 }
function water() {}

private function hidden() {}
""")
    pages = reference.pages(tmp_path)
    assert "| [pets](pets.md) | Animals. |" in pages["README.md"]
    assert [line for line in pages["pets.md"].splitlines() if line.startswith("| `")] == [
        "| `pet.dog` | A dog \\| barks. | `legs`, `name` |", "| `pet.dog.return` |  | `tired` |",
        "| `feed:long(grams:long)`<br>`water()` | Two lines. |"]
