# SPDX-License-Identifier: GPL-2.0-or-later
"""`tracectl check --config` on a folder that stands for a host's root."""

import os
import subprocess
from pathlib import Path

import pytest

from commands import HELLO, TRACECTL, run

ETC = Path("etc/tracectl/traces.d")
RELEASE = "6.1.0-41-cloud-amd64"


@pytest.fixture(autouse=True)
def root(in_empty_folder):
    old_mask = os.umask(0o022)
    write(ETC / "s.stp", HELLO)
    write(Path("etc/os-release"), 'NAME="Debian GNU/Linux"\nID=debian\nVERSION_ID="12"\n')
    Path("lib/modules", RELEASE).mkdir(parents=True)
    yield
    os.umask(old_mask)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def check(*arguments, status=0):
    return run(TRACECTL, "check", "--config", "--sysroot=.", "-r", RELEASE, *arguments,
               status=status)


def verdicts():
    return {Path(path).stem: verdict for path, verdict in
            (line.split(": ", 1) for line in check().stdout.splitlines())}


MISTAKES = [
    ("CPUBugdet=1%", "unknown key 'CPUBugdet'; did you mean 'CPUBudget'?"),
    ("script=s.stp", "unknown key 'script'; did you mean 'Script'?"),
    ("[trace]", "unknown section 'trace'; did you mean 'Trace'?"),
    ("[Match", "must end with ]"),
    ("Host=a", "Host belongs under [Match]"),
    ("Script: s.stp", "expected KEY=VALUE"),
    ("CPUBudget=1", "not '1'"),
    ("CPUBudget=101%", "up to 100%"),
    ("MemoryMax=16MB", "such as 16M"),
    ("MemoryMax=99999999999999999999", "from 64K to 1T"),
    ("Arguments=50 # ms", "a comment needs a line of its own"),
    ("Arguments='a b", "the closing ' is missing"),
    ("Global=text=two words", "'words' is not NAME=VALUE"),
    ("Unit=fstrim.timer", "a unit that has processes"),
    ("Guru=maybe", "not yes or no"),
    ("Script=lost.stp", "lost.stp: No such file"),
    ("Script=/etc", "Is a directory"),
    ("Bundle=/b", "takes no Script"),
    ("\x1b[2J=1", "'\\x1b[2J'"),
]


def test_each_mistake_is_named_with_its_file_and_line():
    for number, (line, _) in enumerate(MISTAKES):
        write(ETC / f"m{number:02}.conf", f"# note\r\n[Trace]\r\nScript=\\\n  s.stp\n\n{line}")
    complaints = check(status=1).stderr.splitlines()
    assert len(complaints) == len(MISTAKES)
    for number, (complaint, (_, expected)) in enumerate(zip(complaints, MISTAKES)):
        assert complaint.startswith(f"/{ETC}/m{number:02}.conf:6: ") and expected in complaint


def test_a_trace_has_one_scope():
    refusal = "a trace takes Unit= or ControlGroup=, not both\n"
    write(ETC / "a.conf", "[Trace]\nScript=s.stp\nUnit=cron\n")
    drop_in = write(ETC / "a.conf.d/b.conf", "[Trace]\nControlGroup=/a.slice\nLogRate=5\n")
    assert check(status=1).stderr == f"/{drop_in}:2: {refusal}"
    write(ETC / "a.conf.d/c.conf", "[Trace]\nUnit=\n")
    assert verdicts() == {"a": "ok"}
    assert run(TRACECTL, "check", "--property=Unit=cron", "--property=ControlGroup=/a.slice",
               ETC / "s.stp", status=1).stderr.endswith(refusal)


