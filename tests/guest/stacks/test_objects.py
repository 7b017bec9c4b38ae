# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks and names from every kind of ELF file. Each fixture stops in pause(2) for eu-stack."""

import re
import shutil
import subprocess
import urllib.request
from collections import namedtuple
from pathlib import Path

import pytest

import readers
from helpers import (FIXTURES, LIBRARIES, UNPRIVILEGED_USER, Trace, as_in_system_call,
                     by_architecture, daemon_using_debuginfod, journal, run, tracectl, wait_for)

OBJECTS = FIXTURES / "objects"
LIBC = LIBRARIES / "libc.so.6"
CHAIN = ["chain_hidden", "chain_enter", "chain_outer", "main"]
PRELINKED_BASE = 0x30000000
# arm64 has no pause(2): its C library polls no descriptors instead.
IS_PAUSE = by_architecture(x86_64="$id == 34", arm64="$id == 73 && !$regs->regs[0]")

Frame = namedtuple("Frame", "pc name object source inlined")
FRAME = re.compile(r" (0x[0-9a-f]+)(?: : (.*?)(?:\+0x[0-9a-f]+/0x[0-9a-f]+)?)?"
                   r"(?: at (\S+))? \[([^]]*)\]( \(inlined\))?")


class Paused:
    """Programs that run until they pause, and are killed when the scenario ends."""

    def __init__(self):
        self._processes = []

    def start(self, *command, **options):
        self._processes.append(subprocess.Popen([str(word) for word in command], **options))
        return self._processes[-1].pid

    def kill(self):
        for process in self._processes:
            process.kill()
            process.wait()


@pytest.fixture
def paused():
    programs = Paused()
    yield programs
    programs.kill()


def trace_pauses(printer="print_ubacktrace", probes=""):
    """Print each process's stack at its first pause(2)."""
    return Trace(f"""
        global seen
        probe kernel.trace("sys_enter") {{
            if ({IS_PAUSE} && !seen[pid()]++) {{
                printf("<%d>\\n", pid()); {printer}(); println("<end>")
            }}
        }}
        {probes}""")


def stack_of(trace, pid):
    """Fails on any line that is not a frame, such as the reason for an early end."""
    lines = trace.wait_for_output(rf"^<{pid}>\n((?:.*\n)*?)<end>")[1].splitlines()
    matches = [FRAME.fullmatch(line) for line in lines]
    assert lines and all(matches), "\n".join(lines)
    return [Frame(int(m[1], 16), m[2], m[4], m[3], bool(m[5])) for m in matches]


def eu_stack(pid):
    """As the stack was within the call."""
    addresses, names = zip(*readers.eu_stack(pid))
    return list(zip(as_in_system_call(addresses), names))


def assert_like_eu_stack(frames, pid, chain):
    """libc's functions have several names, so only the fixture's own are compared."""
    reference = eu_stack(pid)
    assert [frame.pc for frame in frames] == [pc for pc, _ in reference]
    assert [frame.name for frame in frames[1:len(chain) + 1]] == chain
    assert [name for _, name in reference[1:len(chain) + 1]] == chain


def check_chains(paused, programs):
    trace = trace_pauses()
    pids = [paused.start(program) for program in programs]
    stacks = [stack_of(trace, pid) for pid in pids]
    trace.stop()
    assert trace.stderr == ""
    for program, pid, frames in zip(programs, pids, stacks):
        print(program)
        assert_like_eu_stack(frames, pid, CHAIN)
        assert (frames[-1].name, frames[-1].object) == ("_start", str(program))


def test_cfi_is_found_wherever_it_is(paused):
    check_chains(paused, [OBJECTS / name for name in (
        "eh_frame", "debug_frame", "both_frames", "cfi_in_debug_file", "compressed",
        "compressed_gnu")])


def test_every_compiler_linker_and_kind_of_program(paused):
    programs = sorted((OBJECTS / "linked").iterdir())
    assert len(programs) == 30
    check_chains(paused, programs)


