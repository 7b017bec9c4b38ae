# SPDX-License-Identifier: GPL-2.0-or-later
"""The library against the names that `tests/compare functions --record` had SystemTap list."""

import re
import subprocess

import pytest
from lab.host import TREE
from stages.omitted import is_omitted
from translator.reference.generate import Library

LISTED = (TREE / "tests/guest/comparison/systemtap_answers/function_names.txt").read_text()
LIBRARY = Library(TREE / "translator/tapset")
FUNCTIONS = [(name, result, re.findall(r"\w+", parameters)) for name, result, parameters
             in re.findall(r"(?m)^function (\w+):(\w+)\((.*)\)$", LISTED)]
KEPT = [(name, result, parameters) for name, result, parameters in FUNCTIONS
        if not is_omitted("function", name)
        and not is_omitted("function", f"{name}/{len(parameters)}")]


def own(kind):
    return [each for path, found in LIBRARY.files.items() for each in found if each.kind == kind
            and (kind != "@define" or path.suffix == ".stpm")]


def test_each_function_is_there_with_its_types():
    listing = subprocess.run([TREE / "build/tracectl", "attach", "-vv", "--dump-functions"],
                             capture_output=True, text=True, check=True).stdout
    ours = {(name, len(types := re.findall(r":(\w+)", parameters))): [result, *types]
            for name, result, parameters in re.findall(r"(?m)^(\w+):?(\w*) \((.*)\)$", listing)}

    def is_there(name, result, parameters):
        types = ours.get((name, len(parameters)))
        return types and all(wanted in ("unknown", found)
                             for wanted, found in zip([result, *parameters], types))

    assert len(KEPT) > 700 and not [each for each in KEPT if not is_there(*each)]


def test_each_macro_is_there_with_its_parameters():
    ours = {f"@{each.names[0]}/{len(re.findall('[(,]', each.signatures[0]))}".removesuffix("/0")
            for each in own("@define")}
    listed = re.findall(r"(?m)^macro (.*)$", LISTED)
    assert len(listed) > 60 and not [
        name for name in listed
        if name not in ours and not is_omitted("macro", name.partition("/")[0])]


def test_each_global_is_there():
    ours = {name for each in own("global") for name in each.names}
    listed = re.findall(r"(?m)^global (.*)$", LISTED)
    assert len(listed) > 40 and not [
        name for name in listed if name not in ours and not is_omitted("global", name)]


@pytest.fixture
def called(monkeypatch):
    monkeypatch.syspath_prepend(TREE / "tests/guest/comparison")
    from function_calls import PRELUDE
    from function_cases import CALLS, FILES_SCRIPT, TESTED_APART
    texts = " ".join(call.text for call in CALLS) + PRELUDE + FILES_SCRIPT
    return {*re.findall(r"(\w+)\(", texts), *TESTED_APART}


def test_the_comparison_calls_each_public_function(called):
    assert not {name for name, _, _ in KEPT if not name.startswith("_")} - called
