# SPDX-License-Identifier: GPL-2.0-or-later
"""SystemTap's modules for the scripts whose output is compared, and both verdicts on the others."""

import json
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from lab import build, cache, systemtap
from lab.architecture import X86_64
from lab.host import TREE, run

sys.path.append(str(TREE / "tests/guest/comparison"))

from language_cases import outputs, verdicts  # noqa: E402

# The C that SystemTap writes for odd expressions would not pass its own -Werror.
WARNINGS = """bool-compare bool-operation div-by-zero int-in-bool-context logical-not-parentheses
              overflow shift-count-overflow shift-negative-value shift-overflow tautological-compare
              restrict""".split()
PRAGMAS = "".join(f'#pragma GCC diagnostic ignored "-W{warning}"\n' for warning in WARNINGS)
KEYWORDS = r"s?print\w*|if|for|foreach|while|catch|return|in|else|limit|delete|begin|end"


def _may_need_library(text):
    calls = set(re.findall(r"(?<![@.\w])([a-z_]\w\w+) ?\(", text))
    calls -= set(re.findall(r"function (\w+)", text))
    return re.search(r"oneshot|arg[cv]|choose_defined", text) or \
        any(not re.fullmatch(KEYWORDS, name) for name in calls)


def _ask_systemtap(script, empty):
    """Parsing its library takes four fifths of the time."""
    command = systemtap.command(empty)
    if not _may_need_library(script.text):
        command = [re.sub("^(SYSTEMTAP_TAPSET=).*", rf"\1{empty}", word) for word in command]
    return verdicts.ask(command, script)


def _their_verdicts(scripts):
    file = systemtap.get_disk().with_name("verdicts.json")
    with cache.locked(file), tempfile.TemporaryDirectory() as empty, ThreadPoolExecutor(2) as pool:
        known = json.loads(file.read_text()) if file.exists() else {}
        new = [script for script in scripts if script.name not in known]
        answers = pool.map(lambda script: _ask_systemtap(script, TREE / empty), new)
        known |= zip((script.name for script in new), answers)
        file.write_text(json.dumps(known))
    return known


def fast_tracectl():
    """The guests' build. One with sanitizers takes five times as long to start."""
    folder = TREE / build.guest_folder(X86_64)
    with cache.locked(folder):
        run(*build.make_for_programs(X86_64), "all", cwd=TREE)
    return folder / "tracectl"


def prepare(share):
    for module in outputs.modules():
        script = share / f"{module.name}.stp"
        script.write_text(module.text)
        quiet = ("-g", "-E", f"%{{\n{PRAGMAS}%}}") if module.name == "generated" else ()
        systemtap.compile_script(script, *quiet, *module.args)

    scripts = verdicts.scripts()
    theirs = _their_verdicts(scripts)
    tracectl = [fast_tracectl(), "attach"]
    (share / "verdicts.json").write_text(json.dumps(
        {script.name: [theirs[script.name], verdicts.ask(tracectl, script)] for script in scripts}))
