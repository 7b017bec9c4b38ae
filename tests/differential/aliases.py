# SPDX-License-Identifier: GPL-2.0-or-later
"""A module for each group of probe aliases, which prints all of their variables."""

from pathlib import Path

from guest.comparison import alias_events
from lab import systemtap
from stages import aliases

ANNOUNCE = 'global _announced probe timer.ms(50) { if (!_announced++) println("<armed>") }\n'
# Many aliases name a member or a parameter that Linux 6.1 no longer has.
OPTIONS = ("-w", "--skip-badvars", "--suppress-handler-errors", "-DSTP_NO_OVERLOAD",
           "-DMAXSKIPPED=1000000", "-DMAXTRYLOCK=100000", "-DKRETACTIVE=64")


def prepare(share: Path) -> None:
    for group in alias_events.GROUPS:
        path = share / f"aliases_{group}.stp"
        script = alias_events.script(alias_events.members(group, aliases.recorded()))
        path.with_suffix(".script").write_text(script)
        path.write_text(script + ANNOUNCE)
        systemtap.compile_script(path, *OPTIONS)
