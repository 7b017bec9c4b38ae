# SPDX-License-Identifier: GPL-2.0-or-later
"""Write the system calls' aliases, functions and constants from the tables beside this file."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from .constants import constants_file
from .decoders import decoders_file
from .headers import constants
from .tapset_text import (ARCHITECTURES, HEADING, HERE, block, name_lookup, number_lookup, only_on,
                          rows)

CALLS_SUMMARY = """\
// The system calls. `nd_syscall.*`, `nd2_syscall.*` and `tp_syscall.*` are the same probes. A
// string argument is in quotes, and `argstr` has all arguments. Each has a `.return` with `name`,
// `retval` and `retstr`. Some calls of 32-bit programs have aliases of their own, such as
// `syscall.compat_execve`; see [syscalls.md](../syscalls.md).
"""
CALL_HEADERS = {("x86_64", 64): ("x86_64", "asm/unistd_64.h"),
                ("x86_64", 32): ("x86_64", "asm/unistd_32.h"),
                ("arm64", 64): ("arm64", "asm/unistd.h"), ("arm64", 32): ("arm", "asm/unistd.h")}
# The names of enum caller in translator/probes/kinds/syscall.c.
CALLERS = {("x86_64", 64): "X86_64", ("x86_64", 32): "I386", ("arm64", 64): "ARM64",
           ("arm64", 32): "ARM"}
IPC_VERSIONS = {"0": "TC_IPC_VERSION_0", "later": "TC_IPC_LATER_VERSIONS",
                "any": "TC_IPC_ANY_VERSION"}
NUMBERS = {"": ("int", "%d"), "u": ("uint", "%u"), "x": ("uint", "%p"), "o": ("uint", "0%o"),
           "l": ("signed", "%d"), "lu": ("signed", "%u"), "lp": ("signed", "%p"),
           "ul": ("long", "%u"), "ud": ("long", "%d"), "p": ("long", "%p")}
# How each is shown, given its address.
STRUCTURES = {
    "itimerspec": "__interval_str({}, @__time_word, 9)",
    "itimerval": "__interval_str({}, @__word, 6)",
    "old_sigaction": "_struct_old_sigaction32_u({})",
    "rlimit": "__rlimit_str({}, @__word)",
    "rlimit64": "_struct_rlimit_u({})",
    "sched_attr": "_struct_sched_attr_u({})",
    "sigaction": "__sigaction_str({})",
    "sigaltstack": "__sigaltstack_str({}, @__word)",
    "siginfo": "__siginfo_str({}, @__word)",
    "sigset": "_stp_sigset_u({})",
    "strings": "__strings_str({}, 0, @__word)",
    "sysinfo": "__sysinfo_str({}, @__word)",
    "timespec": "__timespec_str({})",
    "timespecs": "__times_str({}, 2, @__time_word, 9)",
    "timeval": "__times_str({}, 1, @__word, 6)",
    "timevals": "__times_str({}, 2, @__word, 6)",
    "timex": "__timex_str({}, @__time_word)",
    "timezone": "_struct_timezone_u({})",
    "tms": "__tms_str({}, @__word)",
    "user_desc": "_struct_user_desc_u({})",
}
# The kernel only writes to these.
RESULTS = ("sysinfo", "tms")
# Likewise, given its address and its size.
BUFFERS = {"buf": "__buffer_str", "name": "__name_str", "xattr": "_stp_xattr_val_str",
           "sockaddr": "_struct_sockaddr_u"}
ADDRESS_PARTS = {"ip": "ip_addr", "ip_port": "tcp_port",
                 "ipv6_flowinfo": "ipv6_flowinfo", "ipv6_scope_id": "ipv6_scope_id"}
RESULT_FORMATS = {"decimal": 1, "hex": 2}


def raw_argument(number: int, width: str = "long") -> str:
    if width == "signed":
        return f"__builtin_signed_syscall_argument({number})"
    return f"@__arg{number}" if width == "long" else f"@__{width}(@__arg{number})"


@dataclass
class Argument:
    variables: dict[str, str]
    format: str
    shown: str  # the variable that argstr has
    pointee: str = ""  # of enum tc_pointee


def describe_argument(word: str, number: int) -> Argument:
    name, *kinds = word.split(":")
    function = kinds.pop() if kinds and kinds[-1].startswith("_") else None
    kind = "p" if name.endswith("_uaddr") else kinds[0] if kinds else ""
    address = raw_argument(number)
    if kind in NUMBERS:
        value = raw_argument(number, NUMBERS[kind][0])
        if function:
            return Argument({name: value, f"{name}_str": f"{function}({value})"}, "%s",
                            f"{name}_str")
        return Argument({name: value}, NUMBERS[kind][1], name)
    if kind == "s":
        text = f"__string_str({address})"
        return Argument({name: text, f"{name}_unquoted": f"__user_string_or_empty({address})",
                         f"{name}_uaddr": address}, "%s", name, "STRING")

    extra, pointee = {}, "BUFFER"
    if kind in STRUCTURES:
        text = STRUCTURES[kind].format(address)
        pointee = "STRINGS" if kind == "strings" else "" if kind in RESULTS else "STRUCT"
    elif kind[:-1] not in BUFFERS or kind[-1] != str(number + 1):
        sys.exit(f"{word}: no such kind, or its size is not the next argument")
    else:
        size = raw_argument(number + 1, "long" if kind[:-1] in ("buf", "xattr") else "int")
        text = f"{BUFFERS[kind[:-1]]}({address}, {size})"
        if kind.startswith("sockaddr"):
            both = f"({address}, {size})"
            extra = {"uaddr_af": f"_struct_sockaddr_u_sa_family{both}"} | {
                f"uaddr_{part}": f"__if_known(_struct_sockaddr_u_{function}{both})"
                for part, function in ADDRESS_PARTS.items()}
    return Argument({f"{name}_uaddr": address, f"{name}_str": text, **extra}, "%s",
                    f"{name}_str", pointee)


def options_of(words: Sequence[str]) -> dict[str, str]:
    return dict(word.split("=") for word in words if "=" in word)


class Call:
    def __init__(self, row: str):
        head, *assignments = row.split(" ; ")
        self.never_fires = head.startswith("-")
        self.name, *words = head.lstrip("-").split()
        self.options = options_of(words)
        self.alias = self.options.get("as", self.name)
        self.entry = self.options.get("entry", self.name)
        self.has_function = self.entry != "none" and not self.never_fires
        self.arguments = [describe_argument(word, number)
                          for number, word in enumerate((w for w in words if "=" not in w), 1)]
        self.variables = {"name": f'"{self.alias}"'}
        for argument in self.arguments:
            self.variables |= argument.variables
        result, style = self.options.get("retval", "returnval") + "()", self.options.get("result")
        self.results = {"name": f'"{self.alias}"', "retval": result,
                        "retstr": f"{style}({result})" if style and style.startswith("_") else
                        f"return_str({RESULT_FORMATS[style or 'decimal']}, {result})"}
        for assignment in assignments:
            variable, value = assignment.split(" = ")
            scope = self.results if variable.startswith("return.") else self.variables
            variable = variable.removeprefix("return.")
            scope.pop(variable, None)
            scope[variable] = re.sub(r"\$(\d)", lambda m: raw_argument(int(m[1])), value)
        formats = ", ".join(argument.format for argument in self.arguments)
        values = ", ".join(argument.shown for argument in self.arguments)
        self.variables.setdefault("argstr", f'sprintf("{formats}", {values})' if values else '""')

    def is_on(self, arch: str) -> bool:
        return self.options.get("on", arch) == arch

    def other_aliases(self) -> list[str]:
        """Those that some of its 32-bit variants have."""
        return sorted({variant.options["alias"] for variant in listed_variants()
                       if variant.call == self.name and "alias" in variant.options})

    def alias_text(self, name: str, variant: str = "") -> str:
        point = f'kernel.syscall("{self.name}")'
        if self.other_aliases():
            point += f'.variant("{variant or self.name}")'
        otherwise = "!, never" if self.entry == "none" else "?"
        points = {suffix: "never" if self.never_fires else f"{point}{suffix} {otherwise}"
                  for suffix in ("", ".return")}
        # Only these go by a name of their own.
        renamed = {"name": f'"{variant}"'} if variant.endswith("chown16") else {}
        text = "".join(block(f"probe {name}{suffix} = {points[suffix]}",
                             [" = ".join(pair) for pair in (variables | renamed).items()])
                       for suffix, variables in (("", self.variables), (".return", self.results)))
        return only_on(self.options["on"], text) if "on" in self.options else text


class Variant:
    """A row of compat.table."""

    def __init__(self, row: str):
        self.name, *words = row.split()
        self.options = options_of(words)
        self.function, *self.places = (word for word in words if "=" not in word)
        self.call = self.options.get("in", self.name)

    def place_fields(self, number: int) -> list[str]:
        """Of struct tc_syscall_argument."""
        place = self.places[number - 1] if number <= len(self.places) else str(number)
        if place == "-":
            return [".form = TC_ARGUMENT_ABSENT"]
        position, form, word = re.split(r"(?::(\w+)|\[(\d)\])$|$", place, maxsplit=1)[:3]
        return [*([f".position = {position}"] if int(position) != number else []),
                *([f".form = TC_ARGUMENT_{form.upper()}"] if form else []),
                *([".form = TC_ARGUMENT_INDIRECT", f".word = {word}"] if word else [])]

    def layout(self, call: Call) -> str:
        """A struct tc_syscall_layout."""
        fields = []
        for number in range(1, 7):
            pointees = [each.pointee for each in call.arguments[number - 1:number] if each.pointee]
            parts = self.place_fields(number) + [f".pointee = TC_POINTEE_{p}" for p in pointees]
            if parts:
                fields.append(f".arguments[{number - 1}] = {{ {', '.join(parts)} }}")
        if "subcall" in self.options:
            fields += [f".subcall = {self.options['subcall']}",
                       f".versions = {IPC_VERSIONS[self.options.get('versions', '0')]}"]
        return "{ " + ", ".join(fields) + " }" if fields else "{}"


@cache
def listed_variants() -> list[Variant]:
    return [Variant(row) for row in rows("compat.table")]


@cache
def compat_variants(arch: str) -> list[Variant]:
    """Those that are listed, and the calls that 32-bit programs make as 64-bit ones do."""
    numbers = call_numbers(arch, 32)
    listed = [variant for variant in listed_variants()
              if variant.name in numbers and variant.options.get("on", arch) == arch]
    plain = set(numbers) - {variant.name for variant in listed}
    return listed + [Variant(f"{call.name} sys_{call.entry}") for call in read_calls()
                     if call.name in plain and call.is_on(arch) and call.has_function]


def variants_file() -> str:
    callers: dict[tuple[str, str, str, str], list[str]] = {}
    for (arch, bits), caller in CALLERS.items():
        calls = {call.name: call for call in read_calls() if call.is_on(arch)}
        for each in (compat_variants(arch) if bits == 32 else
                     [Variant(f"{name} sys_{call.entry}") for name, call in calls.items()
                      if call.has_function]):
            key = (each.call, each.function, each.options.get("alias", each.call),
                   each.layout(calls[each.call]))
            if caller not in callers.setdefault(key, []):
                callers[key].append(caller)
    order = sorted(callers, key=lambda key: (key[0], bool({"X86_64", "ARM64"} & {*callers[key]})))
    return (HEADING.format(summary="// The functions of the system calls, for syscall.c.\n",
                           table="*.table") + "\n"
            + "".join(f'{{ "{key[0]}", "{key[1]}", "{key[2]}", {" | ".join(callers[key])}, '
                      f"{key[3]} }},\n"
                      for key in order))


def call_aliases(calls: list[Call]) -> Iterator[str]:
    """An alias that has two calls rests on one with an underscore for each."""
    families = {call.options["in"] for call in calls if "in" in call.options}
    shared: dict[str, list[str]] = {}
    for call in calls:
        family = call.options.get("in", call.alias)
        for variant in ["", *call.other_aliases()]:
            name = f"syscall.{variant or family}"
            if family in families:
                inner = f"__syscall.{'compat_' if variant else ''}{call.alias}"
                shared.setdefault(name, []).append(inner)
                name = inner
            yield call.alias_text(name, variant)
    for name, inners in shared.items():
        for suffix in ("", ".return"):
            points = ", ".join(f"{inner}{suffix} ?" for inner in inners)
            yield f"\nprobe {name}{suffix} =\n\t{points} {{}}\n"


@cache
def call_numbers(arch: str, bits: int) -> dict[str, int]:
    listed = constants(*CALL_HEADERS[arch, bits],
                       r"__NR_(?!syscalls|arch_specific|arm_sync_file_range)[a-z0-9_]+")
    return ({name.removeprefix("__NR_"): value for name, value in listed.items()}
            | {call.name: int(call.options["number"]) for call in read_calls()
               if "number" in call.options and call.is_on(arch)
               and (bits == 64 or "on" not in call.options)})


def number_functions(arch: str, bits: int) -> str:
    numbers = call_numbers(arch, bits)
    return (block(f"function __syscall_name_{bits}:string(number:long)",
                  [f"return {name_lookup('number', numbers)}"])
            + block(f"function __syscall_number_{bits}:long(name:string)",
                    [f"return {number_lookup(numbers)}"]))


@cache
def read_calls() -> list[Call]:
    return [Call(row) for row in rows("calls.table")]


def aliases_file() -> str:
    return (HEADING.format(summary=CALLS_SUMMARY, table="calls.table")
            + "".join(call_aliases(read_calls())))


def main() -> None:
    folder = HERE.parent / "tapset/kernel"
    (HERE.parent / "probes/kinds/syscall_variants.def").write_text(variants_file())
    (folder / "syscall.stp").write_text(aliases_file())
    (folder / "constants.stp").write_text(constants_file())
    (folder / "syscall_flags.stp").write_text(decoders_file())
    for arch in ARCHITECTURES:
        (folder / arch).mkdir(exist_ok=True)
        (folder / arch / "syscall_numbers.stp").write_text(
            HEADING.format(summary="// The numbers of the system calls.\n", table="calls.table")
            + "".join(number_functions(arch, bits) for bits in (64, 32)))


if __name__ == "__main__":
    main()
