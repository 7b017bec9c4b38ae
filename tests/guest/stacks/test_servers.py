# SPDX-License-Identifier: GPL-2.0-or-later
"""Profiles of Debian's stripped servers under load, on the guest's loopback."""

import collections
import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import readers
from helpers import Trace, run, wait_for

pytestmark = [pytest.mark.servers, pytest.mark.timeout(600)]

SAMPLES = 4000
PYTHON_LOAD = """
import hashlib, json, re, zlib
while True:
    text = json.dumps([{"key": str(i), "value": [i / 3] * 9} for i in range(300)])
    zlib.compress(hashlib.sha256(re.sub(r"\\d+", "n", text).encode()).digest() * 500)
    sorted(json.loads(text), key=lambda item: item["key"])
"""
AS_POSTGRES = ["runuser", "-u", "postgres", "--"]

# By the server's name: its unit, what prepares it, and its load.
SERVERS = {
    "python3": (None, None, ["python3", "-c", PYTHON_LOAD]),
    "redis-server": ("redis-server", None,
                     ["redis-benchmark", "-h", "127.0.0.1", "-q", "-P", "16", "-n", "200000"]),
    "nginx": ("nginx", None, ["wrk", "-t1", "-c8", "-d300s", "http://127.0.0.1/"]),
    "postgres": ("postgresql", [*AS_POSTGRES, "pgbench", "--initialize", "postgres"],
                 [*AS_POSTGRES, "pgbench", "--time=300", "--client=2", "postgres"]),
}


@contextlib.contextmanager
def under_load(name):
    unit, prepare, load = SERVERS[name]
    run("ip", "link", "set", "lo", "up")
    if unit:
        run("systemctl", "start", unit)
    if prepare:
        run(*prepare)
    with subprocess.Popen(load, stdout=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def stop_and_walk(pid):
    """The addresses that eu-stack finds in the process's first thread, wherever it is now."""
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_for(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text(), "the stop")
        return [pc for pc, _ in readers.eu_stack(pid)]
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("name", SERVERS)
def test_profile_is_complete_and_agrees_with_eu_stack(name):
    script = f"""
        global stacks, samples, busy
        probe timer.profile {{
            if (execname() != "{name}" || pid() == {os.getpid()}) next
            stacks[ubacktrace()] <<< 1
            busy[pid()]++
            if (++samples == {SAMPLES}) foreach (p in busy- limit 1) printf("busiest %d\\n", p)
        }}
        probe end {{
            foreach (s in stacks) {{ printf("samples %d\\n", @count(stacks[s])); print_usyms(s) }}
        }}"""
    with under_load(name):
        profile = Trace(script)
        pid = int(wait_for(lambda: re.search(r"busiest (\d+)", profile.stdout), "samples", 400)[1])
        parts = re.split(r"^samples (\d+)\n", profile.stop(), flags=re.MULTILINE)

        stops = Trace(f'probe kernel.function("do_signal_stop") {{ if (tid() == {pid}) '
                      '{ printf("read %d\\n", pid()); print_ubacktrace() } }')
        references = []
        for _ in range(10):
            references.append(stop_and_walk(pid))
            time.sleep(0.1)
        stopped = [readers.addresses(stack) for _, stack in readers.stacks(stops.stop())]

    ends = collections.Counter()
    for count, text in zip(parts[1::2], parts[2::2]):
        reason = re.search(r"stack ends: ([\w-]+)", text)
        ends[reason[1] if reason else "complete"] += int(count)
        if reason:
            print(text)
    print(f"{name}: {dict(ends)}")
    del ends["no-user-stack"]
    assert ends["complete"] >= 0.999 * ends.total() > 0
    for reference in references:
        assert reference in stopped