def test_files_that_are_no_configs():
    write(ETC / "wide.conf", "[Trace]\nScript=s.stp\n".encode("utf-16"))
    write(ETC / "two words.conf", "[Trace]\nScript=s.stp\n")
    write(ETC / "bare.conf", "[Trace]\n")
    write(ETC / "huge.conf", "#" * (2 << 20))
    os.mkfifo(ETC / "pipe.conf")
    (ETC / "loop.conf").symlink_to("loop.conf")
    for ignored in (".hidden.conf", "a.conf~", "a.conf.dpkg-old"):
        write(ETC / ignored, "garbage")
    reasons = ["no Script=", "larger than 1 MiB", "levels of symbolic links", "not a regular file",
               "no name for a trace", "save it as UTF-8"]
    complaints = check(status=1).stderr.splitlines()
    assert len(complaints) == len(reasons)
    assert all(reason in complaint for reason, complaint in zip(reasons, complaints))


def test_script_errors_fail_and_missing_programs_do_not():
    absent = 'probe process("/opt/later").function("main") { println(1) }\n'
    write(ETC / "a.conf", "[Trace]\nScript=a.stp\n")
    write(ETC / "a.stp", absent)
    assert verdicts() == {"a": "would wait for a file"}
    write(ETC / "a.stp", absent + "probe begn { println(2) }")
    assert f"/{ETC}/a.stp:2" in check(status=1).stderr


def test_links_are_judged_by_every_folder_on_their_way():
    write(Path("srv/open/safe/s.stp"), HELLO)
    (ETC / "link.stp").symlink_to("../../../srv/open/safe/../safe/s.stp")
    write(ETC / "a.conf", "[Trace]\nScript=link.stp\n")
    Path("srv/open").chmod(0o1777)
    assert verdicts() == {"a": "ok"}
    Path("srv/open").chmod(0o775)
    assert "others than root may write to /srv/open (mode 0775)" in check(status=1).stderr


def test_a_draft_may_be_anyones_and_has_its_own_drop_ins():
    write(Path("draft/a.stp"), "probe begin { println($1) }").chmod(0o666)
    write(Path("draft/a.conf"), "[Trace]\nScript=a.stp\n").chmod(0o666)
    run(TRACECTL, "check", "--config", "draft/a.conf", status=1)
    write(Path("draft/a.conf.d/b.conf"), "[Trace]\nArguments=1\n")
    assert run(TRACECTL, "check", "--config", "draft/a.conf").stdout.endswith("a.conf: ok\n")


def test_matches():
    host = os.uname().nodename
    cases = {
        f"Host=nobody {host[0]}*": True, f"Host=!{host}": False, "Host=!nobody": True,
        f"Host={host}\nHost=nobody": True, "Host=nobody\nHost=": True,
        f'Host="nobody {host}"': True,
        f"Architecture={os.uname().machine} s390x": True, "Architecture=!s390x": True,
        "KernelVersion=>= 6.1 <6.12": True, "KernelVersion=>=6.1\nKernelVersion=<6.1": False,
        "KernelVersion=*-cloud-*": True, "KernelVersion=>=6.10": False,
        "OSRelease=ID = debian": True, "OSRelease=VERSION_ID>=9": True,
        'OSRelease="NAME$=Debian *"': True, "OSRelease=VARIANT=server": False,
    }
    for number, lines in enumerate(cases):
        write(ETC / f"{number}.conf", f"[Match]\n{lines}\n[Trace]\nScript=s.stp\n")
    found = verdicts()
    assert {lines: found[str(n)] == "ok" for n, lines in enumerate(cases)} == cases


def test_versions_are_ordered_as_dpkg_orders_them():
    versions = ["5.19", "6", "6.1", "6.1.0-9", "6.1.0-100", "6.1.1", "6.01.0-41", "6.12", "10"]
    for number, version in enumerate(versions):
        write(ETC / f"{number}.conf", f"[Match]\nKernelVersion=>{version}\n[Trace]\nScript=s.stp")
    found = verdicts()
    for number, version in enumerate(versions):
        reference = subprocess.run(["dpkg", "--compare-versions", RELEASE.replace("-", "."), "gt",
                                    version.replace("-", ".")])
        assert (found[str(number)] == "ok") == (reference.returncode == 0), version
