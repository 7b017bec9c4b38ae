# SPDX-License-Identifier: GPL-2.0-or-later
"""The host fails the daemon, or a user's files do: it goes on serving the other traces."""

import contextlib
import json
import os
import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from helpers import UNPRIVILEGED_USER, Trace, journal, run, tracectl, wait_for
from readers import (OWN_FUNCTIONS, PRINT_STACK, Blocked, daemon_pid, objects, on_read, own_names,
                     stacks, variant)

CACHE = Path("/var/cache/tracectl")
RESTART = ("systemctl", "restart", "tracectld.service")


def assert_a_new_program_gets_its_stack(number, owner="root"):
    program = variant(number, f"p{number}")
    shutil.chown(program, owner)
    output = tracectl("attach", "-e", PRINT_STACK, "-c", f"env {program}").stdout
    assert [own_names(stack) for _, stack in stacks(output)] == [[f"leaf_{number}", *OWN_FUNCTIONS]]


def problem_of(path):
    return next((entry["Problem"] for entry in objects() if entry["Path"] == str(path)), "")


def workers():
    return len(run("pgrep", "--exact", "tracectl-object", status=None).stdout.split())


@pytest.mark.full
def test_full_disk():
    CACHE.mkdir(exist_ok=True)
    # Room for the folders of half of the caches, and for none of their files.
    run("mount", "-t", "tmpfs", "-o", "size=4k,nr_inodes=3", "full", CACHE)
    try:
        run(*RESTART)
        assert_a_new_program_gets_its_stack(9000)
        assert any("No space left" in entry["MESSAGE"] for entry in journal("_COMM=tracectld"))
        failed = tracectl("attach", "-o", "/dev/full", "-e", "probe oneshot { println(1) }",
                          status=1)
        assert "No space left" in failed.stderr
    finally:
        run("systemctl", "stop", "tracectld.service")
        run("umount", CACHE)


@pytest.mark.full
def test_damaged_cache():
    chance = random.Random(1)
    assert_a_new_program_gets_its_stack(9001)
    run("systemctl", "stop", "tracectld.service")
    entries = sorted(path for folder in (CACHE, Path("/run/tracectl/places"))
                     for path in folder.rglob("*") if path.is_file())
    assert len(entries) > 3
    for number, path in enumerate(entries):
        size = path.stat().st_size
        with open(path, "r+b") as file:
            file.seek(size // 2)
            file.write(chance.randbytes(8))
            file.truncate(size // 3 if number % 3 == 0 else size)
    assert_a_new_program_gets_its_stack(9002)


@contextlib.contextmanager
def hanging_files():
    """Yields a folder, and a function that waits until one more read hangs."""
    folder = Path("hanging").absolute()
    folder.mkdir()
    run("modprobe", "fuse")
    with subprocess.Popen(["python3", Path(__file__).parents[1] / "hanging_fs.py", folder,
                           variant(9100, "served")], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline() == "mounted\n"
            yield folder, server.stdout.readline
        finally:
            server.kill()
            run("umount", "--lazy", folder)


def users_program(number, size=None):
    program = variant(number, f"p{number}")
    if size:
        os.truncate(program, size)
    shutil.chown(program, UNPRIVILEGED_USER)
    return program


def run_malformed_programs():
    """The kernel and the loader read no section, so these all run."""
    chance = random.Random(3)
    for number in range(9200, 9220):
        program = users_program(number)
        image = bytearray(program.read_bytes())
        [sections] = struct.unpack_from("Q", image, 0x28)
        for _ in range(40):
            image[chance.randrange(sections, len(image))] = chance.randrange(256)
        program.write_bytes(image)
        run(program)


def run_huge_programs():
    """The guest has 3 GiB, so that a worker for a user's file may have about 370 MiB."""
    too_large = Blocked(users_program(9300, 1 << 30))
    wait_for(lambda: "no memory" in problem_of(Path("p9300").absolute()), "the cap on memory")
    too_large.release()
    for number in range(9301, 9341):
        run(users_program(number, 200 << 20))


@pytest.mark.full
@pytest.mark.timeout(300)
def test_hanging_malformed_and_huge_programs_starve_nobody():
    Trace("global seen\n" + on_read("seen[ubacktrace()]++"))
    before = daemon_pid()
    with hanging_files() as (folder, wait_for_hang):
        hanging = [Blocked(folder / str(number)) for number in range(6)]
        assert wait_for_hang() == wait_for_hang() == "hangs\n"
        assert_a_new_program_gets_its_stack(9400)

        run_malformed_programs()
        run_huge_programs()
        assert json.loads(tracectl("status", "--json").stdout)["Jobs"] > 10
        assert_a_new_program_gets_its_stack(9401, owner="nobody")
        assert workers() <= 5  # two for each of these owners, and one that preloads

        wait_for(lambda: "given up after 60 s" in problem_of(folder / "0"), "the cap on time", 120)
        for reader in hanging:
            reader.release()
    assert daemon_pid() == before
    tracectl("detach", "--all", "--force")
    run(*RESTART)
