# SPDX-License-Identifier: GPL-2.0-or-later
"""Return probes in programs. The fixtures print each call that returns, with its values."""

import re
import subprocess
from pathlib import Path

import pytest


from probe_counts import attach, status
from helpers import FIXTURES, Trace, by_architecture, run, tracectl, wait_for

PROGRAM = FIXTURES / "returns-O2"
PRINT_CALL = '{ printf("%s %d %d\\n", ppfunc(), @entry(long_arg(1)), returnval()) }'
GO_ARGUMENT = by_architecture(x86_64='register("rax")', arm64='register("x0")')


def traced(script, command, tmp_path, *options):
    """The lines that the command prints, those that the script prints, and tracectl's remarks."""
    output = tmp_path / "trace"
    done = tracectl("attach", *options, "-o", output, "-e", script, "-c", command)
    return done.stdout.splitlines(), output.read_text().splitlines(), done.stderr


def counts(name):
    return sorted((account["Handled"], account["LostReturn"]) for account in status(name)["Probes"])


@pytest.mark.parametrize("build", [
    pytest.param("O2", marks=pytest.mark.smoke), pytest.param("stripped", marks=pytest.mark.smoke),
    "O0", "clang", "fixed", pytest.param("i386", marks=pytest.mark.only_on("x86_64"))])
def test_each_call_that_returns_is_seen_once_with_its_values(build, tmp_path):
    program = FIXTURES / f"returns-{build}"
    # Only its type says that half a register has a sign.
    handler = PRINT_CALL.replace("returnval()", "$return") if build == "i386" else PRINT_CALL
    printed, seen, remarks = traced(f'probe process.function("t_*").return {handler}', program,
                                    tmp_path)
    assert printed == run(program).stdout.splitlines()
    assert seen == printed
    assert remarks == ""


@pytest.mark.smoke
def test_goroutines_return_on_stacks_that_have_moved(tmp_path):
    program = FIXTURES / "returns-go"
    printed, seen, remarks = traced(
        'probe process.{function("main.t_descend"),function("main.t_panics"),'
        'function("main.t_recovers")}.return '
        + PRINT_CALL.replace("long_arg(1)", GO_ARGUMENT), program, tmp_path)
    assert sorted(printed) == sorted(run(program).stdout.splitlines())
    assert sorted(seen) == sorted(printed)
    assert remarks == ""


def test_a_go_function_that_changes_the_goroutine_returns(tmp_path):
    _, seen, _ = traced("""global calls, returns
        probe process.function("runtime.setg*").call { calls++ }
        probe process.function("runtime.setg*").return { returns++ }
        probe process.function("main.t_descend") { raise(28) }  # SIGWINCH, which Go handles
        probe end { println(calls > 20, " ", calls - returns <= 1) }""",
                        FIXTURES / "returns-go", tmp_path, "-g")
    # One may be under way at the exit.
    assert seen == ["1 1"]


def test_rust_returns_and_panics(tmp_path):
    program = FIXTURES / "returns-rust"
    printed, seen, remarks = traced(f'probe process.function("t_*").return {PRINT_CALL}',
                                    program, tmp_path)
    assert printed == run(program).stdout.splitlines()
    assert seen == printed
    assert remarks == ""


def test_tail_calls_return_innermost_first_and_into_the_first_caller(tmp_path):
    _, seen, _ = traced("""
        global inside
        probe process.function("t_tail_calls") { inside = $n == 2 }
        probe process.{function("t_tail_calls"),function("h_onwards"),function("h_triple")}.return {
            if (inside) println(ppfunc(), " ", $n, " ", $return, " ", usymname(uaddr()))
            if (ppfunc() == "t_tail_calls") inside = 0
        }""", PROGRAM, tmp_path)
    caller = seen[0].split()[-1]
    assert caller in ("main", "try_all")
    calls = ["h_triple 3", "h_onwards 3", "t_tail_calls 2"]
    assert seen == [f"{call} 9 {caller}" for call in calls]


