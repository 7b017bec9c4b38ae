# SPDX-License-Identifier: GPL-2.0-or-later
"""What the generators for all languages share: types, values, and the list of places."""

import random
import struct
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Leaf:
    """A scalar within a value."""

    path: str  # as a script goes on from the variable's name
    access: str  # the same in the source, with {} for the variable
    kind: str  # signed, unsigned, float or bool
    bits: int
    type_name: str

    def under(self, path: str, access: str) -> "Leaf":
        return Leaf(path + self.path, self.access.replace("{}", access), self.kind, self.bits,
                    self.type_name)


@dataclass
class Type:
    name: str
    leaves: list[Leaf]  # none if a script cannot read it as a number
    is_scalar: bool = False
    parts: list[tuple[str, "Type"]] = field(default_factory=list)  # for a literal
    form: str = ""  # the literal, with ... for its parts


def scalar(name: str, kind: str, bits: int) -> Type:
    return Type(name, [Leaf("", "{}", kind, bits, name)], is_scalar=True)


def leaves_of_members(members: list[tuple[str, Type]], prefix: str = "") -> list[Leaf]:
    return [leaf.under(f"->{prefix}{name}", f"{{}}.{name}")
            for name, type_ in members for leaf in type_.leaves]


def leaves_of_array(element: Type, count: int) -> list[Leaf]:
    return [leaf.under(f"[{i}]", f"{{}}[{i}]") for i in range(count) for leaf in element.leaves]


@dataclass
class Value:
    type: Type
    numbers: list[float]  # one for each leaf

    def items(self) -> list[tuple[Leaf, float]]:
        return list(zip(self.type.leaves, self.numbers))

    def literal(self) -> str:
        """In Rust or Go."""
        numbers = iter(self.numbers)

        def write(type_: Type) -> str:
            if not type_.is_scalar:
                return type_.form.replace("...", "".join(f"{label}{write(part)}, "
                                                         for label, part in type_.parts))
            number = next(numbers)
            return str(bool(number)).lower() if type_.leaves[0].kind == "bool" else str(number)
        return write(self.type)


def as_read(leaf: Leaf, number: float) -> int:
    """A script sees 64 bits with a sign, and of a float its bits."""
    if leaf.kind == "float":
        number = int.from_bytes(struct.pack("<f" if leaf.bits == 32 else "<d", number), "little")
    return (int(number) + 2**63) % 2**64 - 2**63


class Generator:
    flags: tuple[str, ...] = ()

    def __init__(self, chance: random.Random):
        self.chance = chance
        self.lines: list[str] = []
        self.places: list[dict] = []
        self._serial = 0

    def write_program(self, count: int) -> str:
        raise NotImplementedError

    def maybe(self, probability: float) -> bool:
        return self.chance.random() < probability

    def new_name(self, prefix: str) -> str:
        self._serial += 1
        return f"{prefix}{self._serial}"

    def emit(self, *lines: str) -> int:
        """Return the number of the last line."""
        self.lines += lines
        return len(self.lines)

    def new_value(self, type_: Type) -> Value:
        def number(leaf: Leaf) -> float:
            if leaf.kind == "float":
                return self.chance.randrange(-2**22, 2**22) / 8
            if leaf.kind == "bool":
                return self.chance.randrange(2)
            low = -2**(leaf.bits - 1) + 1 if leaf.kind == "signed" else 0
            return self.chance.randrange(low, low + 2**leaf.bits - 1)
        return Value(type_, [number(leaf) for leaf in type_.leaves])

    def parameter_count(self) -> int:
        return self.chance.choice([0, 1, 2, 3, 3, 4, 5, 7, 9, 12, 18])

    def used_leaves(self, type_: Type) -> list[Leaf]:
        """All, some or none."""
        share = self.chance.choice([1, 1, 1, 0.5, 0])
        return [leaf for leaf in type_.leaves if self.maybe(share)]

    def add_place(self, function: str, point: str | int, variables: dict[str, Value],
                  is_required: bool = True) -> None:
        """gdb may be right about a few bits by luck, which asks nothing of us."""
        self.places.append({"function": function, "point": point, "values": {
            name + leaf.path: {"value": as_read(leaf, number),
                               "is_required": is_required and leaf.bits > 8}
            for name, value in variables.items() for leaf, number in value.items()}})
