# SPDX-License-Identifier: GPL-2.0-or-later
"""What the program does as stap, staprun and stap-merge, as far as that needs no kernel."""

import os
import re
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from commands import HELLO, STAP, TRACECTL, TREE, run

sys.path.append(str(TREE / "tests/guest/comparison"))

import differences  # noqa: E402
import wrapped  # noqa: E402

STAPRUN, MERGE = STAP.with_name("staprun"), STAP.with_name("stap-merge")
PROGRAM = TREE / "build/fixtures/wrapped"
USER = "--runtime=user"
TIMES = r"in \d+usr/\d+sys/\d+real ms\.\n"
MEMORY = r"using [1-9]\d*virt/[1-9]\d*res/\d+shr/\d+data kb,"


def merged(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True).stdout


def test_the_translator_answers_as_systemtap_does(kdir):
    expected = wrapped.parse(
        (TREE / "tests/guest/comparison/systemtap_answers/wrappers-translator.txt").read_text())
    guests_kernel = [f"--sysroot={kdir.parent}", "-r", *os.listdir(kdir.parent / "lib/modules")]
    found = {}
    for case, words in wrapped.translator_commands(PROGRAM).items():
        done = subprocess.run([STAP, *(guests_kernel if "kernel" in case else []), *words],
                              capture_output=True, text=True)
        ours = wrapped.translator_answer(case, done.returncode, done.stdout, done.stderr, PROGRAM)
        if ours != expected[case]:
            found[case] = f"\n  ours   {ours}\n  theirs {expected[case]}\n{done.stderr}"
    differences.check(found, {"-L, entry": "Locals at a function's entry",
                              "-v -L, kprobe": "Variables in `kprobe.function`"})


def test_a_verbose_listing_has_the_addresses_of_plt_entries():
    """The file is position-independent, so a site's address is its offset too."""
    lines = subprocess.run([STAP, "-v", "-L", 'process("/bin/sh").plt("malloc").return'],
                           capture_output=True, text=True, check=True).stdout
    assert re.match(r'process\(".*"\).statement\((0x\w+)\).return /\* pc=.dynamic\+\1 \*/', lines)


def test_the_passes_come_in_order_and_before_the_output():
    assert re.fullmatch(
        rf"Pass 1: parsed user script and \d+ library scripts {MEMORY} {TIMES}"
        rf"Pass 2: analyzed script: 1 probe, \d+ functions?, 0 embeds, 0 globals {MEMORY} {TIMES}"
        rf"Pass 3: translated to .* {MEMORY} {TIMES}Pass 4: compiled .* {TIMES}"
        rf"Pass 5: starting run\.\nhello\nPass 5: run completed {TIMES}",
        merged(STAP, USER, "-v", "-e", HELLO))
    assert re.findall(r"Pass (\d)", merged(STAP, USER, "--vp", "01001", "-e", HELLO)) == list("255")
    assert merged(TRACECTL, "attach", USER, "-v", "-e", HELLO) == "hello\n"


@pytest.mark.parametrize("script, line", [
    ("probe begin {", "Pass 1: parse failed.  [man error::pass1]"),
    ("probe begin { nothing() }", "Pass 2: analysis failed.  [man error::pass2]"),
    ('probe begin { error("x") }', "Pass 5: run failed.  [man error::pass5]"),
])
def test_a_pass_that_fails_says_so(script, line):
    assert run(STAP, USER, "-e", script, status=1).stderr.splitlines()[-1] == line
    assert "Pass" not in run(TRACECTL, "attach", USER, "-e", script, status=1).stderr


def test_pass_4_writes_a_file_and_prints_its_name(tmp_path):
    assert run(STAP, "-p4", "-m", "demo", "-e", HELLO).stdout == "demo.ko\n"
    unnamed = Path(run(STAP, "-p4", "-e", HELLO).stdout.removesuffix("\n"))
    assert unnamed.is_relative_to(tmp_path / ".cache") and unnamed.match("stap_*.ko")
    assert unnamed.read_bytes() == Path("demo.ko").read_bytes()
    assert "sites 1" in run(TRACECTL, "check", "demo.ko").stdout
    assert "has no probes" in run(STAP, "-p4", "-e", "probe none? { print(1) }", status=1).stderr
    assert "-m takes" in run(STAP, "-p4", "-m", "../x", "-e", HELLO, status=1).stderr


def test_a_module_names_its_program_by_the_whole_path(tmp_path):
    shutil.copy(PROGRAM, "program")
    run(STAP, "-p4", "-m", "x", "-e", 'probe process("./program").function("work") { print(1) }')
    assert f"file {tmp_path}/./program " in run(TRACECTL, "check", "x.ko").stdout


@pytest.mark.parametrize("words, message", [
    ([], "no module"), (["-Z", "x.ko"], "unknown option -Z"), (["-A", "x"], "tracectl logs"),
    (["x.ko"], "cannot read ./x.ko"), (["x"], "/systemtap/x.ko"), (["-D", "x.ko"], "-D needs -o"),
    ([PROGRAM], "such as SystemTap makes"), ([__file__], "not what 'stap -p4' writes"),
])
def test_staprun_refuses(words, message):
    assert message in run(STAPRUN, *words, status=1).stderr


@pytest.mark.parametrize("options, stem", [([], "stpd_cpu"), (["-o", "out"], "out_")])
def test_bulk_files_can_be_merged(options, stem):
    assert not run(STAP, USER, "-b", *options, "-e", HELLO).stdout
    assert run(MERGE, *(f"{stem}{cpu}" for cpu in range(os.cpu_count()))).stdout == "hello\n"


