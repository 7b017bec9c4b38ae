# SPDX-License-Identifier: GPL-2.0-or-later
"""Go, whose results gdb cannot read. They, and all that a function uses, are required anyway."""

from .model import Generator, Leaf, Type, Value, leaves_of_array, leaves_of_members, scalar

PRELUDE = """\
package main
var sink uint64
var floatSink float64
var boolSink bool
var kept interface{}
var gate int
//go:noinline
func elsewhere() { gate = 0 }
"""
SCALARS = [*(scalar(f"{prefix}int{bits}", kind, bits) for bits in (8, 16, 32, 64, 64)
             for prefix, kind in (("", "signed"), ("u", "unsigned"))),
           scalar("bool", "bool", 1), scalar("float32", "float", 32),
           scalar("float64", "float", 64)]
OTHERS = [Type("string", [], form='"text"'), Type("[]int", [], form="[]int{1}"),
          Type("error", [], form="nil"), Type("complex128", [], form="1i"),
          Type("func()", [], form="nil"), Type("map[int]int", [], form="nil"),
          Type("struct{}", [], form="struct{}{}")]
SINKS = {"float": "floatSink += float64({})", "bool": "boolSink = {}"}


def uses(name: str, leaves: list[Leaf]) -> str:
    return "".join(SINKS.get(leaf.kind, "sink += uint64({})").replace("{}", leaf.access)
                   .replace("{}", name) + "; " for leaf in leaves)


class Go(Generator):
    def new_type(self, depth: int = 0) -> Type:
        if depth > 1 or self.maybe(0.7 + depth / 6):
            return self.chance.choice(OTHERS if self.maybe(0.2) else SCALARS)
        parts = [self.new_type(depth + 1) for _ in range(self.chance.choice([1, 2, 2, 3, 5]))]
        if self.maybe(0.25):
            name = f"[{len(parts)}]{parts[0].name}"
            return Type(name, leaves_of_array(parts[0], len(parts)),
                        parts=[("", parts[0])] * len(parts), form=name + "{...}")
        name, members = self.new_name("S"), [(f"m{i}", part) for i, part in enumerate(parts)]
        self.emit(f"type {name} struct {{ "
                  f"{'; '.join(f'{field} {part.name}' for field, part in members)} }}")
        return Type(name, leaves_of_members(members), parts=[("", part) for part in parts],
                    form=name + "{...}")

    def new_global(self, value: Value) -> str:
        name = self.new_name("g")
        self.emit(f"var {name} {value.type.name} = {value.literal()}")
        return name

    def write_function(self, function: str) -> str:
        values, declarations, arguments, early, late, required = {}, [], [], [], [], []
        for i in range(self.parameter_count()):
            name, value = "_" if self.maybe(0.08) else f"p{i}", self.new_value(self.new_type())
            by_pointer = value.type.name[0] == "S" and self.maybe(0.25)
            declarations.append(f"{name} {'*' * by_pointer}{value.type.name}")
            arguments.append("&" * by_pointer + self.new_global(value))
            if name != "_":
                values[name] = value
                used = self.used_leaves(value.type)
                # Less than a word on the stack cannot be placed unless DWARF says where it is.
                if sum(leaf.bits for leaf in value.type.leaves) >= 64:
                    required += [name + leaf.path for leaf in used]
                self.chance.choice([early, late]).append(uses(name, used))
                late.append(f"kept = &{name}; " * self.maybe(0.06))
        results = [self.new_value(self.new_type())
                   for _ in range(self.chance.choice([0, 1, 1, 1, 2, 3, 11]))]
        returned = ", ".join(self.new_global(result) for result in results)
        are_named = self.maybe(0.3)

        self.emit("//go:noinline", f"func {function}({', '.join(declarations)}) (" + ", ".join(
            f"r{i} " * are_named + result.type.name for i, result in enumerate(results)) + ") {")
        self.emit("".join(early), f"if gate != 0 {{ return {returned} }}" * self.maybe(0.5),
                  "elsewhere()" * self.maybe(0.7), "".join(late), f"return {returned}", "}")

        self.add_place(f"main.{function}", "entry", values)
        for path, known in self.places[-1]["values"].items():
            known["is_required"] &= path in required and len(values) == len(arguments)
        self.add_place(f"main.{function}", "return", {
            "return" + f"->r{i}" * (len(results) > 1): result for i, result in enumerate(results)},
            is_required=len(values) == len(arguments))
        return f"{function}({', '.join(arguments)})"

    def add_place(self, function: str, point: str | int, variables: dict[str, Value],
                  is_required: bool = True) -> None:
        super().add_place(function, point, variables, is_required)
        self.places[-1]["needs_no_gdb"] = True

    def write_program(self, count: int) -> str:
        self.emit(*PRELUDE.splitlines())
        calls = [self.write_function(f"f{i}") for i in range(count)]
        self.emit("func main() {", *calls, "}")
        return "\n".join(self.lines) + "\n"
