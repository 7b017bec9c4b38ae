# SPDX-License-Identifier: GPL-2.0-or-later
"""SystemTap still gives the answers that test_wrappers.py holds tracectl to."""

import json
import os
from pathlib import Path

import pytest

import systemtap
import wrapped
from helpers import run

pytestmark = pytest.mark.differential
PROGRAM = systemtap.SHARE / "wrapped"


def check(name, answers):
    systemtap.record(name, wrapped.unparse(answers))
    assert answers == wrapped.parse(systemtap.answer(name))


def test_translator():
    answers = json.loads((systemtap.SHARE / "translator.json").read_text())
    check("wrappers-translator.txt", {case: wrapped.translator_answer(case, *answer, PROGRAM)
                                      for case, answer in answers.items()})


def test_module():
    done = run("staprun", "-c", PROGRAM, systemtap.SHARE / "wrappers.ko", *wrapped.GLOBALS)
    check("wrappers-module.txt", wrapped.parse(done.stdout, PROGRAM))


def test_timing_report():
    report = wrapped.timing_report(systemtap.staprun("timed", "-c", PROGRAM).stdout, PROGRAM)
    systemtap.record("wrappers-timing.txt", report)
    assert report == systemtap.answer("wrappers-timing.txt")


def test_our_stap_merge_reads_its_bulk_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    systemtap.staprun("bulk")
    files = sorted(Path().glob("stpd_cpu*"))
    assert len(files) == os.cpu_count()
    assert run("/usr/lib/tracectl/compat/stap-merge", *files).stdout == "one\ntwo\n"
