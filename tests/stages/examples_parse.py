# SPDX-License-Identifier: GPL-2.0-or-later
"""Parse each example script of Debian's systemtap-doc with a tracectl program. Prints TAP."""

import argparse
import re
import subprocess
from pathlib import Path

from .examples import get_examples

# It has "..." where its user is to write something.
TEMPLATE = "security-bandaid-template.stp"
# How many of a script's first arguments are names or probe points. The rest can be numbers.
PASTE_NAMES = {"callgraph": 1, "eventcount": 99, "fntimes": 1, "func_time_stats": 1,
               "linetimes": 1, "measureinterval": 99, "para-callgraph": 2,
               "para-callgraph-verbose": 2, "pyexample": 1, "varwatch": 1, "watchdog": 2,
               "whythefail": 1}


def _arguments(path: Path) -> list[str]:
    """As many as the script names."""
    count = max(map(int, re.findall(r"[$@](\d+)", path.read_text(errors="replace"))), default=0)
    names = min(PASTE_NAMES.get(path.stem, 0), count)
    return ["kernel"] * names + ["1"] * (count - names)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/examples-check", description=__doc__)
    parser.add_argument("tracectl")
    tracectl = parser.parse_args().tracectl
    examples = get_examples()
    scripts = sorted(path for path in examples.rglob("*.stp") if path.name != TEMPLATE)
    failures = 0
    print(f"1..{len(scripts)}")
    for number, path in enumerate(scripts, 1):
        done = subprocess.run([tracectl, "attach", "-g", "-w", "-p1", path, *_arguments(path)],
                              capture_output=True, text=True, errors="replace")
        failures += bool(done.returncode)
        print(f"{'not ok' if done.returncode else 'ok'} {number} - {path.relative_to(examples)}")
        for line in done.stderr.splitlines():
            print(f"# {line}")
    return 1 if failures or not scripts else 0
