# SPDX-License-Identifier: GPL-2.0-or-later
"""The library against SystemTap's tapset reference, and against each kernel of the lab."""

import gzip
import re
import subprocess

import pytest
from lab.architecture import ARM64, X86_64
from stages.examples import get_documentation
from lab.host import TREE
from lab.kernels import get_kernel
from stages.omitted import is_omitted
from translator.reference.generate import Library

pytestmark = pytest.mark.full

LIBRARY = Library(TREE / "translator/tapset")
KERNELS = [("6.1", X86_64), ("6.12", X86_64), ("6.1", ARM64)]


def label(kernel):
    return f"{kernel[0]}-{kernel[1].name}"


def stap(kernel, *arguments, script=""):
    folder = get_kernel(*kernel).folder
    done = subprocess.run([TREE / "build/tracectl", "attach", "--sysroot", folder, "-r",
                           get_kernel(*kernel).release, "-g", "-w", *arguments],
                          input=script, capture_output=True, text=True)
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
    ours = arities(stap(KERNELS[0], "--dump-functions"))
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
    lines = stap(KERNELS[0], "-L", ",".join(f"{name}?" for name in listed)).splitlines()
    ours = {line.split()[0]: set(re.findall(r" (\w+):", line)) for line in lines}
    assert len(listed) > 250 and not set(listed) - set(ours)
    # A listing leaves out the names that start with an underscore.
    for name in ours:
        ours[name] |= {each for each in LIBRARY.variables(name) if each.startswith("_")}
    assert not {name: lacking for name in listed if (lacking := listed[name] - ours[name])}


@pytest.mark.parametrize("kernel", KERNELS, ids=label)
def test_every_alias_translates_with_all_its_variables(kernel):
    """A variable is looked at only if a script names it."""
    names = {each.names[0] for each in own("probe")}
    script = "".join(f"probe {name} {'?' if name.startswith('syscall.') else ''} {{ "
                     + "".join(f"if (0) {variable}; " for variable in LIBRARY.variables(name))
                     + "}\n" for name in sorted(names))
    assert len(names) > 1000 and stap(kernel, "-u", "-p4", "-", script=script)


@pytest.mark.parametrize("kernel", KERNELS, ids=label)
def test_every_function_translates(kernel):
    heads = [re.sub(r"^(\w+):\w+", r"\1", each.signatures[0]) for each in own("function")]
    calls = [re.sub(r"\w+:string", '""', re.sub(r"\w+:long", "1", head)) for head in heads]
    script = "".join(f'probe kernel.function("vfs_read") {{ {call} }}\n' for call in calls)
    assert len(calls) > 400 and stap(kernel, "-u", "-p4", "-", script=script)