def test_merging_goes_by_sequence_and_notices_damage():
    def pieces(*numbers):
        return b"".join(b"\xf0\x9f\xa9\xba" + struct.pack("=II", number, 2) + b"%d\n" % number
                        for number in numbers)

    Path("a").write_bytes(pieces(2, 3))
    Path("b").write_bytes(pieces(1, 4))
    assert run(MERGE, "a", "b").stdout == "1\n2\n3\n4\n"
    Path("b").write_bytes(pieces(1, 4)[:-1])
    assert "b is cut short" in run(MERGE, "a", "b", status=1).stderr


def test_sigusr2_moves_on_to_the_next_file():
    script = 'probe begin { warn("ready") println("first") } probe end { println("last") }'
    with subprocess.Popen([STAP, USER, "-o", "out", "-e", script], stderr=subprocess.PIPE) as stap:
        stap.stderr.readline()
        stap.send_signal(signal.SIGUSR2)
        stap.send_signal(signal.SIGTERM)
    assert stap.returncode == 0 and Path("out.1").read_text().endswith("last\n")


def test_small_options(monkeypatch):
    script = "global unread probe begin { unread = 3; exit() }"
    assert run(STAP, USER, "-e", script).stdout.startswith("unread=")
    assert not run(STAP, USER, "--no-global-var-display", "-e", script).stdout
    assert not run(STAP, USER, "-w", "-W", "-e", "probe begin { print(-unset) exit() }").stderr
    assert "no example 'none.stp'" in run(STAP, "--example", "none.stp", status=1).stderr
    monkeypatch.setenv("SYSTEMTAP_DIR", ".")
    Path("rc").write_text(f"{USER}\n-G n=7\n")
    assert run(STAP, "-e", "global n probe begin { println(n) exit() }").stdout == "7\n"


def test_cleaning_the_cache_removes_the_oldest(tmp_path):
    folder = tmp_path / ".cache/tracectl/modules"
    folder.mkdir(parents=True)
    for age, name in enumerate(["new", "older", "oldest"]):
        with open(folder / name, "w") as file:
            file.truncate(100 << 20)
        os.utime(folder / name, (1000 - age, 1000 - age))
    assert not run(STAP, "--clean-cache").stdout
    assert sorted(os.listdir(folder)) == ["new", "older"]


def test_the_command_names_the_program_where_nothing_runs(kdir):
    script = 'probe process.function("work") { println($n) }'
    run(TRACECTL, "check", "-c", f"{PROGRAM} argument", "-e", script)
    Path("root/usr/bin").mkdir(parents=True)
    copy = Path(shutil.copy(PROGRAM, "root/usr/bin/only-there"))
    for command in ("only-there -x", "/usr/bin/only-there", copy.resolve()):
        listed = run(STAP, "--sysroot=root", "-r", kdir, "-c", command, "-l",
                     'process.function("work")').stdout
        assert listed.startswith('process("/usr/bin/only-there").function("work@')


@pytest.mark.parametrize("point, message", [
    ('kernel.mark("x")', "use kernel.trace()"), ('module("m").statement(16)', "name the line"),
    ("process(1).statement(16).absolute.return", ".function(ADDRESS).return"),
    ('process("x").insn.block', "utrace"), ("process.data(4096).write", "give -c or -x"),
])
def test_points_that_are_refused_by_name(point, message):
    assert message in run(STAP, "-p2", "-e", f"probe {point} {{ print(1) }}", status=1).stderr


def value_of(expression, status=0):
    """The translator folds these to constants."""
    done = run(STAP, "-p2", "-v", "-e", f'probe process("{PROGRAM}").function("work") '
               f'{{ printf("<%d>", {expression}) }}', status=status)
    return done.stderr if status else int(re.search(r'"<%d>", \(?(-?\d+)', done.stdout)[1])


def test_enumerators_by_name_and_by_value():
    script = f"""probe begin {{
        for (n = -3; n < 8; n++) print(@enumname(n, "colour", "{PROGRAM}"), " ")
        println(@enum("AZURE", "{PROGRAM}"), " ", @enum("IPPROTO_UDP", "<netinet/in.h>"))
        exit() }}"""
    assert run(STAP, USER, "-e", script).stdout == "BELOW -2 -1 RED 1 2 3 4 GREEN BLUE 7 6 17\n"


@pytest.mark.parametrize("expression, message", [
    ("@enumname($n)", "'int' is no enumeration"), ("@enumname($$parms)", "has no C type"),
    ("@enumname($colour)->x", "gives a string"), ('@enum("PINK")', "no enumerator 'PINK'"),
])
def test_misused_enumerators(expression, message):
    assert message in value_of(expression, status=1)


def test_a_header_gives_its_own_layout(monkeypatch):
    """The kernel has a sigaction too, with its flags at 8."""
    assert value_of('&@cast(0, "sigaction", "<signal.h>")->sa_flags') == 136
    assert value_of('&@cast(0, "timeval", "<time.h><sys/time.h>")->tv_usec') == 8
    assert "has no type 'file'" in value_of('&@cast(0, "file", "<signal.h>")->f_pos', status=1)
    monkeypatch.setenv("PATH", "/nonexistent")
    assert value_of('&@cast(0, "timespec", "<time.h>")->tv_nsec') == 8
    assert "no C compiler" in value_of('&@cast(0, "input_id", "<linux/input.h>")->vendor', status=1)
