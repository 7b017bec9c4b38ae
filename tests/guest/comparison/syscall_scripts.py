# SPDX-License-Identifier: GPL-2.0-or-later
"""The scripts that both tracers run on the cases of syscall_cases.py."""

from pathlib import Path

ANSWERS = Path(__file__).with_name("systemtap_answers")
# As in tests/fixtures/syscalls/cases.c.
SCRATCH, END_MARK, FIRST_MARK = 0x10000, 9999, 10000
HELPER_CALL = 9998
ANNOUNCE = 'global _announced probe timer.ms(50) { if (!_announced++) println("<armed>") }\n'
MARKS = f"""
global watched
probe syscall_any {{
    if (syscall_nr >= {FIRST_MARK}) {{
        watched = tid()
        printf("#%d\\n", syscall_nr - {FIRST_MARK})
    }} else if (syscall_nr == {END_MARK}) watched = 0
}}
"""
# `stap -L` does not show these, as they are set in each of several aliases underneath.
UNLISTED = {"pipe.return": ["fildes_uaddr", "flag_str:string", "flags", "pipe0", "pipe1"],
            "wait4.return": ["status_str:string", "status_uaddr"],
            "waitpid.return": ["status_str:string", "status_uaddr"]}


def _listing(name):
    return {words[0]: words[1:]
            for words in map(str.split, (ANSWERS / name).read_text().splitlines())}


def aliases():
    """Each alias of SystemTap's with its variables, but for name, argstr, retval and retstr."""
    return _listing("syscall_variables.txt") | UNLISTED


def helpers():
    """Each NAME:TYPE of SystemTap's decoding functions, with its parameters."""
    return _listing("syscall_helpers.txt")


def printed_variables(alias, variables):
    """Numbers come first: SystemTap compiles a function for each order of types."""
    numbers = [each for each in variables if ":" not in each]
    strings = [each.split(":")[0] for each in variables if ":" in each]
    return numbers, strings + ([] if alias.endswith(".return") else ["name", "argstr"])


def calls_script():
    """SystemTap's syscall.* come down to its nd_syscall.*, after a long search in the DWARF."""
    text = MARKS
    for alias, variables in aliases().items():
        numbers, strings = printed_variables(alias, variables)
        formats = "\\t".join(["%s"] + ["%d"] * len(numbers) + ["%s"] * len(strings))
        text += (f'probe nd_syscall.{alias} ? {{ if (tid() == watched) '
                 f'printf("{formats}\\n", "{alias}", {", ".join(numbers + strings)}) }}\n')
    return text + r"""probe nd_syscall.*.return {
        if (tid() == watched) printf("=\t%s\t%d\t%s\n", name, retval, retstr) }""" + "\n"


def helpers_script():
    """The scratch memory has a function's index, a count, and that many rows of five arguments."""
    text = MARKS + "function call:string(index, a, b, c, d, e) {\n"
    for index, (head, parameters) in enumerate(helpers().items()):
        name, result = head.split(":")
        call = f"{name}({', '.join('abcde'[:len(parameters)])})"
        value = call if result == "string" else f'sprint({call})'
        text += f"    if (index == {index}) return {value}\n"
    return text + f"""    return ""
}}
function word(index) {{ return user_int64({SCRATCH + 0x1000} + 8 * index) }}
probe syscall_any {{
    if (syscall_nr == {HELPER_CALL})
        for (row = 2; row < 2 + 5 * word(1); row += 5)
            try {{
                println(call(word(0), word(row), word(row + 1), word(row + 2), word(row + 3),
                             word(row + 4)))
            }} catch {{ println("<error>") }}
}}
"""
