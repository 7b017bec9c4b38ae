# SPDX-License-Identifier: GPL-2.0-or-later
"""Slips in valid scripts. Most leave the syntax whole, since a parser is easily agreed with."""

import random
import re

from .merge import TOKEN

KEYWORDS = set("""begin break catch continue delete else end for foreach function global if in limit
                  long next probe return string try while""".split())
OPERATORS = "+ - . < == && << = += .= <<< in".split()


def _is_variable(tokens, at):
    return re.fullmatch(r"[a-z]\w*", tokens[at]) and tokens[at] not in KEYWORDS and \
        tokens[at + 1:at + 2] != ["("]


def _changes(tokens, at, chance):
    """What the token might become."""
    token = tokens[at]
    if token.isdigit():
        return ['"a"', "other"]
    if token.startswith('"'):
        return ["1", "other"]
    if _is_variable(tokens, at):
        names = [each for n, each in enumerate(tokens) if _is_variable(tokens, n)]
        return [chance.choice(names), chance.choice(names), "other", "1", f"{token}[1]"]
    if token in OPERATORS:
        return OPERATORS
    if token in ("return", "delete", "global", "else", "try", ",", "++"):
        return ["", f"{token};"]
    return []


def mutations(text, count):
    """They depend on nothing but the text."""
    chance, tokens = random.Random(text), TOKEN.findall(text)
    places = [at for at in range(len(tokens)) if _changes(tokens, at, chance)]
    for at in chance.sample(places, min(count, len(places))):
        yield "".join([*tokens[:at], chance.choice(_changes(tokens, at, chance)), *tokens[at + 1:]])
