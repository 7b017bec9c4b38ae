# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line without a kernel: everything here runs with --runtime=user or not at all."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from commands import HELLO, STAP, TIME_LIMIT, TRACECTL, TREE, run

USER = [STAP, "--runtime=user"]
UNTIL_STOPPED = 'probe begin { println("begin") } probe end { println("end") }'


@pytest.fixture
def start():
    processes = []

    def start_one(*arguments):
        processes.append(subprocess.Popen([*USER, *arguments], stdout=subprocess.PIPE, text=True,
                                          start_new_session=True))
        return processes[-1]

    yield start_one
    for process in processes:
        process.kill()
        process.wait()


def wait_for(condition):
    deadline = time.monotonic() + TIME_LIMIT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_every_verb_in_the_help_exists_and_is_in_the_manual():
    verbs = re.findall(r"^  (\w+) ", run(TRACECTL, "--help").stdout, re.MULTILINE)
    assert {"attach", "detach", "list", "status", "logs", "objects", "probes"} < set(verbs)
    manual = (TREE / "docs/man/tracectl.1").read_text()
    for verb in verbs:
        assert f"Usage: tracectl {verb} " in run(TRACECTL, verb, "--help").stdout
        assert f"\\fB{verb}\\fR" in manual


def test_every_option_in_the_help_is_in_the_manual():
    options = re.findall(r"^  (-[-\w]+)", run(STAP, "--help").stdout, re.MULTILINE)
    manual = (TREE / "docs/man/tracectl.1").read_text().replace("\\-", "-")
    assert "--skip-badvars" in options
    assert not [option for option in options if f"\\fB{option}\\fR" not in manual]
    of_verbs = re.findall(r"--[a-z-]+", run(TRACECTL, "--help").stdout)
    assert of_verbs and not [option for option in of_verbs if option not in manual]


@pytest.mark.parametrize("words, complaint", [
    (["frobnicate"], "unknown verb 'frobnicate'"),
    (["-e", "probe begin {}"], "tracectl attach -e"),
    (["list", "--follow"], "unknown option --follow"),
    (["logs"], "too few"),
    (["detach"], "--all"),
    (["objects", "--pid", "one"], "'one'"),
    (["attach", "missing.stp"], "cannot read missing.stp: No such file"),
    (["attach", "/dev/zero"], "at most"),
    (["attach", "--runtime=user", "-e", HELLO, "-o", "no/such"], "cannot write to no/such"),
    (["attach", "--runtime=user", "-e", HELLO, "-c", "no-such"], "no-such: command not found"),
])
def test_misuse(words, complaint):
    done = run(TRACECTL, *words, status=1)
    assert complaint in done.stderr and not done.stdout


def test_wrappers_can_read_the_version():
    assert re.search(r"version (\d+\.\d+)", run(STAP, "-V").stdout)[1] == "5.1"


def test_script_from_a_file_stdin_or_the_command_line():
    script = 'probe begin { println($1 + 1, @2); exit() }'
    Path("a.stp").write_text(script)
    assert run(TRACECTL, "attach", "a.stp", "1", "--runtime=user", "x").stdout == "2x\n"
    assert run(*USER, "-", "1", "x", stdin=script).stdout == "2x\n"
    assert run(*USER, "1", "-ue", script, "x").stdout == "2x\n"


@pytest.mark.parametrize("interpreter", [STAP, f"{TRACECTL} attach"], ids=["stap", "tracectl"])
def test_several_options_on_a_shebang_line(interpreter):
    script = Path("a.stp")
    script.write_text(f"#!{interpreter} --runtime=user  -G n=4\n"
                      "global n probe begin { println(n, @1); exit() }")
    script.chmod(0o755)
    assert run("./a.stp", "a b").stdout == "4a b\n"


@pytest.mark.parametrize("number", "1234")
def test_early_passes_run_nothing(number):
    done = run(STAP, f"-p{number}", "-e", 'probe begin { println("r" . "an") }', "-c", "touch x")
    assert "ran" not in done.stdout.splitlines() and not Path("x").exists()


def test_listing_fails_without_a_match():
    assert run(STAP, "-l", "begin").stdout == run(TRACECTL, "probes", "begin").stdout == "begin\n"
    assert not run(STAP, "-l", "no.such.point", status=1).stdout


def test_check_reports_every_file():
    Path("good.stp").write_text(HELLO)
    for name in "bad1.stp", "bad2.stp":
        Path(name).write_text("probe begin { x = }")
    assert not run(TRACECTL, "check", "good.stp").stdout
    errors = run(TRACECTL, "check", "bad1.stp", "bad2.stp", "good.stp", status=1).stderr
    assert "bad1.stp:1:" in errors and "bad2.stp:1:" in errors


