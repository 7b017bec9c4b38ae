# SPDX-License-Identifier: GPL-2.0-or-later
"""Building for other systems: embedded C's errors, target kernels and bundle files."""

import hashlib
import os
import re
import struct
from pathlib import Path

import pytest

from commands import STAP, TRACECTL, TREE, run

SAMPLES = TREE / "tests/fixtures/bundles"
ANSWER = "probe begin { println(%{ ANSWER %}) }"


def bare_root(name, *releases, config="CONFIG_X86_64=y"):
    """A root whose kernels have only a configuration."""
    Path(name, "boot").mkdir(parents=True)
    for release in releases:
        Path(name, "lib/modules", release).mkdir(parents=True)
        Path(name, f"boot/config-{release}").write_text(f"#\n{config}\n")
    return name


def build(*arguments, status=0):
    return run(TRACECTL, "build", "-o", "x.bundle", *arguments, status=status)


def kernels_of(path):
    return re.findall(r"^kernel (\S+ \S+)", run(TRACECTL, "check", path).stdout, re.MULTILINE)


def sealed(version, body):
    """A bundle file, as docs/bundles.md lays it out."""
    checked = struct.pack("<QII", 56 + len(body), version, 0) + body
    return b"\x89TCBNDL\n" + hashlib.sha256(checked).digest() + checked


def test_compiler_errors_point_into_the_script(kdir):
    script = ("function f(a) %{\n"
              "\tSTAP_RETVALUE = STAP_ARG_b;\n"
              "%}\n"
              'probe begin { println(f(1), %{ nope %}, @const("NOPE")) }\n')
    errors = run(STAP, "-g", "-p4", "-r", kdir, "-", stdin=script, status=1).stderr
    for name, line, column in (("STAP_ARG_b", 2, 18), ("nope", 4, 32), ("NOPE", 4, 49)):
        text = script.splitlines()[line - 1]
        assert text[column - 1:].startswith(name)
        shown = re.search(rf"^<input>:{line}:{column}: error: '{name}' .*\n(.*)\n(.*)", errors,
                          re.MULTILINE)
        assert shown and shown[1].endswith(text) and len(shown[2]) == len("    2 | ") + column
    assert "make" not in errors and "tc_function" not in errors


def test_a_function_that_is_not_exported_is_found_in_the_script(kdir):
    script = "%{ long no_such_export(void); %}\nprobe begin { println(%{ no_such_export() %}) }"
    errors = run(STAP, "-g", "-p4", "-r", kdir, "-e", script, status=1).stderr
    assert "<input>:2:26: error: the kernel does not export 'no_such_export'" in errors


