# SPDX-License-Identifier: GPL-2.0-or-later
"""The library against SystemTap's tapset reference."""

import gzip
import re

import pytest
from built_kernel import translate
from stages.examples import get_documentation
from lab.host import TREE
from lab.kernels import get_kernel
from stages.omitted import is_omitted
from translator.reference.generate import Library

pytestmark = pytest.mark.full

LIBRARY = Library(TREE / "translator/tapset")


def stap(*arguments):
    kernel = get_kernel("6.1")
    done = translate(kernel.folder, kernel.release, *arguments)
    assert not done.returncode, done.stderr
    return done.stdout


def manual_pages(kind):
    pages = {path.name.split("::")[1].removesuffix(".3stap.gz"): path
             for path in (get_documentation() / "usr/share/man/man3").glob(f"{kind}::*")}
    return {name: re.sub(r"\\f.|\\&", "", gzip.decompress(path.read_bytes()).decode())
            for name, path in pages.items() if not is_omitted(kind, name)}


def own(kind):
    return [each for found in LIBRARY.files.values() for each in found
            if each.kind == kind and each.names and not each.names[0].startswith("_")]


def test_every_function_of_the_reference_is_there():
    def arities(text):
        return {(name, len(parameters.split(",")) if parameters else 0) for name, parameters
                in re.findall(r"(?m)^ *(?:\d\) )?(\w+)(?::\w+)? ?\((.*)\)$", text)}

    listed = {pair for name, text in manual_pages("function").items() for pair in arities(text)
              if pair[0] == name}
    ours = arities(stap("--dump-functions"))
    assert len(listed) > 400
    assert listed - ours == {(name, arity) for name, arity in listed
                             if is_omitted("function", f"{name}/{arity}")}
    assert not [name for name, arity in ours
                if is_omitted("function", name) or is_omitted("function", f"{name}/{arity}")]


def test_every_macro_of_the_reference_is_there():
    assert set(manual_pages("macro")) <= {each.names[0] for each in own("@define")}


def test_every_probe_of_the_reference_is_there_with_its_variables():
    listed = {name: set(re.findall(r"\.PP\n(\w+)\n\.RS", text)) - {"None"}
              for name, text in manual_pages("probe").items()}
    lines = stap("-L", ",".join(f"{name}?" for name in listed)).splitlines()
    ours = {line.split()[0]: set(re.findall(r" (\w+):", line)) for line in lines}
    assert len(listed) > 250 and not set(listed) - set(ours)
    # A listing leaves out the names that start with an underscore.
    for name in ours:
        ours[name] |= {each for each in LIBRARY.variables(name) if each.startswith("_")}
    assert not {name: lacking for name in listed if (lacking := listed[name] - ours[name])}