@pytest.mark.parametrize("build", ["O2", "stripped"])
def test_plt_entries_return_from_their_libraries(build, tmp_path):
    _, seen, remarks = traced(f'probe process.plt("library_onwards").return {PRINT_CALL} '
                              'probe process.plt("strlen").return { println(returnval()) }',
                              FIXTURES / f"returns-{build}", tmp_path)
    assert [line for line in seen if " " in line] == [
        f"library_onwards {n} {100 - n}" for n in range(0, 7, 2)]
    assert [line for line in seen if " " not in line] == [str(11 - n) for n in range(7)]
    assert remarks == ""


def test_coroutines_that_share_a_stack_do_not_get_each_others_values(tmp_path):
    printed, seen, remarks = traced(f'probe process.function("t_*").return {PRINT_CALL}',
                                    FIXTURES / "returns-shared-stack", tmp_path)
    assert printed == ["t_suspends 0 10", "t_suspends 1 11"]
    assert seen == printed[1:] and "WARNING: 1 returns were missed" in remarks


def test_a_call_whose_string_was_dropped_is_a_missed_return(tmp_path):
    kept, calls = 16384, 16400
    _, seen, remarks = traced("""global right, wrong
        probe process.function("t_recursive").return {
            if (@entry(sprint(2 * $n)) == sprint($return)) right++ else wrong++
        }
        probe end { println(right, " ", wrong) }""", f"{PROGRAM} deep {calls - 1}", tmp_path)
    assert seen == [f"{kept} 0"] and f"WARNING: {calls - kept} returns were missed" in remarks


def test_a_call_that_cannot_be_followed_is_a_missed_return():
    attach("missed", f'global n probe process("{PROGRAM}").function("m_*").return {{ n++ }}',
           CPUBudget="infinity")
    run(PROGRAM, "missed")
    assert counts("missed") == [(0, 3), (0, 3)]
    assert "each call of 'm_unprobeable' will count as a missed return" in tracectl(
        "attach", "-e", 'probe process.function("m_unprobeable").return { println(1) }',
        "-c", f"{PROGRAM} missed").stderr


def test_calls_nest_as_deep_as_memory_allows_and_leave_nothing_behind():
    attach("deep", f"""global wrong
        probe process("{PROGRAM}").function("t_recursive").return {{ wrong += $return != 2 * $n }}
        probe process("{PROGRAM}").function("t_sinks").return {{ wrong++ }}""",
           CPUBudget="infinity")
    before = status("deep")["MemoryBytes"]
    run(PROGRAM, "deep", 5000)
    run(PROGRAM, "abandon", 100)
    wait_for(lambda: status("deep")["MemoryBytes"] == before, "the calls of the dead to be freed")
    assert counts("deep") == [(0, 0), (5001, 0)]
    assert re.search(r"wrong\D+0$", tracectl("dump", "deep").stdout, re.MULTILINE)


def test_a_library_is_probed_only_where_tail_calls_can_come_from():
    script = (f'probe process("{PROGRAM}").function("t_to_ifunc").return {PRINT_CALL}')
    with subprocess.Popen(["sleep", "100"]) as bystander:
        try:
            trace = Trace(script)
            expected = [line for line in run(PROGRAM).stdout.splitlines() if "t_to_ifunc" in line]
            smaps = Path(f"/proc/{bystander.pid}/smaps").read_text()
        finally:
            bystander.kill()
    assert trace.stop().splitlines() == expected
    # A breakpoint would have given it a page of its own.
    assert re.findall(r"r-xp .*libc\.so\.6\n(?s:.*?)Anonymous: +(\d+)", smaps) == ["0"]


def test_a_bundle_names_only_entries_and_the_host_finds_their_returns(tmp_path):
    bundle, output = tmp_path / "bundle", tmp_path / "trace"
    tracectl("build", "-o", bundle, "-e",
             f'probe process("{PROGRAM}").function("t_*").return {PRINT_CALL}')
    assert "libc" not in tracectl("check", bundle).stdout
    assert tracectl("attach", "-o", output, "-c", PROGRAM, bundle).stdout == output.read_text()
