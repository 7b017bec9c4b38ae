# SPDX-License-Identifier: GPL-2.0-or-later
"""The work from a command to its armed probes and on to its exit."""

import itertools
import os
import shutil
import time
from pathlib import Path

from machine import ATTACH, GETPPID, peer, run, status, work_of
from report import checked, chosen, expect, last_number, millions, row, verdict

_serials = itertools.count(1000)


def _one_liner(probes):
    """No two are alike, so nothing can be kept from one for the next."""
    serial = next(_serials)
    instructions, done = work_of(*ATTACH, "-e", f"{probes} probe timer.ms(1)"
                                 f" {{ println({serial}); exit() }}")
    expect(str(serial) in done.stdout.split(), f"it printed {done.stdout[-200:]}")
    return instructions


def _forget_everything():
    """The files stay in the page cache: waiting for an emulated disk does not repeat."""
    run("systemctl", "stop", "tracectld.service")
    if Path("/sys/module/tracectl").exists():
        run("rmmod", "tracectl")
    for entry in Path("/var/cache/tracectl").glob("*"):
        (shutil.rmtree if entry.is_dir() else os.unlink)(entry)


def _report(name, instructions, target=None):
    row(name, millions(instructions),
        *((f"of {target / 1e6:,.0f} M", verdict(instructions, target)) if target else ()))


def _cold_and_warm(name, probes, warm_target, cold_target=None):
    _one_liner(probes)
    _forget_everything()
    _report(f"{name}, cold", _one_liner(probes), cold_target)
    _report(f"{name}, warm", _one_liner(probes), warm_target)


def one_liner():
    _cold_and_warm("one-liner", f"global n probe {GETPPID} {{ n[execname()] <<< $type }}",
                   50e6, 1000e6)


def stacks():
    _cold_and_warm("with both stacks", f"global n probe {GETPPID} {{ if (pid() == target())"
                   " n[backtrace(), ubacktrace()] <<< 1 }", None)


def syscalls():
    probes = "probe syscall.* { if (pid() == target()) println(name, argstr) }"
    _one_liner(probes)
    _report("syscall.* with argstr, warm", _one_liner(probes), 500e6)


def _probeable_functions(count):
    """Names that both ftrace and the translator know."""
    names = Path("/sys/kernel/tracing/available_filter_functions").read_text().split("\n")
    listed = {line.split('"')[1].split("@")[0] for line in
              run("tracectl", "probes", 'kernel.function("*")').stdout.splitlines()}
    return sorted(listed.intersection(names))[:count]


def functions():
    names = _probeable_functions(10_000)
    for count in (1_000, 10_000):
        points = ",".join(f'kernel.function("{name}").call' for name in names[-count:])
        Path("wide.stp").write_text(f"global n probe {points} {{ if (pid() == 1) n <<< 1 }}")
        arming, _ = work_of(*ATTACH, "--background", "--name=wide", "wide.stp")
        sites = status("wide")["Sites"]
        removing, _ = work_of("tracectl", "detach", "wide")
        expect(sites >= count, f"{sites} sites for {count} functions")
        _report(f"arming {count:,} functions", arming)
        _report(f"removing {count:,} functions", removing)


def memory():
    _one_liner(f"global n probe {GETPPID} {{ n[backtrace(), ubacktrace()] <<< $type }}")
    time.sleep(120)
    text = Path(f"/proc/{status()['Pid']}/status").read_text()
    resident = last_number(r"^VmRSS:\s*(\d+)", text) * 1024
    row("idle daemon, resident", f"{resident / 1e6:.1f} MB", "of 20 MB", verdict(resident, 20e6))


def bpftrace():
    command = (*peer("bpftrace"), "-e", "fentry:vmlinux:__task_pid_nr_ns { @n[comm] ="
               ' sum((uint32)args.type); } interval:ms:1 { printf("armed\\n"); exit(); }')
    run(*command)
    instructions, done = work_of(*command)
    expect("armed" in done.stdout, f"it printed {done.stdout[-200:]}")
    _report("bpftrace's one-liner", instructions)


def _measure(title, steps):
    print(f"\n{title}")
    for step in steps:
        if step.__name__ in chosen([step.__name__ for step in STEPS]):
            with checked(step.__name__):
                step()


STEPS = (one_liner, stacks, syscalls, memory, bpftrace, functions)


def main():
    print("Instructions of the whole guest. Each includes starting a program; for true(1) that is",
          millions(work_of("true")[0]))
    _measure("With the kernel's DWARF", (one_liner, stacks, syscalls, memory))
    _forget_everything()
    run("umount", "/usr/lib/debug/boot", "/usr/lib/debug/lib/modules")
    _measure("With BTF only", (one_liner, stacks, syscalls, bpftrace, functions))
