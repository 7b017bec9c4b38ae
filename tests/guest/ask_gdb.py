# SPDX-License-Identifier: GPL-2.0-or-later
"""Run by gdb on a program of tests/generated/values: writes what gdb reads to PROGRAM.gdb.

That is a list with {path: number} for each place, with nothing for a line. Entries are read where
`break FUNCTION` stops, and results as `finish` shows them. With $place set to the number of a
place that is a line, it prints what it reads there instead.
"""

import json
import re
import struct

import gdb


def read(variable, path):
    value = variable(re.match(r"\w+", path)[0])
    for member, index in re.findall(r"->(\w+)|\[(\d+)\]", path):
        while value.type.strip_typedefs().code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF):
            value = value.referenced_value()
        value = value[member or int(index)]
    if value.type.strip_typedefs().code == gdb.TYPE_CODE_FLT:
        packed = struct.pack("<f" if value.type.sizeof == 4 else "<d", float(value))
        value = int.from_bytes(packed, "little")
    return (int(value) + 2**63) % 2**64 - 2**63


def read_all(place, variable):
    found = {}
    for path in place["values"]:
        try:
            found[path] = read(variable, path)
        except (gdb.error, ValueError, TypeError, AttributeError, OverflowError):
            pass
    return found


def finish():
    before = gdb.history_count()
    try:
        gdb.execute("finish", to_string=True)
    except gdb.error:
        return None
    return gdb.history(0) if gdb.history_count() > before else None


def read_entries_and_results(places):
    answers = [{} for _ in places]
    command = "continue" if gdb.selected_inferior().pid else "run"
    for answer, place in zip(answers, places):
        if place.get("needs_no_gdb"):
            continue
        if place["point"] == "entry":
            gdb.Breakpoint(place["function"], temporary=True)
            gdb.execute(command, to_string=True)
            command = "continue"
            answer |= read_all(place, gdb.selected_frame().read_var)
        elif place["point"] == "return":
            result = finish()
            answer |= read_all(place, lambda _: result)
    return answers


def read_at_line(place):
    gdb.execute("start", to_string=True)
    gdb.Breakpoint(str(place["point"]))
    gdb.execute("continue", to_string=True)
    return read_all(place, gdb.selected_frame().read_var)


def main():
    program = gdb.current_progspace().filename
    with open(program + ".json") as file:
        places = json.load(file)
    if (number := gdb.convenience_variable("place")) is not None:
        print(json.dumps(read_at_line(places[int(number)])))
        return
    answers = read_entries_and_results(places)
    with open(program + ".gdb", "w") as file:
        json.dump(answers, file)


main()
