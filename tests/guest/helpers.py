# SPDX-License-Identifier: GPL-2.0-or-later
"""What scenarios use to drive tracectl and read its output."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

FIXTURES = Path("/opt/tests/fixtures")
RELEASE = os.uname().release
IS_DEBUG_KERNEL = RELEASE.endswith("-debug")
IS_PREEMPT_RT = "PREEMPT_RT" in os.uname().version
VMLINUX = Path(f"/usr/lib/debug/boot/vmlinux-{RELEASE}")
UNPRIVILEGED_USER = "tester"

ARCHITECTURE = {"aarch64": "arm64"}.get(os.uname().machine, "x86_64")
LIBRARIES = Path(f"/usr/lib/{os.uname().machine}-linux-gnu")

# For runs that are compared. Even the loader's calls depend on where its mappings come to lie.
UNMOVED = ("setarch", "--addr-no-randomize")

# Time limits are multiplied by this.
SLOWDOWN = 4 if IS_DEBUG_KERNEL else 1

_foreground_traces = []


def by_architecture(*, x86_64, arm64):
    return arm64 if ARCHITECTURE == "arm64" else x86_64


def syscall_function(name):
    return by_architecture(x86_64="__x64_sys_", arm64="__arm64_sys_") + name


def as_in_system_call(addresses):
    """A debugger's stack, as it was before the debugger interrupted a call that is to restart.

    arm64 has moved the program counter back to the svc instruction by then.
    """
    return [addresses[0] + by_architecture(x86_64=0, arm64=4), *addresses[1:]]


def run(*command, status=0, user=None, stdin=""):
    """Run a command to its end and check its exit status, unless status is None."""
    identity = {"user": user, "group": user, "extra_groups": []} if user else {}
    done = subprocess.run([str(word) for word in command], input=stdin, capture_output=True,
                          text=True, errors="replace", **identity)
    if status is not None:
        assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
    return done


def tracectl(*arguments, **options):
    return run("tracectl", *arguments, **options)


def wait_for(condition, what, seconds=60):
    """Poll condition until its result is true, and return that."""
    deadline = time.monotonic() + seconds * SLOWDOWN
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


class Trace:
    """A foreground trace that runs beside the scenario. It is armed once it is constructed."""

    _ARMED = "<armed>\n"

    def __init__(self, script, *options, command=("tracectl", "attach")):
        folder = Path(tempfile.mkdtemp())
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        # Begin probes run before the others are enabled; a timer fires only after that.
        script += ('\nglobal _announced\n'
                   'probe timer.ms(50) { if (!_announced++) println("<armed>") }')
        with open(self._stdout, "w") as stdout, open(self._stderr, "w") as stderr:
            self.process = subprocess.Popen(
                [*command, *map(str, options), "-e", script],
                stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        _foreground_traces.append(self.process)
        self._wait(lambda: self._ARMED in self._stdout.read_text(errors="replace"), "arming")

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace").replace(self._ARMED, "", 1)

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    def _wait(self, condition, what):
        wait_for(lambda: condition() or self.process.poll() is not None, what)
        result = condition()
        assert result, f"the trace ended before {what}:\n{self.stdout}{self.stderr}"
        return result

    def wait_for_output(self, pattern):
        """Return the first match of a regular expression in the trace's output."""
        return self._wait(lambda: re.search(pattern, self.stdout, re.MULTILINE), repr(pattern))

    def stop(self, status=0):
        """Press Ctrl-C, and return all that the script printed."""
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait() == status, self.stderr
        return self.stdout


def journal(*matches):
    """The entries that match, such as "TRACE_NAME=demo", as dictionaries, oldest first."""
    run("journalctl", "--sync")
    lines = run("journalctl", "--output=json", "--all", *matches).stdout.split("\n")
    return [json.loads(line) for line in lines if line]


@contextlib.contextmanager
def daemon_using_debuginfod(port):
    """Restart the daemon with a server on the guest's loopback, and afterwards without it."""
    drop_in = Path("/run/systemd/system/tracectld.service.d/debuginfod.conf")
    drop_in.parent.mkdir(exist_ok=True)
    drop_in.write_text("[Service]\nRestrictAddressFamilies=AF_INET AF_INET6\n"
                       f"Environment=DEBUGINFOD_URLS=http://127.0.0.1:{port}\n")
    restart = "systemctl daemon-reload && systemctl restart tracectld.service"
    run("sh", "-c", restart)
    try:
        yield
    finally:
        drop_in.unlink()
        run("sh", "-c", restart)


def remove_traces():
    """Leave no trace for the next scenario, even after a failure."""
    while _foreground_traces:
        process = _foreground_traces.pop()
        process.kill()
        process.wait()
    if Path("/sys/module/tracectl").exists():
        tracectl("detach", "--all", "--force")


def pid_of(unit):
    return int(run("systemctl", "show", "--value", "--property=MainPID", unit).stdout)


def sleeps_in(pid, function):
    """Not by wchan, which needs frame pointers before Linux 5.16."""
    return f"{function}+" in Path(f"/proc/{pid}/stack").read_text()


@contextlib.contextmanager
def journald_stopped():
    pid = pid_of("systemd-journald")
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)
