# SPDX-License-Identifier: GPL-2.0-or-later
"""From decoders.table to tapset/kernel/syscall_flags.stp."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from .headers import values, words_in
from .tapset_text import HEADING, block, for_each_architecture, lookup, rows

SUMMARY = "// How the flags and commands of system calls are shown.\n"
WIDTHS = {"long": "value", "int": "@__int(value)", "uint": "@__uint(value)"}


def expand(word: str) -> list[str]:
    braces = re.fullmatch(r"(\w*)\{(.*)\}", word)
    return [braces[1] + each for each in braces[2].split(",")] if braces else [word]


@dataclass
class Decoder:
    function: str
    headers: str
    width: str
    is_decimal: bool
    parts: list[tuple[str, list[str]]]  # a kind, and names as the table has them

    def _pairs(self, arch: str, kind: str, words: list[str]) -> Iterator[tuple[int, str]]:
        known = _known(arch, self.headers)
        for word in words:
            name, _, given = word.rstrip("?").partition("=")
            if word.endswith("?") and name not in known:
                continue
            value = int(given, 0) if given else known[name]
            yield value if self.width != "uint" and kind == "one" else value & 0xffffffff, name

    def _statements(self, arch: str) -> Iterator[str]:
        yield f"rest = {WIDTHS[self.width]}"
        unnamed = f'sprintf("{"%d" if self.is_decimal else "%p"}", rest)'
        for kind, words in self.parts:
            pairs = list(self._pairs(arch, kind, words))
            cases = [(str(value), f'"{name}"') for value, name in sorted(pairs)]
            if kind == "one" and len(self.parts) == 1:
                yield "name = " + lookup("rest", cases, '""')
                yield f'return name != "" ? name : {unnamed}'
                return
            if kind == "one":
                yield from (f"if (rest == {value}) return {name}" for value, name in cases)
            elif kind == "bits":
                yield from (f'if ({_has(value)}) {{ text .= "|{name}"; rest ^= {value:#x} }}'
                            for value, name in pairs)
            else:
                yield from (f'if ((value & {kind[1:]}) == {value:#x}) '
                            f'{{ text .= "|{name}"; rest ^= {value:#x} }}' for value, name in pairs)
        yield f'if (rest || text == "") text .= "|" . {unnamed}'
        yield "return __builtin_substr(text, 1, @__longest_string)"

    def text(self, arch: str) -> str:
        return block(f"function {self.function}:string(value:long)", list(self._statements(arch)))


def _has(flag: int) -> str:
    return f"rest & {flag:#x}" if flag.bit_count() == 1 else f"(rest & {flag:#x}) == {flag:#x}"


@cache
def read_decoders() -> list[Decoder]:
    decoders, headers = [], ""
    for row in rows("decoders.table"):
        function, *words = row.replace(", ", ",").split()
        if function == "include":
            headers = " ".join(words)
            continue
        decoder = Decoder(function, headers, words[0], words[1] == "decimal", [])
        for word in words[1 + decoder.is_decimal:]:
            if word in ("one", "bits") or word.startswith("&"):
                decoder.parts.append((word, []))
            else:
                decoder.parts[-1][1].extend(expand(word))
        decoders.append(decoder)
    return decoders


@cache
def _known(arch: str, headers: str) -> dict[str, int]:
    """The values that all rows need of these headers, so that the compiler runs once."""
    wanted = {word.rstrip("?") for decoder in read_decoders() if decoder.headers == headers
              for _, words in decoder.parts for word in words}
    return values(arch, headers, sorted(wanted & words_in(arch, headers).keys()))


def decoders_file() -> str:
    return (HEADING.format(summary=SUMMARY, table="decoders.table")
            + "".join(for_each_architecture(decoder.text) for decoder in read_decoders()))
