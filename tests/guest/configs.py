# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes configs, and reads what has become of their traces."""

import json
import shutil
from pathlib import Path

from helpers import FIXTURES, journal, run, tracectl, wait_for
from readers import on_read

ETC, RUN, USR = (Path(top, "tracectl/traces.d") for top in ("/etc", "/run", "/usr/lib"))
READER = FIXTURES / "reader-a"
UNIT_DROP_IN = Path("/run/systemd/system/tracectld.service.d/scenario.conf")


def counter(label="count"):
    """Counts the reader's calls, and prints the total at its end."""
    return "global n\n" + on_read("n++") + f'\nprobe end {{ printf("{label} %d\\n", n) }}\n'


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def configure(name, script, more="", folder=ETC):
    write(folder / f"{name}.stp", script)
    return write(folder / f"{name}.conf", f"[Trace]\nScript={name}.stp\n{more}")


def remove_configs():
    for folder in (ETC, RUN, USR):
        shutil.rmtree(folder, ignore_errors=True)
    if UNIT_DROP_IN.exists():
        UNIT_DROP_IN.unlink()
        run("sh", "-c", "systemctl daemon-reload && systemctl restart tracectld")
    tracectl("reload")


def traces():
    listed = json.loads(tracectl("list", "--json").stdout)
    by_name = {trace["Name"]: trace for trace in listed}
    assert len(by_name) == len(listed), listed
    return by_name


def states():
    return {name: trace["State"] for name, trace in traces().items()}


def wait_for_state(name, state):
    wait_for(lambda: states().get(name) == state, f"{name} to be {state}")


def reload(status=0):
    """Return what has changed, by name, and the complaints."""
    done = tracectl("reload", status=status)
    return dict(line.split(": ") for line in done.stdout.splitlines()), done.stderr


def printed(name):
    return [entry["MESSAGE"] for entry in journal(f"TRACE_NAME={name}") if "TRACE_HIT" in entry]


def is_probed(function):
    """By the kernel's own account."""
    listing = Path("/sys/kernel/tracing/enabled_functions")
    if not listing.exists():
        run("mount", "-t", "tracefs", "none", listing.parent)
    return f"{function} (" in listing.read_text()
