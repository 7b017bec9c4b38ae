# SPDX-License-Identifier: GPL-2.0-or-later
"""Traces of the fixture `callers`, whose calls are known, and readers of what they yield."""

import json
import re
from pathlib import Path

from helpers import FIXTURES, journal, run, tracectl

CALLER = FIXTURES / "callers"
TEXTFILE = Path("/run/tracectl/metrics/tracectl.prom")
UNLIMITED = "CPUBudget=infinity"


def on_call(body):
    """A probe on each call, in which n is the call's number."""
    return f'probe syscall.getpgid {{ if (execname() != "callers") next; n = pid; {body} }}\n'


def attach(name, script, *settings, options=()):
    properties = [f"--property={setting}" for setting in (UNLIMITED, *settings)]
    tracectl("attach", "--background", "--name", name, *properties, *options, "-e", script)


def call(*counts):
    run(CALLER, *counts)


def status(name):
    return json.loads(tracectl("status", "--json", name).stdout)


def dump(name, *words):
    return tracectl("dump", name, *words).stdout


def dump_json(name, *words):
    return json.loads(dump(name, "--format=json", *words))


def samples(text):
    """Each series of an exposition, with its value."""
    return {series: float(value) for series, value in re.findall(r"^(\w.*) (\S+)$", text, re.M)}


def lines(name):
    entries = journal(f"TRACE_NAME={name}", "MESSAGE_ID=5d0c3b1f8a6e4c7d9b42e1a7c03f6d58")
    return [entry["MESSAGE"] for entry in entries]


def total(name, field):
    return sum(int(entry.get(field, 0)) for entry in journal(f"TRACE_NAME={name}"))
