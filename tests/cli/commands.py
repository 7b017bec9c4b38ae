# SPDX-License-Identifier: GPL-2.0-or-later
"""The program under test, and running it."""

import os
import subprocess
from pathlib import Path

TREE = Path(__file__).resolve().parents[2]
TRACECTL = Path(os.environ.get("TRACECTL", TREE / "build/asan/tracectl")).resolve()
STAP = TRACECTL.with_name("stap")
TIME_LIMIT = 60

HELLO = 'probe begin { println("hello"); exit() }'


def run(*command, status=0, stdin="", stdout=subprocess.PIPE):
    done = subprocess.run(command, input=stdin, stdout=stdout, stderr=subprocess.PIPE, text=True,
                          timeout=TIME_LIMIT)
    assert done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr
    return done
