# SPDX-License-Identifier: GPL-2.0-or-later
"""Bash completion, with a stand-in for what needs the daemon."""

import subprocess

import pytest

from commands import TRACECTL, TREE

STAND_IN = f"""#!/bin/sh
case "$1 $2" in
"list ") printf 'NAME STATE\\nfsync running\\nweb running\\n\\n2 traces listed.\\n' ;;
"status --json") echo '{{"Name":"web","Globals":"calls stacks","Hits":1}}' ;;
*) exec {TRACECTL} "$@" ;;
esac
"""

COMPLETE = f"""
. /usr/share/bash-completion/bash_completion
. {TREE}/units/tracectl.bash
COMP_LINE=$1 COMP_POINT=${{#1}}
read -ra COMP_WORDS <<<"${{1//=/ = }}"
[[ $1 == *' ' ]] && COMP_WORDS+=('')
COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
_tracectl
echo "${{COMPREPLY[@]}}"
"""


@pytest.mark.parametrize("line, expected", [
    ("d", "detach doctor dump"),
    ("dump ", "fsync web"),
    ("dump --format svg web s", "stacks"),
    ("dump web --format=o", "openmetrics"),
    ("dump --", "--format --help --weight"),
    ("detach fsync w", "web"),
    ("status web ", ""),
    ("attach --back", "--background"),
    ("attach --property Fl", "FlightRecorder="),
    ("check sc", "script.stp"),
])
def test_completion(tmp_path, line, expected):
    (tmp_path / "tracectl").write_text(STAND_IN)
    (tmp_path / "tracectl").chmod(0o755)
    (tmp_path / "script.stp").touch()
    (tmp_path / "scrap").touch()
    done = subprocess.run(["bash", "-c", COMPLETE, "bash", f"./tracectl {line}"], cwd=tmp_path,
                          capture_output=True, text=True)
    assert sorted(set(done.stdout.split())) == expected.split(), done.stderr
