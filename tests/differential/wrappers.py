# SPDX-License-Identifier: GPL-2.0-or-later
"""The module of wrappers.stp, and what SystemTap's translator prints on the host."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from lab import systemtap
from lab.host import TREE, run

sys.path.append(str(TREE / "tests/guest/comparison"))

from wrapped import (BULK_SCRIPT, SCRIPT, TIMED_OPTIONS, TIMED_SCRIPT,  # noqa: E402
                     arguments_for, translator_commands)

FIXTURE = "build/fixtures/wrapped"


def prepare(share: Path) -> None:
    run("make", FIXTURE, cwd=TREE)
    program = Path(shutil.copy(TREE / FIXTURE, share))
    seen_as = f"{systemtap.SHARE}/{program.name}"
    systemtap.compile_script(Path(shutil.copy(SCRIPT, share)), "-w", "-DSTP_NO_OVERLOAD",
                             *arguments_for(program, seen_as))
    (share / "bulk.stp").write_text(BULK_SCRIPT)
    systemtap.compile_script(share / "bulk.stp", "-b")
    (share / "timed.stp").write_text(TIMED_SCRIPT)
    systemtap.compile_script(share / "timed.stp", *TIMED_OPTIONS, seen_as)

    answers = {}
    for case, words in translator_commands(seen_as).items():
        done = subprocess.run([*systemtap.command(share), *words], cwd=share, capture_output=True,
                              text=True)
        answers[case] = [done.returncode, done.stdout, done.stderr]
    (share / "translator.json").write_text(json.dumps(answers))
