# SPDX-License-Identifier: GPL-2.0-or-later
"""Every variable of every system call, against the answers that were kept from SystemTap."""

import pytest
import syscall_comparison as comparison
import systemtap
from helpers import Trace
from syscall_scripts import calls_script, helpers_script

pytestmark = [pytest.mark.no_debuginfo, pytest.mark.only_on("x86_64")]


def test_every_variable_of_every_call():
    trace = Trace(calls_script())
    labels = comparison.run_calls()
    ours = comparison.kept_text(comparison.call_lines(labels, trace.stop()))
    comparison.check_calls(systemtap.answer("syscall_calls.txt").splitlines(), ours.splitlines())


def test_every_decoding_function():
    lines = systemtap.answer("syscall_decoding.txt").splitlines()
    theirs = dict(line.split("\t") for line in lines)
    trace = Trace(helpers_script(), *comparison.HELPER_OPTIONS)
    labels = comparison.run_helpers(theirs)
    comparison.check_helpers(theirs, comparison.helper_answers(labels, trace.stop()))
