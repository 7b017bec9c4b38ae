# SPDX-License-Identifier: GPL-2.0-or-later
"""One run of a guest, from boot to verdict."""

import contextlib
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from . import kernel_log, qemu, secure_boot
from .host import TREE, LabError
from .payload import Installation, write_payload

RUNS = TREE / "build/vm"


def _new_run_folder() -> Path:
    RUNS.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=RUNS, prefix=time.strftime("%m%d-%H%M%S-")))
    for name in ("console.log", *qemu.PORTS):
        (folder / name).touch()
    (folder / "last").symlink_to(folder.name)
    (folder / "last").replace(RUNS / "last")
    return folder


def _relay(source: BinaryIO, sink: BinaryIO) -> None:
    sink.write(source.read())
    sink.flush()


def _follow(process: subprocess.Popen[bytes], folder: Path, timeout: float | None,
            meanwhile: Callable[[], None] | None) -> bool:
    """Pass the command's output on until QEMU exits. Return False if time runs out first."""
    start = time.monotonic()
    with open(folder / "stdout", "rb") as stdout, open(folder / "stderr", "rb") as stderr:
        while timeout is None or time.monotonic() - start < timeout:
            exited = process.poll() is not None
            _relay(stdout, sys.stdout.buffer)
            _relay(stderr, sys.stderr.buffer)
            if exited:
                return True
            if meanwhile:
                meanwhile()
            time.sleep(0.05)
    return False


def _boot(machine: qemu.Machine, folder: Path, interactive: bool, timeout: float | None) -> bool:
    """Run QEMU to its end. Return False if the guest had to be stopped."""
    monitor, qemu_end = socket.socketpair()
    with monitor, qemu_end, subprocess.Popen(
            qemu.command_line(machine, folder, qemu_end.fileno(), interactive),
            stdin=None if interactive else subprocess.DEVNULL,
            pass_fds=[qemu_end.fileno()]) as process:
        operator = secure_boot.Operator(folder / "console.log", monitor)
        try:
            if _follow(process, folder, timeout, operator.look if machine.secure_boot else None):
                return True
            monitor.sendall(b"nmi\n")
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(20)
            return False
        finally:
            process.terminate()


def _verdict(folder: Path, timed_out: bool) -> int:
    console = folder / "console.log"
    log = console.read_text(errors="replace")
    report = kernel_log.first_report(log)
    status = (folder / "status").read_text()
    if timed_out:
        problem = "the guest timed out, and was stopped with an NMI"
    elif report:
        problem = "the guest's kernel reported a fault"
    elif not status:
        problem = "the guest stopped before the command ended"
    else:
        return int(status)
    raise LabError(f"{problem}:\n{report or kernel_log.tail(log)}\nThe whole log is in {console}")


def run_guest(machine: qemu.Machine, command: str | None, share: Path | None,
              timeout: float | None, installation: Installation) -> int:
    """Return the exit status of command (None: a shell). Raise LabError if the guest fails."""
    folder = _new_run_folder()
    payload = folder / "payload.tar"
    try:
        write_payload(payload, machine.kernel, command, share, installation)
        finished = _boot(machine, folder, command is None, timeout)
    finally:
        payload.unlink(missing_ok=True)
        shutil.rmtree(folder / qemu.SYSTEM_PARTITION, ignore_errors=True)
    return _verdict(folder, timed_out=not finished)
