# SPDX-License-Identifier: GPL-2.0-or-later
"""The scripts whose output is compared, and the modules that hold them."""

import itertools
import re
import subprocess
from dataclasses import dataclass

from . import HERE, Script, merge, read_lines

import cases
import differences
import generator

FLAGS = ("", "-", "+", " ", "#", "0", "-0", "+0", " 0", "#0")  # all that SystemTap takes
NUMBERS = ("0", "255", "-5")
VALUES = {"d": NUMBERS, "u": NUMBERS, "o": NUMBERS, "x": NUMBERS, "X": NUMBERS[:2],
          "p": NUMBERS[:2], "c": ("65", "10"), "s": ('""', '"abcde"')}
AMOUNTS = ("", "1", "8", ".0", ".3", "8.0", "8.3", "2.6")
SEEDS = range(1, 5)
ELIDED = "An unused value that would fail"
CASES_THAT_DIFFER = {
    "buckets, as in stap(1)": "Sorting a histogram's buckets",
    "every form of foreach": "The order of elements, where no sort decides it",
    "regular expressions": "A match whose value is unused",
    "next tries the overloads by priority": ELIDED,
    "try and catch": ELIDED,
    "a value that nothing reads can still fail, in a function that a try calls": ELIDED,
}


@dataclass
class Module:
    name: str
    text: str
    args: tuple
    scripts: list
    needs_kernel: bool = False

    @property
    def is_recorded(self):
        """The script cases and the generated programs have expected values of their own."""
        return self.name not in ("cases", "generated")

    def run(self, *command):
        """What each of its scripts printed, by name."""
        done = subprocess.run(command, input=self.text.encode(), capture_output=True, timeout=120)
        stdout, stderr = done.stdout.decode("latin-1"), done.stderr.decode("latin-1")
        printed = merge.split(stdout) if len(self.scripts) > 1 else [stdout + stderr]
        assert done.returncode == 0 and len(printed) == len(self.scripts), stderr
        return {script.name: text for script, text in zip(self.scripts, printed)}

    def check(self, theirs, *tracectl):
        ours = self.run(*tracectl, "-", *self.args)
        differences.check({name: f"{text!r}, but SystemTap has {theirs.get(name)!r}"
                           for name, text in ours.items() if text != theirs.get(name)},
                          {each.name: each.differs for each in self.scripts if each.differs})


def to_text(answers):
    """Only newlines stay as they are, and each answer gets one more."""
    return "".join(f"=== {name}\n" + "".join(f"{line.encode('unicode_escape').decode()}\n"
                                             for line in printed.split("\n"))
                   for name, printed in answers.items())


def from_text(text):
    _, *parts = re.split(r"(?m)^=== (.*)\n", text)
    return {name: printed[:-1].encode().decode("unicode_escape")
            for name, printed in zip(parts[::2], parts[1::2])}


def _formats():
    for (letter, values), amounts in itertools.product(VALUES.items(), AMOUNTS):
        conversions = "|".join(f"%{flags}{amounts}{letter}" for flags in FLAGS)
        yield Script(f"every flag of %{amounts}{letter}",
                     f'function show(v) {{ printf("{conversions}|\\n"{", v" * len(FLAGS)}) }} '
                     f'probe begin {{ {" ".join(f"show({value})" for value in values)} }}')


def _generated():
    for seed in SEEDS:
        text = generator.generate(seed, is_ordered=True)[0]
        # Around the differences in shifts. `fired` is 0, but no optimiser knows.
        text = text.replace("<<= ", "<<= 63 & ") + "probe begin { fired++ }"
        text = re.sub(r" (<<|>>>?) ", r" \1 fired + ", text)
        text = re.sub(r"delete ([is]\d);", r"\1 = \1; \g<0>", text)
        text = re.sub(r"probe end {|probe timer.*exit\(\);", "probe begin {", text)
        yield Script(f"generated program {seed}", text)


def _script_cases():
    for case in cases.written_cases():
        points = set(re.findall(r"\bprobe (\S+)", case.script))
        if case.name.startswith("language/") and points == {"oneshot"} and \
                not (case.args or case.stderr or case.only or re.search(">>>=|@__", case.script)):
            text = re.sub(r"(?m)^#.*\n", "", case.script).replace("probe oneshot", "probe begin")
            row = CASES_THAT_DIFFER.get(case.name.split(": ")[1], "")
            yield Script(case.name, text, differs=row)


def _merged(name, scripts, args):
    scripts = list(scripts)
    return Module(name, merge.merge(script.text for script in scripts), ("-w", *args), scripts)


def programs():
    _, *parts = re.split(r"(?m)^#=== (.*)\n", (HERE / "programs.stp").read_text())
    for name, text in zip(parts[::2], parts[1::2]):
        args = tuple(" ".join(re.findall(r"(?m)^#args (.*)", text)).split())
        yield Module(name, text, args, [Script(name, text)], "#only kernel" in text)


def modules():
    lines = read_lines("outputs.txt")
    for number, args in enumerate(dict.fromkeys(script.args for script in lines)):
        yield _merged(f"lines{number}", (script for script in lines if script.args == args), args)
    yield _merged("formats", _formats(), ())
    yield _merged("generated", _generated(), ("-u", "-DMAXACTION=100000"))
    yield _merged("cases", _script_cases(), ())
    yield from programs()
