# SPDX-License-Identifier: GPL-2.0-or-later
"""A budget may lose events, and invents none. The calls' numbers serve as an exact clock."""

import re
import signal
import subprocess

import pytest

from probe_counts import attach, last_words, messages, status
from helpers import Trace, journal, run, tracectl, wait_for
from results import CALLER, dump, on_call, samples

# Eight things begin, and then the eight end, each 8 calls after it began.
BEGINS, ENDS = "n % 16 < 8", "n % 16 >= 8"
REPORT = 'probe end { printf("end %d %d %d\\n", @count(took), @min(took), @max(took)) }'
IDIOMS = {
    "tested": (f"if ({BEGINS}) start[n % 8] = n",
               f"if ({ENDS} && n % 8 in start)"
               "{ took <<< n - start[n % 8]; delete start[n % 8] }"),
    "trusted": (f"if ({BEGINS}) start[n % 8] = n + 1", f"if ({ENDS}) took <<< since(n, n % 8)"),
    "interval": ("if (n % 8 == 0 && start[0]) took <<< n - start[0]",
                 "if (n % 8 == 0) start[0] = n"),
    "gauge": (f"if ({BEGINS}) start[0]++ else start[0]--",
              "if (n % 16 == 7 && start[0] >= 8) took <<< start[0]"),
}
LEAKS = ("global live, calls " + on_call(f"calls++; if ({BEGINS}) live[n] = 1")
         + on_call(f"if ({ENDS}) delete live[n - 8]")
         + 'probe end { foreach (k in live) leaks++; printf("end %d %d\\n", leaks, calls) }')


def disarmed(names):
    return [name for name in names if status(name)["Disarmed"]]


def flood_until_sampled(name):
    with subprocess.Popen([CALLER, str(2**31 - 1)]) as caller:
        try:
            wait_for(lambda: status(name)["Gaps"], "sampling")
        finally:
            caller.kill()


def test_nothing_is_paired_across_a_pause():
    names = [*IDIOMS, "leaks"]
    for name, (first, second) in IDIOMS.items():
        attach(name, "global start, took function since(n, key) { return n + 1 - start[key] } "
               + on_call(first) + on_call(second) + REPORT, CPUBudget="0.1%")
    attach("leaks", LEAKS, CPUBudget="0.1%")

    with subprocess.Popen([CALLER, str(2**31 - 1)]) as caller:
        try:
            wait_for(lambda: disarmed(names) == names, "the pause")
            caller.send_signal(signal.SIGSTOP)
            before = {name: status(name)["Hits"] for name in names}
            counted = int(re.search(r"^calls=(\d+)", dump("leaks"), re.M)[1])
            assert "# live is empty" in dump("leaks")
            wait_for(lambda: not disarmed(names), "the next try")
            caller.send_signal(signal.SIGCONT)
            wait_for(lambda: all(status(name)["Hits"] > before[name] + 100 for name in names),
                     "further calls")
        finally:
            caller.kill()

    assert {gap["SampleOneIn"] for name in names for gap in status(name)["Gaps"]} == {0}
    for name in IDIOMS:
        count, least, most = map(int, last_words(name).split()[1:])
        assert count > 0 and (least, most) == (8, 8), name
    leaks, calls = map(int, last_words("leaks").split()[1:])
    assert leaks <= 8 and calls > counted > 0
    assert any("in flight" in line for line in messages("gauge") + messages("trusted"))


def test_sampled_calls_hand_nothing_on_to_a_later_one():
    """The script pairs a call with the next, which sampling would mostly make a later one."""
    call = "syscall.getpgid"
    attach("next", f"""global start, took
        probe {call} {{ if (execname() != "callers") next
            if (tid() in start) took <<< pid - start[tid()]
            start[tid()] = pid }}
        probe {call}.return {{ if (retval == 1 << 40) delete start[tid()] }} {REPORT}""",
           CPUBudget="1%")
    with subprocess.Popen([CALLER, str(2**31 - 1)]) as caller:
        try:
            wait_for(lambda: status("next")["SkippedBudget"] > 20000, "sampling")
        finally:
            caller.kill()
    assert status("next")["SampledUSec"] > 0
    assert last_words("next").split()[2:] == ["1", "1"]


