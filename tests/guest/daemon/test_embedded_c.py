# SPDX-License-Identifier: GPL-2.0-or-later
"""Embedded C: companions from a bundle, from the cache, and from the guest's own compiler."""

import errno
import os
import re
import shutil
from pathlib import Path

import pytest

from helpers import RELEASE, UNPRIVILEGED_USER, journal, run, tracectl, wait_for

pytestmark = pytest.mark.no_debuginfo

SHARE = Path("/share")
CACHE = Path("/var/cache/tracectl/companions")
SCRIPT = ("-g", "-DANSWER=42", SHARE / "embedded.stp")
BUNDLE = SHARE / "embedded.bundle"

BEGIN = rf"""function 42 a--7 a
return negative,not,not zero 42
error 7 is odd
printf 3 from C
expression 8 text 10
const {os.O_DIRECTORY} {errno.ENOTDIR} 42
static 12
this 100 text
next small large
globals 15 new
tidied 0
kernel 6 {re.escape(RELEASE)}
tidied 1
unreadable kernel address 0x8 cannot be read
unwritable kernel address 0xffff[0-9a-f]+ cannot be written
"""


def companions():
    return [path.name for path in Path("/sys/module").glob("tracectl_c_*")]


def service_runs():
    return int(run("systemctl", "show", "--value", "--property=NAccepted",
                   "tracectl-companion.socket").stdout)


@pytest.fixture(autouse=True)
def no_companion_is_left():
    yield
    tracectl("detach", "--all")
    wait_for(lambda: not companions(), "the companion to be unloaded")


@pytest.mark.bundles
def test_each_form_works_from_a_bundle():
    program = ("import os; r, w = os.pipe(); os.dup2(w, 77); os.write(77, bytearray(b'hello')); "
               "open('seen', 'w').write(f'{os.read(r, 5).decode()} {os.getpid()}')")
    output = tracectl("attach", "-c", f'python3 -Sc "{program}"', BUNDLE).stdout
    word, pid = Path("seen").read_text().split()
    assert re.fullmatch(BEGIN + f"user hello {pid}\n", output), output
    assert word == "Hello"


@pytest.mark.bundles
def test_a_companion_cannot_be_unloaded_while_a_slot_uses_it():
    for name in ("first", "second"):
        tracectl("attach", "--background", "--name", name, BUNDLE)
    [companion] = companions()
    assert "in use" in run("rmmod", companion, status=1).stderr
    tracectl("detach", "first")
    run("systemctl", "restart", "tracectld.service")
    assert "in use" in run("rmmod", companion, status=1).stderr

    fd = os.open("/dev/null", os.O_WRONLY)
    os.dup2(fd, 77)
    os.write(77, bytearray(b"later"))
    os.close(77)
    os.close(fd)
    wait_for(lambda: any(entry["MESSAGE"] == f"user later {os.getpid()}"
                         for entry in journal("TRACE_NAME=second")), "a call after the restart")


@pytest.mark.bundles
def test_a_script_needs_a_compiler_unless_its_companion_is_cached():
    assert f"install linux-headers-{RELEASE}" in tracectl("attach", *SCRIPT, status=1).stderr
    shutil.copytree(SHARE / "companions", CACHE, dirs_exist_ok=True)
    assert re.fullmatch(BEGIN, tracectl("attach", "-T", "0.1", *SCRIPT).stdout)
    assert "linux-headers" in tracectl("attach", "--poison-cache", *SCRIPT, status=1).stderr


@pytest.mark.bundles
def test_a_script_without_embedded_c_starts_no_build():
    tracectl("list")
    before = service_runs()
    script = """%{ #error unused %} function f() %{ /* pure */ nonsense %}
                probe begin { f(); println(@const("MAXSTRINGLEN")); exit() }"""
    assert tracectl("attach", "-g", "-e", script).stdout == "512\n"
    assert service_runs() == before


@pytest.mark.bundles
def test_only_root_decides_what_is_loaded():
    shutil.copy(BUNDLE, "theirs.bundle")
    shutil.chown("theirs.bundle", UNPRIVILEGED_USER)
    assert "others than root" in tracectl("attach", "theirs.bundle", status=1).stderr
    for path in (Path("/run/tracectl/companion"), CACHE.parent):
        assert (path.stat().st_uid, path.stat().st_mode & 0o077) == (0, 0)


@pytest.mark.compiler
@pytest.mark.timeout(900)
def test_the_guest_compiles_once_and_keeps_the_folder():
    Path("lib").mkdir()
    Path("lib/twice.stp").write_text("%{\n#define TWICE(n) (2 * (n))\n%}\n"
                                     "function twice(n) %{ STAP_RETURN(TWICE(STAP_ARG_n)); %}\n")
    script = ("-g", "-I", "lib", "-B", "KCFLAGS=-DHALF=21", "-e",
              "probe begin { println(twice(%{ HALF %})); exit() }")
    done = tracectl("attach", "-k", *script)
    assert done.stdout == "42\n"
    folder = Path(re.search(r'Keeping temporary directory "(.*)"', done.stderr)[1])
    assert (folder / "Makefile").exists() and list(folder.glob("tracectl_c_*.ko"))

    make = Path(shutil.which("make"))
    make.rename("/usr/bin/make.away")
    try:
        assert tracectl("attach", *script).stdout == "42\n"
        assert "install the package make" in tracectl("attach", "--poison-cache", *script,
                                                      status=1).stderr
    finally:
        Path("/usr/bin/make.away").rename(make)


@pytest.mark.compiler
def test_headers_that_a_user_could_have_changed_are_not_used():
    shutil.chown("/usr/src", UNPRIVILEGED_USER)
    try:
        refusal = tracectl("attach", "-g", "-e", "probe begin { println(%{ 1 %}) }", status=1)
    finally:
        shutil.chown("/usr/src", "root")
    assert "others than root can change /usr/src" in refusal.stderr
