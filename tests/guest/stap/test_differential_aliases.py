# SPDX-License-Identifier: GPL-2.0-or-later
"""Every variable of every probe alias that the workloads reach, under both tracers at once."""

import alias_comparison
import differences
import pytest
import systemtap
from alias_events import GROUPS, parse
from alias_workloads import WORKLOADS, exercise, load_modules
from helpers import Trace, run

pytestmark = [pytest.mark.differential, pytest.mark.timeout(900)]


@pytest.fixture(scope="module", autouse=True)
def _no_debug_info():
    """SystemTap has read it on the host, and our aliases must not need it."""
    run("sh", "-c", "findmnt -rno TARGET | grep ^/usr/lib/debug/ | xargs umount")


@pytest.mark.parametrize("group", GROUPS)
def test_variables_are_equal(group):
    load_modules(group)
    # Some of our aliases see more events.
    trace = Trace((systemtap.SHARE / f"aliases_{group}.script").read_text(), "-G", "_most=240",
                  "-s", "8")
    with systemtap.Module(f"aliases_{group}", "-b", "8") as module:
        exercise(WORKLOADS[group])
        theirs = parse(module.stop())
    ours = parse(trace.stop())
    assert len(theirs) > 30
    systemtap.record(f"aliases_{group}.txt", alias_comparison.stable_answers(group, theirs))
    differences.check(alias_comparison.compare(group, theirs, ours),
                      alias_comparison.ALLOWED[group])
