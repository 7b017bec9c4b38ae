# SPDX-License-Identifier: GPL-2.0-or-later
"""Scripts that watch a workload side by side, and the lines that each must print."""

import re
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from helpers import SLOWDOWN
from workloads import Running

ARMED = "Pass 5: starting run.\n"
ARMING_SECONDS, REPORT_SECONDS, STOPPING_SECONDS = 240, 15, 60


@dataclass(frozen=True)
class Observer:
    """In `arguments`, `lines` and `query`, <name> stands for that fact of the workload."""

    script: Path
    arguments: str = ""
    # Regular expressions for whole lines, in which each run of blanks has become one space.
    lines: tuple[str, ...] = ()
    # It prints those lines while it runs, so it is not stopped until they have come.
    is_live: bool = False
    # A shell command whose output counts as the script's, run before the script is stopped.
    query: str = ""
    typed: str = ""


def _fill(text, facts, quote):
    return re.sub(r"<(\w+)>", lambda m: quote(str(facts[m[1]])) if m[1] in facts else m[0], text)


def missing_lines(output, lines, facts):
    text = "\n".join(" ".join(line.split()) for line in output.splitlines())
    patterns = [_fill(line, facts, re.escape) for line in lines]
    return [each for each in patterns if not re.search(f"^(?:{each})$", text, re.MULTILINE)]


def _poll(condition, seconds):
    deadline = time.monotonic() + seconds * SLOWDOWN
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.2)
    return condition()


class _Watch:
    def __init__(self, observer, facts):
        self.observer, self.facts = observer, facts
        self._folder = Path(tempfile.mkdtemp())
        self._answer = ""
        (self._folder / "stdin").write_text(observer.typed)
        command = ["tracectl", "attach", "-v", "--name", observer.script.stem, observer.script.name,
                   *shlex.split(_fill(observer.arguments, facts, shlex.quote))]
        with (open(self._folder / "stdin") as stdin, open(self._folder / "stdout", "w") as stdout,
              open(self._folder / "stderr", "w") as stderr):
            self.process = subprocess.Popen(command, cwd=observer.script.parent, stdin=stdin,
                                            stdout=stdout, stderr=stderr)

    def _read(self, name):
        return (self._folder / name).read_text(errors="replace")

    def _missing(self):
        return missing_lines(self._read("stdout") + self._answer, self.observer.lines, self.facts)

    def has_ended(self):
        return self.process.poll() is not None

    def is_armed(self):
        """One that exits in a begin probe never says so."""
        return ARMED in self._read("stderr") or self.process.poll() == 0

    def has_reported(self):
        return self.has_ended() or not self.observer.is_live or not self._missing()

    def stop(self):
        if self.observer.query:
            self._answer = "\n" + subprocess.getoutput(
                _fill(self.observer.query, self.facts, shlex.quote))
        self.process.send_signal(signal.SIGINT)

    def problem(self):
        """Why it has failed, or ""."""
        lines = dict.fromkeys(self._read("stderr").splitlines(keepends=True))
        errors = "".join(line for line in lines if not line.startswith("Pass "))[-4000:]
        if not self.is_armed():
            return f"it was not armed\n{errors}"
        if not self.has_ended():
            return f"it did not stop\n{errors}"
        if self.process.returncode or re.search(r"(?m)^ERROR|\berror:", errors):
            return f"it failed at run time, with status {self.process.returncode}\n{errors}"
        if missing := self._missing():
            output = self._read("stdout") + self._answer
            shown = output if len(output) < 5000 else f"{output[:2500]}\n...\n{output[-2500:]}"
            return f"it printed no line like {missing}\n{errors}{shown}"
        return ""


def observe(workload, observers, on_step=lambda name: None):
    """Arm all, let the workload act, and stop them. Returns each one's problem, or ""."""
    watches = []
    try:
        with Running(workload) as running:
            watches += (_Watch(observer, running.facts) for observer in observers)
            _poll(lambda: all(w.is_armed() or w.has_ended() for w in watches), ARMING_SECONDS)
            on_step("arming")
            running.act()
            on_step("workload")
            _poll(lambda: all(watch.has_reported() for watch in watches), REPORT_SECONDS)
            on_step("reports")
            for watch in watches:
                watch.stop()
            _poll(lambda: all(watch.has_ended() for watch in watches), STOPPING_SECONDS)
            on_step("stopping")
        return [watch.problem() for watch in watches]
    finally:
        for watch in watches:
            watch.process.kill()
            watch.process.wait()
