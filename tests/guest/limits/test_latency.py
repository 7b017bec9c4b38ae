# SPDX-License-Identifier: GPL-2.0-or-later
"""How long a CPU is kept from everything else, in a guest whose nanoseconds are instructions."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

import pytest

from probe_counts import CALL, CALLER, attach, messages, status
from helpers import FIXTURES, run, tracectl, wait_for

pytestmark = [pytest.mark.icount, pytest.mark.timeout(3600)]

MOST_INSTRUCTIONS = 2_000_000

SETUP = """global big, keyed, words, stats, one, wide, names, sink, text, digits, ring%[100]
    function deep(n) { return n ? deep(n - 1) + 1 : 0 }
    probe begin {
        for (i = 0; i < 20000; i++) {
            big[i] = i * 7919 % 10007; stats[i] <<< i; keyed[sprintf("%200d", i), i % 7] = i }
        for (i = 0; i < 4000; i++) wide <<< i
        for (i = 0; i < 63; i++) one <<< 1 << i
        while (strlen(text) < @const("MAXSTRINGLEN") - 1) text .= "aaaaaaaaaaaaaaab"
        digits = sprintf("%0200d", 1) }
"""

# Each is repeated without end. `s` is as long as a string can be, and `i` counts.
WORK = [
    "sink++", "sink += deep(20)", "sink += i / 7 % 5", "big[i]++", "big[-i] = 1; delete big[-i]",
    "stats[-i] <<< i", "ring[i] = s", "words[s] = s", "keyed[s, i]++", "sink += @count(one)",
    "sink += @variance(stats[i % 100])", "print(@hist_log(one))",
    "print(@hist_linear(wide, 0, 4000, 1))", "sink += @hist_log(one)[70]",
    "foreach (k in big) sink++", "foreach (k in big- limit 10) sink++",
    "foreach (k in big-) sink++", "foreach (k in stats @avg-) sink++",
    "foreach ([t+, k] in keyed) sink++", 'sink += ["x", *] in keyed', "delete keyed[*, 9]",
    "names[1] = s . s", "sink += s == text", "sink += strlen(s)", "names[1] = substr(s, 1, 60000)",
    'sink += isinstr(s, substr(s, 16, 60000) . "c")', 'names[1] = str_replace(s, "a", "bb")',
    "names[1] = text_str(s)", 'names[1] = tokenize(s, "cdefghijklmnopqrstuvwxyz")',
    "sink += strtol(digits, 10)", 'sink += s =~ "(a|ab|b)*(a|b){20}c"',
    'if (s =~ "(a*)(b)") names[1] = matched(1)', "names[1] = ctime(2000000000)",
    'names[1] = sprintf("%d %x %o %s", -i, -i, -i, s)', 'names[1] = sprintf("%60000d", i)',
    'printf("%d %s", i, s)', 'printf("%.1024M", task_current())', "warn(s)",
    "try { error(s) } catch (message) { sink += strlen(message) }",
    "try { sink += kernel_long(8) } catch { sink++ }",
    "try { sink += user_long(8) } catch { sink++ }",
    "sink += kernel_long(task_current())", "names[1] = cmdline_str()",
    "names[1] = user_string_n_quoted(u_register(SP), 400)", "names[1] = execname() . pexecname()",
    "sink += gettimeofday_ns() + uid() + ppid() + pid2task(1)", "speculate(1, s); discard(2)",
    'sink += fp_div(fp_sqrt(i), fp_mul(fp_add(i, i), i))', "sink += fp_rem(0x7fe0000000000001, 3)",
    'sink += string_to_fp("1.2345e-300")', "names[1] = fp_to_string(0x7fe0000000000001, 60)",
    "print_backtrace()", "print_ubacktrace()", "names[1] = sprint_backtrace()",
    "names[1] = sprint_ubacktrace()", "names[1] = symdata(addr()) . usymdata(uaddr())",
    "names[1] = ubacktrace() . backtrace()", "delete big; big[i]++",
]


@pytest.mark.parametrize("string_size", [512, 65535])
def test_no_handler_outlasts_the_limit_whatever_it_does(string_size):
    probes = "".join(f"""probe syscall.getpgid {{
        if (pid != {-number}) next; s = text; while (++i) {{ {work} }} }}\n"""
                     for number, work in enumerate(WORK, start=1))
    attach("work", SETUP + probes.replace("SP", '"sp"'), "-DMAXACTION=2000000000", "-w",
           f"-DMAXSTRINGLEN={string_size}", CPUBudget="infinity", LogRate=1)
    taken = {}
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        for number, work in enumerate(WORK, start=1):
            start = time.monotonic_ns()
            with contextlib.suppress(ProcessLookupError):
                os.getpgid(-number)
            taken[work] = time.monotonic_ns() - start
            time.sleep(0.05)
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))

    print(*(f"{count:10} {work}" for work, count in taken.items()), sep="\n")
    assert status("work")["Errors"] == len(WORK)
    assert {work: count for work, count in taken.items() if count > MOST_INSTRUCTIONS} == {}


@contextlib.contextmanager
def no_long_delay(what):
    with subprocess.Popen([FIXTURES / "wakeups"], stdout=subprocess.PIPE, text=True) as task:
        assert task.stdout.readline() == "ready\n"
        try:
            yield
        finally:
            task.terminate()
        worst = int(task.stdout.read())
    print(f"{worst:10} {what}")
    assert worst < MOST_INSTRUCTIONS, what


def test_a_million_elements_never_hold_up_a_real_time_task():
    def step(number):
        (folder / "step").write_text(str(number))
        wait_for(lambda: (folder / "step").read_text() == "0", f"step {number}", 600)

    # The kernel drains a CPU's free pages with interrupts off, whoever has freed them. With its
    # default of thousands, that alone can take two million instructions in any process.
    Path("/proc/sys/vm/percpu_pagelist_high_fraction").write_text("1000")
    folder = Path("/proc/systemtap/million")
    attach("million", f"""global a, n, step, rows
        probe {CALL} {{ a[n] = n * 2654435761 % 1000003; n++ }}
        probe procfs("step").write {{ step = strtol($value, 10) }}
        probe procfs("step").read {{ $value = sprint(step) }}
        probe procfs("count").read {{ foreach (k in a) count++; $value = sprint(count) }}
        probe syscall.getpgid {{ if (pid == -1) delete a }}
        probe timer.ms(20) {{
            if (step == 1) foreach (k in a- limit 50) rows++
            if (step == 2) foreach (k in a-) rows++
            if (step == 3) delete a
            step = 0 }}
        probe end {{ foreach (k in a- limit 7) rows++; println("end ", rows) }}""",
           CPUBudget="infinity")
    # The kernel's own patching of a function's entry is left out of the end.
    attach("stays", f"global n probe {CALL}, syscall.getpgid {{ n++ }}", CPUBudget="infinity")
    with no_long_delay("filling"):
        run(CALLER, 1000000)
    with no_long_delay("top 50"):
        step(1)
    with no_long_delay("sorting all"):
        step(2)
    with no_long_delay("a file"):
        assert (folder / "count").read_text() == "1000000"
    with no_long_delay("a dump"):
        run("sh", "-c", "tracectl dump million a | wc -l | grep -qx 1000000")
    with no_long_delay("deleting in a timer"):
        step(3)
        wait_for(lambda: status("million")["MemoryBytes"] < 4 << 20, "the memory")
    run(CALLER, 1000000)
    with no_long_delay("deleting in an event"):
        with contextlib.suppress(ProcessLookupError):
            os.getpgid(-1)
        run(CALLER, 500000)
    assert status("million")["Errors"] == 0
    with no_long_delay("the end"):
        tracectl("detach", "million")
        wait_for(lambda: "million" not in tracectl("list").stdout, "the end")
        time.sleep(1)
    assert "end 1000057" in messages("million")
