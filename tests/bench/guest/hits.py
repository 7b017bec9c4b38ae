# SPDX-License-Identifier: GPL-2.0-or-later
"""What each of the seven scripts adds to a hit, beside the peers."""

from dataclasses import dataclass

from machine import HIT, cost_of, kernel_release
from report import checked, chosen, expect, row, verdict
from tracers import TRACERS, Perf, Tracectl

# From the sources of hit.c and of the kernel. Stripped files leave some frames without a name.
KERNEL_STACK = ("__task_pid_nr_ns", "sys_getppid", "do_syscall_64", "entry_SYSCALL_64")
USER_STACK = ("syscall", "batch", *(f"{letter}{n}" for letter in "abcdefg" for n in range(1, 5)),
              "main", "", "__libc_start_main", "_start")

# Starting and ending a process calls the probed kernel function this often at most.
STARTUP_EVENTS = 100


@dataclass(frozen=True)
class Script:
    workload: str
    target: int
    stack: tuple[str, ...] = ()
    counts_startup: bool = False


SCRIPTS = {
    "count": Script("sys", 100, counts_startup=True),
    "array": Script("sys", 230, counts_startup=True),
    "tracepoint": Script("sys", 190, counts_startup=True),
    "printf": Script("sys", 220),
    "kstack": Script("sys", 900, KERNEL_STACK),
    "ustack": Script("sys", 2600, USER_STACK),
    "uprobe": Script("user", 1850),
}


def _check_stack(found, expected, is_exact):
    """A peer may add frames of its own guessing."""
    # SystemTap cannot name the frames of a process that has ended. No two of them are the same.
    if not is_exact and found and all(frame.startswith("0x") for frame in found):
        expect(len(set(found)) == len(found) == len(expected), f"the stack is {found}")
        return
    rest = iter(found)
    expect(all(any(name in frame for frame in rest) for name in expected)
           and (len(found) == len(expected) or not is_exact), f"the stack is {found}")


def _cost(tracer, name):
    script, is_ours = SCRIPTS[name], isinstance(tracer, Tracectl)
    if is_ours:
        tracer.run(name, script.workload, 100)  # Filling the daemon's caches causes events too.
    run = tracer.run(name, script.workload, tracer.calls)
    surplus = run.events - tracer.calls
    # perf itself calls the probed function, for each mapping that it records.
    expect(0 <= surplus <= STARTUP_EVENTS * (script.counts_startup or isinstance(tracer, Perf)),
           f"{run.events} events for {tracer.calls} calls")
    if is_ours and surplus:
        events = tracer.run(name, script.workload, tracer.calls // 2).events
        expect(events == tracer.calls // 2 + surplus,
               f"{run.events} events for {tracer.calls} calls, but {events} for half as many")
    _check_stack(run.stack, script.stack, is_ours)
    return run.cost


def compare(peers):
    untraced = {workload: cost_of(HIT, workload, 10_000) for workload in ("sys", "user")}
    tracers = chosen(("tracectl", *peers))
    peers = [name for name in peers if name in tracers]
    print(f"Instructions added per hit on {kernel_release()}. Untraced, a system call takes "
          f"{untraced['sys']} and a function {untraced['user']}.\n")
    row("script", "tracectl", *(word for name in peers for word in (name, "ratio")), "target",
        width=10)
    with checked("the JIT"):
        Tracectl.check_native()

    for name in chosen(SCRIPTS):
        script, costs = SCRIPTS[name], {}
        for tracer in ("tracectl", *peers):
            if name in TRACERS[tracer].scripts:
                with checked(f"{name} with {tracer}"):
                    costs[tracer] = _cost(TRACERS[tracer], name) - untraced[script.workload]
        ours = costs.get("tracectl")
        cells = [ours or "-"]
        for tracer in peers:
            theirs = costs.get(tracer)
            cells += [theirs or "-", f"{theirs / ours:.1f}x" if theirs and ours else "-"]
        row(name, *cells, script.target, verdict(ours, script.target) if ours else "", width=10)


def main():
    compare(("bpftrace", "perf"))
