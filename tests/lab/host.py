# SPDX-License-Identifier: GPL-2.0-or-later
"""Running the host's tools, with progress on stderr."""

import contextlib
import os
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

TREE = Path(__file__).resolve().parents[2]
JOBS = f"-j{len(os.sched_getaffinity(0))}"


class LabError(Exception):
    """A failure that is explained to the user without a traceback."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def tool_environment() -> dict[str, str]:
    """Our environment with the sbin folders on PATH, and without a calling make's settings.

    No test is to ask the user's debuginfod server.
    """
    env = {name: value for name, value in os.environ.items()
           if name not in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "DEBUGINFOD_URLS")}
    env["PATH"] += ":/usr/sbin:/sbin"
    return env


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Return the command's stdout. What it printed is shown only if it fails."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, cwd=cwd, env=tool_environment(), stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise LabError(f"{words[0]} is not installed; run 'make deps'") from None
    if done.returncode:
        tail = done.stdout.splitlines()[-10:] + done.stderr.splitlines()[-80:]
        raise LabError("\n".join([f"failed: {shlex.join(words)}", *tail]))
    return done.stdout


@contextlib.contextmanager
def progress(activity: str, quiet_seconds: float = 0) -> Iterator[None]:
    """Announce a step that outlasts quiet_seconds, and show that it is alive twice a minute."""
    start = time.monotonic()
    finished = threading.Event()

    def report() -> None:
        if finished.wait(quiet_seconds):
            return
        say(activity)
        while not finished.wait(30):
            say(f"{activity}: {time.monotonic() - start:.0f} s so far")

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        finished.set()
        reporter.join()