def test_a_kept_folder_builds_again_and_the_cache_spares_the_compiler(kdir, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    options = ("-g", "--sysroot", kdir.parent, "-B", "KCFLAGS=-DANSWER=42", "-e", ANSWER)
    folder = Path(re.search('Keeping temporary directory "(.*)"', build("-k", *options).stderr)[1])
    [module] = folder.glob("*.ko")
    built = module.read_bytes()
    assert built in Path("x.bundle").read_bytes()
    for product in (*folder.glob("*.o"), module):
        product.unlink()
    run("make", "-C", folder)
    assert module.read_bytes() == built

    monkeypatch.setenv("TMPDIR", "/nonexistent")
    build(*options)
    assert built in Path("x.bundle").read_bytes()
    for option in ("--disable-cache", "--poison-cache"):
        assert "cannot make a build directory" in build(option, *options, status=1).stderr


def test_poison_cache_replaces_the_translators_indexes(kdir):
    listing = (STAP, "--sysroot", kdir.parent, "-r", kdir, "-l", 'kernel.trace("sched_switch")')
    run(*listing)
    [index] = Path(".cache/tracectl/objects").glob("*.btf")
    os.link(index, "first")
    run(*listing)
    assert index.samefile("first")
    run(*listing, "--poison-cache")
    assert not index.samefile("first")


def test_a_script_without_embedded_c_needs_no_headers():
    root = bare_root("root", "9.1")
    build("--sysroot", root, "-g", "-e", "function f() %{ /* pure */ x %} probe begin { f() }")
    refusal = build("--sysroot", root, "-g", "-e", ANSWER, status=1)
    assert "install the headers of kernel 9.1 in " in refusal.stderr


@pytest.mark.parametrize("kilobytes", [4, 16, 64])
def test_the_size_of_a_page_is_the_targets(kilobytes):
    root = bare_root("root", "9.1", config=f"CONFIG_ARM64=y\nCONFIG_ARM64_{kilobytes}K_PAGES=y")
    result = run(STAP, "-p2", "-v", "--sysroot", root, "-r", "9.1", "-e",
                 "probe end { println(mem_page_size()) }")
    assert re.search(rf"\b{kilobytes << 10}\b", result.stdout)


def test_conditionals_describe_the_target():
    root = bare_root("root", "9.1-x", config="CONFIG_ARM64=y\nCONFIG_HZ=123")
    script = '%( kernel_v == "9.1" && arch == "arm64" && CONFIG_HZ == 123 %? probe end {} %)'
    assert "probe end" in run(STAP, "-p1", "--sysroot", root, "-r", "9.1-x", "-e", script).stdout


def test_conditionals_read_the_config_that_the_build_uses():
    def hz(release):
        script = "probe timer.ms(%( CONFIG_HZ == 250 %? 250 %: 1 %)) {}"
        return run(STAP, "-p1", "--sysroot", "root", "-r", release, "-e", script).stdout

    bare_root("root", "9.1", config="CONFIG_X86_64=y\nCONFIG_HZ=100")
    for folder in (Path("tree"), Path("root/usr/src/linux-headers-9.2")):
        (folder / "include/generated").mkdir(parents=True)
        (folder / ".config").write_text("#\nCONFIG_X86_64=y\nCONFIG_HZ=250\n")
    Path("tree/include/generated/utsrelease.h").write_text('#define UTS_RELEASE "9.1"\n')
    assert "ms(1)" in hz("9.1")
    assert "ms(250)" in hz("./tree")
    assert "ms(250)" in hz("9.2")


def test_a_function_in_c_is_still_one_as_p1_prints_it():
    script = "function f (a) %{ STAP_RETURN(1); %}\n"
    assert run(STAP, "-g", "-p1", "-e", script).stdout == script


def test_a_run_for_another_kernel_stops_after_pass_4():
    done = run(STAP, "--sysroot", bare_root("root", "9.1"), "-r", "9.1", "-e", "probe begin {}")
    assert "stops after pass 4" in done.stderr
    assert "kernel 9.1 " in run(TRACECTL, "check", done.stdout.strip()).stdout


def test_one_bundle_holds_several_kernels():
    script = ("-e", "probe begin { println(1) }")
    build("--sysroot", bare_root("one", "9.1", "9.10", "9.2"), *script)
    assert kernels_of("x.bundle") == ["9.1 x86_64", "9.2 x86_64", "9.10 x86_64"]
    build("--sysroot", "one", "-r", "9.2", "-r", "9.1", *script)
    arm = bare_root("arm", "9.1", config="CONFIG_ARM64=y")
    for _ in range(2):
        build("--append", "--sysroot", arm, "-a", "aarch64", *script)
    assert kernels_of("x.bundle") == ["9.2 x86_64", "9.1 x86_64", "9.1 arm64"]


@pytest.mark.parametrize("arguments, cause", [
    (("-r", "8.0"), "has no kernel 8.0; it has 9.1"),
    (("-a", "arm64"), "kernel 9.1 is for x86_64, not for arm64"),
    (("-r", "./root"), "is no kernel build tree"),
    (("-x", "1"), "belong to attach"),
    (("--append",), "its script has the hash"),
    (("-E", 'probe kernel.function("vfs_read") {}'), "the build for 9.1 failed"),
])
def test_a_failed_build_names_the_cause_and_keeps_the_old_file(arguments, cause):
    build("--sysroot", bare_root("root", "9.1"), "-e", "probe end {}")
    before = Path("x.bundle").read_bytes()
    assert cause in build("--sysroot", "root", "-e", "probe begin {}", *arguments, status=1).stderr
    assert Path("x.bundle").read_bytes() == before


def test_the_sample_of_version_1_opens():
    data = (SAMPLES / "version-1.bundle").read_bytes()
    assert data == sealed(1, data[56:])
    listing = run(TRACECTL, "check", SAMPLES / "version-1.bundle").stdout
    assert hashlib.sha256((SAMPLES / "version-1.stp").read_bytes()).hexdigest() in listing
    assert "kernel sample x86_64 (any build)\n  sites 2\n" in listing


@pytest.mark.parametrize("damage, cause", [
    (lambda data: b"", "it is no bundle"),
    (lambda data: b"x" + data[1:], "it is no bundle"),
    (lambda data: data[:20], "it ends within its header"),
    (lambda data: data[:-1], "bytes instead of"),
    (lambda data: data + b"\n", "bytes instead of"),
    (lambda data: data[:48] + b"\2" + data[49:], "its checksum is"),
    (lambda data: data[:-9] + b"\xff" + data[-8:], "its checksum is"),
    (lambda data: sealed(2, data[56:]), "it is of version 2, and this tracectl reads up to"),
    (lambda data: sealed(1, data[56:-5]), "it is malformed near byte"),
    (lambda data: sealed(1, data[56:].replace(b"TSBC", b"XXXX")), "its image is damaged"),
])
def test_a_damaged_bundle_is_refused_with_the_cause(damage, cause):
    Path("x.bundle").write_bytes(damage((SAMPLES / "version-1.bundle").read_bytes()))
    assert cause in run(TRACECTL, "check", "x.bundle", status=1).stderr


def test_what_was_fixed_by_the_build_cannot_be_given_to_attach():
    refusal = run(STAP, "-DMAXACTION=5", SAMPLES / "version-1.bundle", status=1)
    assert "translated already, so -D cannot be given" in refusal.stderr
