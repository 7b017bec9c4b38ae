# SPDX-License-Identifier: GPL-2.0-or-later
"""The whole cost of printing, with the daemon and the journal, and the rate that loses nothing."""

import time
from pathlib import Path

from machine import ATTACH, GETPPID, HIT, Work, background_trace, run, status, work_of
from report import WrongAnswer, checked, chosen, expect, row

# With enough events to fill a ring of 1 MiB twice.
PRINTS = {"line": ('printf("%s %d %d\\n", execname(), pid(), $type)', "hit ", 40_000),
          "backtrace": ("print_ubacktrace()", " : main+", 4_000)}
FEW = 500
# Of the rate at which printing would take all of the CPU.
SHARES = (1.0, 0.8, 0.6, 0.4, 0.2, 0.1)


def _script(statement):
    return f'probe {GETPPID} {{ if ($type == 1 && execname() == "hit") {statement} }}'


def _to_file(statement, mark, events, rate):
    """Return the instructions that it took, and how many events were written."""
    instructions, _ = work_of(*ATTACH, "-s1", "-o", "trace.out", "-e", _script(statement),
                              "-c", f"{HIT} sys {events} {rate}")
    return instructions, Path("trace.out").read_text().count(mark)


def _to_journal(statement, mark, events, rate):
    name = f"output{time.monotonic_ns()}"
    with background_trace(_script(statement), "-s1", "--property=LogRate=1000000", name=name):
        with Work() as work:
            run(HIT, "sys", events, rate)
            time.sleep(5)
        lost = status(name)["LostOutput"]
    run("journalctl", "--sync")
    text = run("journalctl", "--output=cat", "--all", f"TRACE_NAME={name}").stdout
    expect(text.count(mark) + lost == events,
           f"of {events} events, {text.count(mark)} are in the journal and {lost} count as lost")
    return work.instructions, events - lost


def _cost(sink, statement, mark):
    """The difference between two runs leaves out what is done only once."""
    sink(statement, mark, 100, 10)  # The daemon has ten seconds to load what is running.
    short, long = (sink(statement, mark, events, 1000) for events in (FEW, 3 * FEW))
    expect((short[1], long[1]) == (FEW, 3 * FEW), f"events were lost: {short}, {long}")
    return (long[0] - short[0]) // (2 * FEW)


def _highest_rate(sink, statement, mark, events, cost):
    for share in SHARES:
        rate = int(float(f"{share * 1e9 / cost:.2g}"))
        if sink(statement, mark, events, rate)[1] == events:
            return rate
    raise WrongAnswer(f"events are lost even at {rate} a second")


SINKS = {"file": _to_file, "journal": _to_journal}


def main():
    print("Instructions of the whole guest per event, and events a second with none lost,\n"
          "on one CPU that runs 1,000 million instructions a second.\n")
    row("", "per event", "a second")
    for sink in chosen(SINKS):
        for name in chosen(PRINTS):
            statement, mark, events = PRINTS[name]
            with checked(f"{name} to {sink}"):
                cost = _cost(SINKS[sink], statement, mark)
                row(f"a {name} to the {sink}", cost,
                    _highest_rate(SINKS[sink], statement, mark, events, cost))
