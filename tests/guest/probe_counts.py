# SPDX-License-Identifier: GPL-2.0-or-later
"""Background traces of a workload with a known count, and what they have counted."""

import json
import re
import subprocess

from helpers import FIXTURES, journal, tracectl, wait_for

CALLER = FIXTURES / "caller"
CALL = "syscall.sched_get_priority_min"
FUNCTION = f'process("{CALLER}").function("one_call")'


def attach(name, script, *options, **settings):
    properties = [f"--property={key}={value}" for key, value in settings.items()]
    tracectl("attach", "--background", "--name", name, *properties, *options, "-e", script)


def status(name):
    return json.loads(tracectl("status", "--json", name).stdout)


def probe(state, pattern):
    (found,) = (one for one in state["Probes"] if re.search(pattern, one["Name"]))
    losses = sum(count for key, count in found.items() if key.startswith("Lost"))
    assert found["Events"] == found["Handled"] + losses
    return found


def messages(name):
    return [entry["MESSAGE"] for entry in journal(f"TRACE_NAME={name}")]


def last_words(name):
    """Detach the trace, and return the line of its end probe that begins with "end"."""
    tracectl("detach", name)
    return wait_for(lambda: [line for line in messages(name) if line.startswith("end ")], "end")[0]


def call_on_cpus(cpus, calls, *rest):
    callers = [subprocess.Popen(["taskset", "-c", *map(str, (cpu, CALLER, calls, *rest))])
               for cpu in cpus]
    assert [caller.wait() for caller in callers] == [0] * len(callers)
