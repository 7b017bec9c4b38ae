# SPDX-License-Identifier: GPL-2.0-or-later
"""Each function and line of the generated programs fires as often as it runs, or is refused.

tests/generated/hits describes the programs.
"""

import json
from pathlib import Path

import pytest
from generated import generated_folder
from helpers import tracectl

PROGRAMS = sorted(path.with_suffix("") for path in generated_folder("hits").glob("*.json"))


def count_hits(program, known):
    """For each probe, its hits; None if it was refused, which makes it fall back on `begin`."""
    Path("hits.stp").write_text(
        "global hits, refused\n"
        + "".join(f'probe process.{probe["point"]}!, begin '
                  f'{{ if (pp() == "begin") refused[{number}] = 1 else hits[{number}]++ }}\n'
                  for number, probe in enumerate(known["probes"]))
        + f"probe end {{ for (i = 0; i < {len(known['probes'])}; i++) "
          'println("hits ", i in refused ? -1 : hits[i]) }')
    done = tracectl("attach", "-c", program, "hits.stp")
    lines = done.stdout.splitlines(keepends=True)
    assert [line for line in lines if not line.startswith("hits ")] == [known["output"]]
    hits = [int(line.split()[1]) for line in lines if line.startswith("hits ")]
    # A pattern with a wildcard is not refused, but says what it leaves out.
    return [None if count < 0 or f'{probe["point"]} leaves out' in done.stderr else count
            for probe, count in zip(known["probes"], hits, strict=True)]


def test_there_are_programs():
    assert len(PROGRAMS) >= 5


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_hits(program):
    known = json.loads(Path(f"{program}.json").read_text())
    results = list(zip(known["probes"], count_hits(program, known)))
    faults = [f"{probe['point']} has {hits} hits, and runs {probe['count']} times"
              for probe, hits in results if hits not in (None, probe["count"])]
    assert not faults, "\n".join(faults)

    functions = [(probe["point"], hits) for probe, hits in results
                 if probe["point"].startswith("function") and not probe["is_twin"]]
    refused = [point for point, hits in functions if hits is None]
    assert len(refused) <= (len(functions) // 2 if known["is_optimised"] else 0), refused
