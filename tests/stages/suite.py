# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the test suite, or some of its stages, and end with the line "N passed, N failed"."""

import argparse
import contextlib
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

from lab.build import TARGETS
from lab.host import JOBS, TREE, tool_environment
from .compare import COMPARISONS
from .tally import Tally, count_as_one, count_pytest, count_tap

LINTERS = ("layers", "format", "tidy", "shell", "python", "module")
# Each stands for the kernels of other distributions.
OTHER_KERNELS = {"frame-pointer": ("--kernel=frame-pointer",), "5.10": ("--kernel=5.10",),
                 "rt": ("--kernel=rt",), "newest": ("--kernel=newest",),
                 "13-arm64": ("--kernel=13", "--arch=arm64"),
                 "newest-arm64": ("--kernel=newest", "--arch=arm64")}
FULL_ONLY = ("slow", "stress", "servers", "monitoring", "boots", "packages", "debug", "6.12",
             "arm64", *OTHER_KERNELS, "cfi", "long-fuzz", "examples", "compiler", "many-cpus",
             "possible-cpus", "latency", "sweep", "generated", "differential")
# These boot no guest, so they run beside the regular stages that do.
ON_HOST = ("lint", "unit", "scripts", "cli", "tapset", "property", "fuzz", "kbuild")
PORTS = ("--kernel=6.12", "--arch=arm64")
# The regular stages build the module for these anyway.
BOOTED = ("6.1", "6.12", "6.1-arm64")
SETTINGS = {"CMOCKA_MESSAGE_OUTPUT": "TAP", "UBSAN_OPTIONS": "print_stacktrace=1"}


@dataclass(frozen=True)
class Step:
    command: list[str]
    count: Callable[[str], Tally]


def _make(*targets: str) -> Step:
    return Step(["make", "--silent", "--keep-going", JOBS, *targets], count_as_one)


def _pytest(*arguments: str) -> Step:
    return Step(["/usr/bin/python3", "-B", "-m", "pytest", "-v", "-p", "no:cacheprovider",
                 *arguments], count_pytest)


def _scenarios(guest: str, *arguments: str) -> Step:
    return Step(["tests/scenarios", guest, *arguments], count_pytest)


def _bundles(guest: str) -> Step:
    return Step(["tests/bundle-scenarios", guest], count_pytest)


def _smoke(guest: str) -> Step:
    return _scenarios(guest, "--no-debuginfo", "-m", "smoke")


def _regular(*guest: str) -> list[Step]:
    return [_scenarios(*guest), _scenarios(*guest, "--no-debuginfo")]


def _sweep(*guest: str) -> Step:
    return _scenarios(*guest, "--no-debuginfo", "--timeout=5400", "-m", "sweep")


def _compile_module(target: str) -> Step:
    """Without debug info, which is quicker, and so without the BTF that is made from it."""
    flags = "KCFLAGS='-Werror -g0' CONFIG_DEBUG_INFO_BTF_MODULES="
    return Step(["tests/modules", f"--kernel={target}", "module", "MODULE_OUT=build/compiled-only",
                 f"KBUILD_FLAGS={flags}"], count_tap)


def _all_scenarios(guest: str) -> list[Step]:
    return [*_regular(guest), _bundles(guest), _scenarios(guest, "-m", "full")]


def _stages() -> dict[str, list[Step]]:
    unit_tests = [f"build/asan/tests/{source.parent.name}/{source.stem}"
                  for source in sorted(TREE.glob("tests/unit/*/test_*.c"))]
    return {
        "lint": [*(_make(f"lint-{name}") for name in LINTERS), _pytest("tests/lint")],
        "unit": [Step(["timeout", "--verbose", "300", test], count_tap) for test in unit_tests],
        "scripts": [Step(["tests/scripts/run", "build/asan/tracectl"], count_tap)],
        "cli": [_pytest("tests/cli")],
        "tapset": [_pytest("tests/tapset")],
        "property": [Step(["tests/property/run", "build/asan/tracectl", "attach", "--runtime=user"],
                          count_tap)],
        "fuzz": [Step(["tests/fuzz/run"], count_tap)],
        "guest": _regular("--kernel=6.1"),
        "kbuild": [_pytest("tests/kbuild")],
        "modules": [_compile_module(target) for target in TARGETS if target not in BOOTED],
        "ports": [_smoke(guest) for guest in PORTS],
        "6.12": _all_scenarios("--kernel=6.12"),
        "arm64": _all_scenarios("--arch=arm64"),
        **{name: [*_regular(*guest), _sweep(*guest)] for name, guest in OTHER_KERNELS.items()},
        "bundles": [_bundles("--kernel=6.1")],
        "compiler": [Step(["tests/bundle-scenarios", "--compiler"], count_pytest),
                     _pytest("tests/sysroots")],
        "slow": [_scenarios("--kernel=6.1", "-m", "full")],
        "stress": [_scenarios("--kernel=6.1", "--parallel", "--stress=1200")],
        "many-cpus": [_scenarios("--kernel=6.1", "--cpus=32", "-m", "many_cpus")],
        "possible-cpus": [_scenarios(guest, "--possible-cpus=256", "-m", "possible_cpus")
                          for guest in ("--kernel=6.1", "--kernel=6.12")],
        "latency": [_scenarios("--kernel=6.1", "--icount")],
        "sweep": [_sweep(guest) for guest in ("--kernel=6.1", *PORTS)],
        "generated": [_scenarios(guest, f"--generated={test.stem.removeprefix('test_generated_')}")
                      for test in sorted(TREE.glob("tests/guest/probes/test_generated_*.py"))
                      for guest in ("--kernel=6.1", "--arch=arm64")],
        "differential": [Step(["tests/compare", name], count_pytest) for name in COMPARISONS],
        "servers": [_scenarios("--kernel=6.1", "--servers")],
        "monitoring": [_scenarios("--kernel=6.1", "--monitoring")],
        "boots": [_pytest("tests/boots")],
        "packages": [_pytest("tests/packages")],
        "debug": [*_all_scenarios("--kernel=debug"),
                  _scenarios("--kernel=debug", "--parallel", "--stress=300")],
        "long-fuzz": [Step(["tests/fuzz/run", "--seconds=600"], count_tap)],
        "examples": [Step(["tests/examples-check", "build/asan/tracectl"], count_tap),
                     _pytest("-m", "full", "tests/tapset"),
                     Step(["tests/examples-run"], count_tap)],
        "cfi": [Step(["tests/cfi-check"], count_tap)],
    }


