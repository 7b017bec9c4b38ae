# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the example scripts of Debian's systemtap-doc against workloads in guests. Prints TAP."""

import argparse
import json
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lab import cache
from lab.debian import Archive
from lab.host import JOBS, TREE, run
from lab.kernels import get_kernel

FOLDER = TREE / "tests/examples"
BAR = 130  # of those whose output is checked
# Guests have no compiler, so those with embedded C are built into bundles, with these arguments.
COMPILED: dict[str, list[str]] = {
    "io/iostat-scsi": ["1"], "io/ttyspy": ["--skip-badvars"], "process/pfiles": [],
    "process/plimit": ["1"], "process/psig": ["-DMAXACTION=10000"],
}
# These count against the bar. Any other that fails, fails the stage.
KNOWN_FAILURES = {
    "process/pfiles": "its embedded C calls functions that Linux 6.1 no longer has",
    "stapgames/pingpong": "it looks for its terminal in a begin probe, which is not the client's",
}


@dataclass(frozen=True)
class Result:
    name: str
    problem: str
    unchecked: str = ""  # why its output is not looked at


def get_documentation() -> Path:
    """Where systemtap-doc is unpacked."""
    return cache.entry("examples", "fetching SystemTap's examples",
                       lambda folder: Archive().unpack(["systemtap-doc"], folder))


def get_examples() -> Path:
    return get_documentation() / "usr/share/systemtap/examples"


def _choose(words: list[str]) -> list[str]:
    lines = (FOLDER / "examples.txt").read_text().splitlines()
    names = [line for line in lines if line and not line.startswith("#")]
    for word in words:
        if not any(word in (name, *name.split("/")) for name in names):
            raise ValueError(f"no example or folder is called {word}")
    return [name for name in names if not words or {name, *name.split("/")} & set(words)]


def _compile(script: Path, arguments: list[str]) -> str:
    """Put a bundle beside the script. Returns what went wrong, or ""."""
    kernel = get_kernel("6.1")
    run("make", JOBS, "build/tracectl", cwd=TREE)
    done = subprocess.run([TREE / "build/tracectl", "build", "--sysroot", kernel.folder,
                           "-r", kernel.release, "-g", "-o", script.with_suffix(".bundle"), script,
                           *arguments], capture_output=True, text=True)
    return f"it could not be built\n{done.stderr[-3000:]}" if done.returncode else ""


def _run_in_guest(names: list[str], share: str) -> Iterator[Result]:
    left = dict.fromkeys(names)
    command = [str(TREE / "tests/vm"), "--timeout=3600", f"--share={share}",
               shlex.join(["python3", "/share/run_examples.py", *names])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as guest:
        for line in guest.stdout or ():
            result = Result(**json.loads(line))
            del left[result.name]
            yield result
    for name in left:
        yield Result(name, "the guest did not get to it, or cases.py lacks it")
    if guest.returncode:
        yield Result("the guest", f"it ended with status {guest.returncode}")


def _results(names: list[str]) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as share:
        examples = Path(share, "examples")
        shutil.copytree(FOLDER, share, dirs_exist_ok=True)
        shutil.copytree(get_examples(), examples, ignore_dangling_symlinks=True)
        unbuilt = {name: problem for name in names if name in COMPILED
                   and (problem := _compile(examples / f"{name}.stp", COMPILED[name]))}
        yield from (Result(name, problem) for name, problem in unbuilt.items())
        if runnable := [name for name in names if name not in unbuilt]:
            yield from _run_in_guest(runnable, share)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/examples-run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help="such as io/iotop, iotop or io (default: all, against the bar)")
    words = parser.parse_args().names
    try:
        names = _choose(words)
    except ValueError as error:
        parser.error(str(error))

    verdicts, ran, checked = [], 0, 0
    for result in _results(names):
        if result.problem and result.name in KNOWN_FAILURES:
            print(f"# {result.name} does not run: {KNOWN_FAILURES[result.name]}", flush=True)
            continue
        verdicts.append(not result.problem)
        ran += not result.problem
        checked += not result.problem and not result.unchecked
        if result.unchecked:
            print(f"# {result.name} is only armed and stopped: {result.unchecked}")
        print(f"{'not ok' if result.problem else 'ok'} {len(verdicts)} - {result.name}",
              *(f"\n#   {line}" for line in result.problem.splitlines()), flush=True)
    summary = (f"{checked} of {len(names)} examples print what they should, "
               f"{ran - checked} more are only armed and stopped")
    if words:
        print(f"# {summary}")
    else:
        verdicts.append(checked >= BAR)
        print(f"{'ok' if verdicts[-1] else 'not ok'} {len(verdicts)} - {summary}; the bar is {BAR}")
    print(f"1..{len(verdicts)}")
    return 0 if all(verdicts) else 1
