# SPDX-License-Identifier: GPL-2.0-or-later
"""Random programs, each with the output that reference.py gives for it."""

import random
from dataclasses import replace

import reference as r

GLOBALS = [
    r.Variable(name, kind, keys, wraps_at, is_global=True) for name, kind, keys, wraps_at in (
        ("count", int, (), 0), ("text", str, (), 0), ("samples", list, (), 0),
        ("numbers", int, (int,), 0), ("names", str, (str, int), 0),
        ("recent", int, (str,), 3), ("spreads", list, (int, str), 0))
]
NUMBERS = (0, 0, 1, 1, 2, 3, -1, -7, 63, 64, 2**31, 2**32 + 5, 2**63 - 1, -2**63 + 1)
STRINGS = ("", "a", "b", "ab", "seven77", "eight888", "somewhat longer than two words")
PRINTABLE = (int, str)

# The timer runs on a lane that locks and cannot sleep, and may fire again before the end.
PROBES = """global fired
probe begin {}
probe timer.ms(1) {{ if (fired++) next; exit(); {} }}
probe end {}
"""


class Chance(random.Random):
    """`is_ordered` leaves out all that depends on an order of elements which no sort decides."""

    def __init__(self, seed, is_ordered):
        super().__init__(seed)
        self.is_ordered = is_ordered
        self.globals = [replace(v, keys=v.keys[:1], wraps_at=0) if is_ordered else v
                        for v in GLOBALS]


class Body:
    """Writes one function or handler."""

    def __init__(self, chance, functions, function=None):
        self.chance, self.functions, self.function = chance, functions, function
        self.locals = [r.Variable(f"{kind.__name__[0]}{n}", kind)
                       for kind in PRINTABLE for n in range(2)]
        self.locals += function.parameters[1:] if function else []
        self.writes = function.writes if function else set()
        self.iterated = []
        self.loops = 0

    def choose(self, choices):
        return self.chance.choice(list(choices))

    def literal(self, kind):
        return r.Literal(self.choose(NUMBERS if kind is int else STRINGS))

    def key(self, kind, depth):
        return self.expression(kind, depth - 1) if self.chance.random() < 0.4 else \
            r.Literal(self.choose((NUMBERS if kind is int else STRINGS)[:5]))

    def place(self, kind, depth, written=False):
        variable = self.choose(v for v in self.locals + self.chance.globals
                               if v.kind is kind and not (written and v in self.iterated))
        if written:
            self.writes.add(variable)
        return r.Place(variable, [self.key(key, depth) for key in variable.keys])

    def slice(self, array, depth):
        return r.Place(array, [self.key(key, depth) if self.chance.random() < 0.6 else None
                               for key in array.keys])

    def array(self):
        return self.choose(v for v in self.chance.globals if v.keys)

    def call(self, kind, depth):
        callable_now = [f for f in self.functions
                        if f.kind is kind and not f.writes.intersection(self.iterated)]
        if not callable_now:
            return self.literal(kind)
        function = self.choose(callable_now)
        self.writes |= function.writes
        return r.Call(function, [r.Literal(self.chance.randrange(3))] +
                      [self.expression(p.kind, depth) for p in function.parameters[1:]])

    def assignment(self, kind, depth):
        signs = ("=", "+=", "-=", "*=", "/=", "|=", "<<=") if kind is int else ("=", ".=")
        return r.Assign(self.place(kind, depth, True), self.choose(signs),
                        self.expression(kind, depth))

    def expression(self, kind, depth):
        if depth <= 0 or self.chance.random() < 0.15:
            return self.place(kind, 0) if self.chance.random() < 0.6 else self.literal(kind)

        def sub(wanted=kind):
            return self.expression(wanted, depth - 1)

        compared = self.choose(PRINTABLE)
        forms = [lambda: r.Choice(sub(int), sub(), sub()), lambda: self.place(kind, depth),
                 lambda: self.call(kind, depth - 1), lambda: self.assignment(kind, depth - 1)]
        forms += [
            lambda: r.Binary(sub(), self.choose(r.ARITHMETIC), sub()),
            lambda: r.Binary(sub(), self.choose(r.ARITHMETIC), sub()),
            lambda: r.Binary(sub(compared), self.choose(r.COMPARISONS), sub(compared)),
            lambda: r.Binary(sub(), self.choose(("&&", "||")), sub()),
            lambda: r.Apply(self.choose("-~!"), [sub()]),
            lambda: r.Apply("strlen", [sub(str)]),
            lambda: r.Apply("isinstr", [sub(str), sub(str)]),
            lambda: r.Step(self.place(int, depth, True), self.choose(("++", "--")),
                           self.choose((False, True))),
            lambda: r.Member(self.slice(self.array(), depth)),
            lambda: r.Extract(self.choose(r.EXTRACTORS), self.place(list, depth)),
        ] if kind is int else [
            lambda: r.Binary(sub(), ".", sub()),
            lambda: r.Apply("sprint", [sub(int)]),
            lambda: r.Apply("sprintf", [r.Literal("%-3.9s%+5d"), sub(), sub(int)]),
            lambda: r.Apply("substr", [sub(), *map(r.Literal, self.chance.sample(range(9), 2))]),
        ]
        return self.choose(forms)()

    def loop_body(self, depth, *first):
        self.loops += 1
        body = self.block(depth)
        self.loops -= 1
        return r.Block([*first, *body.statements])

    def counted_loop(self, depth):
        counter = r.Place(r.Variable(f"turn{self.loops}", int))
        return r.For(r.Assign(counter, "=", r.Literal(0)),
                     r.Binary(counter, "<", r.Literal(self.chance.randrange(5))),
                     r.Step(counter, "++", False), self.loop_body(depth, self.keep(counter)))

    def keep(self, place):
        return r.Assign(r.Place(self.locals[0]), "^=", place)

    def listing(self, array):
        """Return a foreach's keys, and a statement that prints them and their element."""
        keys = [r.Variable(f"{array.name}_key{self.loops}_{n}", kind)
                for n, kind in enumerate(array.keys)]
        value = r.Place(array, [r.Place(key) for key in keys])
        shown = [r.Extract(name, value) for name in ("@count", "@sum")] \
            if array.kind is list else [value]
        return keys, r.Print([r.Literal(array.name), *value.keys, *shown])

    def foreach(self, depth):
        array = self.array()
        keys, show = self.listing(array)
        columns = [None, "", *range(len(keys)), *(r.EXTRACTORS if array.kind is list else ())]
        self.iterated.append(array)
        place = self.slice(array, 0) if self.chance.random() < 0.3 else r.Place(array)
        if self.chance.is_ordered:
            columns, place = [0], r.Place(array)
        loop = r.Foreach(keys, place, self.choose(columns), self.choose("+-"),
                         self.choose((None, None, r.Literal(2))), self.loop_body(depth, show))
        self.iterated.pop()
        return loop

    def deletion(self):
        place = self.place(self.choose((int, str, list)), 1, True)
        return r.Delete(self.slice(place.variable, 1) if self.chance.random() < 0.8 else
                        r.Place(place.variable))

    def jump(self):
        jumps = [r.Jump("error", '("failed")')]
        jumps += [r.Jump("break"), r.Jump("continue")] if self.loops else []
        if self.function:
            jumps.append(r.Jump("return", self.expression(self.function.kind, 2)))
        return self.branch(r.Block([self.choose(jumps)]), r.Block([]))

    def branch(self, then, otherwise):
        return r.Choice(self.expression(int, 2), then, otherwise, "if ({}) {} else {}")

    def attempt(self, block):
        return r.Try(block, r.Block([r.Print([r.Literal("caught"), r.Place(self.locals[0])])]))

    def statement(self, depth):
        forms = [
            lambda: self.assignment(int, 3), lambda: self.assignment(str, 3),
            lambda: r.Assign(self.place(list, 2, True), "<<<", self.expression(int, 2)),
            lambda: r.Print([self.expression(kind, 3) for kind in PRINTABLE]),
        ] * 2 + [self.deletion, self.jump]
        if depth:
            forms += [lambda: self.branch(self.block(depth - 1), self.block(depth - 1)),
                      lambda: self.counted_loop(depth - 1), lambda: self.foreach(depth - 1),
                      lambda: self.attempt(self.block(depth - 1))]
        return self.choose(forms)()

    def block(self, depth):
        return r.Block([self.statement(depth) for _ in range(self.chance.randint(1, 3))])

    def whole(self, statements):
        """Give each local its type, and read it, so that no failure goes with unused code."""
        places = [r.Place(variable) for variable in self.locals]
        return r.Block([*statements, r.Print(places),
                        *(r.Assign(p, "=", r.Literal(p.variable.kind())) for p in places)])


