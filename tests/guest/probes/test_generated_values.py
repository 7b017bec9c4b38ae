# SPDX-License-Identifier: GPL-2.0-or-later
"""Each parameter, member and result of the generated programs is its known value, or is refused.

Nothing is refused that gdb can read. tests/generated/values describes the programs.
"""

import json
from pathlib import Path

import pytest
from generated import generated_folder
from helpers import run, tracectl

PROGRAMS = sorted(path.with_suffix("") for path in generated_folder("values").glob("*.json"))


def ask_gdb(program, *options):
    return run("gdb", "-nx", "-batch", "-iex", "set auto-load off", *options, "-x",
               Path(__file__).parents[1] / "ask_gdb.py", program).stdout


def read_by_gdb(program):
    return json.loads(Path(f"{program}.gdb").read_text())


def without_compilers_errors(program, number, place, found):
    """At a line there is only DWARF to go by. Where it is wrong, gdb reads the same wrong value."""
    wrong = [(path, value) for path, value in found or ()
             if value != place["values"][path]["value"]]
    if not wrong or isinstance(place["point"], str):
        return found
    by_gdb = json.loads(ask_gdb(program, "-ex", f"set $place = {number}").splitlines()[-1])
    return [pair for pair in found if pair not in wrong or pair not in by_gdb.items()]


def probe_for(number, place):
    function, point = place["function"], place["point"]
    where = {"entry": f'function("{function}").call', "return": f'function("{function}").return'} \
        .get(point, f'statement("{function}@*:{point}")?')
    reads = "".join(f'  if (@defined(${path})) show({number}, {index}, ${path})\n'
                    for index, path in enumerate(place["values"]))
    return f"probe process.{where} {{\n  show({number}, -1, 0)\n{reads}}}\n"


def read_by_tracectl(program, places):
    """For each place, the pairs of path and number; None if it was not hit."""
    Path("values.stp").write_text(
        'function show(place, index, value) { printf("%d %d %d\\n", place, index, value) }\n'
        + "".join(probe_for(number, place) for number, place in enumerate(places)))
    found = [None] * len(places)
    for line in tracectl("attach", "-c", program, "values.stp").stdout.splitlines():
        number, index, value = map(int, line.split())
        found[number] = found[number] or []
        if index >= 0:
            found[number].append((list(places[number]["values"])[index], value))
    return found


def faults_at(place, found, by_gdb):
    if found is None:
        yield from ["no hit"] * isinstance(place["point"], str)
        return
    for path, value in found:
        if value != place["values"][path]["value"]:
            yield f"${path} is {value}, and not {place['values'][path]['value']}"
    for path, known in place["values"].items():
        is_readable = place.get("needs_no_gdb") or by_gdb.get(path) == known["value"]
        if known["is_required"] and is_readable and path not in dict(found):
            yield f"${path} is refused"


def test_there_are_programs():
    assert len(PROGRAMS) >= 6


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_values(program):
    places = json.loads(Path(f"{program}.json").read_text())
    found = [without_compilers_errors(program, number, places[number], each)
             for number, each in enumerate(read_by_tracectl(program, places))]
    faults = [f"{place['function']} at {place['point']}: {fault}"
              for place, ours, gdbs in zip(places, found, read_by_gdb(program))
              for fault in faults_at(place, ours, gdbs)]
    assert not faults, "\n".join(faults)
    assert sum(len(each or ()) for each in found) > len(places)
