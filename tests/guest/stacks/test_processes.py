# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks stay whole and rightly named while programs, plug-ins and containers come and go."""

import mmap
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from helpers import (FIXTURES, UNPRIVILEGED_USER, Trace, by_architecture, journal, run, tracectl,
                     wait_for)
from readers import (OWN_FUNCTIONS, PRINT_STACK, Blocked, addresses, build_id, daemon_pid, install,
                     objects, on_read, own_names, page_offsets, stacks, start_container, variant)

STORE_CAP = Path("/sys/module/tracectl/parameters/table_bytes_max")


def reference_offsets(build):
    reader = Blocked(FIXTURES / f"reader-{build}")
    offsets = page_offsets(reader.reference())
    reader.release()
    return offsets


@pytest.mark.timeout(900)
@pytest.mark.parametrize("count", [60, pytest.param(1000, marks=pytest.mark.full)])
def test_programs_that_are_new_and_gone_at_once(count):
    expected = reference_offsets("a")
    programs = [variant(count + number, f"p{number:04}") for number in range(count)]
    for program in programs[::2]:
        shutil.chown(program, UNPRIVILEGED_USER)
    trace = Trace("global seen\n" + on_read(
        'printf("read %d\\n", pid()); print_ubacktrace(); seen[pid(), ubacktrace()]++') + """
        probe end { foreach ([p, s] in seen) { printf("read %d\\n", p); print_usyms(s) } }""")

    daemon = daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    try:
        run("sh", "-c", "for p in p000*; do ./$p; rm $p; done")
        time.sleep(1)
    finally:
        os.kill(daemon, signal.SIGCONT)
    run("sh", "-c", "for p in p*; do ./$p; done; rm p*")

    printed = stacks(trace.stop())
    at_once, at_end = printed[:count], printed[count:]
    assert [own_names(stack) for _, stack in at_once] == [
        [f"leaf_{count + number:04}", *OWN_FUNCTIONS] for number in range(count)]
    assert all(page_offsets(addresses(stack)) == expected for _, stack in at_once)
    assert sorted(at_end) == sorted(at_once)
    assert trace.stderr == ""


def test_plugins_at_one_address():
    plugins = [install(f"{build}.so", f"{build}.so") for build in "ab"]
    trace = Trace(PRINT_STACK)
    host = Blocked(FIXTURES / "plugin-host", *plugins, stdout=subprocess.PIPE)
    references = [host.reference()]
    host.process.stdin.write(b"x")
    host.process.stdin.flush()
    trace.wait_for_output("leaf_bbbb")
    host.wait()
    references.append(host.reference())
    host.release()

    first_base, second_base = host.process.stdout.read().split()
    assert first_base == second_base
    printed = list(dict.fromkeys(tuple(stack) for _, stack in stacks(trace.stop())))
    assert [addresses(stack) for stack in printed] == references
    assert [stack[1][1:] for stack in printed] == [("leaf_aaaa", str(plugins[0])),
                                                   ("leaf_bbbb", str(plugins[1]))]


def test_containers_with_different_builds_at_one_path():
    run("modprobe", "overlay")
    expected = reference_offsets("a")
    trace = Trace(PRINT_STACK)
    containers = [start_container("one", 9001), start_container("two", 9002)]
    trace.wait_for_output("leaf_9002")
    containers.append(start_container("three", 9003))
    trace.wait_for_output("leaf_9003")
    for container in containers:
        container.release()

    printed = dict(stacks(trace.stop()))
    for number, container in enumerate(containers, 9001):
        stack = printed[container.pid]
        assert own_names(stack) == [f"leaf_{number}", *OWN_FUNCTIONS]
        assert page_offsets(addresses(stack)) == expected
        assert stack[1][2] == "/app/server"


def test_programs_that_are_deleted_replaced_rewritten_or_in_memory():
    trace = Trace("global seen\n" + on_read("seen[pid()] = ubacktrace()") + """
        probe end { foreach (p+ in seen) { printf("read %d\\n", p); print_usyms(seen[p]) } }""")
    expected = {}

    def start(build, *command, **options):
        reader = Blocked(*command, **options)
        expected[reader.pid] = (f"leaf_{build * 4}", reader.reference())
        return reader

    old = start("a", install("a", "renamed"))
    install("b", "next").rename("renamed")
    start("b", "./renamed").release()
    old.release()

    with open(install("a", "deleted")) as deleted:
        os.unlink("deleted")
        start("a", f"/proc/self/fd/{deleted.fileno()}", pass_fds=[deleted.fileno()]).release()

    rewritten = install("a", "rewritten")
    start("a", rewritten).release()
    wait_for(lambda: any((entry["Path"], entry["State"]) == (str(rewritten), "loaded")
                         for entry in objects()), "its tables")
    inode = os.stat("rewritten").st_ino
    start("b", install("b", "rewritten")).release()
    assert os.stat("rewritten").st_ino == inode

    with open(os.memfd_create("reader"), "wb") as memory:
        memory.write((FIXTURES / "reader-b").read_bytes())
        memory.flush()
        start("b", f"/proc/self/fd/{memory.fileno()}", pass_fds=[memory.fileno()]).release()

    assert {pid: (stack[1][1], addresses(stack)) for pid, stack in stacks(trace.stop())} == expected


def test_program_rewritten_before_it_could_be_read_is_not_misnamed():
    program = variant(9100, "program")
    trace = Trace(PRINT_STACK)
    daemon = daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    try:
        run(program)
        time.sleep(0.1)
        variant(9101, program)
    finally:
        os.kill(daemon, signal.SIGCONT)
    trace.wait_for_output(re.escape(str(program)))

    [problem] = [entry["Problem"] for entry in objects() if entry["Path"] == str(program)]
    assert "rewritten" in problem
    assert "leaf_" not in trace.stop()


