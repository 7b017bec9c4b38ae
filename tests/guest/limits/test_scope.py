# SPDX-License-Identifier: GPL-2.0-or-later
"""Unit= and ControlGroup= mean what they do to systemd, against workloads with known counts."""

import shutil
from pathlib import Path

import pytest

from probe_counts import CALL, CALLER, FUNCTION, attach, messages, status
from configs import configure, reload, remove_configs, states, wait_for_state, write
from helpers import run, tracectl, wait_for

UNITS = Path("/run/systemd/system")
COUNT = f"global n probe {CALL} {{ n++ }}"


def service(calls, more=""):
    return f"[Unit]\n{more}\n[Service]\nType=oneshot\nExecStart={CALLER} {calls}\n"


@pytest.fixture
def install():
    """Writes unit files, whose names start with sc-. A Path stands for an alias of that file."""
    def install_units(units):
        for name, content in units.items():
            if isinstance(content, Path):
                (UNITS / name).symlink_to(content)
            else:
                write(UNITS / name, content)
        run("systemctl", "daemon-reload")

    yield install_units
    run("systemctl", "stop", "sc-*", status=None)
    for path in UNITS.glob("sc-*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def start(*units):
    run("systemctl", "start", *units)


def hits(name):
    return status(name)["Hits"]


def test_aliases_templates_and_units_that_group_others(install):
    install({
        "sc-db.service": "[Service]\nType=oneshot\nExecStart=/bin/true\nRemainAfterExit=yes\n",
        "sc-db@.service": service("%i", "PartOf=sc-db.service"),
        "sc-dbx@.service": service("%i"),
        "sc-web.service": service(1000),
        "sc-httpd.service": UNITS / "sc-web.service",
        "sc-app.target": "[Unit]\nWants=sc-httpd.service sc-db.service\n",
    })
    scopes = {"alias": "sc-httpd", "template": "sc-db@", "wrapper": "sc-db.service",
              "target": "sc-app.target"}
    for name, unit in scopes.items():
        attach(name, COUNT, Unit=unit, CPUBudget="infinity")
    start("sc-db@1", "sc-db@20", "sc-dbx@300", "sc-web")
    start("sc-db@1")
    assert {name: hits(name) for name in scopes} == {
        "alias": 1000, "template": 22, "wrapper": 22, "target": 1022}
    assert "did you mean sc-web.service?" in tracectl(
        "attach", "--property=Unit=sc-wbe", "-e", COUNT, status=1).stderr


@pytest.mark.full
def test_instances_slices_and_templates_that_group_others(install):
    install({
        "sc-job@.service": service("%i", "PartOf=sc-team@%i.target") + "Slice=sc-jobs.slice\n",
        "sc-team@.target": "[Unit]\nDescription=team\n",
        "sc-extra.service": service(4000),
        "sc-extra.service.d/part.conf": "[Unit]\nPartOf=sc-team@20.target\n",
    })
    scopes = {"instance": "sc-job@1", "slice": "sc-jobs.slice", "team": "sc-team@20.target",
              "teams": "sc-team@.target"}
    for name, unit in scopes.items():
        attach(name, COUNT, Unit=unit, CPUBudget="infinity")
    assert set(states().values()) == {"running"}
    start("sc-job@1", "sc-job@20", "sc-job@300", "sc-extra")
    assert {name: hits(name) for name in scopes} == {
        "instance": 1, "slice": 321, "team": 4020, "teams": 321}


@pytest.mark.full
@pytest.mark.parametrize("setting, complaint", [
    ("Unit=sc-none@.service", "systemd knows no unit sc-none@.service"),
    ("Unit=sc-none@1.service", "systemd knows no unit sc-none@1.service"),
    ("Unit=sc-none.slice", "systemd knows no unit sc-none.slice"),
    ("Unit=sc-none.target", "systemd knows no unit sc-none.target"),
    ("Unit=systemd-logind", "is masked"),
    ("ControlGroup=/system.slice/sc-none", "there is no control group"),
])
def test_a_name_that_matches_nothing_is_an_error(setting, complaint):
    assert complaint in tracectl("attach", f"--property={setting}", "-e", COUNT, status=1).stderr


@pytest.mark.full
def test_a_config_waits_for_its_unit_and_follows_changes(install):
    configure("late", COUNT, "Unit=sc-alias\nCPUBudget=infinity\n")
    try:
        assert "late: waiting: systemd knows no unit sc-alias.service" in reload()[1]
        assert states() == {"late": "waiting"}
        run("systemctl", "restart", "tracectld")
        wait_for_state("late", "waiting")
        run("systemctl", "daemon-reexec")
        install({"sc-real.service": service(5), "sc-alias.service": UNITS / "sc-real.service"})
        wait_for_state("late", "running")
        start("sc-real")
        assert hits("late") == 5

        run("systemd-run", "--quiet", "--unit=sc-part", "--property=PartOf=sc-real.service",
            "sh", "-c", f"until [ -e {Path.cwd()}/go ]; do sleep 0.3; done; {CALLER} 30")
        wait_for(lambda: any("sc-part.service has joined" in line for line in messages("late")),
                 "the part")
        Path("go").touch()
        wait_for(lambda: hits("late") == 35, "its calls")
    finally:
        remove_configs()


@pytest.mark.full
def test_the_daemon_goes_on_while_systemd_does_not_answer():
    attach("first", COUNT, Unit="lab")
    # Nothing but a tracer can stop the first process.
    listing = run("gdb", "-batch", "-nx", "-readnever", "-p", 1, "-ex",
                  f"shell (tracectl attach --background --name second --property Unit=lab "
                  f"-e '{COUNT}' >/dev/null 2>&1 &); "
                  "until pgrep -x tracectl-unit; do sleep 0.3; done; tracectl list").stdout
    assert "first" in listing and "preparing" in listing
    wait_for_state("second", "running")


def remark(script, *options):
    return tracectl("attach", *options, "-e", script).stderr.removeprefix(
        "WARNING: the trace ended without a hit: ").rstrip()


def test_a_trace_without_a_hit_says_so():
    assert remark(f"probe {FUNCTION} {{ println(1) }}", "-c", "true") == (
        f"no process mapped {CALLER}")
    no_events = "probe begin, end, timer.s(99) { println(target_set_pid(1)) }"
    assert remark(no_events, "-c", "true") == ""


@pytest.mark.full
@pytest.mark.parametrize("points, options, cause", [
    (CALL, ["-c", "true"], "the events did not happen"),
    (CALL, ["-c", "true", "-w"], ""),
    (f"{CALL}, {FUNCTION}.return", ["-c", f"{CALLER} 1"], ""),
    (CALL, ["-c", f"{CALLER} 1", "--property=Unit=tracectld"],
     "the events happened only outside tracectld.service"),
    (CALL, ["-c", "true", "--property=Unit=e2scrub_all"], "e2scrub_all.service had no process"),
    (f"{FUNCTION}.return", ["-c", f"{CALLER} 0"],
     f"{CALLER} was mapped, but the traced processes did not run the probed code"),
    (FUNCTION, ["-c", f"systemd-run --quiet --wait {CALLER} 1"],
     f"only processes that are not traced mapped {CALLER}"),
    (f'process("{CALLER}").syscall', ["-c", "true"],
     f"the events did not happen in a process that ran {CALLER}"),
])
def test_a_trace_without_a_hit_gives_the_cause(points, options, cause):
    assert remark(f"probe {points} {{ println(1) }}", *options) == cause
