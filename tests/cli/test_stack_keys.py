# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the translator normalizes user stacks. The guest's scenarios check what comes of it."""

import pytest
from commands import TRACECTL, run

# As it is taken; where it becomes a key or is compared; or not at all.
AT_ONCE, LATER, NEVER = (True, False), (False, True), (False, False)
SHOW = "foreach (k in a) print_usyms(k)"


@pytest.mark.parametrize("in_probe, at_end, expected", [
    ("a[ubacktrace()]++", SHOW, AT_ONCE),
    ("a[ubacktrace()]++", "", AT_ONCE),
    ("a[sprint_ubacktrace()]++", "foreach (k in a) println(strlen(k))", AT_ONCE),
    ('s = ubacktrace(); if (s != "") a[pid() ? s : ""]++', SHOW, AT_ONCE),
    ("s = ubacktrace(); print_usyms(s); a[s]++", SHOW, LATER),
    ("a[ubacktrace()] = ustack(1)", SHOW, AT_ONCE),
    ("b[tid()] = ubacktrace()", "foreach (t in b) a[b[t]]++; " + SHOW, LATER),
    ("a = b; b = ubacktrace(); println(a == b)", "", LATER),
    ("a[backtrace()]++; print_ubacktrace()", SHOW, NEVER),
    ("a[ubacktrace()]++", "foreach (k in a) println(k)", NEVER),
    ("a[ubacktrace()]++", 'foreach (k in a) println(tokenize(k, " "))', NEVER),
    ("a[ubacktrace()]++", 'foreach (k in a) { k .= "!"; print_usyms(k) }', NEVER),
    ("a[pid(), ubacktrace()]++", "", NEVER),
    ("b[ubacktrace()]++", "foreach (k in b) a[tid(), k]++", NEVER),
])
def test_normalized(in_probe, at_end, expected):
    script = f"global a, b probe begin {{ {in_probe} }} probe end {{ {at_end} }}"
    lowered = run(TRACECTL, "attach", "--runtime=user", "-w", "-p3", "-e", script).stdout
    assert ("_normalized_user_stack(" in lowered, "_stack_normalize(" in lowered) == expected
