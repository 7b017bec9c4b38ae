# SPDX-License-Identifier: GPL-2.0-or-later
"""The probe points that lie in no function: procfs, input, perf, watchpoints and netfilter."""

import mmap
import os
import pty
import resource
import socket
import subprocess
import termios
import time
from pathlib import Path

import pytest
from helpers import FIXTURES, UNPRIVILEGED_USER, Trace, run, sleeps_in, tracectl, wait_for

TARGETS = FIXTURES / "targets-O2"
DIRTY_RATIO = Path("/proc/sys/vm/dirty_ratio")


def refusal(script, *options):
    return tracectl("attach", *options, "-e", script, status=1).stderr


def test_procfs():
    trace = Trace(r"""
        global total, pieces
        function show(n) { $value .= sprintf("%04d\n", n) }
        probe procfs.write { total += strtol($value, 10) }
        probe procfs.read { $value = sprintf("%d %s", total, module_name()) }
        probe procfs.read { $value .= sprintf(" %d\n", pid()) }
        probe procfs("a/b/long").umask(0022).read.maxsize(10001) {
            for (i = 0; i < 2000; i++) show(i)
        }
        probe procfs("a/short").read.maxsize(4) { $value = "abcdef" }
        probe procfs("sink").umask(0770).write { pieces .= sprint(strlen($value), " ") }
        probe end { println(pieces) }""", "-m", "files")
    folder = Path("/proc/systemtap/files")
    (folder / "command").write_text("40\n")
    (folder / "command").write_text("2")
    assert (folder / "command").read_text() == f"42 files {os.getpid()}\n"
    assert run("cat", folder / "a/b/long", user=UNPRIVILEGED_USER).stdout == "".join(
        f"{i:04}\n" for i in range(2000))
    assert (folder / "a/short").read_text() == "abc"
    (folder / "sink").write_text("x" * 1200)
    assert [(folder / name).stat().st_mode & 0o777 for name in ("command", "a/b/long", "sink")] == [
        0o600, 0o444, 0o002]
    run("cat", folder / "command", user=UNPRIVILEGED_USER, status=1)
    with pytest.raises(PermissionError):
        (folder / "sink").read_text()
    with open(folder / "command") as left_open:
        assert trace.stop() == "511 511 178 \n"
        with pytest.raises(OSError, match="Input/output"):
            left_open.read()
    assert "maxsize" in trace.stderr
    assert not folder.exists()
    assert "in use" in refusal('probe procfs("a").read, procfs("a/b").read { $value = "" }')


def test_input_from_a_pipe():
    done = tracectl("attach", "-e", r"""
        global characters
        probe input.char { characters .= char }
        probe input.line { printf("%d %s", strlen(characters), line); if (line == "end\n") exit() }
        """, stdin="one\n\ntwo words\nend\n")
    assert done.stdout == "4 one\n5 \n15 two words\n19 end\n"


def test_keys_come_at_once_and_the_terminal_is_restored():
    keyboard, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    client = subprocess.Popen(
        ["tracectl", "attach", "-e", 'probe input.char { print(char); if (char == "q") exit() }'],
        stdin=terminal, stdout=subprocess.PIPE, text=True)
    wait_for(lambda: not termios.tcgetattr(terminal)[3] & termios.ICANON, "single keys")
    os.write(keyboard, b"abq")
    assert client.communicate()[0] == "abq"
    assert termios.tcgetattr(terminal) == before


def test_switch_file():
    tracectl("attach", "-o", "log", "-e",
             'probe begin { print("a"); switch_file(); print("b"); switch_file(); exit() }')
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "log": "a", "log.1": "b", "log.2": ""}


@pytest.mark.any_debuginfo
def test_perf_samples_and_counters():
    output = tracectl("attach", "-c", f"{TARGETS} faults", "-e", r"""
        global inside, each, tenth, before
        probe perf.sw.page_faults.process.sample(1) { each += inside }
        probe perf.type(1).config(2).sample(10) { if (pid() == target()) tenth += inside }
        probe perf.sw.page_faults.process.counter("faults") { println("never") }
        probe process.function("touch_pages") { inside = $count == 500; before = @perf("faults") }
        probe process.function("touch_pages").return {
            if (inside) println(each, " ", @perf("faults") - before, " ", tenth, " ", before)
            inside = 0
        }""").stdout
    each, counted, tenth, before = map(int, output.split())
    assert (each, counted) == (500, 500)
    assert 25 <= tenth <= 75, "other tasks' faults count towards a CPU's period too"
    assert before > 10, "loading the program took faults"


def test_perf_follows_a_cpu_that_comes_back():
    trace = Trace("""
        global ticks
        probe perf.sw.task_clock.hz(100) { if (pid() == target() && !ticks++) println("tick") }
        probe perf.sw.context_switches.sample(1) {
            if (pid() == target() && execname() == "sleeper") println("left ", cpu())
        }""", "-x", os.getpid())
    online, name = Path("/sys/devices/system/cpu/cpu1/online"), Path("/proc/self/comm")
    old_name, cpus = name.read_text().strip(), os.sched_getaffinity(0)
    online.write_text("0")
    online.write_text("1")
    os.sched_setaffinity(0, {1})
    name.write_text("sleeper")
    try:
        trace.wait_for_output("left 1")
    finally:
        name.write_text(old_name)
        os.sched_setaffinity(0, cpus)
    wait_for(lambda: sum(range(200000)) and "tick" in trace.stdout, "a sample")
    trace.stop()


