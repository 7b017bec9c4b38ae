# SPDX-License-Identifier: GPL-2.0-or-later
"""What is listed, and what is refused before a kernel is needed."""

import re
import subprocess

import pytest

from commands import STAP, TRACECTL, TREE, run

TARGETS = TREE / "build/fixtures/targets-O2"
SOURCE = (TREE / "tests/fixtures/probes/targets.c").read_text().splitlines()
IN_TARGETS = f'process("{TARGETS}")'


def error_of(script, *options):
    return run(STAP, "-p4", *options, "-e", script, status=1).stderr


def line_of(text):
    return next(number for number, line in enumerate(SOURCE, 1) if text in line)


@pytest.mark.parametrize("point, message", [
    ('procfs("../escape").read', "no part of it is empty"),
    ('procfs("/absolute").write', "is relative"),
    ('procfs("a//b").read', "no part of it is empty"),
    (f'procfs("{"x" * 256}").read', "at most 255 bytes"),
    ("procfs.read.maxsize(0)", "from 1 to 16777216"),
    ("procfs.read.maxsize(16777217)", "from 1 to 16777216"),
    ("procfs.umask(01000).read", "from 0 to 0777"),
    ("perf.sw.page_faults.sample(0)", "positive"),
    ("perf.sw.page_faults.process", "needs a path"),
    ("perf.type(2).config(1)", "use kernel.trace()"),
    ("perf.type(-1).config(1)", "no such type"),
    ("kernel.data(0xffffffff81000000).length(9).rw", "from 1 to 8 bytes"),
    ('netfilter.pf("NFPROTO_IPV4").hook("NF_INET_LOCAL_INN")', 'hook("NF_INET_LOCAL_IN")'),
    ('netfilter.pf("NFPROTO_ARP").hook("NF_INET_LOCAL_IN")', "such as NF_ARP_IN"),
    ('netfilter.pf("2").hook("1").priority("4294967296")', "priority() takes"),
    ("kernel.statement(0xffffffff81000000).absolute", "needs guru mode"),
    (f'{IN_TARGETS}.function("outer").callees(9)', "from 1 to 8"),
    (f'{IN_TARGETS}.function("outer").callee("jumper")', "no direct callee"),
    (f'{IN_TARGETS.replace("O2", "O0")}.function("middle").callees', "only optimised code"),
])
def test_bad_point(point, message):
    assert message in error_of(f"probe {point} {{ println(1) }}")


@pytest.mark.parametrize("point, statement, message", [
    ('function("look")', "$record->name = 1", "'char[]' cannot be assigned"),
    ('function("difference")', "$pair = 1", "'struct pair' cannot be assigned"),
    ('function("product").return', "$medium = 1", "a copy from the call"),
    ('statement("descend@*+4")', "$spent = 1", "no storage of its own"),
    ('function("product")', '$medium = "text"', "type mismatch"),
    ('function("product")', "$missing++", "there is no $missing"),
    ('function("product")', 'println(@perf("none"))', 'no perf probe has .counter("none")'),
])
def test_bad_statement(point, statement, message):
    assert message in error_of(f"probe {IN_TARGETS}.{point} {{ {statement} }}", "-g")


@pytest.mark.parametrize("statement", [
    "$medium = 1", "$global++", "set_user_int(1, 2)", "raise(9)", "set_int_arg(1, 2)",
    'printk(1, "")', 'panic("")', "mdelay(1)"])
def test_changes_need_guru_mode(statement):
    script = f'probe {IN_TARGETS}.function("product") {{ {statement} }}'
    assert "needs guru mode (-g)" in error_of(script)
    run(STAP, "-p4", "-g", "-e", script)


def test_value_that_cannot_be_had_says_where_it_can():
    error = error_of(f'probe {IN_TARGETS}.statement("descend@*+2") {{ println($result) }}')
    assert "cannot read $result: it is optimised out here" in error
    line = int(re.search(r"can read it at lines? (\d+)", error)[1])
    assert line == line_of("LINE AFTER THE CALL")
    run(STAP, "-p4", "-e",
        f'probe {IN_TARGETS}.statement("descend@*:{line}") {{ println($result) }}')


def test_parameter_that_only_the_callers_know():
    debug_info = subprocess.getoutput(f"readelf --debug-dump=info,loc {TARGETS}")
    assert "DW_OP_GNU_parameter_ref" in debug_info
    error = error_of(f'probe {IN_TARGETS}.function("narrowed") {{ println($unused) }}')
    assert "cannot read $unused: it is not passed, and not every caller says" in error
    assert "no other line of the function has it" in error


def test_listing_gives_variables_and_types():
    def listed(pattern):
        text = run(TRACECTL, "probes", "-L", pattern).stdout
        return re.sub(r'@[^"]*', "", text.replace(f"{IN_TARGETS}.", "")).splitlines()

    assert listed(f'{IN_TARGETS}.function("outer").callees') == [
        'function("outer").callee("folded") $operand:long int',
        'function("outer").callee("leaf") $value:long int',
        'function("outer").callee("middle") $value:long int']
    assert listed('procfs("a").*') == [
        'procfs("a").read $value:string', 'procfs("a").write $value:string']
    assert [line.split()[:2] for line in listed("input.*")] == [
        ["input.char", "char:string"], ["input.line", "line:string"]]
    assert "perf.sw.page_faults" in listed("perf.sw.*")
