# SPDX-License-Identifier: GPL-2.0-or-later
"""`tracectl dump` and the textfile, against the known calls of a fixture."""

import re
import subprocess
from xml.etree import ElementTree

import pytest
from helpers import UNPRIVILEGED_USER, Trace, by_architecture, run, tracectl, wait_for
from results import (CALLER, TEXTFILE, attach, call, dump, dump_json, on_call, samples, status)

# Nothing reads calls, parity or last.
GLOBALS = "global calls, parity, last, sizes, limit = 7\n" + on_call(
    'if (n < limit) calls++; parity[execname(), n % 2]++; last = "a\\"b"; sizes <<< n') + (
    "probe never { print(@hist_log(sizes)) } probe end { print(@hist_log(sizes)) }")
PROFILE = "global stacks\n" + on_call("stacks[execname(), ubacktrace(), backtrace()] <<< 2")


def test_text_json_and_openmetrics():
    attach("demo", GLOBALS, "Metrics=yes")
    call(11)

    text = dump("demo")
    for line in ["calls=7", "limit=7", 'last="a\\"b"', 'parity["callers",0]=6',
                 'parity["callers",1]=5', "sizes @count=11 @min=0 @max=10 @sum=55 @avg=5"]:
        assert line in text.splitlines()
    assert dump("demo", "calls") == "calls=7\n"

    found = dump_json("demo")["Globals"]
    assert found["calls"] == {"Type": "long", "AtOnce": True, "Value": 7}
    assert found["parity"]["Entries"][0] == {"Keys": ["callers", 0], "Value": 6}
    assert [(bucket["Low"], bucket["Count"]) for bucket in found["sizes"]["Value"]["Buckets"]] == [
        (0, 1), (1, 1), (2, 2), (4, 4), (8, 3)]

    expected = {'tracectl_demo_calls{trace="demo"}': 7,
                'tracectl_demo_parity{trace="demo",execname="callers",key2="1"}': 5,
                'tracectl_demo_sizes_bucket{trace="demo",le="7"}': 8,
                'tracectld_trace_running{trace="demo"}': 1}.items()
    assert expected <= samples(dump("demo", "--format=openmetrics")).items()
    wait_for(lambda: TEXTFILE.exists() and expected <= samples(TEXTFILE.read_text()).items(),
             "the textfile")
    run("cat", TEXTFILE, user=UNPRIVILEGED_USER, status=1)

    for words, complaint in [(["demo", "cals"], "did you mean 'calls'"),
                             (["demo", "--format=yaml"], "folded or svg"),
                             (["demo", "calls", "--format=svg"], "'calls' is not one"),
                             (["other"], "no trace named 'other'")]:
        assert complaint in tracectl("dump", *words, status=1).stderr

    tracectl("detach", "demo")
    wait_for(lambda: "demo" not in TEXTFILE.read_text(), "the trace to leave the textfile")


def test_folded_stacks_and_flame_graph():
    attach("profile", PROFILE)
    call(30, 10)
    call(30, 10)

    folded = dict(line.rsplit(" ", 1) for line in dump("profile", "--format=folded").splitlines())
    assert len(folded) == 2
    entry = by_architecture(x86_64=r"entry_SYSCALL_64\w*;do_syscall_64",
                            arm64="el0t_64_sync;el0t_64_sync_handler")
    for function, weight in ("left", "120"), ("right", "40"):
        shape = rf"callers;_start;.*;main;{function};\w*getpgid;{entry}.*"
        assert [count for stack, count in folded.items() if re.fullmatch(shape, stack)] == [weight]
    assert dump("profile", "--format=folded", "--weight=count").split()[1::2] == ["60", "20"]

    picture = ElementTree.fromstring(dump("profile", "--format=svg"))
    widths = {box[0].text: float(box[1].get("width")) for box in picture.find("*[@id='boxes']")}
    assert widths["left (120, 75.00%)"] == 3 * widths["right (40, 25.00%)"]

    # Another daemon names the same stacks, although their processes have long gone.
    run("systemctl", "restart", "tracectld")
    assert re.search(r"^ 0x\w+ : left\+0x\w+/0x\w+ \[.*/callers\]$", dump("profile"), re.M)


def test_a_foreground_trace_can_be_dumped():
    trace = Trace("global calls\n" + on_call("calls++"), "--name=front")
    call(5)
    assert dump("front", "calls") == "calls=5\n"
    assert trace.stop() == "calls=5\n"


def check_dumps_under_load(entries):
    attach("busy", f"""global up, down, steady, churn
        probe begin {{ for (i = 0; i < {entries}; i++) steady[i] = i }}
        """ + on_call("up++; churn[up] = 1; delete churn[up - 9000]; down--"),
           "MemoryMax=256M", options=["-DMAXACTION=10000000"])
    with subprocess.Popen([CALLER, "2000000000"]) as load:
        try:
            wait_for(lambda: int(dump("busy", "up").split("=")[-1]) > 9000, "the load")
            found = dump_json("busy")["Globals"]
        finally:
            load.kill()

    assert found["up"]["Value"] == -found["down"]["Value"]
    assert found["steady"]["AtOnce"] and found["churn"]["AtOnce"]
    assert [(entry["Keys"], entry["Value"]) for entry in found["steady"]["Entries"]] == [
        ([i], i) for i in reversed(range(entries))]
    keys = [entry["Keys"][0] for entry in found["churn"]["Entries"]]
    assert sorted(keys) == list(range(found["up"]["Value"] - 8999, found["up"]["Value"] + 1))
    assert status("busy")["SkippedLock"] == 0