def test_counter_agrees_with_getrusage():
    trace = Trace(r"""
        probe perf.sw.page_faults.counter("all") {}
        probe kernel.syscall("getrusage") { if (tid() == target()) println(@perf("all")) }
        """, "-x", os.getpid())
    resource.getrusage(resource.RUSAGE_THREAD)
    first = resource.getrusage(resource.RUSAGE_THREAD)
    mmap.mmap(-1, 1 << 20).write(bytes(1 << 20))
    time.sleep(0.01)
    second = resource.getrusage(resource.RUSAGE_THREAD)
    counts = list(map(int, trace.stop().split()))
    assert counts[2] - counts[1] == (second.ru_minflt + second.ru_majflt
                                     - first.ru_minflt - first.ru_majflt) > 0


@pytest.mark.parametrize("event, listed_as", [("instructions", "inst[r_]*"),
                                              ("cpu_cycles", "cpu[-_]cycles")])
def test_hardware_events_fire_where_the_machine_has_them(event, listed_as):
    script = f'probe perf.hw.{event}.sample(50000000) {{ println("fired"); exit() }}'
    if list(Path("/sys/bus/event_source/devices").glob(f"*/events/{listed_as}")):
        assert "fired\n" in tracectl("attach", "-e", script, "-c", "sha1sum /dev/zero").stdout
    else:
        assert "this machine has no such event" in refusal(script)


def test_a_clock_cannot_be_sampled_at_any_rate():
    assert "its rate is from 100000" in refusal("probe perf.sw.task_clock.sample(5) {}")


@pytest.mark.only_on("x86_64")
@pytest.mark.any_debuginfo
def test_watchpoints():
    address = next(line.split()[0] for line in open("/proc/kallsyms")
                   if line.split()[2] == "vm_dirty_ratio")
    old = DIRTY_RATIO.read_text()
    trace = Trace(f"""
        global reads
        probe kernel.data("vm_dirty_ratio").write {{
            println(pid() == target(), " ", kernel_int(0x{address}))
        }}
        probe kernel.data(0x{address}).length(3).rw {{ if (execname() == "cat") reads++ }}
        probe end {{ println(reads > 0) }}""", "-x", os.getpid())
    DIRTY_RATIO.write_text("23")
    run("cat", DIRTY_RATIO)
    DIRTY_RATIO.write_text(old)
    assert trace.stop() == f"1 23\n1 {old}1\n"
    five = ", ".join(['kernel.data("vm_dirty_ratio").write'] * 5)
    assert "debug registers are in use" in refusal(f"probe {five} {{}}")
    assert "not an address of the kernel" in refusal("probe kernel.data(4096).rw {}")
    assert "a per-CPU one" in refusal('probe kernel.data("runqueues").rw {}')


@pytest.mark.any_debuginfo
def test_netfilter_order_and_verdicts():
    trace = Trace(r"""
        probe netfilter.pf("NFPROTO_IPV4").hook("NF_INET_LOCAL_IN").priority("NF_IP_PRI_LAST") {
            if ($skb->len > 1000) println("late ", $skb->len, " ", $hooknum, " ", $in->name$)
        }
        probe netfilter.hook("NF_INET_LOCAL_IN").pf("NFPROTO_IPV4") {
            if ($skb->len == 1029) $verdict = 0
            if ($skb->len == 1030) $verdict = 2
        }
        probe netfilter.pf("NFPROTO_IPV6").hook("NF_IP6_POST_ROUTING").priority("-5") {
            if ($skb->len > 1000) println("out ", $skb->len, " ", $out->name$, " ", $in)
        }""", "-g")
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 0))
        for size in 1001, 1002, 1003:
            own.sendto(bytes(size), own.getsockname())
        assert len(own.recv(2000)) == 1003
    run("unshare", "--net", "python3", "-c", """if True:
        import fcntl, socket, struct
        own = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        fcntl.ioctl(own, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: up
        own.bind(("::1", 0))
        own.sendto(bytes(1100), own.getsockname())""")
    assert trace.stop() == 'late 1031 1 "lo"\nout 1148 "lo" 0\n'


@pytest.mark.any_debuginfo
def test_processes_that_are_there_at_the_start_begin():
    run("cp", "/bin/sleep", "dozer")
    Path().chmod(0o755)
    dozers = [subprocess.Popen(["./dozer", f"9{i}"], user=UNPRIVILEGED_USER) for i in range(2)]
    for dozer in dozers:
        wait_for(lambda: sleeps_in(dozer.pid, "nanosleep"), "sleep")
    trace = Trace("""
        function who() { return sprint(execname(), " ", pid(), " ", ppid(), " ", uid()) }
        probe process("./dozer").begin { println(who(), " ", cmdline_str()) }
        probe process("./dozer").end { println(who()) }""")
    trace.wait_for_output("91")
    user = Path(f"/proc/{dozers[0].pid}").stat().st_uid
    for dozer in dozers:
        dozer.kill()
        dozer.wait()
    names = [f"dozer {dozer.pid} {os.getpid()} {user}" for dozer in dozers]
    assert trace.stop().splitlines() == [f"{names[0]} ./dozer 90", f"{names[1]} ./dozer 91", *names]
    assert tracectl("attach", "-c", "/bin/true", "-e",
                    "probe process.begin { println(execname()) }").stdout == "true\n"
