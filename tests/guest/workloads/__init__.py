# SPDX-License-Identifier: GPL-2.0-or-later
"""Workloads with known behaviour, for scripts to observe.

A workload is a generator that yields twice. It prepares and yields what is known beforehand, such
as a port; then it acts and yields what it has learnt, such as a child's id. Last, it tidies up.
"""

import multiprocessing
import os
import signal
import tempfile
import traceback
from pathlib import Path

from helpers import SLOWDOWN

STEP_SECONDS = 40 * SLOWDOWN


def _give_up(*_):
    # Not TimeoutError, which is an OSError and would be suppressed where those are.
    raise RuntimeError(f"a step took more than {STEP_SECONDS} s")


def _serve(workload, pipe):
    Path("/proc/self/comm").write_text("workload")
    signal.signal(signal.SIGALRM, _give_up)
    try:
        with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
            os.chdir(folder)
            signal.alarm(STEP_SECONDS)
            for facts in workload():
                signal.alarm(0)
                pipe.send({"pid": os.getpid(), "folder": folder, **(facts or {})})
                pipe.recv()
                signal.alarm(STEP_SECONDS)
            os.chdir("/")
        pipe.send({})
    except Exception:
        pipe.send(traceback.format_exc())


class Running:
    """A workload in a process of its own, called "workload". It has prepared once it is made."""

    def __init__(self, workload):
        self._pipe, far_end = multiprocessing.Pipe()
        self._process = multiprocessing.Process(target=_serve, args=(workload, far_end))
        self._process.start()
        far_end.close()
        self.facts = {}
        self._receive()

    def _receive(self):
        answer = self._pipe.recv()
        assert isinstance(answer, dict), f"the workload failed:\n{answer}"
        self.facts |= answer

    def act(self):
        self._pipe.send(None)
        self._receive()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        try:
            if not kind:
                self.act()
        finally:
            self._process.kill()
            self._process.join()


def idle():
    yield
    yield
