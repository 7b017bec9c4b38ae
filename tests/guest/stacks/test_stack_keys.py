# SPDX-License-Identifier: GPL-2.0-or-later
"""A code path is one key in every process, and no process gets another's addresses."""

import json
import re
from pathlib import Path

import pytest
from helpers import Trace, run, wait_for
from readers import (OWN_FUNCTIONS, Blocked, addresses, daemon_pid, frames, install, objects,
                     on_read, own_names, stacks, variant)
from results import attach, dump, dump_json, status

COUNT = "global by_stack, by_names\n" + on_read(
    "by_stack[ubacktrace()] <<< 1; by_names[sprint_ubacktrace()]++")
# As in docs/results.md.
PROFILE = """global stacks, ticks
    probe timer.profile { stacks[execname(), ubacktrace(), backtrace()]++; ticks[cpu()]++ }"""
# The whole of that is too large to read as JSON in an emulated guest.
OWN_PROFILE = """global stacks probe timer.profile {
    if (execname() == "a" || execname() == "b") stacks[ubacktrace()]++ }"""
# For contrast: a script that prints its keys in hex has one for each process.
HEX = "global by_hex\n" + on_read("by_hex[ubacktrace()] <<< 1") + """
    probe end { foreach (stack in by_hex limit 1) println(stack) }"""
FSYNC_SAMPLE = Path("/usr/share/tracectl/samples/slow-fsync.stp")


def entries(trace, array):
    return dump_json(trace, array)["Globals"][array]["Entries"]


def counts(trace):
    return ([entry["Value"]["Count"] for entry in entries(trace, "by_stack")],
            [entry["Value"] for entry in entries(trace, "by_names")])


def relative_addresses(reader, stack):
    """Less the start of each file in the reader's own mappings."""
    starts = {}
    for line in Path(f"/proc/{reader.pid}/maps").read_text().splitlines():
        starts.setdefault(line.split()[-1], int(line.split("-")[0], 16))
    return [pc - starts[path] for pc, _, path in stack]


def test_processes_and_copies_share_a_key_and_keep_their_own_addresses():
    attach("count", COUNT)
    trace = Trace("global by_path, by_pid, by_hex, saved, equal\n" + on_read(r"""
        printf("read %d\n", pid()); print_ubacktrace(); s = ubacktrace()
        saved[pid()] = s; by_path[s]++; by_pid[pid(), s]++; by_hex[s]++""") + r"""
        probe end {
            foreach (p in saved) { printf("read %d\n", p); print_usyms(saved[p]) }
            foreach ([p, s] in by_pid) { printf("read %d\n", p); print_usyms(s) }
            foreach (s in by_path-) { printf("read %d\n", by_path[s]); print_usyms(s) }
            foreach (text in by_hex) printf("hex %s\n", text)
            foreach (p in saved) foreach (q in saved) equal += p < q && saved[p] == saved[q]
            println("equal ", equal) }""")
    # No copy has a table at its first hit.
    first, copy, other = variant(9400, "first"), variant(9400, "copy"), variant(9401, "other")
    readers = [Blocked(program) for program in (first, first, copy, other)]
    trace.wait_for_output("leaf_9401")
    wait_for(lambda: counts("count") == ([3, 1], [3, 1]), "the pending stacks to be merged")
    dumped = frames(dump("count", "by_stack"))
    output = trace.stop()

    printed = stacks(output)
    at_once, saved, by_pid, by_path = printed[:4], printed[4:8], printed[8:12], printed[12:]
    own = [stack for _, stack in at_once]
    assert [pid for pid, _ in at_once] == [reader.pid for reader in readers]
    assert [stack[-1][2] for stack in own] == [str(path) for path in (first, first, copy, other)]
    assert len({tuple(addresses(stack)) for stack in own}) == 4
    relative = relative_addresses(readers[0], own[0])
    assert all(relative_addresses(*pair) == relative for pair in zip(readers, own))
    assert sorted(saved) == sorted(by_pid) == sorted(at_once)
    assert sorted(re.findall("^hex (.*)", output, re.MULTILINE)) == sorted(
        "".join(f"{pc:#x} " for pc in addresses(stack)) for stack in own)

    assert [(count, addresses(stack)) for count, stack in by_path] == [
        (3, relative), (1, addresses(own[3]))]
    assert own_names(by_path[0][1]) == ["leaf_9400", *OWN_FUNCTIONS]
    assert addresses(dumped) == relative + addresses(own[3])
    assert "\nequal 3\n" in output
    for reader in readers:
        reader.release()


def start_processes(count):
    """Each ten are six of build a, from three copies, three of build b, and a call of fsync."""
    run("sh", "-c", f"""for round in $(seq {count // 10}); do
        for program in a a a 1/a 1/a 2/a b b b; do ./$program </dev/null; done
        sync synced; done""")


def daemon_kib():
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{daemon_pid()}/status").read_text())[1])


def measure(processes):
    """The trace `count` has known counts. A profile has a key for each path that it met."""
    expected = [processes * 6 // 10, processes * 3 // 10]
    wait_for(lambda: counts("count") == (expected, expected), "the counts")
    wait_for(lambda: status("count")["Stacks"] == 2, "the stacks that were pending to be freed", 90)

    keys = [entry["Keys"][0] for entry in entries("own", "stacks")]
    figures = {"processes": processes, "daemon KiB": daemon_kib(), "files": len(objects()),
               "samples": status("cpu")["Hits"], "user stacks of a and b": len(keys),
               **{f"{name} bytes": status(name)["MemoryBytes"]
                  for name in ("count", "hex", "cpu", "fsync")}}
    print(json.dumps(figures))
    assert len({(key["StackId"], key["End"]) for key in keys}) == len(keys) > 100
    return figures


@pytest.mark.full
@pytest.mark.timeout(1500)
def test_a_profile_of_ten_thousand_processes_stays_flat():
    for path in "a", "1/a", "2/a", "b":
        install(path[-1], path)
    Path("synced").touch()
    attach("count", COUNT)
    attach("hex", HEX)
    attach("cpu", PROFILE)
    attach("own", OWN_PROFILE)
    attach("fsync", FSYNC_SAMPLE.read_text().replace("$1", "0"))

    start_processes(1000)
    before = measure(1000)
    start_processes(9000)
    after = measure(10000)
    # The module keeps a pending stack for its reader for up to two minutes, and then frees it and
    # its resolved form in two sweeps, a minute apart.
    wait_for(lambda: status("fsync")["Stacks"] == 0, "the printed stacks to be freed", 300)

    assert after["count bytes"] <= before["count bytes"]
    assert after["hex bytes"] > before["hex bytes"] + 2**20
    assert after["files"] < before["files"] + 20
    assert after["daemon KiB"] < before["daemon KiB"] + 1024