def test_100000_unsorted_fdes_without_a_header(paused):
    trace = trace_pauses()
    pid = paused.start(OBJECTS / "unsorted")
    frames = stack_of(trace, pid)
    assert_like_eu_stack(frames, pid, [f"link{n}0000" for n in range(9, 0, -1)] + CHAIN[1:])


@pytest.mark.parametrize("name", ["based.so", "prelinked.so"])
def test_a_library_with_a_base_of_its_own(paused, name):
    """prelinked.so's debug file, which has its CFI and static names, was made before it moved."""
    library = OBJECTS / name
    trace = trace_pauses(probes=f"""probe process("{library}").function("chain_hidden") {{
        printf("hit %d %s %d\\n", pid(), usymname(uaddr()), $argument) }}""")
    there = paused.start(OBJECTS / "chain_loader", library)
    elsewhere = paused.start(OBJECTS / "chain_loader", library, hex(PRELINKED_BASE))

    for pid in there, elsewhere:
        frames = stack_of(trace, pid)
        assert f"hit {pid} chain_hidden 42\n" in trace.stdout
        assert (frames[1].pc >> 20 == PRELINKED_BASE >> 20) == (pid == there)
        assert [frame.name for frame in frames[1:4]] == ["chain_hidden", "chain_enter", "main"]
        assert frames[-1].name == "_start"
        if name == "based.so":
            assert_like_eu_stack(frames, pid, CHAIN[:2])


def test_a_debug_file_of_another_build(paused):
    program, wrong = OBJECTS / "mismatched", OBJECTS / "mismatched.dbg"
    trace = trace_pauses(probes=f"""probe process("{program}").function("main"),
        process("{program}").function("chain_enter") {{ println("hit ", ppfunc()) }}""")
    pids = [paused.start(program) for _ in range(3)]
    for pid in pids:
        assert_like_eu_stack(stack_of(trace, pid), pid, [None, "chain_enter", None, "main"])
    output = trace.stop()

    assert output.count("hit main\n") == output.count("hit chain_enter\n") == 3
    assert "from_other_build" not in output
    (warning,) = [line for line in trace.stderr.splitlines() if str(wrong) in line]
    for part in f"{program} ", readers.build_id(program), readers.build_id(wrong), "replace it":
        assert part in warning


def test_versioned_symbols_and_ifuncs_are_listed_and_probed():
    process = f'process("{OBJECTS / "libversions.so"}")'
    listing = "".join(tracectl("probes", f'{process}.function("{name}")').stdout
                      for name in ("answer", "chosen"))
    for name in "answer@V1", "answer", "chosen":
        assert f'function("{name}")' in listing

    output = tracectl("attach", "-c", OBJECTS / "versions", "-e", f"""
        global old, new, either, chosen
        probe {process}.function("answer@V1") {{ old++ }}
        probe {process}.function("answer@@V2") {{ new++ }}
        probe {process}.function("answer") {{ either++ }}
        probe {process}.function("chosen") {{ chosen++ }}
        probe end {{ printd(" ", old, new, either, chosen) }}""").stdout
    assert output == "1 2 3 3"


def test_a_user_s_file_with_libc_s_build_id_changes_nobody_else_s_stacks(paused):
    """It has libc's size too, so only its owner tells them apart."""
    forged = Path(run("mktemp", "-d", user=UNPRIVILEGED_USER).stdout.strip()) / "program"
    original = OBJECTS / "symtab"
    contents = original.read_bytes().replace(bytes.fromhex(readers.build_id(original)),
                                             bytes.fromhex(readers.build_id(LIBC)))
    forged.write_bytes(contents.ljust(LIBC.stat().st_size, b"\0"))
    forged.chmod(0o755)
    shutil.chown(forged, UNPRIVILEGED_USER)
    assert readers.build_id(forged) == readers.build_id(LIBC)

    trace = trace_pauses()
    impostor = paused.start(forged, user=UNPRIVILEGED_USER)
    assert_like_eu_stack(stack_of(trace, impostor), impostor, CHAIN)
    other = paused.start(original)
    frames = stack_of(trace, other)
    assert_like_eu_stack(frames, other, CHAIN)
    assert (frames[0].name, frames[0].object) == ("pause", str(LIBC))


