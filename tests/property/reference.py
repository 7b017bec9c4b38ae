# SPDX-License-Identifier: GPL-2.0-or-later
"""A piece of the SystemTap language: each node can write itself, and says what it means.

Operands are evaluated from left to right, and an assignment reads its target last.
"""

import operator
from dataclasses import dataclass, field

MAX_STRING = 511
MAX_STEPS = 5000


class ScriptError(Exception):
    pass


class TooLong(Exception):
    pass


class Leave(Exception):
    """break, continue or return."""

    def __init__(self, word, value=None):
        self.word, self.value = word, value


def wrap(number):
    return (number + 2**63) % 2**64 - 2**63


def divide(a, b):
    if not b:
        raise ScriptError
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


ARITHMETIC = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": divide,
    "%": lambda a, b: a - b * divide(a, b),
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": lambda a, b: a << b % 64, ">>": lambda a, b: a >> b % 64,
    ">>>": lambda a, b: a % 2**64 >> b % 64,
}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
               ">": operator.gt, ">=": operator.ge}
OPERATORS = {**ARITHMETIC, **COMPARISONS, ".": operator.add}
FUNCTIONS = {
    "-": operator.neg, "~": operator.invert, "!": operator.not_,
    "strlen": len, "sprint": str, "isinstr": operator.contains,
    "substr": lambda text, start, length: text[start:start + length],
    "sprintf": lambda form, text, number: form % (text, number),
}
EXTRACTORS = {"@count": len, "@sum": lambda samples: wrap(sum(samples)), "@min": min, "@max": max,
              "@avg": lambda samples: divide(wrap(sum(samples)), len(samples))}


def fit(value):
    return value[:MAX_STRING] if isinstance(value, str) else wrap(value)


def listed(nodes):
    return ", ".join("*" if node is None else str(node) for node in nodes)


@dataclass(frozen=True)
class Variable:
    """A scalar is an array with no keys. The kind of an aggregate is list."""
    name: str
    kind: type
    keys: tuple = ()
    wraps_at: int = 0
    is_global: bool = False


@dataclass
class Machine:
    globals: dict = field(default_factory=dict)
    locals: dict = field(default_factory=dict)
    output: list = field(default_factory=list)
    steps: int = 0

    def elements(self, variable):
        return (self.globals if variable.is_global else self.locals).setdefault(variable, {})

    def get(self, variable, key=()):
        return self.elements(variable).get(key, variable.kind())

    def set(self, variable, key, value):
        elements = self.elements(variable)
        if key not in elements and 0 < variable.wraps_at == len(elements):
            del elements[next(iter(elements))]
        elements[key] = value
        return value

    def values(self, nodes):
        return tuple(None if node is None else node.run(self) for node in nodes)


@dataclass
class Literal:
    value: object

    def __str__(self):
        return f'"{self.value}"' if isinstance(self.value, str) else f"({self.value})"

    def run(self, m):
        return self.value


@dataclass
class Place:
    """A variable with its keys. In a slice, None matches any key."""
    variable: Variable
    keys: list = field(default_factory=list)

    def __str__(self):
        return self.variable.name + (f"[{listed(self.keys)}]" if self.keys else "")

    def run(self, m):
        return m.get(self.variable, m.values(self.keys))

    def matching(self, m):
        pattern = m.values(self.keys)
        return [key for key in m.elements(self.variable)
                if all(wanted in (None, part) for wanted, part in zip(pattern, key))]


@dataclass
class Apply:
    name: str
    arguments: list

    def __str__(self):
        return f"({self.name}({listed(self.arguments)}))"

    def run(self, m):
        return fit(FUNCTIONS[self.name](*m.values(self.arguments)))


def literal_value(node):
    """A minus sign is part of a literal. None for anything else."""
    if isinstance(node, Apply) and node.name == "-":
        value = literal_value(node.arguments[0])
        return value and wrap(-value)
    return node.value if isinstance(node, Literal) else None


@dataclass
class Binary:
    left: object
    sign: str
    right: object

    def __str__(self):
        return f"({self.left} {self.sign} {self.right})"

    def run(self, m):
        left = self.left.run(m)
        if self.sign == "&&":
            return int(bool(left and self.right.run(m)))
        if self.sign == "||":
            return int(bool(left or self.right.run(m)))
        count = literal_value(self.right) if self.sign in ("<<", ">>") else None
        if count is not None and (count < 0 or count > 63 and literal_value(self.left) is not None):
            return left
        return fit(OPERATORS[self.sign](left, self.right.run(m)))


@dataclass
class Choice:
    condition: object
    then: object
    otherwise: object
    form: str = "({} ? {} : {})"

    def __str__(self):
        return self.form.format(self.condition, self.then, self.otherwise)

    def run(self, m):
        return (self.then if self.condition.run(m) else self.otherwise).run(m)


