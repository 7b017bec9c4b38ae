# SPDX-License-Identifier: GPL-2.0-or-later
"""-x and -c cover all descendants, and probes are on the files that those really run."""

import contextlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from probe_counts import CALL, CALLER, FUNCTION, attach, messages, status
from configs import configure, reload, remove_configs, wait_for_state
from helpers import LIBRARIES, Trace, run, tracectl, wait_for

LIBC = LIBRARIES / "libc.so.6"
IN_LIBC = 'function("sched_get_priority_min")'
MEMBERS = f"""global members, others, user, begun
    probe {CALL} {{ if (target_set_pid(pid())) members++ else others++ }}
    probe {FUNCTION} {{ user++ }}
    probe process("{CALLER}").begin {{ begun++ }}
    probe end {{ printdln(" ", members, others, user, begun) }}"""
COPIES = f"""global by_path, by_name, returns, in_program
    probe process("{LIBC}").{IN_LIBC} {{ by_path++ }}
    probe process("{CALLER}").library("libc.so").{IN_LIBC} {{ by_name++ }}
    probe process("{LIBC}").{IN_LIBC}.return {{ returns++ }}
    probe {FUNCTION} {{ in_program++ }}
    probe end {{ printdln(" ", by_path, by_name, returns, in_program) }}"""


def trace(script, *options, under=()):
    done = run(*under, "tracectl", "attach", *options, "-e", script)
    assert done.stderr == ""
    return done.stdout


@contextlib.contextmanager
def waiting_shell(script):
    """The script prints a line when it is ready, and goes on when its input ends."""
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          start_new_session=True) as shell:
        shell.stdout.readline()
        yield shell


def finish(shell):
    """Wait for all that share its output."""
    shell.stdin.close()
    shell.stdout.read()


def make_root(name, *programs):
    """A container's tree, with its own copy of each program and of what that needs."""
    root = Path(name).absolute()
    for path in {*map(str, programs), *re.findall(r"(/\S+) \(0x", run("ldd", *programs).stdout)}:
        inside = root / path[1:]
        inside.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, inside)
    (root / "usr").mkdir(exist_ok=True)
    (root / "usr/lib").symlink_to("/lib")
    return root


def test_descendants_that_are_old_deep_or_orphaned():
    deep = f"{CALLER} 1"
    for _ in range(20):
        deep = f"({deep}; :)"
    script = f"""exec 3<&0
        (read _ <&3; {CALLER} 20; :) &
        ((read _ <&3; {CALLER} 300; :) &)
        echo ready; read _
        {deep}
        (setsid sh -c 'sleep 0.5; {CALLER} 4000; :' &)"""
    with waiting_shell(script) as shell:
        tracer = Trace(MEMBERS, "-x", shell.pid)
        run(CALLER, 7)
        finish(shell)
    assert tracer.stop() == "4321 7 4321 4\n"


@pytest.mark.full
def test_the_report_of_the_target_set():
    with waiting_shell("exec 3<&0; cat <&3 & echo; wait; true & echo $! >young; wait") as shell:
        old = Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text().strip()
        tracer = Trace("probe end { target_set_report() }", "-x", shell.pid)
        finish(shell)
    assert set(tracer.stop().splitlines()) == {
        "target set:", f"0 begat {shell.pid}", f"{shell.pid} begat {old}",
        f"{shell.pid} begat {Path('young').read_text().strip()}"}


@pytest.mark.full
def test_a_bundle_is_confined_to_the_target_that_it_is_given():
    tracectl("build", "-o", "ends.bundle", "-e",
             f'probe process("{CALLER}").end {{ println(target_set_pid(pid())) }}')
    command = f"sh -c 'systemd-run --quiet --wait {CALLER} 1; {CALLER} 1; :'"
    assert tracectl("attach", "-c", command, "ends.bundle").stdout == "1\n"


def test_a_descendant_in_a_container_is_probed_from_its_first_call():
    root = make_root("root", CALLER)
    command = f"sh -c '{CALLER} 1; chroot {root} {CALLER} 20; chroot {root} {CALLER} 300'"
    assert trace(COPIES, "-c", command) == "321 321 321 321\n"


@pytest.mark.full
def test_containers_that_are_there_and_mounts_that_come():
    root = make_root("root", CALLER, "/bin/sh")
    shutil.copy(LIBC, "other-libc")
    script = f"""chroot {root} /bin/sh -c 'echo; read _; {CALLER} 1'
        unshare --mount sh -c 'mount --bind other-libc {LIBC}; {CALLER} 20'"""
    with waiting_shell(script) as shell:
        tracer = Trace(COPIES + f"""
            global forks
            probe process("{LIBC}").function("vfork") {{ if (!forks++) println(ppid()) }}""",
                       "-x", shell.pid)
        run("chroot", root, CALLER, 7)
        finish(shell)
    # The first fork is that of the shell in the container, which was running already.
    assert tracer.stop().splitlines() == [str(shell.pid), "21 21 21 21"]


@pytest.mark.full
def test_a_target_in_a_container_with_absolute_links():
    root = make_root("root", CALLER, "/bin/sh")
    with waiting_shell(f"exec chroot {root} /bin/sh -c 'echo; read _; {CALLER} 5'") as shell:
        tracer = Trace(COPIES, "-x", shell.pid)
        finish(shell)
    assert (tracer.stop(), tracer.stderr) == ("5 5 5 5\n", "")


