# SPDX-License-Identifier: GPL-2.0-or-later
"""Finding the kernel's complaints in a console log."""

import re

# What the first line of each kind of report starts with, after its time stamp.
REPORT_STARTS = (
    r"-+\[ cut here \]", r"WARNING:", r"BUG:", r"kernel BUG at", r"Oops", r"Kernel panic",
    r"UBSAN:", r"general protection fault", r"watchdog: BUG:", r"INFO: task .* blocked",
    r"INFO: trying to register non-static key", r"rcu: INFO: .* stall", r"INFO: rcu_tasks.* stall",
    r"kmemleak: \d+ new suspected", r"unchecked MSR access", r"unregister_netdevice: waiting",
    r".*: page allocation failure", r"Out of memory:", r"ref_ctr going negative",
)
REPORT = re.compile(rf"\[ *\d+\.\d+\] (?:{'|'.join(REPORT_STARTS)})")


def first_report(log: str, max_lines: int = 150) -> str | None:
    """The log from just before the first report on, or None if the log is clean."""
    lines = log.splitlines()
    for number, line in enumerate(lines):
        if REPORT.search(line):
            return "\n".join(lines[max(number - 3, 0):number + max_lines])
    return None


def tail(log: str, max_lines: int = 80) -> str:
    return "\n".join(log.splitlines()[-max_lines:])