def test_static_functions_are_named_from_every_source(paused):
    program = Path(shutil.copy(OBJECTS / "stripped", "by_build_id")).resolve()
    identity = readers.build_id(program)
    installed = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    installed.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(OBJECTS / "spare/stripped.dbg", installed)
    try:
        check_chains(paused, [program, *(OBJECTS / name for name in (
            "symtab", "debuglink", "no_build_id", "minidebuginfo", "dwz"))])
    finally:
        installed.unlink()


def serves(port, identity):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/buildid/{identity}/debuginfo"):
            return True
    except OSError:
        return False


@pytest.mark.full
def test_names_and_lines_come_from_debian_s_debuginfod(paused):
    """The debug file needs dwz's common file, which is on the server too."""
    port = 8002
    Path("served").mkdir()
    for name in "dwz.dbg", "dwz.common":
        shutil.copy(OBJECTS / name, "served")
    program = Path(shutil.copy(OBJECTS / "dwz", "program")).resolve()
    identity = readers.build_id(program)
    paused.start("debuginfod", "--port", port, "--database=:memory:", "--scan-file-dir", "served")
    wait_for(lambda: serves(port, identity) and serves(port, readers.build_id("served/dwz.common")),
             "the server's scan")

    with daemon_using_debuginfod(port):
        trace = trace_pauses("print_ubacktrace_fileline")
        stack_of(trace, paused.start(program))
        wait_for(lambda: journal(f"MESSAGE=Fetched the debug file of build {identity}."), "a fetch")
        wait_for(lambda: stack_of(trace, paused.start(program))[1].name, "its tables")
        frames = stack_of(trace, paused.start(program))
        trace.stop()
    assert [frame.name for frame in frames[1:7]] == ["inlined_inner", "inlined_outer", *CHAIN]


def test_an_address_outside_every_symbol_is_an_object_and_an_offset(paused):
    program = OBJECTS / "dynsym"
    trace = trace_pauses()
    pid = paused.start(program)
    frames = stack_of(trace, pid)
    assert_like_eu_stack(frames, pid, [None, "chain_enter", None, "main"])
    base = int(Path(f"/proc/{pid}/maps").read_text().partition("-")[0], 16)
    assert frames[1].object == f"{program}+{frames[1].pc - base:#x}"


def eu_stack_sources(pid):
    """The file and line of each frame that has them, inlined ones too."""
    text = run("eu-stack", "--inlines", "--source", "-p", pid).stdout
    return re.findall(r"^ +\S*/([^/:]+:\d+)", text, re.MULTILINE)


def test_inlined_frames_have_eu_stack_s_files_and_lines(paused):
    trace = trace_pauses("print_ubacktrace_fileline")
    pids = [paused.start(OBJECTS / name) for name in ("dwz", "cxx")]
    c, cxx = ([frame for frame in stack_of(trace, pid) if frame.source] for pid in pids)
    trace.stop()

    assert [frame.name for frame in c] == ["inlined_inner", "inlined_outer", *CHAIN]
    assert [frame.inlined for frame in c] == [True, True, False, False, False, False]
    assert [frame.name for frame in cxx] == [
        "shop::Queue<long>::poll(long)", "shop::Queue<long>::wait(long)",
        "shop::serve(int, char const*)", "main"]
    for pid, frames in zip(pids, (c, cxx)):
        assert [Path(frame.source).name for frame in frames] == eu_stack_sources(pid)


