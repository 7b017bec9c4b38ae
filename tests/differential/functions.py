# SPDX-License-Identifier: GPL-2.0-or-later
"""SystemTap's modules for the calls of function_cases.py, and its list of names."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import cache, systemtap
from stages.examples import get_examples
from lab.host import TREE, LabError, run

sys.path += [str(TREE / "tests/guest"), str(TREE / "tests/guest/comparison")]

import function_calls  # noqa: E402
import function_cases  # noqa: E402
from systemtap import ANNOUNCE  # noqa: E402

RECORDED = TREE / "tests/guest/comparison/systemtap_answers/function_names.txt"
# nfsderror() needs a constant that Linux no longer has.
OPTIONS = ("-g", "-w", "-DMAXACTION=100000", "-DSTP_NO_OVERLOAD", "-DNFSERR_EAGAIN=11")
# Part of the language, although they look like macros.
OPERATORS = {"avg", "cast", "const", "count", "define", "defined", "entry", "hist_linear",
             "hist_log", "kderef", "kregister", "max", "min", "perf", "probewrite", "sum",
             "uderef", "uregister", "var", "variance"}


def _verdict(*arguments: str) -> str:
    verdict = subprocess.run([*systemtap.command(TREE), "-v", *arguments],
                             stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                             errors="replace").stderr
    if "Pass 1: parsed" not in verdict:
        raise LabError(f"SystemTap did not run:\n{verdict}")
    return verdict


def _functions() -> list[str]:
    """As "function NAME:TYPE(TYPE,...)". A type that the listing does not give is "unknown"."""
    def fill(folder: Path) -> None:
        (folder / "list").write_text(run(*systemtap.command(TREE), "-v", "--dump-functions"))

    listing = cache.entry("systemtap/functions", "asking SystemTap for its functions", fill)
    return [f"function {head}({','.join(re.findall(':([a-z]+)', parameters))})" for head, parameters
            in re.findall(r"(?m)^(\w+:\w+) \((.*?)\)", (listing / "list").read_text())]


def _candidates(pattern: str) -> set[str]:
    """SystemTap lists neither macros nor globals: those of its examples and ours are tried."""
    paths = [*get_examples().rglob("*.stp"), *(TREE / "docs/tapset").iterdir(), RECORDED]
    return {name for path in paths
            for name in re.findall(pattern, path.read_text(errors="replace"))}


def _macros() -> list[str]:
    """As "macro @NAME/PARAMETERS". Each file of a library is parsed, whatever the others hold."""
    names = _candidates(r"@([A-Za-z_]\w*)") - OPERATORS
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            Path(folder, f"{name}.stp").write_text(f"probe never {{ x = @{name}; }}\n")
        verdict = _verdict("-p1", "-I", folder, "-e", "probe begin {}")
    counts = dict(re.findall(r"macro '@(\w+)' taking (\d+)", verdict))
    return [f"macro @{name}" + (f"/{counts[name]}" if name in counts else "")
            for name in names - set(re.findall(r"unknown operator @(\w+)", verdict))]


def _globals() -> list[str]:
    """A name that is no global is a local that is never assigned. An array is an error."""
    names = _candidates(r"(?<![\w@$])(?:[A-Z][A-Z0-9]+_\w+|[A-Z][a-z]+[A-Z]\w+|cve_\w+_[ps]\b)|"
                        r"(?<=\nglobal )\w+(?=\n)")
    arrays: set[str] = set()
    while True:
        uses = "".join(f"println({name});" for name in sorted(names - arrays))
        verdict = _verdict("-p2", "-e", f"probe begin {{ {uses} }}")
        found = set(re.findall(r"arity.*identifier '(\w+)'", verdict)) & names
        if found <= arrays:
            break
        arrays |= found
    return [f"global {name}" for name in
            names - set(re.findall(r"never-assigned local variable '(\w+)'", verdict))]


def names() -> str:
    return "".join(f"{line}\n" for line in sorted({*_functions(), *_macros(), *_globals()}))


def prepare(share: Path) -> None:
    run("make", "-C", TREE, "build/fixtures/requests")
    shutil.copy(TREE / "build/fixtures/requests", share)
    scripts = {name: function_calls.script(calls, f"{systemtap.SHARE}/requests")
               for name, calls in function_cases.GROUPS.items()}
    for name, text in {**scripts, "files": function_cases.FILES_SCRIPT}.items():
        (share / f"{name}.stp").write_text(text + ANNOUNCE)
        systemtap.compile_script(share / f"{name}.stp", *OPTIONS)
    (share / RECORDED.name).write_text(names())
