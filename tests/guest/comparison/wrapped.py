# SPDX-License-Identifier: GPL-2.0-or-later
"""What a wrapper would ask of stap and staprun, and their answers in a comparable form."""

import re
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).with_name("wrappers.stp")
GLOBALS = ("number=7", "text=given")
BULK_SCRIPT = 'probe begin { println("one") } probe timer.ms(10) { println("two"); exit() }'
TIMED_OPTIONS = ("-t", "-DSTP_FORCE_STDOUT_TTY")
TIMED_SCRIPT = """global n
probe inner = process(@1).function("work") { n++ }
probe outer = inner { n++ }
probe begin { n++ }
probe process(@1).function("[nw]o*"),
      process(@1).function("main").return { n++ }
  probe outer { n++ }
probe process(@1).mark("passed") { n++ }
probe kernel.function("do_exit") { n++ }
probe timer.s(1000) { n++ }
probe end { println(n > 0) }
"""


def arguments_for(program, seen_as):
    symbols = subprocess.run(["eu-readelf", "--symbols", program], capture_output=True,
                             text=True, check=True).stdout
    return [str(seen_as), "0x" + re.search(r": (\w+) .* watched$", symbols, re.MULTILINE)[1]]


def translator_commands(program):
    process = f'process("{program}")'
    return {
        "-V": ["-V"],
        "-v -p4": ["-v", "-p4", "-m", "named", "-e", "probe begin { println(1) }"],
        "pass 1 fails": ["-p4", "-e", "probe begin {"],
        "pass 2 fails": ["-p4", "-e", "probe begin { nothing() }"],
        "-w -W": ["-w", "-W", "-p4", "-m", "named", "-e", "probe begin { println(1); unused = 1 }"],
        "--clean-cache": ["--clean-cache"],
        "-l, no match": ["-l", f'{process}.function("none")'],
        "-l, functions": ["-l", f'{process}.function("[nw]o*")'],
        "-l, -c": ["-c", f"{program} argument", "-l", 'process.function("main")'],
        "-l, kernel": ["-l", 'kernel.function("vfs_rea*").return'],
        "-L, kernel": ["-L", 'kernel.function("vfs_read")'],
        "-L, markers": ["-L", f'{process}.mark("*")'],
        "-L, provider": ["-L", f'{process}.provider("*").mark("passed")'],
        "-L, entry": ["-L", f'{process}.function("work")'],
        "-L, return": ["-L", f'{process}.function("main").return'],
        "-L, statement": ["-L", f'{process}.statement("work@wrapped.c+5")'],
        "-L, inlined": ["-L", f'{process}.function("inlined")'],
        "-L, timer": ["-L", "timer.ms(10)"],
        "-v -l": ["-v", "-l", f'{process}.mark("*")'],
        "-v -L, entry": ["-v", "-L", f'{process}.function("nothing")'],
        "-v -L, return": ["-v", "-L", f'{process}.function("main").return'],
        "-v -L, markers": ["-v", "-L", f'{process}.mark("*")'],
        "-v -L, kernel": ["-v", "-L", 'kernel.function("vfs_read")'],
        "-v -L, kprobe": ["-v", "-L", 'kprobe.function("vfs_read")'],
        "-v -L, timer": ["-v", "-L", "timer.ms(10)"],
        "--vp 02 -L": ["--vp", "02", "-L", f'{process}.function("nothing")'],
    }


def _portable(text, program):
    """Without what changes from one build of the program or the kernel to the next."""
    text = re.sub(r"\b0x4[0-9a-f]{5}\b", "ADDRESS", text.replace(str(program), "PROGRAM"))
    text = re.sub(r"(pc=\S+\+)0x\w+", r"\1OFFSET", text)
    text = re.sub(r"(@(?:fs|kernel)/\S+?):\d+", r"\1:N", text)
    return re.sub(r'@[^"]*?(wrapped\.c)', r"@\1", text)


def translator_answer(case, status, stdout, stderr, program):
    if case == "-V":
        stdout = "\n".join(" ".join(line.split()[:2]) for line in stdout.splitlines()
                           if not line.startswith(("Copyright", "This is")))
    passes = [re.sub(r"^(Pass [34]: \w+) .*?( using| in )", r"\1 ...\2", line)
              for line in stderr.splitlines() if line.startswith("Pass ")]
    shapes = [line[:8] + re.sub(r"\b(probe|function|embed|global)s", r"\1",
                                re.sub(r"\d+(?!\])", "N", line[8:])) for line in passes]
    return " | ".join([f"status {status}", *_portable(stdout, program).splitlines(), *shapes])


def timing_report(stdout, program):
    """Without the figures. The order within a wildcard, and the library's probes, are free."""
    text = re.sub(r"\d+(?=min|avg|max)|(?:(?<=variance: )|(?<=index: ))\d+", "N",
                  _portable(stdout, program))
    text = re.sub(r"(do_exit.*hits: )\d+", r"\1N", re.sub(r"\(\S*timed.stp:", "(timed.stp:", text))
    lines = [line for line in text.splitlines() if "from: " not in line or "(timed.stp:" in line]
    return "".join(f"{line}|\n" for line in [*lines[:2], *sorted(lines[2:-3]), *lines[-3:]])


def parse(text, program=None):
    """Lines of "CASE: VALUE" as a dictionary."""
    lines = (_portable(text, program) if program else text).splitlines()
    return {case: value.strip() for case, _, value in (line.partition(":") for line in lines)}


def unparse(answers):
    return "".join(f"{case}: {value}".rstrip() + "\n" for case, value in sorted(answers.items()))
