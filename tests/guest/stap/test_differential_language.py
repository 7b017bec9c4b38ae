# SPDX-License-Identifier: GPL-2.0-or-later
"""The language beside SystemTap's. tests/cli/test_language.py checks most of the kept answers."""

import json

import pytest

import differences
import systemtap
from language_cases import outputs, verdicts


def pytest_generate_tests(metafunc):
    """Making the scripts takes a while, so only a comparison does it."""
    if "module" in metafunc.fixturenames:
        is_comparison = (systemtap.SHARE / "verdicts.json").exists()
        modules = list(outputs.modules()) if is_comparison else [None]
        metafunc.parametrize("module", modules, ids=lambda module: module and module.name)


@pytest.mark.differential
def test_output(module):
    parameters = [word[2:] for word in module.args if word.startswith("-G")]
    theirs = module.run("staprun", systemtap.SHARE / f"{module.name}.ko", *parameters)
    if module.is_recorded:
        systemtap.record(f"language_{module.name}.txt", outputs.to_text(theirs))
    module.check(theirs, "tracectl", "attach")


@pytest.mark.differential
def test_verdicts():
    both = json.loads((systemtap.SHARE / "verdicts.json").read_text())
    found = {name: f"SystemTap has {theirs}, and we have {ours}"
             for name, (theirs, ours) in both.items() if theirs[0] != ours[0]}
    rows = {name: verdicts.row_that_allows(name, *both[name]) for name in found}
    systemtap.record("language_verdicts.txt", "".join(
        f"{theirs[0]}\t{rows.get(name, '')}\t{name}\n" for name, (theirs, _) in both.items()))
    differences.check(found, {name: row for name, row in rows.items() if row})
    assert set(rows.values()) == {rule[0] for rule in verdicts.RULES}


def test_memory_is_printed_as_systemtap_did():
    module, = (module for module in outputs.programs() if module.needs_kernel)
    module.check(outputs.from_text(systemtap.answer("language_memory.txt")), "tracectl", "attach")
