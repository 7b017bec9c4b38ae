# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the test suite, or some of its stages, and end with the line "N passed, N failed"."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from .host import JOBS, TREE, tool_environment
from .tally import Tally, count_as_one, count_pytest, count_tap

LINTERS = ("format", "tidy", "shell", "python", "module")
FULL_ONLY = ("slow", "stress", "servers", "monitoring", "boots", "packages", "debug", "6.12",
             "arm64", "newest", "cfi", "long-fuzz", "examples", "compiler")
HOST_PYTEST = ("/usr/bin/python3", "-B", "-m", "pytest")
SETTINGS = {"CMOCKA_MESSAGE_OUTPUT": "TAP", "UBSAN_OPTIONS": "print_stacktrace=1"}


@dataclass(frozen=True)
class Step:
    command: list[str]
    count: Callable[[str], Tally]


def _make(*targets: str) -> Step:
    return Step(["make", "--silent", "--keep-going", JOBS, *targets], count_as_one)


def _smoke(guest: str) -> Step:
    return Step(["tests/scenarios", guest, "-m", "smoke"], count_pytest)


def _scenarios(kernel: str, architecture: str = "x86_64") -> list[Step]:
    command = ["tests/scenarios", f"--kernel={kernel}", f"--arch={architecture}"]
    return [Step(command, count_pytest), Step([*command, "--no-debuginfo"], count_pytest)]


def _stages() -> dict[str, list[Step]]:
    unit_tests = sorted((TREE / "tests/unit").glob("test_*.c"))
    return {
        "lint": [_make(f"lint-{name}") for name in LINTERS],
        "unit": [Step(["timeout", "--verbose", "300", f"build/asan/tests/{source.stem}"], count_tap)
                 for source in unit_tests],
        "scripts": [Step(["tests/scripts/run", "build/asan/tracectl"], count_tap)],
        "cli": [Step(["/usr/bin/python3", "-B", "-m", "pytest", "tests/cli"], count_pytest)],
        "tapset": [Step([*HOST_PYTEST, "tests/tapset"], count_pytest)],
        "property": [Step(["tests/property/run", "build/asan/tracectl", "attach", "--runtime=user"],
                          count_tap)],
        "fuzz": [Step(["tests/fuzz/run"], count_tap)],
        "guest": _scenarios("6.1"),
        "kbuild": [Step(["/usr/bin/python3", "-B", "-m", "pytest", "-v", "-p", "no:cacheprovider",
                         "tests/kbuild"], count_pytest)],
        "ports": [_smoke("--kernel=6.12"), _smoke("--arch=arm64")],
        "6.12": _scenarios("6.12"),
        "arm64": _scenarios("6.1", "arm64"),
        "newest": [_smoke("--kernel=newest")],
        "bundles": [Step(["tests/bundle-scenarios"], count_pytest)],
        "compiler": [Step(["tests/bundle-scenarios", "--compiler"], count_pytest),
                     Step(["/usr/bin/python3", "-B", "-m", "pytest", "-v", "-p", "no:cacheprovider",
                           "tests/sysroots"], count_pytest)],
        "slow": [Step(["tests/scenarios", "-m", "full"], count_pytest)],
        "stress": [Step(["tests/scenarios", "--stress=1200"], count_pytest)],
        "servers": [Step(["tests/scenarios", "--servers"], count_pytest)],
        "monitoring": [Step(["tests/scenarios", "--monitoring"], count_pytest)],
        "boots": [Step(["/usr/bin/python3", "-B", "-m", "pytest", "-v", "-p", "no:cacheprovider",
                        "tests/boots"], count_pytest)],
        "packages": [Step(["/usr/bin/python3", "-B", "-m", "pytest", "-v", "-p", "no:cacheprovider",
                           "tests/packages"], count_pytest)],
        "debug": [*_scenarios("debug"),
                  Step(["tests/scenarios", "--kernel=debug", "--stress=300"], count_pytest)],
        "long-fuzz": [Step(["tests/fuzz/run", "--seconds=600"], count_tap)],
        "examples": [Step(["tests/examples-check", "build/asan/tracectl"], count_tap),
                     Step([*HOST_PYTEST, "-m", "full", "tests/tapset"], count_pytest),
                     Step(["tests/examples-run"], count_tap)],
        "cfi": [Step(["tests/cfi-check"], count_tap)],
    }


def _run_showing_output(command: list[str]) -> tuple[int, str]:
    """Return the exit status and stdout; stderr goes straight to ours."""
    try:
        process = subprocess.Popen(command, cwd=TREE, env=tool_environment() | SETTINGS,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                   text=True, errors="replace")
    except OSError as error:
        print(error, file=sys.stderr)
        return 127, ""
    lines = []
    with process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    return process.returncode, "".join(lines)


def _run_step(step: Step) -> Tally:
    name = " ".join(step.command)
    print(f"=== {name}", flush=True)
    status, output = _run_showing_output(step.command)
    tally = step.count(output)
    if status and step.count is count_as_one:
        tally.passed = 0
    if not tally.failures and (status or not tally.passed):
        tally.failures.append(f"exit status {status}" if status else "ran no test")
    return Tally(tally.passed, [f"{name}: {failure}" for failure in tally.failures])


def main() -> int:
    stages = _stages()
    parser = argparse.ArgumentParser(prog="tests/run", description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE",
                        help=f"any of: {', '.join(stages)} (default: all but "
                             f"{', '.join(FULL_ONLY)})")
    parser.add_argument("--full", action="store_true", help="run every stage")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(stages):
        parser.error(f"no such stage: {', '.join(unknown)}")
    chosen = options.stages or [name for name in stages if options.full or name not in FULL_ONLY]

    start = time.monotonic()
    total = _run_step(_make("all", "asan", "fixtures"))
    # After a failed build, the other steps would test stale programs.
    if not total.failures:
        for step in (step for name in chosen for step in stages[name]):
            tally = _run_step(step)
            total.passed += tally.passed
            total.failures += tally.failures

    print(f"=== finished in {time.monotonic() - start:.0f} s")
    for failure in total.failures:
        print(f"FAILED {failure}")
    print(f"{total.passed} passed, {len(total.failures)} failed")
    return 1 if total.failures else 0
