# SPDX-License-Identifier: GPL-2.0-or-later
"""The checks of kmod/compat, run by plain kbuild against the lab's headers. Runs on the host."""

import functools
import re
import shutil
import subprocess
from pathlib import Path

import pytest

TREE = Path(__file__).resolve().parents[2]
# One for a member, one for a function and one for a signature. Linux 6.1 has none; 6.12 has all.
CHECKS = ["file_user_path", "module_memory", "uprobe_plain_filter"]


@functools.cache
def headers(kernel):
    return subprocess.run([TREE / "tests/vm", "--kernel", kernel, "--no-debuginfo", "--print-kdir"],
                          check=True, text=True, stdout=subprocess.PIPE).stdout.strip()


class Folder:
    """A copy of some checks, and a Kbuild file that wants nothing but their answers."""

    def __init__(self, path, checks):
        self.path, self.checks = path, path / "kmod/compat/checks"
        shutil.copytree(TREE / "kmod/compat", self.checks.parent)
        for source in list(self.checks.glob("*/*.c")):
            if source.stem not in checks:
                source.unlink()
        (path / "Kbuild").write_text("always-y := kmod/compat/features.h\n"
                                     "include $(src)/kmod/compat/Kbuild.include\n")

    def make(self, *settings, kernel="6.1", status=0):
        done = subprocess.run(["make", "-C", headers(kernel), f"M={self.path}", *settings],
                              text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert done.returncode == status, done.stdout
        return done.stdout

    def checks_run(self, *settings, **options):
        return re.findall(r"^  FEATURE (\w+)$", self.make(*settings, **options), re.MULTILINE)

    def answers(self):
        return (self.checks.parent / "features.h").read_text().splitlines()

    def edit(self, check, old, new):
        [source] = self.checks.glob(f"*/{check}.c")
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, new))


def test_answers_follow_the_kernel_and_are_explained(tmp_path):
    folder = Folder(tmp_path, CHECKS)
    folder.make()
    assert folder.answers() == [f"#define HAVE_{name.upper()} 0" for name in CHECKS]

    command, *output, verdict = (folder.checks / "module_memory.log").read_text().splitlines()
    assert verdict == "module_memory: no"
    again = subprocess.run(["env", "LC_ALL=C", "sh", "-c", command], text=True,
                           capture_output=True)
    assert "no member named 'mem'" in again.stderr and again.stderr.splitlines() == output

    folder.make(kernel="6.12")
    assert folder.answers() == [f"#define HAVE_{name.upper()} 1" for name in CHECKS]


def test_an_export_is_looked_up_by_its_whole_name(tmp_path):
    folder = Folder(tmp_path, ["find_ge_pid"])
    folder.make()
    assert folder.answers() == ["#define HAVE_FIND_GE_PID 1"]
    folder.edit("find_ge_pid", "Exported: find_ge_pid", "Exported: find_ge")
    folder.make()
    assert folder.answers() == ["#define HAVE_FIND_GE_PID 0"]


def test_answers_are_cached_by_compiler_unless_poisoned(tmp_path):
    folder = Folder(tmp_path, ["module_memory"])
    compiler, version = tmp_path / "cc", tmp_path / "version"
    compiler.write_text(f'#!/bin/sh\n[ "$1" != --version ] || cat {version}\nexec gcc-12 "$@"\n')
    compiler.chmod(0o755)
    version.write_text("one\n")

    assert folder.checks_run(f"CC={compiler}") == ["module_memory"]
    assert folder.checks_run(f"CC={compiler}") == []
    assert folder.checks_run(f"CC={compiler}", "POISON_CACHE=1") == ["module_memory"]
    version.write_text("two\n")
    assert folder.checks_run(f"CC={compiler}") == ["module_memory"]


@pytest.mark.parametrize("check, old, new, complaint", [
    ("file_user_path", "= file_user_path", "= file_user_paht", "file_user_paht"),
    ("module_memory", "struct module *", "struct modul *", "modul"),
    ("module_memory", "linux/module.h", "linux/modul.h", "modul.h"),
    ("module_memory", "->mem);", "->mem)", "expected"),
    ("uprobe_plain_filter", "check.filter", "check.filtre", "filtre"),
    ("module_memory", " * Absent: mem\n", "", "Absent: NAME")])
def test_a_typo_fails_the_build_although_the_feature_is_absent(tmp_path, check, old, new,
                                                               complaint):
    folder = Folder(tmp_path, [check])
    folder.edit(check, old, new)
    output = folder.make(status=2)
    assert f"{check}: broken" in output and complaint in output
    assert not (folder.checks.parent / "features.h").exists()


def test_a_stray_werror_fails_the_build_every_time(tmp_path):
    folder = Folder(tmp_path, ["module_memory"])
    for _ in range(2):
        output = folder.make("KCFLAGS=-Werror=padded -fmax-errors=3", kernel="6.12", status=2)
        assert "module_memory: broken" in output and "-Werror=padded" in output


def test_one_target_runs_a_check_again_and_shows_it(tmp_path):
    def feature_check(name):
        return subprocess.run(["make", "-C", TREE, "feature-check", f"FEATURE={name}",
                               f"KDIR={headers('6.1')}", f"MODULE_OUT={tmp_path}"],
                              text=True, capture_output=True)

    for _ in range(2):
        done = feature_check("hrtimer_setup")
        assert done.returncode == 0, done.stderr
        assert re.search(r"-fsyntax-only \S+hrtimer_setup.c\n(?s:.*)'hrtimer_setup' undeclared"
                         r"(?s:.*)\nhrtimer_setup: no\n", done.stdout)
    assert not list(tmp_path.rglob("*.o"))

    for name in "hrtimer", "":
        done = feature_check(name)
        assert done.returncode == 2 and "hrtimer_setup" in done.stderr