def test_counters_that_are_subtracted_are_paused_together():
    attach("balance", "global begun, ended " + on_call(f"begun += {BEGINS}")
           + on_call(f"ended += {ENDS}")
           + 'probe end { printf("end %d %d\\n", begun - ended, ended) }', CPUBudget="0.1%")
    flood_until_sampled("balance")
    assert status("balance")["Disarmed"]
    outstanding, ended = map(int, last_words("balance").split()[1:])
    assert 0 <= outstanding <= 8 and ended > 0


def test_nothing_is_paired_across_hits_that_were_throttled():
    """Each tick enters the function once and leaves it once, and its handlers are slow."""
    slow = "for (i = 0; i < 10000; i++) x = (x * 31 + i) % 65521; sink <<< x"
    attach("tick", f"""global sink, start, pairs, invented
        probe kernel.trace("hrtimer_expire_entry") {{ start[cpu()] = $hrtimer }}
        {f'probe kernel.function("update_process_times").call {{ {slow} }} ' * 48}
        probe kernel.trace("hrtimer_expire_exit") {{
            if (cpu() in start) {{ pairs++; invented += start[cpu()] != $hrtimer }}
            delete start[cpu()] }}
        probe end {{ printf("end %d %d\\n", invented, pairs) }}""",
           "-DMAXACTION=20000", CPUBudget="infinity")
    wait_for(lambda: "was dropped" in dump("tick", "pairs"), "a drop")
    assert "throttled" in dump("tick", "pairs")
    invented, pairs = map(int, last_words("tick").split()[1:])
    assert invented == 0 < pairs


@pytest.mark.full
def test_totals_carry_the_mark():
    script = ("global recent, ever " + on_call("recent++; ever += n >= 0") + """
        probe timer.ms(200) { println("recent ", recent); recent = 0 }
        probe timer.ms(200) { println("ever ", ever) }
        probe timer.ms(200) { println("plain") }
        probe prometheus { $value .= sprintf("own %d\\n", ever) }""")

    def marks(word):
        return [entry.get("TRACE_SAMPLED") for entry in journal("TRACE_NAME=marked")
                if entry["MESSAGE"].startswith(word)]

    attach("marked", script, CPUBudget="1%")
    watched = Trace(script, "--name", "watched", "--property=CPUBudget=1%")
    assert 'own{trace="marked"}' in samples(dump("marked", "--format=openmetrics"))
    wait_for(lambda: marks("ever"), "a report")
    assert watched.stderr == ""
    flood_until_sampled("marked")
    flood_until_sampled("watched")

    wait_for(lambda: "1" in (found := marks("recent")) and not found[-1], "a whole report again")
    assert (marks("ever")[0], marks("ever")[-1], set(marks("plain"))) == (None, "1", {None})
    assert re.search(r" \[sampled\] ever \d+$", tracectl("logs", "marked").stdout, re.M)
    assert {'own{trace="marked",sampled="true"}',
            'tracectl_marked_ever{trace="marked",sampled="true"}'} <= set(
                samples(dump("marked", "--format=openmetrics")))
    watched.stop()
    assert "these totals are too low" in watched.stderr


@pytest.mark.full
def test_setting_the_clock_does_not_shorten_a_gap():
    attach("stepped", LEAKS, CPUBudget="0.01%")
    flood_until_sampled("stepped")
    run("date", "-s", "-1 hour")
    try:
        wait_for(lambda: not status("stepped")["Disarmed"], "the next try")
    finally:
        run("date", "-s", "+1 hour")
    assert 10e6 <= status("stepped")["DisarmedUSec"] < 3600e6
