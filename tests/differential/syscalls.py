# SPDX-License-Identifier: GPL-2.0-or-later
"""Every variable of the system calls' aliases, and the functions that decode their arguments."""

from pathlib import Path

from guest.comparison import syscall_scripts
from lab.systemtap import compile_script

OPTIONS = ["-DSTP_NO_OVERLOAD", "-DMAXACTION=10000000", "-DMAXSKIPPED=1000000"]


def prepare(share: Path) -> None:
    for name, text in (("syscall_helpers", syscall_scripts.helpers_script()),
                       ("syscall_calls", syscall_scripts.calls_script())):
        script = share / f"{name}.stp"
        script.write_text(text + syscall_scripts.ANNOUNCE)
        compile_script(script, *OPTIONS)