@pytest.mark.full
@pytest.mark.parametrize("variable, command", [
    ("LD_LIBRARY_PATH=own", f"{CALLER} 3"),
    ("A=", f"LD_LIBRARY_PATH=own {CALLER} 3"),
    ("A=", f"sh -c '{CALLER} 1; LD_LIBRARY_PATH=$PWD/own {CALLER} 2'"),
    ("A=", f"env LD_PRELOAD=own/libc.so.6 {CALLER} 3"),
    ("LD_LIBRARY_PATH=own", f"sh -c '{CALLER} 1; env -u LD_LIBRARY_PATH {CALLER} 2'"),
])
def test_a_library_is_the_copy_that_the_program_loads(variable, command):
    Path("own").mkdir()
    shutil.copy(LIBC, "own")
    script = f'probe process("{CALLER}").library("libc.so").{IN_LIBC} {{ print(1) }}'
    assert trace(script, "-c", command, under=["env", variable]) == "111"


@pytest.mark.full
def test_a_target_that_runs_a_replaced_library_and_its_child_that_runs_the_new_one():
    library = Path("own/libc.so.6").absolute()
    library.parent.mkdir()
    shutil.copy(LIBC, library)
    script = f"LD_LIBRARY_PATH={library.parent} exec sh -c 'echo; read _; {CALLER} 2; :'"
    with waiting_shell(script) as shell:
        Path(shutil.copy(LIBC, "new")).rename(library)
        tracer = Trace(f'probe process("{library}").{{function("vfork"), {IN_LIBC}}} '
                       "{ println(execname()) }", "-x", shell.pid)
        finish(shell)
    assert tracer.stop().split() == ["sh", "caller", "caller"]


@pytest.mark.parametrize("own_proc", [True, pytest.param(False, marks=pytest.mark.full)])
def test_a_client_in_a_pid_namespace(own_proc):
    Path("script.stp").write_text("""
        probe process.library("libc.so").function("exit") { println("library") }
        probe process($1).end { println("end ", ns_pid(), " ", pid() == target()) }""")
    done = run("unshare", "--pid", "--fork", *["--mount-proc"] * own_proc, "sh", "-c", f"""
        mkfifo in out
        cat <in & target=$!; exec 3>in
        tracectl attach -x $target -E 'probe timer.ms(50) {{ if (!n++) println("armed") }} global n
            probe process.end {{ exit() }}' script.stp $target >out 3>&- &
        {{ read _; exec 3>&-; echo $target; cat; }} <out
        tracectl attach -c '{CALLER} 1' -e 'probe {FUNCTION} {{
            println(pid() == target(), ppid() == stp_pid()) }}'
        ! tracectl attach -x 99 -e 'probe begin {{ println(target()) }}'""")
    target, *lines = done.stdout.splitlines()
    assert lines == ["library", f"end {target} 1", "11"]
    assert "there is no process 99 in this PID namespace" in done.stderr


@pytest.mark.full
@pytest.mark.parametrize("wrapper", [
    "", "unshare --pid --fork", "unshare --pid --fork --map-user=7 --map-group=8 setsid --wait",
    "unshare --user"])
def test_ids_in_a_tasks_own_namespaces(wrapper):
    Path("ids.py").write_text("import os; print(os.getpid(), os.getpid(), os.getppid(), "
                              "os.getpgrp(), os.getsid(0), os.getuid(), os.geteuid(), os.getgid(), "
                              "os.getegid(), flush=True); os.sched_get_priority_min(0)")
    own, traced = trace(f"""probe {CALL} {{
        printdln(" ", ns_pid(), ns_tid(), ns_ppid(), ns_pgrp(), ns_sid(), ns_uid(),
                 task_ns_euid(task_current()), ns_gid(), task_ns_egid(task_current())) }}""",
                        "-c", f"{wrapper} python3 -S ids.py").splitlines()
    assert traced == own


def updates(name):
    return run("journalctl", "--unit=tracectld", f"--grep=Trace {name} follows", "--output=cat",
               status=None).stdout.count("follows a new")


@pytest.mark.full
def test_a_probe_follows_a_copy_up_and_mounts():
    top = Path.cwd()
    for folder in "lower upper work merged covered volume late".split():
        Path(folder).mkdir()
    for folder in ("lower", "covered", "volume"):
        shutil.copy(CALLER, folder)
    run("mount", "-t", "overlay", "-o", "lowerdir=lower,upperdir=upper,workdir=work", "none",
        "merged")
    script = f"""global n, m
        probe process(@1).function("one_call") {{ n++ }}
        probe process(@1).library("libc.so").{IN_LIBC} {{ m++ }}"""

    def counts(name, calls):
        run(top / name / "caller", calls)
        return re.findall(r"\d+", tracectl("dump", name).stdout)

    try:
        for name in ("merged", "covered"):
            attach(name, script.replace("@1", f'"{top}/{name}/caller"'), CPUBudget="infinity")
            assert counts(name, 1) == ["1", "1"]
        configure("late", script, f"Arguments={top}/late/caller\nCPUBudget=infinity\n")
        reload()
        Path("merged/caller").chmod(0o775)
        run("mount", "--bind", "volume", "covered")
        run("mount", "--bind", "volume", "late")
        for name in ("merged", "covered"):
            wait_for(lambda name=name: updates(name), f"the new file of {name}")
            assert counts(name, 20) == ["21", "21"], messages(name)
        wait_for_state("late", "running")

        sites = status("covered")["Sites"]
        run("umount", "covered")
        assert counts("covered", 300) == ["321", "321"]
        wait_for(lambda: updates("covered") == 2, "the old file")
        assert status("covered")["Sites"] == sites
    finally:
        remove_configs()
        run("umount", "merged", "covered", "late", status=None)