@dataclass
class Assign:
    place: Place
    sign: str
    value: object

    def __str__(self):
        return f"({self.place} {self.sign} {self.value})"

    def run(self, m):
        variable, key = self.place.variable, m.values(self.place.keys)
        value = self.value.run(m)
        if self.sign == "<<<":
            value = m.get(variable, key) + [value]
        elif self.sign != "=":
            value = fit(OPERATORS[self.sign[:-1]](m.get(variable, key), value))
        return m.set(variable, key, value)


@dataclass
class Step:
    place: Place
    sign: str
    is_prefix: bool

    def __str__(self):
        return f"({self.sign}{self.place})" if self.is_prefix else f"({self.place}{self.sign})"

    def run(self, m):
        variable, key = self.place.variable, m.values(self.place.keys)
        old = m.get(variable, key)
        new = m.set(variable, key, wrap(old + (1 if self.sign == "++" else -1)))
        return new if self.is_prefix else old


@dataclass
class Extract:
    name: str
    place: Place

    def __str__(self):
        return f"{self.name}({self.place})"

    def run(self, m):
        samples = self.place.run(m)
        if not samples and self.name not in ("@count", "@sum"):
            raise ScriptError
        return EXTRACTORS[self.name](samples)


@dataclass
class Member:
    place: Place

    def __str__(self):
        return f"([{listed(self.place.keys)}] in {self.place.variable.name})"

    def run(self, m):
        return int(bool(self.place.matching(m)))


@dataclass
class Delete:
    place: Place

    def __str__(self):
        return f"delete {self.place}"

    def run(self, m):
        for key in self.place.matching(m):
            del m.elements(self.place.variable)[key]


@dataclass
class Print:
    values: list

    def __str__(self):
        return f'printdln("|", {listed(self.values)})'

    def run(self, m):
        m.output.append("|".join(map(str, m.values(self.values))) + "\n")


@dataclass
class Block:
    statements: list

    def __str__(self):
        return "{\n" + "".join(f"{statement};\n" for statement in self.statements) + "}"

    def run(self, m):
        m.steps += 1
        if m.steps > MAX_STEPS:
            raise TooLong
        for statement in self.statements:
            statement.run(m)


@dataclass
class Jump:
    word: str
    value: object = None

    def __str__(self):
        return f"{self.word} {self.value or ''}"

    def run(self, m):
        if self.word == "error":
            raise ScriptError
        raise Leave(self.word, self.value and self.value.run(m))


def run_turn(body, m):
    """Return whether the loop goes on."""
    try:
        body.run(m)
    except Leave as leave:
        if leave.word == "return":
            raise
        return leave.word == "continue"
    return True


@dataclass
class For:
    start: object
    condition: object
    step: object
    body: Block

    def __str__(self):
        return f"for ({self.start}; {self.condition}; {self.step}) {self.body}"

    def run(self, m):
        self.start.run(m)
        while self.condition.run(m) and run_turn(self.body, m):
            self.step.run(m)


@dataclass
class Foreach:
    """Sorts by the key numbered `column`, by an extractor, by the value (""), or not (None)."""
    keys: list
    place: Place
    column: object
    direction: str
    limit: object
    body: Block

    def __str__(self):
        keys = ", ".join(key.name + self.direction * (n == self.column)
                         for n, key in enumerate(self.keys))
        order = f" {self.column}{self.direction}" if isinstance(self.column, str) else ""
        limit = f" limit {self.limit}" if self.limit else ""
        return f"foreach ([{keys}] in {self.place}{order}{limit}) {self.body}"

    def rank(self, m, key):
        if isinstance(self.column, int):
            return key[self.column]
        value = m.get(self.place.variable, key)
        return EXTRACTORS[self.column or "@count"](value) if isinstance(value, list) else value

    def run(self, m):
        keys = self.place.matching(m)
        if self.column is not None:
            keys.sort(key=lambda key: self.rank(m, key), reverse=self.direction == "-")
        for key in keys[:self.limit and self.limit.run(m)]:
            for variable, part in zip(self.keys, key):
                m.set(variable, (), part)
            if not run_turn(self.body, m):
                break


@dataclass
class Try:
    body: Block
    handler: Block

    def __str__(self):
        return f"try {self.body} catch {self.handler}"

    def run(self, m):
        try:
            self.body.run(m)
        except ScriptError:
            self.handler.run(m)


@dataclass
class Function:
    name: str
    kind: type
    parameters: list
    writes: set = field(default_factory=set)
    body: Block = None

    def __str__(self):
        names = {int: "long", str: "string"}
        parameters = ", ".join(f"{p.name}:{names[p.kind]}" for p in self.parameters)
        return f"function {self.name}:{names[self.kind]}({parameters}) {self.body}\n"


@dataclass
class Call:
    function: Function
    arguments: list

    def __str__(self):
        return f"{self.function.name}({listed(self.arguments)})"

    def run(self, m):
        arguments, callers = m.values(self.arguments), m.locals
        m.locals = {p: {(): value} for p, value in zip(self.function.parameters, arguments)}
        try:
            self.function.body.run(m)
            return self.function.kind()
        except Leave as leave:
            return leave.value
        finally:
            m.locals = callers