def _run(command: list[str], in_background: bool) -> tuple[int, str]:
    """Return the exit status and the output, which in the foreground is also shown as it comes."""
    try:
        process = subprocess.Popen(["nice", *command] if in_background else command, cwd=TREE,
                                   env=tool_environment() | SETTINGS, stdin=subprocess.DEVNULL,
                                   stdout=subprocess.PIPE, text=True, errors="replace",
                                   stderr=subprocess.STDOUT if in_background else None)
    except OSError as error:
        print(error, file=sys.stderr)
        return 127, ""
    lines = []
    with process:
        for line in process.stdout or ():
            if not in_background:
                print(line, end="", flush=True)
            lines.append(line)
    return process.returncode, "".join(lines)


def _run_step(step: Step, in_background: bool) -> Tally:
    name, start = " ".join(step.command), time.monotonic()
    if not in_background:
        print(f"=== {name}", flush=True)
    status, output = _run(step.command, in_background)
    held_back = f"=== {name}\n{output}" if in_background else ""
    print(f"{held_back}=== {time.monotonic() - start:.0f} s: {name}", flush=True)
    tally = step.count(output)
    if status and step.count is count_as_one:
        tally.passed = 0
    if not tally.failures and (status or not tally.passed):
        tally.failures.append(f"exit status {status}" if status else "ran no test")
    return Tally(tally.passed, [f"{name}: {failure}" for failure in tally.failures])


def _sum(tallies: list[Tally]) -> Tally:
    return Tally(sum(tally.passed for tally in tallies),
                 [failure for tally in tallies for failure in tally.failures])


def _run_steps(steps: Iterable[Step], in_background: bool = False) -> Tally:
    return _sum([_run_step(step, in_background) for step in steps])


def _until_empty(take: Callable[[], Step]) -> Iterator[Step]:
    with contextlib.suppress(IndexError):
        while True:
            yield take()


def _run_side_by_side(in_guests: list[Step], on_host: list[Step]) -> Tally:
    """An emulated guest keeps one CPU busy, so the host's own work has the others.

    Once that is done, they run a second guest.
    """
    waiting = deque(in_guests)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(_run_steps, chain(on_host, _until_empty(waiting.pop)), bool(in_guests))
        return _sum([_run_steps(_until_empty(waiting.popleft)), other.result()])


def _preparing(*options: str) -> Step:
    return Step(["tests/vm", "--prepare", *options], count_as_one)


def _run_stages(stages: dict[str, list[Step]], chosen: list[str]) -> Tally:
    def steps_of(*groups: tuple[str, ...], inside: bool = True) -> list[Step]:
        return [step for name in chosen for step in stages[name]
                if any(name in group for group in groups) == inside]

    in_guests = steps_of(ON_HOST, FULL_ONLY, inside=False)
    built = _run_steps([_make("all", "fixtures")])
    # After a failed build, the other steps would test stale programs.
    if built.failures:
        return built
    on_host = [_preparing(guest, "--no-debuginfo") for guest in PORTS if "ports" in chosen]
    on_host += [_make("asan"), *steps_of(ON_HOST)]
    return _sum([built, _run_side_by_side(in_guests, on_host), _run_steps(steps_of(FULL_ONLY))])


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
    total = _run_stages(stages, chosen)
    print(f"=== finished in {time.monotonic() - start:.0f} s")
    for failure in total.failures:
        print(f"FAILED {failure}")
    print(f"{total.passed} passed, {len(total.failures)} failed")
    return 1 if total.failures else 0
