# SPDX-License-Identifier: GPL-2.0-or-later
"""Entry and return probes on every function that a wildcard accepts, while the machine works.

The guest's kernel must not complain, the work must come out right, and a known count must be exact.
"""

import fnmatch
import json
import os
import re
from pathlib import Path

import pytest

import probe_counts
from ftrace_sites import listed_without_a_site
from helpers import (ARCHITECTURE, FIXTURES, SLOWDOWN, by_architecture, journal, run, tracectl,
                     wait_for)
from readers import MARKED_SIZE

TRACING = Path("/sys/kernel/tracing")
BATCHES = ("[a-c]*", "[d-h]*", "[i-m]*", "[n-r]*", "[s-t]*", "__[a-m]*", "{__[!a-m]*,_[!_]*}",
           "[!a-t_]*")
# What runs on the way to a handler, within it, and for the work that it defers.
MACHINERY = ("{*probe*,*hook*,*_handler,*tramp*,*nmi*,*exception*,*_nofault,"
             "*irq_work*,*queue_work*,*wake_up*,hrtimer_*,*call_rcu*,*switch*,*idle*"
             + by_architecture(x86_64=",*unwind*}", arm64="}"))
READS = 7
# If the guest hangs, its console shows how far this came.
LIGHT_LOAD = f"""
    exec 9>/dev/kmsg; BASH_XTRACEFD=9; set -x
    {FIXTURES}/reader-a {READS}; {FIXTURES}/awkward thread 2; {FIXTURES}/awkward signal
    chcpu --disable 1; chcpu --enable 1; echo l >/proc/sysrq-trigger
"""
LOAD = LIGHT_LOAD + """
    seq 2000 | sort -r >/var/tmp/sweep & ip link set lo up; wait
    sync /var/tmp/sweep; test $(wc -l </var/tmp/sweep) = 2000; rm /var/tmp/sweep
    echo datagram >/dev/udp/127.0.0.1/9; unshare --mount --ipc true
    modprobe subject_a; echo recurse >/sys/module/subject_a/parameters/run; rmmod subject_a
"""


def offset_past_ftrace_site():
    """The kernel takes only the start of an instruction, and endbr64 may come before the site."""
    try:
        (TRACING / "kprobe_events").write_text("p:sweep/trial ksys_read+5\n")
    except OSError:
        return 9
    return 5


@pytest.fixture(scope="module", autouse=True)
def other_kprobes():
    """Another tool's: a breakpoint in the load, one in what handlers call, and a return probe."""
    offset = offset_past_ftrace_site() if ARCHITECTURE == "x86_64" else 0
    optimisation = [*Path("/proc/sys/debug").glob("kprobes-optimization")]
    for switch in optimisation:
        switch.write_text("0")
    (TRACING / "kprobe_events").write_text(
        f"p:sweep/load ksys_read+{offset}\np:sweep/handler copy_from_user_nofault+{offset}\n"
        "r:sweep/back vfs_write\n")
    (TRACING / "events/sweep/enable").write_text("1")
    yield
    (TRACING / "events/sweep/enable").write_text("0")
    (TRACING / "kprobe_events").write_text("")
    for switch in optimisation:
        switch.write_text("1")


def script_for(patterns, one_in):
    """An emulated CPU would not get from one tick to the next if every hit took stacks."""
    points = ",".join(f'function("{each}")' for each in patterns.strip("{}").split(","))
    return f"""
        global hits, reads, returns, seen%[200]
        function sweep() {{
            hits <<< 1
            if (randint({one_in * SLOWDOWN**2})) return 0
            seen[backtrace(), ubacktrace()] <<< 1
            if (!randint(100)) println("at ", ppfunc())
            return 0
        }}
        probe kernel.{{{points}}}.call, kernel.{{{points}}}.return {{ sweep() }}
        function is_marked(size) {{ return size == {MARKED_SIZE} && execname() == "reader-a" }}
        probe kernel.function("vfs_read").call {{ if (is_marked($count)) reads <<< 1 }}
        probe kernel.function("vfs_read").return {{ if (is_marked($count)) returns <<< 1 }}
        probe end {{ printdln(" ", "end", @count(reads), @count(returns), @count(hits)) }}"""


def sites_that_only_seem_to_exist(script):
    patterns = set(re.findall(r'function\("(.*?)"\)', script))
    return [point for name in listed_without_a_site()
            if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
            for suffix in ("call", "return")
            for point in tracectl("probes", f'kernel.function("{name}").{suffix}',
                                  status=None).stdout.split()]


def in_the_foreground(script, load):
    Path("load").write_text(load + "touch done")
    done = tracectl("attach", "-e", script, "-c", "bash -e load")
    assert Path("done").exists(), done.stderr
    if "left out" in done.stderr:
        assert ARCHITECTURE == "x86_64", done.stderr
        expected = sites_that_only_seem_to_exist(script)
        assert done.stderr.count("left out") == 1, done.stderr
        assert f"probe sites left out: {len(expected)}," in done.stderr, (expected, done.stderr)
    assert re.search(rf"^end {READS} {READS} [1-9]\d\d+$", done.stdout, re.M), done.stdout[-500:]