def test_probe_on_a_path_follows_the_file():
    program = install("a", "bin/program")
    trace = Trace('probe process("bin/program").function("leaf_*") { println(ppfunc()) }')
    changes = [
        lambda: install("b", "bin/next").rename(program),
        lambda: install("a", program),
        lambda: (shutil.rmtree("bin"), install("b", program)),
    ]
    following = f"Trace tracectl-{trace.process.pid} follows a new {program}."

    run(program)
    for change in changes:
        before = len(journal(f"MESSAGE={following}"))
        change()
        wait_for(lambda: len(journal(f"MESSAGE={following}")) > before, "the new probes")
        run(program)
    assert trace.stop().split() == ["leaf_aaaa", "leaf_bbbb", "leaf_aaaa", "leaf_bbbb"]
    assert trace.stderr == len(changes) * (
        f"WARNING: the new {program} is probed from now on; any earlier hits in it were missed\n")


def test_debug_file_in_a_closed_folder_and_one_of_another_build():
    Path("closed").mkdir(mode=0o700)
    good, bad = variant(9200, "closed/good"), variant(9201, "closed/bad")
    for program in (good, bad):
        run("eu-strip", "-f", f"{program}.debug", program)
    shutil.copy(f"{good}.debug", f"{bad}.debug")
    trace = Trace(PRINT_STACK)
    for program in (good, bad, bad):
        run(program)

    (_, named), (_, unnamed), _ = stacks(trace.stop())
    assert own_names(named) == ["leaf_9200", *OWN_FUNCTIONS]
    assert own_names(unnamed) == [None] * 4
    [warning] = trace.stderr.splitlines()
    assert all(str(part) in warning for part in (f"{bad}.debug", build_id(good), build_id(bad)))


def test_impostor_changes_no_other_programs_stack():
    honest = variant(9300, "honest")
    impostor = Path("impostor").absolute()
    impostor.write_bytes(honest.read_bytes().replace(b"leaf_9300", b"leaf_evil"))
    impostor.chmod(0o755)
    shutil.chown(impostor, UNPRIVILEGED_USER)
    trace = Trace(PRINT_STACK)
    run(impostor)
    trace.wait_for_output("leaf_evil")
    run(honest)
    assert [stack[1][1] for _, stack in stacks(trace.stop())] == ["leaf_evil", "leaf_9300"]


def test_a_thousand_processes_share_one_table():
    count = 'seen[ubacktrace()]++; if (++n == 1000) println("all")'
    trace = Trace("global seen, n\n" + on_read(count) + """
        probe end { foreach (s in seen) { printf("read %d\\n", seen[s]); print_usyms(s) } }""")
    family = Blocked(install("a", "family"), 1000)
    trace.wait_for_output("^all$")
    [libc] = [entry for entry in objects("--pid", family.pid) if "/libc.so" in entry["Path"]]
    same_file = [entry for entry in objects() if entry["Path"] == libc["Path"]]
    [(count, stack)] = stacks(trace.stop())
    reference = family.reference()
    family.release()

    assert (count, addresses(stack)) == (1000, reference)
    assert same_file == [libc] and libc["Places"] == 1 and libc["UnwindBytes"]


def test_named_programs_are_loaded_before_the_first_hit():
    script = on_read('if (isinstr(sprint_ubacktrace(), "_start")) println(usymname(ustack(1)))')
    started, named, running = (variant(number, f"p{number}") for number in (9500, 9501, 9502))
    assert tracectl("attach", "-e", script, "-c", started).stdout == "leaf_9500\n"

    reader = Blocked(running)
    running.unlink()
    trace = Trace(script, "-d", named, "--ldd", "-x", reader.pid)
    run(named)
    reader.reference()
    trace.wait_for_output("leaf_9502")
    assert trace.stop().split() == ["leaf_9501", "leaf_9502"]
    reader.release()


def test_mapped_file_that_is_no_program_fails_with_its_reason():
    path = Path("text").absolute()
    path.write_text("not a program\n" * 100)
    trace = Trace(PRINT_STACK)
    with open(path) as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC):
        [entry] = wait_for(lambda: [entry for entry in objects() if entry["Path"] == str(path)
                                    and entry["State"] == "failed"], "the verdict")
    assert "ELF" in entry["Problem"]
    trace.stop()


def test_full_store_is_stated_and_recovers():
    program = variant(9400, "program")
    first = Trace(PRINT_STACK)
    run(FIXTURES / "reader-a")
    first.wait_for_output("leaf_aaaa")
    cap = STORE_CAP.read_text()
    STORE_CAP.write_text("1")
    try:
        reader = Blocked(program)
        first.wait_for_output("leaf_9400")
        [problem] = [entry["Problem"] for entry in objects() if entry["Path"] == str(program)]
    finally:
        STORE_CAP.write_text(cap)
    assert "store is full" in problem

    second = Trace(PRINT_STACK)
    reference = reader.reference()
    second.wait_for_output("leaf_9400")
    reader.release()
    # On arm64 a frame record of the C library's is still in reach, and what it gives is marked.
    guessed = by_architecture(x86_64=[], arm64=reference[-2:])
    assert addresses(stacks(first.stop())[1][1]) == reference[:2] + guessed
    assert ("frame pointer" in first.stdout) == bool(guessed)
    assert addresses(stacks(second.stop())[0][1]) == reference