def test_a_dump_under_load_is_consistent():
    check_dumps_under_load(10000)


@pytest.mark.full
@pytest.mark.timeout(400)
def test_a_million_entries():
    check_dumps_under_load(1000000)


EXPORTER = "global by\n" + on_call("by[execname(), n % 2]++") + r"""
    probe prometheus {
        $value .= "# HELP calls Calls by parity.\n# TYPE calls gauge\n"
        @prometheus_dump_array2(by, "calls", "program", "parity")
        for (i = 0; i < 100; i++) $value .= sprintf("many{i=\"%d\"} 1\n", i)
        $value .= "this is no metric\n"
    }"""


def test_the_prometheus_probe_feeds_dumps_and_the_textfile():
    attach("exporter", EXPORTER, "Metrics=yes")
    call(5)
    expected = {'calls{trace="exporter",parity="0",program="callers"}': 3,
                'many{trace="exporter",i="99"}': 1}.items()
    done = tracectl("dump", "exporter", "--format=openmetrics")
    assert expected <= samples(done.stdout).items()
    assert "no metric" not in done.stdout and "1 lines or entries are left out" in done.stderr
    found = wait_for(lambda: TEXTFILE.exists() and expected <= (
        now := samples(TEXTFILE.read_text())).items() and now, "the textfile")
    assert found['tracectld_trace_export_left_out{trace="exporter"}'] == 1


def test_only_the_collector_may_read_exported_keys():
    def wait_for_text(is_secret):
        wait_for(lambda: TEXTFILE.exists() and ("/a/secret" in TEXTFILE.read_text()) == is_secret,
                 "the textfile")

    def may_read(user):
        return not run("cat", TEXTFILE, user=user, status=None).returncode

    run("useradd", "--system", "--user-group", "prometheus")
    try:
        attach("keys", 'global paths probe begin { paths["/a/secret"]++ }'
               + on_call("paths[execname()]++"), "Metrics=yes")
        wait_for_text(True)
        assert may_read("prometheus") and not may_read(UNPRIVILEGED_USER)
        tracectl("detach", "keys")
        wait_for_text(False)
        assert may_read(UNPRIVILEGED_USER)
    finally:
        run("userdel", "prometheus")


COUNTERS = r"""probe prometheus {
    $value .= "# TYPE old_total counter\nold_total 1\n# TYPE new counter\nnew_total 2\n"
    $value .= "# TYPE bare counter\nbare 3\n"
}"""


@pytest.mark.monitoring
def test_promtool_and_node_exporter_take_the_metrics():
    from prometheus_client.openmetrics.parser import text_string_to_metric_families

    odd = r'''global names, signs probe begin { names["\"\\\n\377\t"] = 1; signs <<< -1 }'''
    attach("demo", GLOBALS + odd, "Metrics=yes")
    attach("exporter", EXPORTER, "Metrics=yes")
    attach("exporter-2", EXPORTER, "Metrics=yes")
    attach("profile", PROFILE)
    attach("counters", COUNTERS, "Metrics=yes")
    call(11)
    series = 'calls{trace="exporter-2",parity="0",program="callers"} 6'
    wait_for(lambda: TEXTFILE.exists() and series in TEXTFILE.read_text(), "the textfile")

    for text in [TEXTFILE.read_text(), *(dump(name, "--format=openmetrics")
                                         for name in ("demo", "exporter", "profile"))]:
        run("promtool", "check", "metrics", stdin=text)
        assert list(text_string_to_metric_families(text))

    families = text_string_to_metric_families(dump("counters", "--format=openmetrics"))
    assert {("old", "counter"), ("new", "counter"), ("bare", "unknown")} <= {
        (family.name, family.type) for family in families}

    run("ln", "-s", TEXTFILE, "/var/lib/prometheus/node-exporter/")
    run("systemctl", "start", "prometheus-node-exporter")
    scrape = ("from urllib.request import urlopen\n"
              "print(urlopen('http://127.0.0.1:9100/metrics').read().decode())")
    found = samples(wait_for(lambda: run("python3", "-c", scrape, status=None).stdout, "a scrape"))
    assert found["node_textfile_scrape_error"] == 0
    assert found['tracectl_demo_calls{trace="demo"}'] == 7
    assert found['tracectld_trace_hits_total{trace="demo"}'] == 11


def test_a_sampled_trace_says_so_everywhere():
    attach("thin", PROFILE, "CPUBudget=0.1%")
    wait_for(lambda: call(5000) or status("thin")["Gaps"], "the budget to run out")
    for shape in "text", "svg":
        assert "The counts are too low" in dump("thin", f"--format={shape}")
    assert "The counts are too low" in tracectl("dump", "thin", "--format=folded").stderr
    assert "Missed: sampled for" in tracectl("status", "thin").stdout

    found = dump_json("thin")
    assert found["Sampled"] and found["Gaps"]
    counted = sum(entry["Value"]["Count"] for entry in found["Globals"]["stacks"]["Entries"])
    assert counted == sum(probe["Handled"] for probe in found["Probes"])
    series = samples(dump("thin", "--format=openmetrics"))
    assert sum(series[f'tracectld_trace_{state}_seconds_total{{trace="thin"}}']
               for state in ("sampled", "disarmed")) > 0