@pytest.mark.parametrize("name, point, chain", [
    ("cxx", "shop::serve", ["shop::Queue<long>::wait(long)", "shop::serve(int, char const*)"]),
    ("rust", "chain::shop::serve", ["chain::shop::serve", "chain::main"]),
    ("go", "main.serve", ["main.(*queue).wait", "main.serve", "main.main", "runtime.main"]),
], ids=["c++", "rust", "go"])
def test_names_of_other_languages_are_readable_and_can_be_probed(paused, name, point, chain):
    program = OBJECTS / name
    trace = trace_pauses(probes=f'probe process("{program}").function("{point}") '
                                '{ println("hit") }')
    pid = paused.start(program)
    frames = stack_of(trace, pid)
    assert trace.stop().count("hit\n") == 1
    assert [frame.name for frame in frames if frame.name in chain] == chain
    reference = eu_stack(pid)
    if name == "go":
        # eu-stack does not know that a goroutine's stack ends here.
        reference = reference[:[name for _, name in reference].index("runtime.goexit.abi0") + 1]
    assert [frame.pc for frame in frames] == [pc for pc, _ in reference]


@pytest.mark.parametrize("build", ["plain", "nodwarf"])
def test_a_go_function_is_hit_once_per_call_while_its_stack_grows(build):
    """Three functions count $left down from 200, each on a new stack; the fourth is called once."""
    program = FIXTURES / f"growth-{build}"
    names = ["main.small", "main.large", "main.huge", "main.unchecked"]
    points = ", ".join(f'process("{program}").function("{name}")' for name in names)
    value = "$left * $tag" if build == "plain" else "0"
    script = f"""global calls
        probe {points} {{ calls[ppfunc()] <<< {value} }}
        probe end {{
            foreach (name in calls) println(name, " ", @count(calls[name]), " ", @sum(calls[name]))
        }}"""
    lines = tracectl("attach", "-c", str(program), "-e", script).stdout.splitlines()
    tag = -7 if build == "plain" else 0
    assert sorted(lines) == sorted([f"{name} 200 {tag * sum(range(201))}" for name in names[:3]] +
                                   [f"main.unchecked 1 {tag * 200}"])


def test_a_go_function_is_hit_once_per_call_while_it_is_preempted():
    tally = 'process.function("main.tally")'
    script = f"""global calls, returns
        probe {tally} {{ calls++ }}
        probe {tally}.return {{ returns++ }}
        probe end {{ println(calls, " ", returns) }}"""
    done = tracectl("attach", "-c", FIXTURES / "growth-plain", "-e", script)
    assert (done.stdout, done.stderr) == ("20000 20000\n", "")


def test_the_stack_at_a_go_function_s_entry_is_whole():
    program = FIXTURES / "growth-plain"
    trace = Trace(f"""probe process("{program}").function("main.large") {{
        if ($left == 198) {{ printf("<%d>\\n", pid()); print_ubacktrace(); println("<end>") }}
    }}""")
    with subprocess.Popen([program]) as process:
        names = [frame.name for frame in stack_of(trace, process.pid)]
    trace.stop()
    assert names[:4] == ["main.large"] * 3 + ["main.main.func1"]
    assert names[-1] == "runtime.goexit.abi0"


def test_a_module_whose_only_cfi_is_an_unsorted_eh_frame():
    """The reference is the kernel's own unwinder."""
    script = """probe kernel.function("msleep") {
        if (pid() == target()) { print_backtrace(); println("<end>") } }"""
    command = "sh -c 'echo 1 >/sys/module/eh_frame_only/parameters/run'"
    run("modprobe", "eh_frame_only")
    try:
        table, native = (tracectl("attach", f"--kernel-unwinder={unwinder}", "--explain-unwind",
                                  "-c", command, "-e", script).stdout.splitlines()
                         for unwinder in ("dwarf", "native"))
    finally:
        run("rmmod", "eh_frame_only")

    assert [line.split()[0] for line in table] == [line.split()[0] for line in native]
    for index, name in enumerate(["unsorted_inner", "unsorted_middle", "unsorted_outer"], 1):
        assert f" : {name}+" in table[index] and "from .eh_frame" in table[index]
        assert "found by table" in table[index + 1]