def in_the_background(script, load):
    """With the default budget, which samples, disarms and arms again as it sees fit."""
    name = f"sweep-{os.urandom(4).hex()}"
    tracectl("attach", "--background", "--name", name, "-e", script)
    run("bash", "-ec", load)
    assert json.loads(tracectl("status", "--json", name).stdout)["Errors"] == 0
    tracectl("detach", name)
    [last] = wait_for(lambda: [entry["MESSAGE"] for entry in journal(f"TRACE_NAME={name}")
                               if entry["MESSAGE"].startswith("end ")], "the end probe")
    reads, returns, hits = map(int, last.split()[1:])
    assert returns <= reads <= READS and hits > 0


@pytest.mark.smoke
@pytest.mark.no_debuginfo
def test_the_functions_that_tracing_itself_runs_through():
    in_the_foreground(script_for(MACHINERY, 20), LIGHT_LOAD)


@pytest.mark.no_debuginfo
@pytest.mark.parametrize("limit, count", [("CPUBudget=0.001%", "LostBudget"),
                                          ("MemoryMax=1M", "Handled")])
def test_a_trace_at_its_limit_does_not_keep_a_single_cpu_in_interrupts(limit, count):
    """Each hit asks for an interrupt, in which the probed functions run."""
    run("chcpu", "--disable", "1")
    try:
        probe_counts.attach("limited", """global n, kept%[5000]
            probe kernel.{function("irq_exit_rcu"),function("*irq_work*"),function("*queue_work*"),
                          function("mod_delayed_work_on"),function("vfs_read")}.call {
                try { kept[n++] = sprintf("%400d", n) } catch {}
            }""", "--property=CPUBudget=infinity", f"--property={limit}")
        run("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=5000")
        assert sum(each[count] for each in probe_counts.status("limited")["Probes"]) > 0
    finally:
        run("chcpu", "--enable", "1")


@pytest.mark.no_debuginfo
def test_output_from_a_cpu_that_goes_offline_does_not_keep_the_trace_from_ending():
    Path("load").write_text("for i in 1 2 3; do chcpu --disable 1; chcpu --enable 1; done")
    done = tracectl("attach", "-c", "bash -e load", "-e", """
        probe kernel.{function("cpuhp_*"),function("*cpu_dying*"),function("complete"),
                      function("*cpu_stop*")}.call {
            println(ppfunc()); kept[n++] = ppfunc()
        }
        global n, kept%[5000] probe end { println("end ", [0] in kept) }""")
    assert "cpuhp_invoke_callback\n" in done.stdout and done.stdout.endswith("end 1\n")


@pytest.mark.sweep
@pytest.mark.no_debuginfo
@pytest.mark.timeout(900)
@pytest.mark.parametrize("attach", [in_the_foreground, in_the_background])
@pytest.mark.parametrize("patterns", [*BATCHES, "*"])
def test_every_function(patterns, attach):
    attach(script_for(patterns, 1000 if patterns == "*" else 50), LOAD)


@pytest.mark.sweep
@pytest.mark.no_debuginfo
def test_the_batches_hold_every_function():
    def listed(patterns):
        return {line for each in patterns.strip("{}").split(",")
                for line in tracectl("probes", f'kernel.function("{each}").return').stdout.split()}

    whole = listed("*")
    # The batches list more names, since a function with several comes under each that matches.
    # Folded functions, named f|g, are probed only by a pattern that matches both.
    missing = whole - set().union(*map(listed, BATCHES))
    for point in missing:
        names = point.split('"')[1].split("|")
        assert len(names) > 1 and not any(fnmatch.filter(names, pattern) == names
                                          for batch in BATCHES
                                          for pattern in batch.strip("{}").split(",")), point
    assert len(whole) > 25000


@pytest.mark.sweep
@pytest.mark.no_debuginfo
@pytest.mark.timeout(900)
@pytest.mark.parametrize("options", [["-o", "/dev/null"], ["--background", "--name=echo"]],
                         ids=["foreground", "background"])
def test_output_from_what_delivers_output_does_not_feed_itself(options):
    """Each hit prints, and allocates, in the irq_work, the wake-ups and the work that follow."""
    points = ",".join(f'function("{each}")' for each in (
        "*irq_work*", "*queue_work*", "*wake_up*", "process_one_work", "hrtimer_*", "*kmalloc*"))
    script = f"""
        global n, kept%[5000]
        probe kernel.{{{points}}}.call, kernel.{{{points}}}.return {{
            println(ppfunc()); kept[n++] = ppfunc()
        }}"""
    attach = ["tracectl", "attach", *options, "-e", script]
    if "--background" not in options:
        Path("load").write_text(LOAD)
        run(*attach, "-c", "bash -e load")
        return
    run(*attach)
    run("bash", "-ec", LOAD)
    assert json.loads(tracectl("status", "--json", "echo").stdout)["Hits"] > 100
