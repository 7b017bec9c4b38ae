# SPDX-License-Identifier: GPL-2.0-or-later
"""The seven scripts as each tracer runs them."""

import os
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from machine import HERE, HIT, background_trace, cost_in, debian_13, peer, run, status, traced
from report import expect, last_number


@dataclass(frozen=True)
class Run:
    cost: int  # of one call, with the call itself
    events: int
    stack: list[str]  # the functions of the commonest one


def _stap_run(script, workload_output, output):
    if script == "printf":
        # getppid() asks for PIDTYPE_TGID, which is 1; start-up and exit ask for other types.
        events = len(re.findall(r"^hit \d+ 1$", output, re.MULTILINE))
    else:
        events = last_number(r"^(\d+)$", output)
    return Run(cost_in(workload_output), events,
               re.findall(r"^ 0x[0-9a-f]+(?: : ([\w.]+))?", output, re.MULTILINE))


class Tracectl:
    scripts = ("count", "array", "tracepoint", "printf", "kstack", "ustack", "uprobe")
    calls = 20_000

    def run(self, script, workload, calls):
        text = (HERE / f"{script}.stp").read_text()
        return _stap_run(script, *traced(text, (HIT, workload, calls)))

    @staticmethod
    def check_native():
        with background_trace((HERE / "count.stp").read_text()):
            expect(status("bench")["Native"], "handlers are interpreted")


class SystemTap:
    scripts = ("count", "array", "tracepoint", "printf", "kstack", "ustack")
    calls = 1_000

    def run(self, script, workload, calls):
        done = run("chroot", debian_13(), "staprun", "-o", "/tmp/stap.out",
                   "-c", f"{HIT} {workload} {calls}", HERE / f"stap_{script}.ko")
        return _stap_run(script, done.stdout, (debian_13() / "tmp/stap.out").read_text())


class Bpftrace:
    """Each on its cheapest kind of probe. It follows user stacks by frame pointers only."""

    scripts = {
        "count": "fentry:vmlinux:__task_pid_nr_ns { @n = count(); }",
        "array": "fentry:vmlinux:__task_pid_nr_ns { @n[comm, pid] = count(); }",
        "tracepoint": "rawtracepoint:sys_enter { @n[arg1] = count(); }",
        "printf": "fentry:vmlinux:__task_pid_nr_ns /pid == cpid/"
                  ' { printf("%s %d %d\\n", comm, pid, (uint32)args.type); }',
        "kstack": "kprobe:__task_pid_nr_ns { @n[kstack] = count(); }",
        "uprobe": f"uprobe:{HIT}:leaf {{ @n = count(); }}",
    }
    calls = 2_000

    def run(self, script, workload, calls):
        done = run(*peer("bpftrace"), "-o", "bpftrace.out", "-e", self.scripts[script],
                   "-c", f"{HIT} {workload} {calls}")
        output = Path("bpftrace.out").read_text()
        if script == "printf":
            return _stap_run(script, done.stdout, output)
        # Maps are printed by rising count.
        commonest = output[output.rfind("@n"):]
        return Run(cost_in(done.stdout), last_number(r": (\d+)$", commonest),
                   re.findall(r"^\s+([\w.]+)\+\d+$", commonest, re.MULTILINE))


class Perf:
    """It counts or records; what it records is unwound and summed later, at a further cost."""

    _KERNEL = ("-e", "bench:kernel")
    scripts = {
        "count": ("stat", *_KERNEL),
        "printf": ("record", *_KERNEL),
        "kstack": ("record", *_KERNEL, "-g", "--kernel-callchains"),
        "ustack": ("record", *_KERNEL, "--call-graph=dwarf", "--user-callchains"),
        "uprobe": ("stat", "-e", "bench:user"),
    }
    calls = 300

    def _define_events(self):
        tracing = Path("/sys/kernel/tracing")
        if not (tracing / "events/bench").exists():
            (tracing / "kprobe_events").write_text("p:bench/kernel __task_pid_nr_ns type=$arg2:u32")
            # A position-independent program's addresses are its file offsets.
            leaf = re.search(r"^ *\d+: (\w+) .* leaf$", run("eu-readelf", "-s", HIT).stdout, re.M)
            (tracing / "uprobe_events").write_text(f"p:bench/user {HIT}:0x{leaf[1]}")

    def run(self, script, workload, calls):
        self._define_events()
        verb, *options = self.scripts[script]
        if verb == "stat":
            done = run(*peer("perf"), verb, "-x,", *options, HIT, workload, calls)
            return Run(cost_in(done.stdout), last_number(r"^(\d+),", done.stderr), [])

        done = perf_record(*options, HIT, workload, calls)
        samples = [text for text in perf_script("trace,ip,sym").replace("\n\t", "\t").splitlines()
                   if "type=1" in text]
        expect(samples, "perf recorded nothing")
        stack = re.findall(r"\t *\w+ (\S+)", statistics.mode(samples))
        return Run(cost_in(done.stdout), len(samples), stack)


def perf_record(*arguments, stdin=None):
    return run(*peer("perf"), "record", "--mmap-pages=16M", "--no-buildid", "--no-bpf-event",
               "-o", "perf.data", *arguments, stdin=stdin)


def perf_script(fields, *options):
    os.environ["DEBUGINFOD_URLS"] = ""
    return run(*peer("perf"), "script", "-i", "perf.data", "--no-inline", "-F", fields,
               *options).stdout


TRACERS = {"tracectl": Tracectl(), "bpftrace": Bpftrace(), "perf": Perf(), "SystemTap": SystemTap()}
