# SPDX-License-Identifier: GPL-2.0-or-later
"""C and C++. Arguments and results are copied from globals that the compiler knows nothing of."""

import random

from . import classes
from .model import (Generator, Leaf, Type, Value, leaves_of_array, leaves_of_members, scalar)

PRELUDE = """\
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define NOINLINE __attribute__((noinline))
#ifndef __cplusplus
#define bool _Bool
#endif
#if defined(__x86_64__) && defined(__clang__)
#define PRESERVE_MOST __attribute__((preserve_most))
#else
#define PRESERVE_MOST
#endif
typedef int int_vector __attribute__((vector_size(16)));
typedef float float_vector __attribute__((vector_size(8)));
enum sign { LOWEST = -2147483647, HIGHEST = 2147483647 };
volatile long long sink;
volatile double float_sink;
volatile int gate;
NOINLINE void elsewhere(void) { gate = 0; ESCAPE(0); }
"""
SCALARS = [scalar("signed char", "signed", 8), scalar("unsigned char", "unsigned", 8),
           scalar("short", "signed", 16), scalar("unsigned short", "unsigned", 16),
           scalar("bool", "bool", 1), scalar("enum sign", "signed", 32),
           scalar("unsigned", "unsigned", 32), scalar("unsigned long long", "unsigned", 64),
           *3 * [scalar("int", "signed", 32), scalar("long long", "signed", 64)]]
FLOATS = [scalar("float", "float", 32), scalar("double", "float", 64)]
WIDE = [Type("long double", []), Type("_Complex double", []), Type("_Complex float", [])]
WIDE_64 = [Type("__int128", []),
           Type("int_vector", leaves_of_array(scalar("int", "signed", 32), 4)),
           Type("float_vector", leaves_of_array(FLOATS[0], 2))]
CONVENTIONS = {"x86_64": ["__attribute__((ms_abi))"], "arm64": [],
               "i386": ["__attribute__((regparm(3)))", "__attribute__((fastcall))",
                        "__attribute__((stdcall))"]}


def literal(leaf: Leaf, number: float) -> str:
    suffix = {"float": "", "signed": "LL"}.get(leaf.kind, "ULL")
    return f"({leaf.type_name}){number}{suffix}"


def uses(name: str, leaves: list[Leaf]) -> str:
    return " ".join(f"{'float_sink' if leaf.kind == 'float' else 'sink'} = "
                    f"{leaf.access.replace('{}', name)};" for leaf in leaves)


