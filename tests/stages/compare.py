# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the same scripts under tracectl and SystemTap in one guest. Other arguments go to pytest."""

import argparse
import base64
import importlib
import io
import shlex
import shutil
import subprocess
import tarfile

from lab.host import TREE, LabError, say

COMPARISONS = sorted(test.stem.removeprefix("test_differential_")
                     for test in (TREE / "tests/guest/stap").glob("test_differential_*.py"))
ANSWERS = TREE / "tests/guest/comparison/systemtap_answers"
# Files leave a guest as one line of its output.
ARCHIVE_MARK = "SystemTap's answers: "
SEND_ANSWERS = f"echo {shlex.quote(ARCHIVE_MARK)}$(tar -cz -C /tmp/answers . | base64 -w0)"


def _guest_command(options: argparse.Namespace, rest: list[str]) -> str:
    pytest = ["pytest-3", "-m", "differential", f"stap/test_differential_{options.name}.py", *rest]
    return (f"mkdir /tmp/answers; cd /opt/tests/guest; PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "
            f"{shlex.join(pytest)}; status=$?; {SEND_ANSWERS if options.record else ':'}; "
            "exit $status")


def _keep_answers(encoded: str) -> None:
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(encoded))) as tar:
        tar.extractall(ANSWERS)


def _run(options: argparse.Namespace, rest: list[str]) -> int:
    share = TREE / f"build/differential-{options.name}"
    shutil.rmtree(share, ignore_errors=True)
    share.mkdir(parents=True)
    importlib.import_module(f"differential.{options.name}").prepare(share)
    if options.prepare:
        return 0
    with subprocess.Popen([str(TREE / "tests/vm"), "--staprun", f"--share={share}",
                           "--timeout=2400", _guest_command(options, rest)],
                          stdout=subprocess.PIPE, text=True, errors="replace") as guest:
        for line in guest.stdout or ():
            if line.startswith(ARCHIVE_MARK):
                _keep_answers(line.removeprefix(ARCHIVE_MARK))
            else:
                print(line, end="", flush=True)
    return guest.returncode


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/compare", description=__doc__, allow_abbrev=False)
    parser.add_argument("name", choices=COMPARISONS)
    parser.add_argument("--record", action="store_true",
                        help=f"keep SystemTap's answers in {ANSWERS.relative_to(TREE)}")
    parser.add_argument("--prepare", action="store_true",
                        help="boot nothing; have SystemTap compile its modules")
    try:
        return _run(*parser.parse_known_args())
    except LabError as error:
        say(str(error))
        return 1
