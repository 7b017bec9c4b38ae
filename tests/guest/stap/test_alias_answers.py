# SPDX-License-Identifier: GPL-2.0-or-later
"""Probe aliases against the answers that `tests/compare aliases --record` kept from SystemTap."""

import alias_events
import pytest
import systemtap
from alias_workloads import REPEATABLE, exercise, load_modules
from helpers import Trace
from kernel_features import has_btf_name, is_refused, needs_module_types

pytestmark = pytest.mark.no_debuginfo


@pytest.mark.parametrize("groups", [
    "files tasks network", pytest.param("nfs", marks=[pytest.mark.full, needs_module_types])])
def test_systemtaps_events_are_among_ours(groups):
    if groups == "nfs" and is_refused("nfs.proc.open", "filename"):
        return
    lines = [line.split("\t") for group in groups.split()
             for line in systemtap.answer(f"aliases_{group}.txt").splitlines()]
    wanted = [(alias, dict(field.split("=", 1) for field in fields)) for alias, *fields in lines]
    if not has_btf_name("generic_file_splice_read"):
        # That is what called read_iter for the workload's splice(2).
        wanted = [(alias, event) for alias, event in wanted
                  if (alias, event.get("bytes_read")) != ("generic.fop.read_iter.return", "8")]
    if groups == "nfs":
        load_modules("nfs")
    trace = Trace(alias_events.script({alias: dict.fromkeys(event, "any")
                                       for alias, event in wanted}), "-G", "_most=240")
    exercise(workload for group in groups.split() for workload in REPEATABLE[group])
    ours = alias_events.parse(trace.stop())
    assert len(wanted) > 30
    assert not [(alias, event) for alias, event in wanted if event not in ours[alias]]
