# SPDX-License-Identifier: GPL-2.0-or-later
"""Rust, without its standard library, whose debug info would be most of the program."""

from .model import Generator, Leaf, Type, Value, leaves_of_array, leaves_of_members, scalar

PRELUDE = """\
#![no_std]
#![no_main]
use core::ptr::{read_volatile, write_volatile};
#[link(name = "c")] extern "C" {}
#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
#[no_mangle] extern "C" fn rust_eh_personality() {}
#[no_mangle] extern "C" fn _Unwind_Resume() {}
static mut SINK: u64 = 0;
static mut FLOAT_SINK: f64 = 0.0;
static mut GATE: u32 = 0;
#[inline(never)] unsafe fn elsewhere() { write_volatile(&mut GATE, 0) }
"""
SCALARS = [*(scalar(f"{letter}{bits}", kind, bits) for bits in (8, 16, 32, 32, 64, 64)
             for letter, kind in (("i", "signed"), ("u", "unsigned"))),
           scalar("bool", "bool", 1), scalar("f32", "float", 32), scalar("f64", "float", 64),
           Type("u128", [], form="7")]


def uses(name: str, leaves: list[Leaf]) -> str:
    return " ".join(f"write_volatile(&mut {'FLOAT_SINK' if leaf.kind == 'float' else 'SINK'}, "
                    f"{leaf.access.replace('{}', name)} as _);" for leaf in leaves)


class Rust(Generator):
    flags = ("-Cpanic=abort", "-Cdebug-assertions=off")

    def new_type(self, depth: int = 0) -> Type:
        if depth > 1 or self.maybe(0.6 + depth / 4):
            return self.chance.choice(SCALARS)
        parts = [self.new_type(depth + 1) for _ in range(self.chance.choice([1, 2, 2, 2, 3, 5]))]
        if self.maybe(0.15):
            return Type(f"[{parts[0].name}; {len(parts)}]", leaves_of_array(parts[0], len(parts)),
                        parts=[("", parts[0])] * len(parts), form="[...]")
        if self.maybe(0.3):
            return Type(f"({''.join(part.name + ', ' for part in parts)})",
                        leaves_of_members([(str(i), part) for i, part in enumerate(parts)], "__"),
                        parts=[("", part) for part in parts], form="(...)")
        name, members = self.new_name("S"), [(f"m{i}", part) for i, part in enumerate(parts)]
        layout = self.chance.choice(["", "", "#[repr(C)]", "#[repr(align(32))]"])
        self.emit(f"#[derive(Clone, Copy)] {layout} pub struct {name} "
                  f"{{ {''.join(f'{field}: {part.name}, ' for field, part in members)}}}")
        return Type(name, leaves_of_members(members),
                    parts=[(f"{field}: ", part) for field, part in members], form=name + "{...}")

    def new_global(self, value: Value) -> str:
        name = self.new_name("G")
        self.emit(f"static mut {name}: {value.type.name} = {value.literal()};")
        return name

    def write_function(self, function: str) -> str:
        values = {f"p{i}": self.new_value(self.new_type()) for i in range(self.parameter_count())}
        declarations, arguments, early, late = [], [], [], []
        for name, value in values.items():
            source = self.new_global(value)
            by_reference = value.type.name[0] in "S(" and self.maybe(0.3)
            declarations.append(f"{name}: {'&' * by_reference}{value.type.name}")
            arguments.append(f"read_volatile(&&{source})" if by_reference else
                             f"read_volatile(&{source})")
            self.chance.choice([early, late]).append(uses(name, self.used_leaves(value.type)))
        result = self.new_value(self.new_type())
        returned = f"read_volatile(&{self.new_global(result)})"

        self.emit(f"#[inline(never)] unsafe fn {function}({', '.join(declarations)}) "
                  f"-> {result.type.name} {{")
        self.emit(f"write_volatile(&mut SINK, {len(self.places)}); {' '.join(early)}")
        if self.maybe(0.5):
            self.emit(f"if read_volatile(&GATE) != 0 {{ return {returned}; }}")
        self.emit("elsewhere();", " ".join(late), returned, "}")

        used = self.used_leaves(result.type)
        self.add_place(f"generated::{function}", "entry", values)
        # Rust does not say how it returns a structure, and gdb only supposes that it is as in C.
        self.add_place(f"generated::{function}", "return", {"return": result},
                       is_required=used == result.type.leaves and result.type.is_scalar)
        return f"let result = {function}({', '.join(arguments)}); {uses('result', used)}"

    def write_program(self, count: int) -> str:
        self.emit(*PRELUDE.splitlines())
        calls = [self.write_function(f"f{i}") for i in range(count)]
        self.emit('#[no_mangle] unsafe extern "C" fn main() -> i32 {', *calls, "0", "}")
        return "\n".join(self.lines) + "\n"
