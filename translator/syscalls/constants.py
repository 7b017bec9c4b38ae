# SPDX-License-Identifier: GPL-2.0-or-later
"""From constants.table to tapset/kernel/constants.stp."""

from functools import partial

from .headers import constants
from .tapset_text import (HEADING, block, by_value, for_each_architecture, name_lookup,
                          number_lookup, rows)


def decoding(kind: str, named: dict[str, int]) -> list[str]:
    """Statements that move what they know from `rest` to `text`."""
    if kind == "one":
        return [f"name = {name_lookup('rest', named)}", 'if (name != "") return name']
    if kind != "bits":
        return [f"field = rest & {kind[1:]}", f"name = {name_lookup('field', named)}",
                'if (name != "") { text .= "|" . name; rest -= field }']
    flags = sorted((pair for pair in by_value(named) if pair[0]),
                   key=lambda pair: -(pair[0] & 0xffffffff).bit_count())
    return [f'if ((rest & {value & 0xffffffff:#x}) == {value & 0xffffffff:#x}) '
            f'{{ text .= "|{name}"; rest &= ~{value & 0xffffffff:#x} }}' for value, name in flags]


def constant_set(row: str, arch: str) -> str:
    label, headers, *words = row.split()
    parts = [(kind, constants(arch, headers.replace(",", " "), names))
             for kind, names in (word.split(":") for word in words)]
    statements = ["rest = value << 32 >> 32"]
    for kind, named in parts:
        statements += decoding(kind, named)
    if [kind for kind, _ in parts] == ["one"]:
        statements.append('return sprintf("%d", rest)')
    else:
        statements.append("return __flags_str(text, rest)")
    name = label.rstrip("!")
    text = block(f"function __{name}_str:string(value:long)", statements)
    if label.endswith("!"):
        text += block(f"function __{name}_number:long(name:string)",
                      [f"return {number_lookup(parts[0][1])}"])
    return text


def constants_file() -> str:
    return (HEADING.format(summary="// The names of constants.\n", table="constants.table")
            + "".join(for_each_architecture(partial(constant_set, row))
                      for row in rows("constants.table")))
