# SPDX-License-Identifier: GPL-2.0-or-later
"""Checking answers and printing figures."""

import contextlib
import re
import sys

failures = []


class WrongAnswer(Exception):
    pass


def expect(condition, complaint):
    if not condition:
        raise WrongAnswer(complaint)


def last_number(pattern, text):
    found = re.findall(pattern, text, re.MULTILINE)
    expect(found, f"no line like {pattern} in: {text[-800:]}")
    return int(found[-1])


@contextlib.contextmanager
def checked(name):
    """A wrong answer fails the part, but the measurements after it still run."""
    try:
        yield
    except WrongAnswer as error:
        failures.append(name)
        print(f"{name} FAILED: {error}", flush=True)


def chosen(names):
    """Those that the command line has, or all if it has none of them."""
    return [name for name in names if name in sys.argv[2:]] or list(names)


def row(name, *cells, width=12):
    texts = (f"{cell:,}" if isinstance(cell, int) else cell for cell in cells)
    print(f"{name:<36}" + "".join(f"{text:>{width}}" for text in texts), flush=True)


def millions(instructions):
    return f"{instructions / 1e6:,.1f} M"


def verdict(figure, target):
    return "met" if figure <= target else "missed"
