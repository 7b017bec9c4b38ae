# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks that do not repeat: profiles of real programs at 997 Hz, beside perf's."""

import os
import re
import signal
import subprocess
from pathlib import Path

from machine import ATTACH, Work, daemon_ns, debian_13, run, work_of
from report import checked, chosen, expect, last_number, millions, row
from tracers import perf_record, perf_script

PYTHON = """
import hashlib, json, re, zlib
for _ in range(12):
    text = json.dumps([{"key": str(i), "value": [i / 3] * 9} for i in range(300)])
    zlib.compress(hashlib.sha256(re.sub(r"\\d+", "n", text).encode()).digest() * 500)
    sorted(json.loads(text), key=lambda item: item["key"])
"""
SQL = """
create temp table t as select i, md5(i::text) as m from generate_series(1, 15000) i
create index on t (m)
select left(a.m, 1), count(*), avg(b.i) from t a join t b on a.m = b.m group by 1 order by 1
"""
MAKEFILE = """
all: a.o b.o c.o d.o e.o f.o
%.o: ; echo 'int $*(int x) { return x * x; }' | sed s/x/y/g | gcc -O1 -xc -c -o /tmp/$@ -
"""
POSTGRES = ("setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "sh", "-c",
            "exec /usr/lib/postgresql/*/bin/postgres --single -D /etc/postgresql/*/main postgres")

# The command, its input, and the names of its processes.
WORKLOADS = {
    "python3": (("python3",), PYTHON, "python3"),
    "postgres": (POSTGRES, SQL, "postgres"),
    "build": (("make", "-r", "-f", "-"), MAKEFILE, "make|sh|sed|gcc|cc1|as"),
}

# Only the clock's own two readings are not part of an ordinary profiler.
SCRIPT = """
global stacks[20000], cost
probe timer.profile.freq.hz(997) {
    if (execname() !~ "^(%s)$" || pid() == target()) next
    start = local_clock_ns()
    stacks[ubacktrace()] <<< 1
    cost <<< local_clock_ns() - start
}
probe timer.ms(1) { if (!announced++) println("armed") }
global announced
probe end {
    printf("cost %%d\\n", @sum(cost))
    foreach (s in stacks) { printf("samples %%d\\n", @count(stacks[s])); print_usyms(s) }
}"""


def _profile(command, stdin, names):
    """Return the script's output, and the instructions of the whole guest and of the daemon."""
    with Work() as work, subprocess.Popen(
            [*ATTACH, "-x", str(os.getpid()), "-e", SCRIPT % names],
            stdout=subprocess.PIPE, text=True) as trace:
        try:
            expect(trace.stdout.readline() == "armed\n", "the profile did not start")
            before = daemon_ns()
            run(*command, stdin=stdin)
        finally:
            trace.send_signal(signal.SIGINT)
            output = trace.stdout.read()
    return output, work.instructions, daemon_ns() - before


def _with_tracectl(name, command, stdin, names, plain):
    for run_name in ("first run", "again"):
        output, total, daemon = _profile(command, stdin, names)
        parts = re.split(r"^samples (\d+)\n", output, flags=re.MULTILINE)
        stacks = [(int(count), text) for count, text in zip(parts[1::2], parts[2::2])
                  if "no-user-stack" not in text]
        samples = sum(count for count, _ in stacks)
        expect(samples > plain / 2e6, f"{samples} samples of {millions(plain)} instructions")
        frames = sum(count * text.count(" 0x") for count, text in stacks)
        complete = sum(count for count, text in stacks if "stack ends" not in text)
        expect(complete > 0.95 * samples, f"{complete} of {samples} stacks are complete: "
               + next((text for _, text in stacks if "stack ends" in text), ""))
        cost = last_number(r"^cost (\d+)", output)
        row(f"{name}: tracectl, {run_name}", samples, f"{complete / samples:.1%}", cost // samples,
            cost // frames, daemon // samples, (total - plain) // samples, width=10)


def _with_perf(name, command, stdin, plain):
    with Work() as recording:
        perf_record("-e", "cpu-clock", "-F", "997", "--call-graph=dwarf", "--user-callchains",
                    *command, stdin=stdin)
    with Work() as unwinding:
        text = perf_script("comm,ip,sym,dso", f"--symfs={debian_13()}")
    stacks = [stack for stack in text.split("\n\n") if "\t" in stack
              and not stack.lstrip().startswith(("chroot", "perf", "ld-linux"))]
    expect(stacks, f"perf recorded nothing: {text[:500]}")
    # It does not say why a stack ends, and the entry points of stripped files have no names.
    complete = sum("__libc_start_main" in stack or "ld-linux" in stack.strip().split("\n")[-1]
                   for stack in stacks)
    total = recording.instructions + unwinding.instructions - plain
    row(f"{name}: perf", len(stacks), f"{complete / len(stacks):.1%}", "-", "-",
        unwinding.instructions // len(stacks), total // len(stacks), width=10)
    Path("perf.data").unlink()


def main():
    print("Instructions per sample: in the handler, per frame there, in the daemon or in\n"
          "`perf script`, and in the whole guest from the tracer's start to its named stacks.\n")
    row("", "samples", "complete", "handler", "a frame", "naming", "all", width=10)
    for name in chosen(WORKLOADS):
        program, stdin, names = WORKLOADS[name]
        command = ("chroot", debian_13(), *program)
        with checked(name):
            run(*command, stdin=stdin)
            plain, _ = work_of(*command, stdin=stdin)
            tracers = chosen(("tracectl", "perf"))
            if "tracectl" in tracers:
                with checked(f"{name} with tracectl"):
                    _with_tracectl(name, command, stdin, names, plain)
            if "perf" in tracers:
                _with_perf(name, command, stdin, plain)
