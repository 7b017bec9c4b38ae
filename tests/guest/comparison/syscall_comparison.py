# SPDX-License-Identifier: GPL-2.0-or-later
"""Running the system calls' cases, and comparing what two tracers say about them."""

import re

import differences
import syscall_scripts
from syscall_cases import calls, run_cases
from syscall_differences import CALLS, HELPERS
from syscall_helper_cases import helper_calls

WIDTHS = (64, 32)
SEPARATOR = " // "
# One handler calls a function many times.
HELPER_OPTIONS = ("-g", "--suppress-time-limits")


def _by_case(output, count):
    marks, bodies = (re.split(r"(?m)^#(\d+)\n", output)[start::2] for start in (1, 2))
    assert list(map(int, marks)) == list(range(count)), "a tracer has lost events"
    return bodies


def run_calls():
    """Returns a label for each case."""
    labels = []
    for bits in WIDTHS:
        cases = list(calls(bits))
        run_cases(bits, cases, len(labels))
        labels += [f"{bits} {case.name}" for case in cases]
    return labels


def call_lines(labels, output):
    """For each case, its label and a field for each event. The workload's texts have a newline."""
    return [SEPARATOR.join([label, *sorted(body.replace("\nzyx", "\\nzyx").splitlines())])
            for label, body in zip(labels, _by_case(output, len(labels)))]


def _values(line, aliases):
    label, *events = line.split(SEPARATOR)
    found = {"aliases": " ".join(event.split("\t")[0] for event in events)}
    for event in events:
        alias, *values = event.split("\t")
        names = (["return.name", "retval", "retstr"] if alias == "=" else
                 sum(syscall_scripts.printed_variables(alias, aliases[alias]), []))
        prefix = "return." if alias.endswith(".return") else ""
        found |= {prefix + name: value for name, value in zip(names, values, strict=True)}
    return label, found


def _check(triples, rules):
    """Each triple is what was asked, and the two answers. A rule explains a difference if what was
    asked matches it, and the answers are equal but for what its pattern matches."""
    found, allowed = {}, {rule: rule.row for rule in rules}
    for asked, theirs, ours in triples:
        if theirs == ours:
            continue
        rest, used = (theirs, ours), []
        for rule in rules:
            if rest[0] != rest[1] and re.fullmatch(rule.asked, asked):
                used.append(rule)
                rest = [re.sub(rule.pattern, "", each) for each in rest]
        for key in used if rest[0] == rest[1] else [asked]:
            found.setdefault(key, f"SystemTap has {theirs!r}, and tracectl {ours!r}")
    differences.check(found, allowed)


def check_calls(theirs, ours):
    def triples():
        aliases = syscall_scripts.aliases()
        for their_line, our_line in zip(theirs, ours, strict=True):
            if their_line == our_line:
                continue
            (label, expected), (_, got) = _values(their_line, aliases), _values(our_line, aliases)
            for name in sorted(expected.keys() & got.keys()):
                yield f"{label} {name}", expected[name], got[name]

    _check(triples(), CALLS)


# Their results are ids, times and the like.
VARYING = re.compile(r"\d+ (get(p?pid|tid|pgrp|pgid|sid)|setsid|set_tid_address|v?fork|clone|brk|"
                     r"wait4|waitpid|times?|alarm|keyctl|adjtimex|clock_adjtime\w*) ")


def kept_text(lines):
    """Without the results that vary."""
    return "".join((re.sub(r"(=\t\w+\t)\d+\t\d[^/]*?(?= //|$)", r"\1N\tN", line)
                    if VARYING.match(line) else line) + "\n" for line in lines)


def run_helpers(wanted=None):
    """Returns a label for each call of a function, or for each that is wanted."""
    labels, count = [], 0
    for bits in WIDTHS:
        cases = []
        for some, case in helper_calls(bits, wanted):
            labels += some
            cases.append(case)
        run_cases(bits, cases, count)
        count += len(cases)
    return labels


def helper_answers(labels, output):
    """The script does not read `watched`, which is therefore shown at its end."""
    answers = re.sub(r"(?m)^(#\d+|watched=0)\n", "", output).splitlines()
    return dict(zip(labels, answers, strict=True))


def check_helpers(theirs, ours):
    _check(((label, answer, ours[label]) for label, answer in theirs.items()), HELPERS)


# All flags at once, O_DSYNC, each structure, and a whole IPv6 address.
TELLING = re.compile(r"(?!.*sockaddr)(.* -1|_(sys_open|dup3)\w+ .* 4096|_struct\w+ 64 .*)|"
                     r"\w+_scope_id 64 1 \d+ 28")


def worth_keeping(answers):
    """Of a function's answers, the first with each word or shape, and a few that are telling."""
    seen, kept = set(), {}
    for label, answer in answers.items():
        name = label.split()[0]
        shape = re.sub(r"[A-Z]\w+\|?|\d+", "", re.sub(r"0x\w+", "x", answer))
        marks = {(name, mark) for mark in (shape, *re.findall(r"[A-Z]\w+", answer))}
        if not marks <= seen or TELLING.fullmatch(label):
            kept[label] = answer
        seen |= marks
    return kept
