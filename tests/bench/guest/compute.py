# SPDX-License-Identifier: GPL-2.0-or-later
"""Handlers that compute, and large arrays."""

from machine import GETPPID, HIT, cost_in, cost_of, traced
from report import checked, chosen, expect, row

CALLS = 2_000
ROUNDS = 100
STRIDE = 7919  # a prime, so that it visits every key of an array in a scattered order


def _arithmetic():
    value = 1
    for i in range(ROUNDS):
        value = (value * 31 + i) % 65521
    return (f"x = $type; for (i = 0; i < {ROUNDS}; i++) x = (x * 31 + i) % 65521; result = x",
            "global result", "result", str(value), CALLS)


def _strings():
    return ('s = execname(); for (i = 0; i < 10; i++) s .= sprintf("/%d", i * $type); result = s',
            "global result", "result", "hit" + "".join(f"/{i}" for i in range(10)), CALLS)


def _array(size):
    """The fastest batch is one of the last two, in which the array is full."""
    calls = max(size * 5 // 4, CALLS)
    return (f"a[i++ * {STRIDE} % {size}]++", f"global a[{size}], i",
            f'i, " ", (0 in a), " ", ({size - 1} in a), " ", a[{STRIDE % size}]',
            f"{calls} 1 1 {(calls - 2) // size + 1}", calls)


HANDLERS = {
    "increment": ("incrementing one global",
                  ("result++", "global result", "result", str(CALLS), CALLS)),
    "arithmetic": (f"{ROUNDS} rounds of arithmetic", _arithmetic()),
    "strings": ("10 times sprintf and append", _strings()),
    **{str(size): (f"counting in {size:,} entries", _array(size))
       for size in (1_000, 100_000, 1_000_000)},
}


def main():
    print("Instructions added per hit.\n")
    untraced = cost_of(HIT, "sys", CALLS)
    for name in chosen(HANDLERS):
        title, (body, declaration, answer, expected, calls) = HANDLERS[name]
        with checked(title):
            workload, output = traced(
                f"{declaration} probe {GETPPID} {{ if (pid() == target() && $type == 1)"
                f" {{ {body} }} }} probe end {{ println({answer}) }}",
                (HIT, "sys", calls), "--property=MemoryMax=256M")
            expect(output.strip() == expected, f"it gave {output[-200:]} instead of {expected}")
            row(title, cost_in(workload) - untraced)
