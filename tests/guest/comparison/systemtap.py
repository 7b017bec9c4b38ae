# SPDX-License-Identifier: GPL-2.0-or-later
"""SystemTap's modules, which tests/compare brings, and the answers that were kept from them."""

import signal
import subprocess
import tempfile
from pathlib import Path

from helpers import run, wait_for

SHARE = Path("/mnt")
ANSWERS = Path(__file__).with_name("systemtap_answers")
NEW_ANSWERS = Path("/tmp/answers")
# A script that runs beside a workload ends with this.
ANNOUNCE = 'global _announced probe timer.ms(50) { if (!_announced++) println("<armed>") }\n'


def staprun(name, *arguments, **options):
    """Run the module of NAME.stp to its end."""
    return run("staprun", *arguments, SHARE / f"{name}.ko", **options)


class Module:
    """As helpers.Trace, for the module of a script that has ANNOUNCE. Use it in a `with`."""

    def __init__(self, name, *arguments):
        self._stdout = Path(tempfile.mkdtemp()) / "stdout"
        with open(self._stdout, "w") as stdout:
            self._process = subprocess.Popen(
                ["staprun", *map(str, arguments), SHARE / f"{name}.ko"],
                stdin=subprocess.DEVNULL, stdout=stdout)
        wait_for(lambda: b"<armed>\n" in self._stdout.read_bytes()
                 or self._process.poll() is not None, "SystemTap's module", seconds=180)
        assert self._process.poll() is None, f"{name}.ko did not stay"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    def stop(self):
        """Press Ctrl-C, and return all that the script printed."""
        self._process.send_signal(signal.SIGINT)
        assert self._process.wait() == 0
        return self._stdout.read_text(errors="replace").replace("<armed>\n", "", 1)


def record(name, text):
    """Offer an answer of SystemTap's to `tests/compare --record`."""
    (NEW_ANSWERS / name).write_text(text)


def answer(name):
    return (ANSWERS / name).read_text()
