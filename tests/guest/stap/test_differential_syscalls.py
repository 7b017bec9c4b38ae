# SPDX-License-Identifier: GPL-2.0-or-later
"""Every system call, and each function that decodes their arguments, under both tracers at once."""

from pathlib import Path

import pytest
import syscall_comparison as comparison
import systemtap
from helpers import Trace
from syscall_scripts import calls_script, helpers_script

pytestmark = [pytest.mark.differential, pytest.mark.timeout(900)]


@pytest.fixture(autouse=True)
def one_cpu():
    """SystemTap skips a hit rather than wait for a global that another CPU holds."""
    online = Path("/sys/devices/system/cpu/cpu1/online")
    online.write_text("0")
    yield
    online.write_text("1")


def test_every_variable_of_every_call():
    with systemtap.Module("syscall_calls", "-b", 16) as module:
        trace = Trace(calls_script())
        labels = comparison.run_calls()
        ours, theirs = (comparison.call_lines(labels, each.stop()) for each in (trace, module))
    systemtap.record("syscall_calls.txt", comparison.kept_text(theirs))
    comparison.check_calls(theirs, ours)


def test_every_decoding_function():
    with systemtap.Module("syscall_helpers", "-b", 16) as module:
        trace = Trace(helpers_script(), *comparison.HELPER_OPTIONS)
        labels = comparison.run_helpers()
        ours, theirs = (comparison.helper_answers(labels, each.stop()) for each in (trace, module))
    systemtap.record("syscall_decoding.txt", "".join(
        f"{label}\t{answer}\n" for label, answer in comparison.worth_keeping(theirs).items()))
    comparison.check_helpers(theirs, ours)