def test_a_run_time_error_points_at_its_source():
    line = "probe begin { println(10 / zero) }"
    Path("a.stp").write_text(f'global zero = 0\n{line}\nprobe error {{ println("e", zero++) }}')
    done = run(*USER, "a.stp", status=1)
    message, place, source, caret = done.stderr.splitlines()[:4]
    assert done.stdout == "e0\n"
    assert message.startswith("ERROR: ") and place.startswith("a.stp:2:")
    assert source.endswith(line) and source[caret.index("^")] == "/"


def test_timeout_runs_end_probes():
    assert run(*USER, "-T", "0.05", "-e", UNTIL_STOPPED).stdout == "begin\nend\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_a_successful_exit(start, number):
    process = start("-e", UNTIL_STOPPED, "-c", "sh -c 'echo command; exec sleep 600'")
    assert [process.stdout.readline() for _ in range(2)] == ["begin\n", "command\n"]
    os.killpg(process.pid, number)
    assert process.communicate(timeout=TIME_LIMIT)[0] == "end\n"
    assert process.returncode == 0


def test_a_closed_pipe_ends_the_trace(start):
    process = start("-e", 'probe timer.ms(1) { println("y") } probe end { system("touch ended") }')
    assert process.stdout.readline() == "y\n"
    process.stdout.close()
    assert process.wait(TIME_LIMIT) == 0
    assert Path("ended").exists()


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        assert "No space left" in run(*USER, "-e", HELLO, status=1, stdout=full).stderr


def test_the_command_is_the_target_and_starts_after_begin():
    lines = run(*USER, "-e", UNTIL_STOPPED + " probe begin { println(target()) }",
                "-c", "readlink /proc/self").stdout.split()
    assert lines == ["begin", lines[2], lines[1], "end"] and int(lines[1]) > 0


def test_the_command_inherits_nothing_of_ours():
    command = "sh -c 'ls /proc/$$/fd; exec grep -E \"^Sig(Blk|Ign)\" /proc/self/status'"
    assert (run(*USER, "-e", UNTIL_STOPPED, "-o", "out", "-c", command).stdout ==
            run("sh", "-c", command).stdout)


def test_a_failing_command_fails_the_run():
    done = run(*USER, "-e", UNTIL_STOPPED, "-c", "exit 3", status=1)
    assert done.stdout == "begin\nend\n" and "status 3" in done.stderr


def test_the_command_does_not_run_after_a_failed_translation():
    run(*USER, "-e", "probe begin {", "-c", "touch ran", status=1)
    assert not Path("ran").exists()


def test_the_command_does_not_outlive_the_script():
    pid = run(*USER, "-T", "0.05", "-e", "probe end { print(target()) }", "-c", "sleep 600").stdout
    assert not Path(f"/proc/{int(pid)}").exists()


def test_system_has_our_environment(monkeypatch):
    monkeypatch.setenv("WORD", "second")
    script = 'probe begin { println("first"); system("echo $WORD"); exit() }'
    assert run(*USER, "-e", script).stdout == "first\nsecond\n"


def test_output_file_is_a_strftime_format():
    assert not run(*USER, "-e", HELLO, "-o", "out-%%-%C").stdout
    assert Path("out-%-20").read_text() == "hello\n"


def test_rotation_keeps_the_last_whole_lines():
    script = 'probe begin { for (i = 0; i < 4000; i++) printf("%999d\\n", i); exit() }'
    run(*USER, "-e", script, "-o", "out", "-S", "1,2", "-DMAXACTION=100000")
    files = sorted(Path().glob("out*"))
    lines_per_file = (1 << 20) // 1000
    assert [file.name for file in files] == ["out.2", "out.3"]
    assert files[0].stat().st_size == lines_per_file * 1000
    numbers = [int(line) for file in files for line in file.read_text().splitlines()]
    assert numbers == list(range(2 * lines_per_file, 4000))


def test_flight_recorder_goes_on_writing():
    pid = int(run(*USER, "-F", "-o", "out", "-T", str(TIME_LIMIT), "-e", UNTIL_STOPPED).stdout)
    assert Path("out").read_text() == "begin\n"
    os.kill(pid, signal.SIGTERM)
    wait_for(lambda: Path("out").read_text() == "begin\nend\n")
    assert "error" in run(*USER, "-F", "-o", "out", "-e", "probe {", status=1).stderr
