# SPDX-License-Identifier: GPL-2.0-or-later
"""Cases that are too large or too odd to keep in a file, or that are made from other cases."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import replace

from cases import HERE, Case


def _print(tracectl: str, *arguments: str, stdin: str = "") -> str:
    return subprocess.run([tracectl, "attach", "--runtime=user", *arguments], input=stdin, cwd=HERE,
                          text=True, capture_output=True, check=True).stdout


def _encodings() -> Iterator[Case]:
    script = '# größe\nprobe oneshot {\n\ts = "naïve" // €\n\tprintln("€", s, t + 0)\n}\n'
    clean = Case("", script, "€naïve0\n", ["<input>:4:18: warning: 't' is never assigned"],
                 only=["optimized"])
    for name, text in {"UTF-8 and tabs": script,
                       "CRLF": script.replace("\n", "\r\n"),
                       "CR alone": script.replace("\n", "\r"),
                       "a byte-order mark": "\ufeff" + script,
                       "no final newline": script.rstrip()}.items():
        yield replace(clean, name=f"encoding: {name}", script=text)


def _limits() -> Iterator[Case]:
    def body(statements: str) -> str:
        return f"probe oneshot {{ {statements} }}"

    def chain(count: int, link: str) -> str:
        return "\n".join(link.format(this=i, next=i + 1) for i in range(count))

    doubling = "@define m40 %( %)\n" + chain(40, "@define m{this} %( @m{next} @m{next} %)")
    calls = "function f{this}() {{ return f{next}() + 1 }}"
    for name, script, message in [
        ("parentheses", body("(" * 100000 + "1" + ")" * 100000), "nest more than 1000 deep"),
        ("blocks", body("{" * 100000), "nest more than 1000 deep"),
        ("a chain of operators", body("1" + "+1" * 100000), "nest more than 1000 deep"),
        ("a chain of members", body("$x" + "->y" * 100000), "nest more than 1000 deep"),
        ("conditionals", "%( 1 == 1 %? " * 200 + "%) " * 200, "nest more than 100 deep"),
        ("macros that double", doubling + "\n@m0", "more than 4000000 tokens"),
        ("braces", "probe " + ".".join(["{a,b}"] * 20) + " {}", "more than 200000 probe points"),
        ("aliases", chain(60, "probe a{this} = a{next} {{}}") + " probe a0 {}",
         "more than 50 deep"),
        ("aliases that double",
         chain(40, "probe a{this} = a{next}?, a{next}? {{}}") + " probe a0 {}",
         "more than 200000 probe points"),
        ("calls", chain(5000, calls) + body("f0()"), "nest more than 4000 deep"),
    ]:
        yield Case(f"limit: {name}", script, stderr=[message], status=1, only=["optimized"])

    for name, script, stdout in [
        ("900 parentheses", body("println(" + "(" * 900 + "7" + ")" * 900 + ")"), "7\n"),
        ("900 operators", body("x = 1 println(x" + " + x" * 900 + ")"), "901\n"),
        ("900 calls", chain(900, calls) + "function f900() { return 0 }" + body("println(f0())"),
         "900\n"),
        ("2000 locals", body("v0 = 0 " + chain(2000, "v{next} = v{this} + 2") + " println(v2000)"),
         "4000\n"),
    ]:
        yield Case(f"below the limits: {name}", script, stdout)


def _every_function(tracectl: str) -> Case:
    """A `never` probe is bound and typed, so this finds the tapset's wrong names and types."""
    calls = []
    for name, parameters in re.findall(r"^(\w+)\S* \((.*)\)$", _print(tracectl, "--dump-functions"),
                                       re.MULTILINE):
        arguments = ['""' if part.endswith(":string") else "0"
                     for part in parameters.split(",") if part]
        calls.append(f"{name}({', '.join(arguments)})")
    assert "substr(\"\", 0, 0)" in calls
    script = "probe never {\n" + "\n".join(calls) + '\n} probe oneshot { println("typed") }'
    return Case("every function of the tapset has its types", script, "typed\n", args=["-u"],
                only=["optimized"])


def _reprinted(case: Case, tracectl: str) -> Case:
    text = _print(tracectl, "-p1", "-", *case.args, stdin=case.script)
    return replace(case, name=f"{case.name} (as -p1 prints it)", script=text, only=["optimized"],
                   args=["-w", *case.args])


def cases(others: list[Case], tracectl: str) -> list[Case]:
    plain = [case for case in others if case.name.startswith("language/") and not case.stderr]
    return [*_encodings(), *_limits(), _every_function(tracectl),
            *(_reprinted(case, tracectl) for case in plain[::3])]
