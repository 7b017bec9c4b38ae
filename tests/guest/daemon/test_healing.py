# SPDX-License-Identifier: GPL-2.0-or-later
"""Workers: what they may do, and that none of their failures lasts. And disks that take nothing."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from configs import (READER, configure, counter, printed, reload, remove_configs, states,
                     wait_for_state)
from helpers import Trace, journal, run, tracectl, wait_for
from readers import (OWN_FUNCTIONS, PRINT_STACK, Blocked, build_id, daemon_pid, objects, on_read,
                     own_names, stacks, variant)
from results import TEXTFILE, dump

RESTART = ("systemctl", "restart", "tracectld.service")
IS_WORKER = 'isinstr(execname(), "tracectl-")'

# From linux/capability.h.
DAC_READ_SEARCH, SYS_PTRACE, SYS_ADMIN = 1 << 2, 1 << 19, 1 << 21
HOST_FILES = DAC_READ_SEARCH | SYS_PTRACE
# What each kind of worker has when it gives its result, as tracectld(8) says; None is not root.
PRIVILEGES = {"script": None, "object": None, "dump": None, "note": 0,
              "config": HOST_FILES, "open": HOST_FILES, "await": HOST_FILES, "maps": SYS_PTRACE,
              "look": HOST_FILES | SYS_ADMIN, "arm": HOST_FILES | SYS_ADMIN}


@pytest.fixture(autouse=True)
def no_configs_afterwards():
    yield
    remove_configs()


def use_every_kind_of_worker(number):
    """A configured trace waits for its program, follows it to a new build, and is dumped."""
    name, program = f"all{number}", Path("program").absolute()
    configure(name, f'global hits\nprobe process("{program}").function("leaf_*") '
                    "{ hits[ppfunc()]++; print_ubacktrace() }", "Metrics=yes\n")
    reload()
    variant(number, "draft").rename(program)
    wait_for_state(name, "running")
    run(program)
    variant(number + 1, "draft").rename(program)
    wait_for(lambda: journal(f"MESSAGE=Trace {name} follows a new {program}."), "the new build")
    run(program)

    series = [f'tracectl_{name}_hits{{trace="{name}",ppfunc="leaf_{build}"}} 1'
              for build in (number, number + 1)]
    assert set(series) <= set(dump(name, "--format=openmetrics").splitlines())
    wait_for(lambda: series[0] in TEXTFILE.read_text(), "the textfile")
    assert any("python3" in entry["Path"] for entry in objects("--pid", os.getpid()))
    tracectl("detach", name)
    ends = [entry["TRACE_STACK_END"] for entry in journal(f"TRACE_NAME={name}")
            if "TRACE_STACK_END" in entry]
    assert ends == ["complete", "complete"]


@pytest.mark.full
def test_every_kind_of_worker_is_confined_and_may_be_killed():
    """The first of each kind is killed as it starts."""
    trace = Trace(f"""global killed
        probe kernel.syscall("close_range") {{ if ({IS_WORKER} && !killed[execname()]++) raise(9) }}
        probe kernel.syscall("sendmsg") {{
            if (!{IS_WORKER}) next
            task = &@cast(task_current(), "task_struct")
            printf("%d %s %d %d %d %d\\n", pid(), execname(), uid(),
                   kernel_long(&task->cred->cap_permitted), task->seccomp->filter_count->counter,
                   task->signal->rlim[2]->rlim_max)
        }}""", "-g")
    use_every_kind_of_worker(9600)

    status = Path(f"/proc/{daemon_pid()}/status").read_text()
    units_filters = int(re.search(r"Seccomp_filters:\s*(\d+)", status)[1])
    ram = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    last_lines = {pid: words for pid, *words in map(str.split, trace.stop().splitlines())}
    for name, *numbers in last_lines.values():
        uid, capabilities, filters, max_data = map(int, numbers)
        allowed = PRIVILEGES.get(name.removeprefix("tracectl-"))
        assert (uid != 0, capabilities) == (allowed is None, allowed or 0), name
        assert filters == units_filters + 1 and 0 < max_data <= ram, name
    assert {name for name, *_ in last_lines.values()} >= {f"tracectl-{kind}" for kind in PRIVILEGES}


@contextlib.contextmanager
def failing_workers(*injections):
    """strace makes these calls fail, in the daemon and in the workers."""
    calls = ",".join(injection.split(":")[0] for injection in injections)
    with subprocess.Popen(["strace", "-f", "-o", "/dev/null", "-p", str(daemon_pid()),
                           f"--trace={calls}", *(f"--inject={each}" for each in injections)],
                          stderr=subprocess.PIPE, text=True) as strace:
        try:
            assert "attached" in strace.stderr.readline()
            yield
        finally:
            strace.terminate()
            strace.communicate()


def state_of(path):
    return next((entry["State"] for entry in objects() if entry["Path"] == str(path)), None)


@pytest.mark.full
@pytest.mark.parametrize("number, injection, restarts", [
    (9610, "close_range:signal=KILL", True), (9611, "close_range:signal=KILL", False),
    (9612, "close_range:signal=SEGV", False), (9613, "pread64:error=EIO", True),
    (9614, "memfd_create:error=ENOMEM", False), (9615, "clone:error=EAGAIN", False)])
def test_a_table_that_could_not_be_made_comes_later(number, injection, restarts):
    name, program = f"later{number}", variant(number, "program")
    # Nothing prints the stacks, which would ask for the table anew.
    tracectl("attach", "--background", "--name", name, "-e",
             "global seen\n" + on_read("seen[ubacktrace()]++"))
    with failing_workers(injection):
        reader = Blocked(program)
        wait_for(lambda: state_of(program) == "failed", "the last attempt")
        if restarts:
            run("systemctl", "stop", "tracectld.service")
    wait_for(lambda: state_of(program) == "loaded", "the table")
    reader.release()
    output = tracectl("attach", "-e", PRINT_STACK, "-c", program).stdout
    assert [own_names(stack) for _, stack in stacks(output)] == [[f"leaf_{number}", *OWN_FUNCTIONS]]


@pytest.mark.full
def test_a_debug_file_that_could_not_be_opened_comes_later():
    program = variant(9620, "program")
    identity = build_id(program)
    debug_file = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("eu-strip", "-f", debug_file, program)
    trace = Trace(PRINT_STACK)
    with failing_workers("openat2:error=EMFILE"):
        reader = Blocked(program)
        wait_for(lambda: state_of(program) == "loaded", "the program's own tables")
    wait_for(lambda: run(program) and "leaf_9620" in trace.stdout, "the debug file's names")
    reader.release()
    debug_file.unlink()


@pytest.mark.full
@pytest.mark.parametrize("injection", ["close_range:signal=KILL", "setresuid:signal=KILL",
                                       "memfd_create:error=ENOMEM"])
def test_a_configured_trace_is_armed_once_workers_work(injection):
    name = injection.split(":")[0]
    configure(name, counter())
    with failing_workers(injection):
        reload(status=1)
    wait_for_state(name, "running")
    run(READER, 3)
    tracectl("detach", name)
    assert printed(name) == ["count 3"]


@pytest.mark.parametrize("number, top, has_folders", [
    (9630, "/var", False), (9631, "/var", True), (9632, "/var/cache", False),
    (9633, "/var/lib", True)])
@pytest.mark.full
def test_read_only_var(number, top, has_folders):
    name = f"frozen{number}"
    folders = [] if has_folders else [Path("/var/cache/tracectl"), Path("/var/lib/tracectl")]
    program = variant(number, "program")
    tracectl("status")
    run("systemctl", "stop", "tracectld.service")
    for folder in folders:
        folder.rename(folder.with_suffix(".aside"))
    run("mount", "--bind", "-o", "ro", top, top)
    try:
        configure(name, PRINT_STACK)
        reload()
        run(program)
        wait_for(lambda: f"leaf_{number}" in "".join(printed(name)), "the stack")
        run(*RESTART)
        assert states() == {name: "running"}
        run(program)
        wait_for(lambda: "".join(printed(name)).count(f"leaf_{number}") == 2, "the next stack")
    finally:
        run("systemctl", "stop", "tracectld.service")
        run("umount", "--lazy", top)
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
            folder.with_suffix(".aside").rename(folder)


def test_what_a_background_command_leaves_running_is_not_killed():
    """The child acts only once the shell has gone, and systemd has had time to notice."""
    child = "(while kill -0 $$; do sleep 0.1; done 2>&-; sleep 1; echo I have survived)"
    tracectl("attach", "--background", "--name", "parent", "-e",
             f'probe oneshot {{ system("{child} &") }}')
    wait_for(lambda: journal("TRACE_NAME=parent", "MESSAGE=I have survived"), "the child", 20)