def make_function(chance, earlier):
    """Its first parameter says how much deeper it recurses."""
    depth = r.Variable("depth", int)
    parameters = [r.Variable(f"p{n}", chance.choice(PRINTABLE)) for n in range(chance.randrange(3))]
    function = r.Function(f"f{len(earlier)}", chance.choice(PRINTABLE), [depth, *parameters])
    body = Body(chance, earlier, function)
    if chance.random() < 0.4:
        # Small enough to be inlined.
        body.locals = parameters + [v for v in chance.globals if not v.keys]
        function.body = r.Block([r.Jump("return", body.expression(function.kind, 2))])
        return function

    again = r.Call(function, [r.Binary(r.Place(depth), "-", r.Literal(1)),
                              *(body.expression(p.kind, 1) for p in parameters)])
    recursion = r.Choice(r.Place(depth), r.Block([r.Print([r.Place(depth), again])]), r.Block([]),
                         "if ({}) {} else {}")
    function.body = body.whole([body.block(2), recursion])
    function.body.statements.append(r.Jump("return", body.expression(function.kind, 2)))
    return function


def make_report(chance):
    """Print every global, and then write to it, which gives it its types."""
    body, statements = Body(chance, []), []
    for variable in chance.globals:
        keys, show = body.listing(variable)
        column = 0 if chance.is_ordered else None
        statements.append(r.Foreach(keys, r.Place(variable), column, "+", None, r.Block([show]))
                          if keys else show)
        place = r.Place(variable, [r.Literal(kind()) for kind in variable.keys])
        statements.append(r.Assign(place, "<<<", r.Literal(0)) if variable.kind is list else
                          r.Assign(place, "=", r.Literal(variable.kind())))
    return r.Block(statements)


def make_program(chance):
    functions = []
    for _ in range(chance.randrange(5)):
        functions.append(make_function(chance, list(functions)))
    handlers = []
    for _ in range(2):
        body = Body(chance, functions)
        handlers.append(body.whole([body.attempt(body.block(3)) for _ in range(6)]))
    handlers.append(make_report(chance))

    machine = r.Machine()
    for handler in handlers:
        machine.locals = {}
        handler.run(machine)

    script = "".join(f"global {v.name}" + (f"%[{v.wraps_at}]\n" if v.wraps_at else "\n")
                     for v in chance.globals)
    script += "".join(map(str, functions)) + PROBES.format(*handlers)
    return script, "".join(machine.output)


def generate(seed, is_ordered=False):
    """Return a script and its output."""
    chance = Chance(seed, is_ordered)
    while True:
        try:
            script, output = make_program(chance)
        except r.TooLong:
            continue
        # All that one hit prints has to fit the ring.
        if len(output) < 30000:
            return script, output
