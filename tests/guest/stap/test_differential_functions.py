# SPDX-License-Identifier: GPL-2.0-or-later
"""The library's functions under tracectl and SystemTap: live, and against the recorded answers."""

import json
import re
import shutil
from pathlib import Path

import differences
import function_calls
import pytest
import systemtap
from function_cases import FILES_SCRIPT, GROUPS
from function_differences import KNOWN
from helpers import FIXTURES, RELEASE, Trace, by_architecture, run, wait_for
from kernel_features import has_btf_name, is_char_signed

# SystemTap's modules name the program by this path.
PROGRAM = systemtap.SHARE / "requests"
# The frames and lines, and the modules' layouts, are those of the build that the answers came from.
IS_REFERENCE_KERNEL = bool(re.fullmatch(r"6\.1\.0-\d+-cloud-amd64", RELEASE))
RECORDED = (list(GROUPS) if IS_REFERENCE_KERNEL else
            by_architecture(x86_64=["values", "structures", "macros"], arm64=["macros"]))
MODULES = ("nfs", "sunrpc", "scsi_mod")


@pytest.fixture(autouse=True)
def program():
    if PROGRAM.exists():
        yield
        return
    shutil.copy(FIXTURES / PROGRAM.name, PROGRAM)
    yield
    PROGRAM.unlink()


def stap(script, *options):
    link = Path("stap").absolute()
    if not link.exists():
        link.symlink_to(shutil.which("tracectl"))
    return Trace(script, *options, command=[link])


def results_under(tracer, group):
    function_calls.make(GROUPS[group], PROGRAM)
    return function_calls.results(GROUPS[group], tracer.stop())


def ours(group):
    if group == "modules":
        run("modprobe", "--all", *MODULES)
    script = function_calls.script(GROUPS[group], PROGRAM)
    if not has_btf_name("mnt_userns") and not has_btf_name("mnt_idmap"):
        script = script.replace("pointer_arg(4)", "pointer_arg(3)")  # vfs_setxattr()'s value
    if not has_btf_name("mm_rss_stat"):
        script = re.sub(r"rss_stat->count(\[\d\])->counter", r"rss_stat\1->count", script)
    return results_under(stap(script, "-g", "-w"), group)


def on_this_kernel(label, answer):
    if label.startswith("stringat(") and answer.startswith("-") and not is_char_signed():
        return str(int(answer) + 256)
    if label.startswith("sock_flags_num2str(") and has_btf_name("sk_scm_credentials"):
        return re.sub(r"\|?PASS(CRED|SEC)", "", answer)
    return answer


def answers(group, results, across_builds):
    return {call.label(values): function_calls.comparable(call, results[call.label(values)],
                                                          across_builds)
            for call, values in function_calls.each(GROUPS[group])}


def check(group, expected, found):
    """Each pattern of KNOWN must cover a call that differs, and none may differ without one."""
    differing = {}
    for label in expected:
        if expected[label] != found[label]:
            case = next((each for each in KNOWN[group] if re.search(each, label)), label)
            differing[case] = f"SystemTap {expected[label]!r}, tracectl {found[label]!r}"
    differences.check(differing, KNOWN[group])


@pytest.mark.differential
@pytest.mark.parametrize("group", GROUPS)
def test_beside_systemtap(group):
    found = ours(group)
    with systemtap.Module(group) as module:
        expected = results_under(module, group)
    systemtap.record(f"function_{group}.txt",
                     function_calls.as_text(GROUPS[group], answers(group, expected, True)))
    check(group, answers(group, expected, False), answers(group, found, False))


@pytest.mark.parametrize("group", [
    pytest.param(group, marks=[pytest.mark.full] if group in ("lines", "modules") else [])
    for group in RECORDED])
def test_recorded_answers(group):
    recorded = function_calls.from_text(systemtap.answer(f"function_{group}.txt"))
    expected = {label: on_this_kernel(label, answer) for label, answer in recorded.items()}
    check(group, expected, answers(group, ours(group), True))


def files_under(tracer):
    """What FILES_SCRIPT shows. JSON is compared by its meaning."""
    folder = Path("/proc/systemtap/files")

    def read(name):
        text = (folder / name).read_text()
        return json.dumps(json.loads(text)) + "\n" if name.endswith(".json") else text

    shown = "".join(map(read, ("arrays", "data.json", "metadata.json", "cve_notify_p")))
    shown += re.sub(r'(?<="runtime"} )\d+', "#", "".join(sorted(
        read("__prometheus").splitlines(keepends=True))))
    (folder / "cve_fix_p").write_text("0\n")
    (folder / "pause").write_text("-1\n")
    shown += "".join(map(read, ("cve_fix_p", "cve_enabled_p", "cve_tmpdisabled_s")))
    (folder / "pause").write_text("1\n")
    wait_for(lambda: read("cve_enabled_p") == "1\n", "the end of the pause")
    return shown + read("cve_tmpdisabled_s") + tracer.stop()


@pytest.mark.differential
def test_files_beside_systemtap():
    with systemtap.Module("files") as module:
        expected = files_under(module)
    systemtap.record("function_files.txt", expected)
    assert files_under(stap(FILES_SCRIPT, "-m", "files")) == expected


def test_recorded_files():
    assert files_under(stap(FILES_SCRIPT, "-m", "files")) == systemtap.answer("function_files.txt")


@pytest.mark.differential
def test_the_list_of_names():
    """tests/tapset/test_function_names.py checks the library against it."""
    names = (systemtap.SHARE / "function_names.txt").read_text()
    systemtap.record("function_names.txt", names)
    assert names == systemtap.answer("function_names.txt")
