# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs of functions that call each other, and how often each function and statement runs.

The shapes invite a compiler to inline, unroll, clone, split and fold. Every function begins with
something that cannot be optimised away, since a call of which nothing is left cannot be seen.
"""

import copy
import random
from collections import Counter
from dataclasses import dataclass, field

MASK = 0xffff
ROUNDS = 3  # of main, and of a loop that counts down
CASES = 5
MOST_STEPS = 1500

SIMPLE = ("mix", "store", "opaque")
KINDS = (*SIMPLE, "call", "call", "call", "if", "if_argument", "if_call", "unrolled", "unrolled",
         "for", "while", "do", "rare", "switch")
FIRST_KINDS = (*SIMPLE, "store", "if", "while", "do", "early")


@dataclass(eq=False)
class Statement:
    kind: str
    number: int  # makes it unlike any other
    callee: "Function | None" = None
    blocks: list[list["Statement"]] = field(default_factory=list)

    @property
    def has_constant_argument(self) -> bool:
        return self.number % 4 == 0

    @property
    def trips(self) -> int:
        return 2 + self.number % 3


@dataclass(eq=False)
class Function:
    name: str
    form: str  # how the language declares it
    body: list[Statement]

    @property
    def has_result(self) -> bool:
        """A call of one that has none counts as true."""
        return self.form not in ("destructor", "coroutine", "async")


class _Return(Exception):
    pass


class Program:
    """functions come before their callers; the last is called by main."""

    def __init__(self, seed: int, forms: tuple[str, ...], has_twins: bool) -> None:
        self._chance = random.Random(seed)
        self.counts: Counter[Function | Statement] = Counter()
        while not 0 < self.counts.total() <= MOST_STEPS:
            self._invent(forms, has_twins)
            self.counts.clear()
            self.total = 1
            for round_ in range(ROUNDS):
                self._call(self.functions[-1], round_)

    def _invent(self, forms: tuple[str, ...], has_twins: bool) -> None:
        self.functions: list[Function] = []
        self.numbers = 0
        for form in self._chance.sample(forms, len(forms)):
            body = [self._statement(self._chance.choice(FIRST_KINDS), 1)]
            body += self._block(self._chance.choice((0, 0, 1, 2)), 0)
            self.functions.append(Function(f"f{len(self.functions)}", form, body))
        for form in ("noinline", "plain") if has_twins else ():
            body = [self._statement(kind, 1) for kind in SIMPLE * (1 if form == "noinline" else 3)]
            for _ in range(2):
                name = f"f{len(self.functions)}"
                self.functions.append(Function(name, form, copy.deepcopy(body)))
        body = self._block(2, 0)
        for function in self.functions:
            call = self._statement("call", 0)
            call.callee = function
            if self._chance.random() < 0.5:
                loop = self._statement(self._chance.choice(("unrolled", "for", "if")), 2)
                loop.blocks[0] = [call]
                call = loop
            body.append(call)
        self.functions.append(Function("all", "noinline", body))

    def _block(self, size: int, depth: int) -> list[Statement]:
        kinds = KINDS if depth < 2 else (*SIMPLE, "call")
        return [self._statement(self._chance.choice(kinds), depth) for _ in range(size)]

    def _statement(self, kind: str, depth: int) -> Statement:
        self.numbers += 1
        if kind.endswith("call") and not self.functions:
            kind = "mix"
        statement = Statement(kind, self.numbers)
        if kind.endswith("call"):
            statement.callee = self._chance.choice(self.functions)
        if kind == "early":
            statement.blocks = [[self._statement("opaque", 2) for _ in range(8)]]
        elif kind not in (*SIMPLE, "call"):
            count = {"if": 2, "switch": CASES}.get(kind, 1)
            sizes = (0, 1) if kind == "while" else (1,) if kind == "switch" else (1, 1, 2)
            statement.blocks = [self._block(self._chance.choice(sizes), depth + 1 + (count > 2))
                                for _ in range(count)]
        return statement

    def _call(self, function: Function, argument: int) -> bool:
        self.counts[function] += 1
        try:
            self._run(function.body, argument)
        except _Return:
            return not function.has_result
        return True

    def _run(self, block: list[Statement], k: int) -> None:
        for statement in block:
            self.counts[statement] += 1
            if self.counts.total() <= MOST_STEPS:
                self._step(statement, k)

    def _step(self, statement: Statement, k: int) -> None:
        """Within a counted loop, k includes the counter."""
        kind, blocks, number = statement.kind, statement.blocks, statement.number
        if kind == "mix":
            self.total = (self.total * 5 + k + number) & MASK
        elif kind == "opaque":
            self.total = (self.total + k + number) & MASK
        elif statement.callee:
            argument = number if statement.has_constant_argument else k + number
            if self._call(statement.callee, argument) and blocks:
                self._run(blocks[0], k)
        elif kind in ("if", "switch"):
            self._run(blocks[self.total % len(blocks)], k)
        elif kind in ("unrolled", "for"):
            for i in range(statement.trips if kind == "unrolled" else self.total % 6):
                self._run(blocks[0], k + i)
        elif kind in ("while", "do"):
            for _ in range(ROUNDS - (kind == "while")):
                self._run(blocks[0], k)
        elif kind == "early" and self.total % 3:
            raise _Return
        elif kind == "early" or (kind == "if_argument" and k & 1) or \
                (kind == "rare" and self.total % 3 == 0):
            self._run(blocks[0], k)
