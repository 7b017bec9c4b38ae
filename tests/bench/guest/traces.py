# SPDX-License-Identifier: GPL-2.0-or-later
"""A hundred traces at once: a hit is to cost what the traces that fire cost, and no more."""

from machine import ATTACH, GETPPID, HIT, cost_of, run, status
from report import checked, expect, row, verdict

CALLS = 10_000
FIRING, TRACES = 10, 100
SILENT_POINTS = ('kernel.function("vfs_rename")', 'kernel.function("vfs_mknod")',
                 'kernel.trace("module_load")', "timer.s(86400)")


def _attach(numbers):
    for number in numbers:
        point = GETPPID if number < FIRING else SILENT_POINTS[number % len(SILENT_POINTS)]
        run(*ATTACH, "--background", f"--name=t{number}", "-e",
            f"global n probe {point} {{ n <<< {number} }} probe end {{ println(@count(n)) }}")


def _cost():
    before = status("t0")["Hits"]
    cost = cost_of(HIT, "sys", CALLS)
    hits = status("t0")["Hits"] - before
    expect(CALLS <= hits <= CALLS * 1.02, f"{hits} hits for {CALLS} calls")
    return cost


def main():
    print("Instructions added per hit.\n")
    row("", "measured", "target")
    untraced = cost_of(HIT, "sys", CALLS)
    with checked("many traces"):
        _attach(range(1))
        alone = _cost() - untraced
        row("1 trace", alone)
        _attach(range(1, FIRING))
        firing = _cost() - untraced
        limit = round(1.1 * FIRING * alone)
        row(f"{FIRING} traces that all fire", firing, limit, verdict(firing, limit))
        _attach(range(FIRING, TRACES))
        crowded = _cost() - untraced
        expect(len(status()["Traces"]) == TRACES, "some traces have ended")
        row(f"and {TRACES - FIRING} that do not", crowded, firing, verdict(crowded, firing))
    run("tracectl", "detach", "--all", "--force")
