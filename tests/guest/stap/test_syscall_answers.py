# SPDX-License-Identifier: GPL-2.0-or-later
"""Every variable of every system call, against the answers that were kept from SystemTap."""

import errno
import re

import pytest
import syscall_comparison as comparison
import systemtap
from helpers import Trace
from kernel_features import has_syscall, is_untraceable
from syscall_scripts import END_MARK, calls_script, helpers_script

pytestmark = [pytest.mark.no_debuginfo, pytest.mark.only_on("x86_64")]
# Shows the result that the program has got from each call, in a field that sorts first.
RESULTS = f'probe syscall_any {{ if (syscall_nr == {END_MARK}) println("!", long_arg(1)) }}'
RESULT = re.compile(comparison.SEPARATOR + r"!(-?\d+)")
RESTARTS = range(-516, -511)
ERRORS = errno.errorcode | {errno.EOPNOTSUPP: "EOPNOTSUPP"}
# Of the calls that SystemTap has seen, those that older or newer kernels lack.
OPTIONAL = {"lookup_dcookie", "memfd_secret"}


def as_text(result):
    """retval and retstr."""
    return f"{result}\t{result}" + (f" ({ERRORS[-result]})" if result < 0 else "")


def on_this_kernel(recorded, line):
    """Kernels differ in which calls they have, and in which of several errors they give."""
    if not (shown := RESULT.search(line)):
        return recorded
    result, entry = int(shown[1]), line.rpartition(comparison.SEPARATOR)[2]
    label = recorded.partition(comparison.SEPARATOR)[0]
    name = label.split()[1]
    is_absent = result == -errno.ENOSYS and not has_syscall(name) and name in OPTIONAL
    if is_absent or is_untraceable(name):
        return label
    if name == "bdflush" and has_syscall(name):
        # SystemTap was not asked on such a kernel. test_compat_syscalls.py checks the arguments.
        return comparison.SEPARATOR.join([label, f"=\t{name}\t{as_text(result)}", entry])

    def corrected(event):
        if (int(event[2]) - result) % 2**32 == 0 or int(event[2]) in RESTARTS:
            return event[0]
        return event[1] + as_text(result)

    return re.sub(r"(// =\t\w+\t)(-?\d+)\t.*?(?= //|$)", corrected, recorded)


def test_every_variable_of_every_call():
    trace = Trace(calls_script() + RESULTS)
    labels = comparison.run_calls()
    lines = comparison.call_lines(labels, trace.stop())
    answers = systemtap.answer("syscall_calls.txt").splitlines()
    theirs = [on_this_kernel(answer, line) for answer, line in zip(answers, lines, strict=True)]
    ours = [RESULT.sub("", line) for line in lines]
    comparison.check_calls(*(comparison.kept_text(side).splitlines() for side in (theirs, ours)))


def test_every_decoding_function():
    lines = systemtap.answer("syscall_decoding.txt").splitlines()
    theirs = dict(line.split("\t") for line in lines)
    trace = Trace(helpers_script(), *comparison.HELPER_OPTIONS)
    labels = comparison.run_helpers(theirs)
    comparison.check_helpers(theirs, comparison.helper_answers(labels, trace.stop()))
