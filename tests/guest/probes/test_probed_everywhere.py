# SPDX-License-Identifier: GPL-2.0-or-later
"""Real programs do the same with all of their functions and libc's probed at entry and return."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from helpers import FIXTURES, LIBRARIES, run, tracectl

pytestmark = pytest.mark.timeout(1500)

PYTHON = """
import os, signal, threading
def fails(n):
    return fails(n - 1) if n else 1 / 0
try:
    fails(50)
except ZeroDivisionError as error:
    print(error)
signal.signal(signal.SIGUSR1, lambda *_: print("signal"))
signal.raise_signal(signal.SIGUSR1)
thread = threading.Thread(target=lambda: print(sorted(str(n * n) for n in range(30))))
thread.start()
thread.join()
child = os.fork()
if not child:
    os._exit(7)
print(os.waitpid(child, 0)[1] >> 8, "%.3f" % 2 ** 0.5)
raise SystemExit(3)
"""
# gdb reports each error with a C++ exception.
GDB = ["print 6 * 7", "print no_such_symbol", "disassemble t_switch", "info line t_recursive",
       "print 1 / 0"]
# And PostgreSQL with siglongjmp.
SQL = """create temporary table squares as select n, n * n as square from generate_series(1, 50) n;
select sum(square) from squares where n % 2 = 0;
select 1 / 0;
select string_agg(n::text, ',' order by n desc) from squares where n < 6;
"""


def compare(program, command, tmp_path, *, has_libc=True, order=list):
    """Returns what the command prints. The shell keeps its status and its stderr from tracectl."""
    files = [program, *[LIBRARIES / "libc.so.6"] * has_libc]
    script = "global calls, returns probe end { println(@count(calls), \" \", @count(returns)) }"
    for file in files:
        script += (f' probe process("{file}").function("*").call {{ calls <<< 1 }}'
                   f' probe process("{file}").function("*").return {{ returns <<< @entry(tid()) }}')
    wrapper, counts = tmp_path / "wrapper", tmp_path / "counts"
    wrapper.write_text(f'#!/bin/sh\n{command} 2>&1\necho "status $?"\n')
    wrapper.chmod(0o755)

    expected = run(wrapper).stdout
    traced = tracectl("attach", "--property", "MemoryMax=256M", "-o", counts, "-e", script,
                      "-c", wrapper)
    assert order(traced.stdout.splitlines()) == order(expected.splitlines())

    calls, returns = map(int, counts.read_text().split())
    missed = sum(map(int, re.findall(r"(\d+) returns were missed", traced.stderr)))
    print(f"{Path(program).name}: {calls} calls, {returns} returns, {missed} missed")
    # The rest never return, or are passes of a loop through the entry.
    assert calls > 1000 and returns > 0.9 * calls
    return expected


@pytest.mark.full
def test_python(tmp_path):
    python = Path(shutil.which("python3")).resolve()
    printed = compare(python, shlex.join([str(python), "-S", "-u", "-c", PYTHON]), tmp_path)
    assert printed.endswith("7 1.414\nstatus 3\n")


@pytest.mark.full
def test_gdb(tmp_path):
    commands = [word for command in GDB for word in ("-ex", command)]
    printed = compare("/usr/bin/gdb", shlex.join(
        ["gdb", "-nx", "-batch", *commands, str(FIXTURES / "returns-O2")]), tmp_path)
    assert "$1 = 42" in printed and printed.endswith("Division by zero\nstatus 1\n")


@pytest.mark.full
def test_go(tmp_path):
    program = FIXTURES / "returns-go"
    printed = compare(program, program, tmp_path, has_libc=False, order=sorted)
    assert "main.t_recovers 3 -3" in printed and printed.endswith("status 0\n")


@pytest.mark.full
@pytest.mark.parametrize("build", ["rust", "O2"])
def test_programs_that_unwind_and_switch_stacks(build, tmp_path):
    program = FIXTURES / f"returns-{build}"
    printed = compare(program, program, tmp_path)
    assert "t_catches 1 -1" in printed and printed.endswith("status 0\n")


@pytest.mark.servers
def test_postgresql(tmp_path):
    [postgres] = Path("/usr/lib/postgresql").glob("*/bin/postgres")
    [config] = Path("/etc/postgresql").glob("*/main/postgresql.conf")
    run("systemctl", "stop", "postgresql", "postgresql@*")
    (tmp_path / "sql").write_text(SQL)
    printed = compare(postgres, "setpriv --reuid postgres --regid postgres --init-groups env -C / "
                      f"{postgres} --single -c config_file={config} -c log_line_prefix= "
                      f"-c log_checkpoints=off postgres <{tmp_path / 'sql'}", tmp_path)
    assert '"22100"' in printed and "division by zero" in printed and '"5,4,3,2,1"' in printed
    assert printed.endswith("status 0\n")
