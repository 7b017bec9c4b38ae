# SPDX-License-Identifier: GPL-2.0-or-later
"""A script for either tracer that prints every variable of a group of aliases, and its output.

The host imports this too, so it uses nothing of a guest.
"""

import re
from collections import defaultdict

GROUPS = {
    "files": r"(vfs|generic|ioblock|ioscheduler|scsi|tty)",
    "tasks": r"(scheduler|signal|(\w+_)?kprocess|vm|softirq|irq_handler)\.",
    "network": r"(socket|tcp|udp|netdev|netfilter|\w+mib)\.",
    "nfs": r"(nfs|nfsd|sunrpc)\.",
}
# These only gather others, or cannot fire here.
UNIONS = re.compile(r".*\.(entry|entries)(?<!softirq.entry)(?<!handler.entry)|"
                    r"(nfs\.\w+|nfsd|nfsd\.proc|sunrpc|sunrpc\.\w+)\.return|nfsd\.proc\..*|"
                    r"nfs\.proc2\..*|netfilter\.ip\..*|nfs\.fop\.aio_.*|"
                    r"nfs\.proc\.(lookup|create|remove|rename|\w+_setup|\w+_done|handle).*")
# The tracers cause such events themselves, so only the workload's count.
FREQUENT = re.compile(r"(vfs|generic|vm|scheduler|socket|softirq|irq_handler|nfs\.fop)\.")
# SystemTap lists these, but on Linux 6.1 it cannot translate them, or they crash the guest.
BROKEN = re.compile(r"scsi\.iodone.*|vfs\.do_mpage_readpage( .*)?|nfsd\.(?!proc).* t?fh|"
                    r"nfs\.proc\d?\.(read|write|commit)_done (prot|server_ip)|"
                    r"nfsd\..*return( .*)?")
MOST_VALUES = 30
FIELD, EVENT = "\037", "\036"
# Each step of a workload starts by taking its name, and has so many events of each alias printed.
PROLOGUE = r"""
global _most = 60, _seen[1000], _has_started
probe kernel.trace("task_rename") {
    if (kernel_string($comm) != "workload") next
    _has_started = 1
    delete _seen
}
"""


def members(group, aliases):
    """The aliases of the group, each with those of its variables that work in SystemTap."""
    return {alias: {name: kind for name, kind in variables.items()
                    if kind != "unknown" and not BROKEN.fullmatch(f"{alias} {name}")}
            for alias, variables in aliases.items()
            if re.match(GROUPS[group], alias) and not UNIONS.fullmatch(alias)
            and not BROKEN.fullmatch(alias)}


def _printf(title, variables):
    """A variable's type is "long", "string" or "any"."""
    formats = "".join(rf"\037{name}=%{'d' if kind == 'long' else 's'}" for name, kind in variables)
    values = [f"sprint({name})" if kind == "any" else name for name, kind in variables]
    arguments = ", ".join([rf'"{title}{formats}\036"', *values])
    return f"printf({arguments})"


def script(aliases):
    """The variables that one printf() has no room for make an event of their own, ALIAS+."""
    text = PROLOGUE
    for alias, variables in aliases.items():
        is_wanted = 'execname() == "workload"' if FREQUENT.match(alias) else "_has_started"
        first, rest = list(variables.items())[:MOST_VALUES], list(variables.items())[MOST_VALUES:]
        body = _printf(alias, first)
        if rest:
            body = f"{{ {body} {_printf(alias + '+', rest)} }}"
        text += f'probe {alias} {{ if ({is_wanted} && _seen["{alias}"]++ < _most) {body} }}\n'
    return text


def parse(output):
    """Each alias's events, as dictionaries of texts."""
    events = defaultdict(list)
    for event in output.split(EVENT)[:-1]:
        alias, *fields = event.split(FIELD)
        # Some of SystemTap's aliases print lines of their own.
        events[alias.rpartition("\n")[2]].append(dict(field.split("=", 1) for field in fields))
    return events