class CFamily(Generator):
    def __init__(self, chance: random.Random, is_cxx: bool, machine: str):
        super().__init__(chance)
        self.is_cxx, self.machine = is_cxx, machine
        self.flags = ("-Wno-psabi", "-fno-exceptions") if is_cxx else ("-Wno-psabi",)
        self.setup: list[str] = []

    def new_struct(self, depth: int) -> Type:
        name, leaves, fields = self.new_name("s"), [], []
        is_union = self.maybe(0.08)
        pool = self.chance.choice([None, None, None, FLOATS[:1], FLOATS[1:], SCALARS[:4]])
        for i in range(self.chance.choice([1, 2, 2, 2, 3, 3, 4, 5])):
            type_ = self.chance.choice(pool) if pool else self.new_type(depth + 1)
            suffix = ""
            if self.maybe(0.12):
                count = self.chance.randint(1, 3)
                type_, suffix = Type(type_.name, leaves_of_array(type_, count)), f"[{count}]"
            elif type_.name in ("int", "unsigned") and self.maybe(0.3):
                bits = self.chance.randint(2, 23)
                type_, suffix = scalar(type_.name, type_.leaves[0].kind, bits), f" : {bits}"
            elif self.maybe(0.03):
                suffix = " __attribute__((aligned(16)))"
            fields.append(f"{type_.name} m{i}{suffix};")
            if not (is_union and i):
                leaves += leaves_of_members([(f"m{i}", type_)])
        attribute = self.chance.choice(["packed", "aligned(16)", "aligned(32)", *17 * [""]])
        self.emit(f"typedef {'union' if is_union else 'struct'} __attribute__(({attribute})) "
                  f"{name} {{ {' '.join(fields)} }} {name};")
        return Type(name, leaves)

    def new_type(self, depth: int = 0) -> Type:
        kind = self.chance.random()
        if kind < (0.3, 0.12, 0)[min(depth, 2)]:
            return self.new_struct(depth)
        if kind > 0.94:
            return self.chance.choice(WIDE + WIDE_64 * (self.machine != "i386"))
        return self.chance.choice(FLOATS if kind > 0.78 else SCALARS)

    def new_passed_type(self) -> Type:
        return classes.new_class(self) if self.is_cxx and self.maybe(0.25) else self.new_type()

    def new_global(self, value: Value) -> str:
        name = self.new_name("g")
        self.emit(f"{value.type.name} {name};")
        self.setup += [f"{leaf.access.replace('{}', name)} = {literal(leaf, number)};"
                       for leaf, number in value.items()]
        self.setup.append(f"ESCAPE(&{name});")
        return name

    def new_parameter(self, name: str) -> tuple[Value, str, str, str]:
        """Its value, its declaration, the argument, and how the function gets at the value."""
        value = self.new_value(self.new_passed_type())
        type_ = value.type
        if type_.is_scalar and self.maybe(0.1):
            return value, f"{type_.name} {name}", literal(*value.items()[0]), name
        argument = self.new_global(value)
        if not any(not leaf.path.startswith("->") for leaf in type_.leaves) and self.maybe(0.3):
            pointer = f"{argument}_pointer"
            self.emit(f"{type_.name} *volatile {pointer} = &{argument};")
            if self.is_cxx and self.maybe(0.5):
                return value, f"{type_.name} &{name}", f"*{pointer}", name
            return value, f"{type_.name} *{name}", pointer, f"(*{name})"
        return value, f"{type_.name} {name}", argument, name

    def new_attributes(self, has_result: bool) -> str:
        """Before version 17, clang's preserve_most restores the register of the result too."""
        conventions = CONVENTIONS[self.machine] + ["PRESERVE_MOST"] * (not has_result)
        linkage = self.chance.choice(["", "", "static", "static",
                                      '__attribute__((visibility("hidden")))'])
        convention = self.chance.choice(conventions) if conventions and self.maybe(0.2) else ""
        return f"{linkage} NOINLINE {convention}"

    def write_function(self, function: str) -> str:
        """Return the statements that call it."""
        names = [f"p{i}" for i in range(self.parameter_count())]
        parameters = {name: self.new_parameter(name) for name in names}
        values = {name: parameter[0] for name, parameter in parameters.items()}
        result = self.new_value(self.new_passed_type()) if self.maybe(0.8) else None
        is_constant = result and result.type.is_scalar and self.maybe(0.15)
        returned = "" if not result else \
            literal(*result.items()[0]) if is_constant else self.new_global(result)

        is_i386 = self.machine == "i386"
        first, early, late, steady = [], [], [], dict(values)
        for name, (value, _, argument, access) in parameters.items():
            # DWARF may give a constant's later value for the whole function.
            if value.type.name in ("unsigned", "unsigned long long") and argument[0] == "g" \
                    and self.maybe(0.3):
                first.append(f"{name} += 3;")
                del steady[name]
            # Of a copy in memory, a caller may leave out what the function never reads.
            elif self.maybe(0.12) or value.type.name[0] in ("cs" if is_i386 else "c"):
                late.append(f"ESCAPE(&{name});")
            self.chance.choice([early, late]).append(uses(access, self.used_leaves(value.type)))

        self.emit(f"{self.new_attributes(bool(result))} {result.type.name if result else 'void'} "
                  f"{function}({', '.join(each[1] for each in parameters.values()) or 'void'})",
                  "{", *first)
        lines = [self.emit(f"sink = {len(self.places)}; {' '.join(early)}")]
        leaves_early = self.maybe(0.2)
        if self.maybe(0.5):
            self.emit(f"if (gate {'==' if leaves_early else '!='} 0) {{")
            lines.append(self.emit("sink = 1;"))
            self.emit(f"return {returned};", "}")
        if self.maybe(0.7):
            self.emit("elsewhere();")
        lines.append(self.emit(f"sink = 2; {' '.join(late)}"))
        self.emit(f"return {returned};", "}")

        self.add_place(function, "entry", values, is_required=not is_i386)
        for line in [] if is_i386 else lines:
            self.add_place(function, line, steady, is_required=False)
        call = f"{function}({', '.join(each[2] for each in parameters.values())});"
        if not result:
            return call
        used = self.used_leaves(result.type)
        self.add_place(function, "return", {"return": result},
                       is_required=used == result.type.leaves and not (is_constant or is_i386))
        return f"{result.type.name} result = {call} {uses('result', used)}"

    def write_program(self, count: int) -> str:
        self.emit(*PRELUDE.splitlines())
        for i in range(count):
            self.emit(f"NOINLINE void call{i}(void) {{ {self.write_function(f'f{i}')} }}")
        calls = [f"call{i}();" for i in range(count)]
        self.emit("NOINLINE void set_up(void)", "{", *self.setup, "}")
        # Of i386 it is only asked that nothing be wrong.
        for place in self.places * (self.machine == "i386"):
            place["needs_no_gdb"] = True
        self.emit("int main(void)", "{", "set_up();", *calls, "return 0;", "}")
        return "\n".join(self.lines) + "\n"
