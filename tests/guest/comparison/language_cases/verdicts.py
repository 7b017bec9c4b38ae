# SPDX-License-Identifier: GPL-2.0-or-later
"""The scripts that each translator accepts, warns of or refuses, and where the two may disagree."""

import re
import shlex
import subprocess

from . import parse_line, read_lines
from .merge import TOKEN
from .mutations import mutations

import cases
import generator

VALID, REFUSED = ("accepted", "warned"), ("refused", "crashed")
# A row of docs/systemtap.md; SystemTap's verdicts; ours; what the script or a message then holds.
RULES = [
    ("A probe that does nothing", REFUSED, VALID, "no probes found"),
    ("A probe that does nothing", ["warned"], ["accepted"], "Probe '.*' has been elided"),
    ("More warnings", ["accepted"], ["warned"], "never reached|never used|assigned but never read"),
    ("Fewer warnings", ["warned"], ["accepted"],
     r"side-effect-free function|redefines built-in|probe a = |\w && 1;"),
    ("An unused value that would fail", ["warned"], ["accepted"], r"try { (1 % zero|last\(\))"),
    ("A match whose value is unused", ["warned"], ["accepted"], '"key=value" =~'),
    ("Without guru mode", REFUSED, VALID, "using @const operator|must not reference function"),
    ("More formats", REFUSED, VALID, r'"%5%|%lld|%--5d|too many arguments to print'),
    ("More syntax", REFUSED, VALID,
     r"^(limit|long|string) =|global \w+:|>>>=|^; |};\n|;; probe|\[1\] in a|in a in a|v\+= k|a-\[|"
     r'printf?d?\(("." \. |\()|histogram operator where|@hist_log\(s\)(, 1|\[1\] \+)|5 \+ 5|'
     r"probe [\w.]+(, [\w.]+|\(1\)) = |@m\(\)|"
     r"@define (m\(\)|define|if|m %\( @define)|%\( (-1|%\()"),
    ("Odd patterns", REFUSED, VALID, r'=~ "(\^\*|{|a\{,2}|é)"'),
    ("Odd patterns", ["crashed"], ["refused"], "malformed interval"),
    ("Odd patterns", VALID, REFUSED, "a count is above 255"),
    ("A backslash in a pattern", VALID, REFUSED, "back-references"),
    ("%m", VALID, REFUSED, "at most 1024 bytes"),
    ("Sorting a histogram's buckets", VALID, REFUSED, r"@hist_log\(s\)-"),
    ("--compatible", REFUSED, VALID, "future version"),
    ("Changing an array in a function that its `foreach` calls", REFUSED, VALID,
     r"foreach \(k in a\) [fg]\(\)"),
    ("Harmless uses with no type", REFUSED, VALID,
     r"return value type unsupported|unresolved array in delete|foreach \(k in a\) ;|-Gg="),
    ("Mistakes in unused code", REFUSED, VALID,
     r"has no effect|invalid type stats|stat locals not supported|no_such_function|^probe never"),
    ("Mistakes in unused code", ["warned"], REFUSED,
     r"Eliding assignment[\s\S]*(format|mismatch|must be global)"),
    ("Scripts that SystemTap fails on", REFUSED, VALID,
     r"symbol without referent|limit a\[1\]\+\+|jiffies\(1000001"),
    ("Mistakes that SystemTap lets through", VALID, REFUSED,
     r"but found '\$|cannot hold a wildcard|interval must be positive|stop below its start|"
     r"at most 9 keys|-G n needs|if \(0\) (break|a\[k\])|foreach \(k in a\) delete a"),
]


def _one_line(text):
    tokens = (token for token in TOKEN.findall(text) if not re.match(r"#|//|/\*.*\*/", token))
    return re.sub(r"\s+", " ", "".join(tokens)).strip()


def _script_cases():
    for case in cases.written_cases():
        text = _one_line(case.script).replace("probe oneshot", "probe begin")
        if not case.name.startswith("tapset/") and "probe" in text and "@__" not in text and \
                not {"-I", "-l", "-L"} & set(case.args):
            yield f"[{shlex.join(case.args)}] {text}" if case.args else text


def _generated_statements():
    for seed in range(100):
        statement = str(generator.Body(generator.Chance(seed, False), []).statement(1))
        used = [v.name for v in generator.GLOBALS if re.search(rf"\b{v.name}\b", statement)]
        declarations = "".join(f"global {name} " for name in used)
        if len(statement) < 250:
            body = f"{statement}; println(i0 + 1, s0 . s1)"
            yield _one_line(f"{declarations}probe begin {{ {body} }}")


def scripts():
    written = [script.name for script in read_lines("verdicts.txt")]
    others = [*_script_cases(), *_generated_statements()]
    seeds = [parse_line(line) for line in others] + read_lines("outputs.txt")
    mutated = [line for seed in seeds if not seed.args and len(seed.text) < 300
               for line in mutations(seed.text, 2)]
    return [parse_line(line) for line in dict.fromkeys(written + others + mutated)]


def ask(command, script):
    """Return the verdict and the messages."""
    done = subprocess.run([*command, "-p3", "-e", script.text, *script.args], timeout=300,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                          errors="replace")
    if done.returncode:
        return "refused" if done.returncode == 1 else "crashed", done.stderr
    return "warned" if "warning:" in done.stderr.lower() else "accepted", done.stderr


def row_that_allows(name, theirs, ours):
    """Each of the two is what ask() gave. Returns "" if there is no such row."""
    text = "\n".join((name, theirs[1], ours[1]))
    return next((row for row, their_verdicts, our_verdicts, pattern in RULES
                 if theirs[0] in their_verdicts and ours[0] in our_verdicts
                 and re.search(pattern, text)), "")
