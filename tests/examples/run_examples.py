# SPDX-License-Identifier: GPL-2.0-or-later
"""In a guest: run the named examples, and print a line of JSON for each."""

import json
import sys
import time
from pathlib import Path

sys.path.append("/opt/tests/guest")

import cases  # noqa: E402
from observers import Observer, observe  # noqa: E402

EXAMPLES = Path(__file__).with_name("examples")


def path_of(name):
    bundle = EXAMPLES / f"{name}.bundle"
    return bundle if bundle.exists() else EXAMPLES / f"{name}.stp"


def run_batch(workload, batch):
    observers = [Observer(path_of(name), **case) for name, case in batch.items()]
    start, steps = time.monotonic(), []

    def note_step(name):
        steps.append(f"{name} until {time.monotonic() - start:.0f} s")

    try:
        problems = observe(workload, observers, note_step)
    except (AssertionError, EOFError) as error:
        problems = [str(error) or "the workload died"] * len(batch)
    print(f"# {workload.__name__}: {', '.join(steps)}", file=sys.stderr, flush=True)
    for name, observer, problem in zip(batch, observers, problems):
        unchecked = cases.UNCHECKED.get(name, "")
        if bool(observer.lines) == bool(unchecked):
            problem = "cases.py must give either its lines or the reason why it has none"
        print(json.dumps({"name": name, "problem": problem, "unchecked": unchecked}), flush=True)


for workload, batch in cases.BATCHES:
    if chosen := {name: case for name, case in batch.items() if name in sys.argv[1:]}:
        run_batch(workload, chosen)
