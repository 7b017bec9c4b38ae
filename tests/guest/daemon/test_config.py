# SPDX-License-Identifier: GPL-2.0-or-later
"""Configured traces. What needs no daemon is in tests/cli/test_config.py."""

import os
import shutil
import socket
from pathlib import Path

import pytest

from configs import (ETC, READER, RUN, USR, configure, counter, is_probed, printed, reload,
                     remove_configs, states, traces, wait_for_state, write)
from helpers import FIXTURES, RELEASE, UNPRIVILEGED_USER, journal, run, tracectl, wait_for

IDLE = "probe timer.s(1000) { println(1) }\n"


@pytest.fixture(autouse=True)
def no_configs_afterwards():
    yield
    remove_configs()


def says(word):
    return f'probe begin {{ println("{word}") }} {IDLE}'


def test_precedence_drop_ins_masks_and_matches():
    for folder in (USR, RUN, ETC):
        configure("layered", says(folder.parts[1]), folder=folder)
    configure("tuned", "global a, b\nprobe begin { println(a, b, @1, $2) }" + IDLE,
              "Arguments=x 0\nGlobal=a=1 b=1\n", USR)
    write(USR / "tuned.conf.d/10-a.conf", "[Trace]\nGlobal=a=2\n")
    write(ETC / "tuned.conf.d/10-a.conf", "[Trace]\nGlobal=a=3\n")
    write(RUN / "tuned.conf.d/20-b.conf",
          '\ufeff [Trace]\r\n\tArguments =  " y " \\\r\n  4\r\nGlobal= b=5')
    for name in ("masked", "emptied"):
        configure(name, IDLE, folder=USR)
    (ETC / "masked.conf").symlink_to("/dev/null")
    write(RUN / "emptied.conf", "")
    configure("here", IDLE, f"[Match]\nHost=db-* gue*\nArchitecture={os.uname().machine}\n"
                            "KernelVersion=>=5.10\nOSRelease=ID=debian VERSION_ID>=12\n")
    configure("web", IDLE, "[Match]\nHost=web-*\n")
    others = "Architecture=s390x", "KernelVersion=<5.10", "OSRelease=ID=arch"
    for number, test in enumerate(others):
        configure(f"other{number}", IDLE, f"[Match]\n{test}\n")

    assert reload() == (dict.fromkeys(["here", "layered", "tuned"], "started"), "")
    assert traces()["layered"]["Config"] == str(ETC / "layered.conf")
    (ETC / "layered.conf").unlink()
    socket.sethostname("web-7")
    try:
        assert reload()[0] == {"here": "removed", "layered": "restarted", "web": "started"}
    finally:
        socket.sethostname("guest")
    wait_for(lambda: printed("layered") == ["etc", "run"], "both versions")
    assert printed("tuned") == ["35 y 4"]


def test_reload_touches_only_what_changed():
    for name in ("kept", "edited", "gone"):
        configure(name, counter())
    reload()
    run(READER, 3)
    slot = traces()["kept"]["Slot"]
    write(ETC / "kept.conf", "# the same\n[Trace]\nDescription=New words\nScript = kept.stp")
    write(ETC / "edited.stp", counter("edited"))
    (ETC / "gone.conf").unlink()
    configure("added", counter())
    run("systemctl", "reload", "tracectld")
    assert states() == dict.fromkeys(["added", "edited", "kept"], "running")
    assert traces()["kept"]["Slot"] == slot

    run(READER, 4)
    tracectl("detach", "--all")
    assert [printed(name) for name in ("kept", "edited", "gone", "added")] == [
        ["count 7"], ["count 3", "edited 4"], ["count 3"], ["count 4"]]


def test_a_broken_edit_leaves_the_old_version_running():
    config = configure("steady", counter())
    script = ETC / "steady.stp"
    reload()
    edits = [
        (config, "[Trace]\nScript=steady.stp\nCPUBugdet=1%\n",
         f"{config}:3: unknown key 'CPUBugdet'; did you mean 'CPUBudget'?"),
        (config, "[Trace]\nScript=lost.stp\n", f"{config}:2: {ETC}/lost.stp: No such file"),
        (script, "\nprobe begin { x = }", f"{script}:2"),
        (script, 'probe begin { error("cannot begin") }' + IDLE, "a begin probe has failed"),
    ]
    for path, text, complaint in edits:
        good = path.read_text()
        write(path, text)
        changes, stderr = reload(status=1)
        assert not changes and complaint in stderr
        trace = traces()["steady"]
        assert trace["State"] == "running" and complaint in trace["ConfigProblem"]
        run(READER)
        write(path, good)
    assert complaint in tracectl("status", "steady", status=None).stdout
    assert reload() == ({}, "") and not traces()["steady"]["ConfigProblem"]

    write(config, "garbage")
    run("systemctl", "reload", "tracectld", status=1)
    assert f"{config}:1" in tracectl("check", "--config", status=1).stderr
    run("systemctl", "restart", "tracectld")
    assert f"{config}:1" in traces()["steady"]["ConfigProblem"]
    tracectl("detach", "steady")
    assert printed("steady")[-1] == f"count {len(edits)}"


