# SPDX-License-Identifier: GPL-2.0-or-later
"""Many scripts as one, since SystemTap takes long to compile a module."""

import itertools
import re

TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|[$@]#|#.*|//.*|/\*[\s\S]*?\*/|@?[\w$]+|%[(?:)]|<<<|>>>=?|'
                   r'<<=?|>>=?|[-+*/%&|^.=!<>]=|&&|\|\||\+\+|--|->|[=!]~|\s+|.')
_GLOBALS = re.compile(r'\bglobal ((?:\w+%?(?:\[\d+\])?(?: = (?:-?\w+|"[^"]*"))?(?:, )?)+)')


def _renamed(script, suffix):
    own = set(re.findall(r"\bfunction (\w+)", script))
    own |= {f"@{name}" for name in re.findall(r"@define (\w+)", script)}
    for declarations in _GLOBALS.findall(script):
        own |= {re.match(r"\w+", each)[0] for each in declarations.split(", ")}
    text = TOKEN.sub(lambda token: token[0] + suffix * (token[0] in own), script)
    return re.sub(r"@define (\w+?)(?:%s)?\b" % suffix, rf"@define \1{suffix}", text)


def _as_steps(script):
    """SystemTap shuffles more than 16 probes of one number. An error must not end the others."""
    sequence = itertools.count(1)

    def step(probe):
        return f'probe begin({next(sequence)}) {{ try {probe[1]} catch {{ println("failed") }} }}'

    depth, marked = 0, []
    for token in TOKEN.findall(script):
        depth += (token == "{") - (token == "}")
        marked.append("}\0" if token == "}" and not depth else token)
    return re.sub(r"probe begin ({[^\0]*)", step, "".join(marked)).replace("\0", "")


def merge(scripts):
    """Each has only begin probes, and reads all its globals."""
    parts = [f'probe begin {{ print("\\n=== {number}\\n") }}\n{_renamed(script, f"_{number}")}\n'
             for number, script in enumerate(scripts)]
    return _as_steps("".join(parts) + "probe begin { exit() }\n")


def split(output):
    """What each of them printed."""
    return re.split(r"\n=== \d+\n", output)[1:]