def test_check_arms_nothing():
    configure("checked", counter())
    assert tracectl("check", "--config").stdout == f"{ETC}/checked.conf: ok\n"
    assert not traces() and not is_probed("vfs_read")


def test_detach_lasts_until_reload_and_exit_until_an_edit():
    configure("paused", IDLE)
    configure("once", 'probe begin { println("ran"); exit() }')
    reload()
    tracectl("detach", "paused")
    run("systemctl", "restart", "tracectld")
    assert states() == {"once": "exited"}

    tracectl("attach", "--background", "--name", "paused", "-e", IDLE)
    assert "attached by hand" in reload(status=1)[1]
    tracectl("detach", "paused")
    assert reload()[0] == {"paused": "started"}
    assert printed("once") == ["ran"]


def test_what_others_could_have_written_is_refused(tmp_path):
    shared = Path("/opt/shared")
    write(shared / "in/script.stp", IDLE)
    shared.chmod(0o777)
    configure("writable-config", IDLE).chmod(0o664)
    shutil.chown(configure("foreign-config", IDLE), UNPRIVILEGED_USER)
    configure("foreign-script", IDLE)
    shutil.chown(ETC / "foreign-script.stp", UNPRIVILEGED_USER)
    configure("writable-drop-in", IDLE)
    write(ETC / "writable-drop-in.conf.d/a.conf", "[Trace]\n").chmod(0o666)
    write(ETC / "writable-folder.conf", f"[Trace]\nScript={shared}/in/script.stp\n")
    configure("foreign-include", IDLE, "Include=lib\n")
    shutil.chown(write(ETC / "lib/deep/a.stp", "function f() { return 1 }"), UNPRIVILEGED_USER)
    # Root's own file under /tmp, which the daemon's sandbox does not show.
    write(ETC / "own.conf", f"[Trace]\nScript={write(tmp_path / 'own.stp', IDLE)}\n")
    try:
        changes, _ = reload(status=1)
    finally:
        shutil.rmtree(shared)
    assert changes == {"own": "started"}
    refused = [trace for trace in traces().values() if trace["State"] == "failed"]
    assert len(refused) == 6 and all("refused: " in trace["ConfigProblem"] for trace in refused)
    assert f"may write to {shared} " in traces()["writable-folder"]["ConfigProblem"]


def replace_program(path, build):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(FIXTURES / build, path.with_suffix(".new"))
    path.with_suffix(".new").rename(path)


def test_trace_waits_for_its_program_and_follows_upgrades(tmp_path):
    program = tmp_path / "opt/app/bin/server"
    configure("app", f'global n\nprobe process("{program}").function("leaf_*") '
                     '{ println(++n, " ", ppfunc()) }')
    assert "would wait" in tracectl("check", "--config").stdout
    assert str(program) in reload()[1]
    wait_for(lambda: states() == {"app": "waiting"}, "the trace alone, and waiting")

    replace_program(program, "reader-a")
    wait_for_state("app", "running")
    run(program)
    replace_program(program, "reader-b")
    wait_for(lambda: journal(f"MESSAGE=Trace app follows a new {program}."), "the upgrade")
    run(program)
    tracectl("detach", "app")
    assert printed("app") == ["1 leaf_aaaa", "2 leaf_bbbb"]


def test_trace_starts_again_for_a_build_that_needs_other_code(tmp_path):
    program = tmp_path / "server"
    replace_program(program, "variables-O0")  # its main() takes no arguments
    configure("sized", f'probe process("{program}").function("main") '
                       '{ println(@choose_defined($argc, 0)) }')
    reload()
    slot = traces()["sized"]["Slot"]
    replace_program(program, "reader-b")
    wait_for(lambda: traces()["sized"]["Slot"] != slot, "the new version")
    run(program, 1, "more")
    wait_for(lambda: printed("sized") == ["3"], "a hit in the new build")


def test_trace_waits_for_its_module():
    run("modprobe", "-r", "dummy", status=None)
    configure("early", 'probe module("dummy").function("dummy_dev_init") { println($dev->name$) }')
    reload()
    run("modprobe", "dummy", "numdummies=1")
    run("modprobe", "-r", "dummy")
    wait_for(lambda: printed("early") == ['"dummy0"'], "the module's first call")


def test_trace_waits_for_a_module_that_is_not_installed():
    index = Path(f"/lib/modules/{RELEASE}/modules.dep")
    whole = index.read_text()
    run("modprobe", "-r", "dummy", status=None)
    configure("late", 'probe module("dummy").function("dummy_dev_init") { println($dev->name$) }')
    index.write_text("".join(line for line in whole.splitlines(True) if "/dummy.ko" not in line))
    try:
        assert "neither loaded nor installed" in reload()[1]
        wait_for(lambda: states() == {"late": "waiting"}, "the trace alone, and waiting")
    finally:
        index.write_text(whole)
    wait_for_state("late", "running")


def test_the_samples_run():
    shutil.copytree("/usr/share/tracectl/samples", ETC, dirs_exist_ok=True)
    names = [path.stem for path in ETC.glob("*.conf")]
    assert names and reload() == (dict.fromkeys(names, "started"), "")
