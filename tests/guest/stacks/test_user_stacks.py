# SPDX-License-Identifier: GPL-2.0-or-later
"""User stacks against eu-stack, gdb and a single-stepper that follows calls."""

import itertools
import os
import re
import shlex
import shutil

import pytest

import readers
from helpers import (FIXTURES, LIBRARIES, UNMOVED, Trace, as_in_system_call, by_architecture, run,
                     tracectl)

OTHER_BUILD = by_architecture(x86_64="awkward-32", arm64="awkward-signed")
LOADER = by_architecture(x86_64="ld-linux-x86-64.so.2", arm64="ld-linux-aarch64.so.1")
EXPONENTIATE = """
import ctypes, time
crypto = ctypes.CDLL("./crypto.so")
crypto.BN_new.restype = crypto.BN_CTX_new.restype = ctypes.c_void_p
*numbers, context = map(ctypes.c_void_p, [*(crypto.BN_new() for _ in range(4)),
                                          crypto.BN_CTX_new()])
for number, bits in zip(numbers, (8, 383, 383, 384)):
    crypto.BN_rand(number, bits, 0, 1)
start = time.process_time()
while time.process_time() < start + 1:
    crypto.BN_mod_exp_mont_consttime(*numbers, context, None)
"""

_copies = itertools.count(1)


def never_seen(fixture):
    """A copy with a build-id of its own, so that its first stack has to wait for a table."""
    number = next(_copies)
    return readers.variant(number, f"{fixture}-{number}", fixture)


def gdb_addresses(*commands, target):
    options = [word for command in commands for word in ("-ex", command)]
    text = run("gdb", "--batch", "--nx", "-ex", "set backtrace past-main on",
               *options, "-ex", "frame apply all -q p/x $pc", *target).stdout
    return [int(pc, 16) for pc in re.findall(r"^\$\d+ = (0x\w+)", text, re.MULTILINE)]


def reference_of(reader, program, mode):
    """eu-stack is faster than gdb, but stops at the realigned frame of a 32-bit main, at a signed
    return address, and at arm64's signal frames."""
    if (program.name.startswith(f"{OTHER_BUILD}-")
            or by_architecture(x86_64=False, arm64=mode == "signal")):
        return as_in_system_call(gdb_addresses(target=["--pid", reader.pid]))
    return reader.reference()


def trace_reads(program, *arguments, options=()):
    """For a first and a second run: the reference's addresses, and what tracectl printed."""
    trace = Trace(readers.PRINT_STACK, *options)
    references = {}
    for _ in range(2):
        reader = readers.Blocked(program, *arguments)
        references[reader.pid] = reference_of(reader, program, arguments[0])
        reader.release()
        trace.wait_for_output(f"^read {reader.pid}$")
    # The debugger interrupts each read, so it hits twice.
    output = trace.stop()
    return [(reference, re.search(f"^read {pid}\n((?: .*\n)*)", output, re.MULTILINE)[1])
            for pid, reference in references.items()]


def printed_stacks(program, *arguments):
    """What tracectl printed for a first and a second run."""
    trace = Trace(readers.PRINT_STACK)
    for runs in (1, 2):
        run(program, *arguments)
        trace.wait_for_output(r"(^read \d+$[\s\S]*){%d}" % runs)
    return re.split(r"^read \d+\n", trace.stop(), flags=re.MULTILINE)[1:]


def end_reason(text):
    """None if the stack is complete."""
    others = [line for line in text.splitlines() if not line.startswith(" 0x")]
    return others[0] if others else None


def functions(text):
    return readers.own_names(readers.frames(text))


@pytest.mark.any_debuginfo
def test_whole_stack_of_a_stripped_ls():
    script = ('probe kernel.function("vfs_write") '
              '{ if (pid() == target()) { print_backtrace(); print_ubacktrace() } }')
    # gdb turns address randomisation off, so the addresses of both runs are the same.
    output = run(*UNMOVED, "tracectl", "attach", "-e", script,
                 "-c", "ls /").stdout
    expected = gdb_addresses("catch syscall write", "run", target=["--args", "ls", "/"])

    stack = [frame for frame in readers.frames(output) if frame[2] != "kernel"]
    assert readers.addresses(stack) == expected
    assert "__libc_start_main" in [name for _, name, _ in stack]
    assert stack[-1][2] == "/usr/bin/ls"


@pytest.mark.parametrize("fixture, mode", [("awkward", "signal"), ("awkward", "deep"),
                                           ("awkward", "huge"),
                                           (OTHER_BUILD, "signal"), (OTHER_BUILD, "deep")])
def test_first_stack_is_whole(fixture, mode):
    for reference, text in trace_reads(never_seen(fixture), mode, 10):
        assert readers.addresses(readers.frames(text)) == reference
        assert end_reason(text) is None


def test_stack_of_a_thread():
    for text in printed_stacks(never_seen("awkward"), "thread", 3):
        assert functions(text) == ["wait_for_input"] + ["descend"] * 3 + ["deep", "thread_main"]
        assert end_reason(text) is None


def test_500_frames_of_a_page_each():
    program = never_seen("awkward")
    first, second = trace_reads(program, "deep", 500, options=["-DMAXBACKTRACE=1024"])
    assert readers.addresses(readers.frames(second[1])) == second[0]
    assert len(second[0]) > 500 and end_reason(second[1]) is None

    # The table may or may not have been in time for the first.
    found = readers.addresses(readers.frames(first[1]))
    assert len(found) > 16 and found == first[0][:len(found)]
    assert found == first[0] or "copy-limit" in end_reason(first[1])

    for reference, text in trace_reads(program, "deep", 500):
        assert readers.addresses(readers.frames(text)) == reference[:128]
        assert "depth-limit" in end_reason(text)


def stacks_at_every_instruction(fixture):
    """Each has been compared with what the stepper saw, and comes with the frames beyond that."""
    trace = Trace('probe kernel.function("ptrace_stop") !, kernel.function("ptrace_stop.part.0") '
                  '{ if (execname() == "stepped") '
                  '{ printf("read %d\\n", pid()); print_ubacktrace() } }')
    program = never_seen(fixture)
    steps = [[int(word, 16) for word in line.split()] for line in run(program).stdout.splitlines()]
    output = trace.stop()
    stacks = [stack for _, stack in readers.stacks(output)]

    assert len(stacks) == len(steps) > 200
    cut = re.findall(r"(?:^ 0x.*\n)*^(?!read| 0x).+", output, re.MULTILINE)
    assert not cut, "\n".join(list(dict.fromkeys(cut))[:8])
    for step, stack in zip(steps, stacks):
        assert readers.addresses(stack[:len(step)]) == step
    return stacks, {tuple(stack[len(step):]) for step, stack in zip(steps, stacks)}


@pytest.mark.only_on("x86_64")
def test_every_instruction_of_a_stripped_library_without_cfi_has_a_whole_stack():
    stacks, [rest] = stacks_at_every_instruction("stepper-musl")
    assert [name for _, name, path in rest if "ld-musl" not in path] == ["run_child", "main",
                                                                         "_start"]
    assert {"getppid", "raise", "vfork"} <= {stack[0][1] for stack in stacks}


@pytest.mark.only_on("x86_64")
@pytest.mark.parametrize("mode, own, outermost", [
    ("deep", ["descend", "deep", "main"], "_start"),
    ("signal", ["on_signal", "on_signal_stack", "main"], "_start"),
    ("thread", ["descend", "deep", "thread_main"], "__clone")])
def test_first_stack_of_a_static_program_whose_library_has_no_cfi(mode, own, outermost):
    for text in printed_stacks(never_seen("awkward-musl"), mode):
        names = functions(text)
        assert [name for name in names if name in own] == own and names[-1] == outermost, text
        assert names[names.index("read") + 1] == "wait_for_input"
        assert end_reason(text) is None


@pytest.mark.only_on("x86_64")
def test_samples_in_assembly_whose_frame_address_is_an_indexed_load():
    """The copy of the library has no table yet."""
    shutil.copy(LIBRARIES / "libcrypto.so.3", "crypto.so")
    os.chown("crypto.so", 1000, 1000)
    output = tracectl("attach", "-e", """global stacks
        probe timer.profile { if (pid() == target()) stacks[ubacktrace()] <<< 1 }
        probe end { foreach (stack in stacks) { println("read 0"); print_usyms(stack) } }""",
                      "--explain-unwind", "-c", f"python3 -Sc {shlex.quote(EXPONENTIATE)}").stdout
    indexed = [text for text in output.split("read 0\n") if re.match(r".*cfa=\[rsp\+\w+\*8", text)]
    assert len(indexed) > 5 and not re.search("unsupported-rule|lost-register", output)
    # The function's CFI is wrong for the few instructions in which it negates the index.
    whole = [text for text in indexed if "BN_mod_exp_mont_consttime" in text and "_start" in text]
    assert len(whole) > 0.9 * len(indexed)


@pytest.mark.smoke
@pytest.mark.any_debuginfo
def test_every_instruction_has_a_whole_stack():
    stacks, [rest] = stacks_at_every_instruction("stepper")
    assert len(stacks) > 1000 and readers.own_names(rest) == ["run_child", "main", "_start"]
    visited = {name or path for stack in stacks for _, name, path in stack[:1]}
    assert {"realigned", "inner_handler", "leave"} <= visited
    assert {path for stack in stacks for _, _, path in stack[:1]} >= {
        "vdso", str(LIBRARIES / LOADER)}


@pytest.mark.parametrize("fixture", by_architecture(x86_64=["awkward"],
                                                    arm64=["awkward", OTHER_BUILD]))
def test_return_probes_leave_user_stacks_as_they_were(fixture):
    program = never_seen(fixture)
    reader = readers.Blocked(program, "deep", 5)
    expected = readers.page_offsets(reference_of(reader, program, "deep"))
    reader.release()

    trace = Trace(f'probe process("{program}").function("descend").return '
                  '{ printf("%d=%d\\n", $levels, $return) } '
                  f'probe process("{program}").{{function("deep"),function("wait_for_input")}}'
                  '.return { } '
                  + readers.PRINT_STACK)
    run(program, "deep", 5)
    output = trace.stop()
    [(_, stack)] = readers.stacks(output)
    assert readers.page_offsets(readers.addresses(stack)) == expected
    assert re.findall(r"^\d+=\d+$", output, re.MULTILINE) == [f"{n}={n}" for n in range(1, 6)]


def test_frame_pointer_leads_through_generated_code():
    for text in printed_stacks(never_seen("awkward"), "jit"):
        assert functions(text) == ["wait_for_input", "call_generated", "generated_with_frame",
                                   "main", "_start"]
        lines = text.splitlines()
        assert ["frame pointer" in line for line in lines].index(True) == 3
        assert end_reason(text) is None


@pytest.mark.parametrize("mode, expected, reason", [
    ("jit-no-frame", ["wait_for_input"], "no-cfi"),
    ("smashed", ["wait_for_input", "smashed"], "bad-return")])
def test_no_frame_is_invented(mode, expected, reason):
    for text in printed_stacks(never_seen("awkward"), mode):
        assert functions(text) == expected
        assert reason in end_reason(text)


def test_stack_page_in_swap():
    run("sh", "-c", "dd if=/dev/zero of=/swap bs=1M count=4 && chmod 600 /swap && mkswap /swap"
        " && swapon /swap")
    try:
        texts = printed_stacks(never_seen("awkward"), "swapped")
    finally:
        run("sh", "-c", "swapoff /swap && rm /swap")
    for text in texts:
        assert functions(text) == ["wait_for_input", "swapped"]
        assert "unreadable" in end_reason(text)


@pytest.mark.only_on("arm64")
def test_a_probe_within_a_context_switch_never_reads_the_next_tasks_memory():
    """Two forks take turns on one CPU, with their own letters at the same address."""
    trace = Trace("""global address, letter, wrong, unreadable
        probe syscall.write {
            if (fd != 77) next
            address[tid()] = buf_uaddr; letter[tid()] = user_char(buf_uaddr)
        }
        probe kernel.function("fpsimd_thread_switch").call {
            if (!(tid() in address)) next
            try { wrong += user_char_error(address[tid()]) != letter[tid()] } catch { unreadable++ }
        }
        probe syscall.exit_group { delete address[tid()] }
        probe end { println(wrong, " ", unreadable) }""")
    run("taskset", "--cpu-list", 0, "python3", "-Sc", """if True:
        import os
        text, pipes = bytearray(1), [os.pipe(), os.pipe()]
        os.dup2(os.open("/dev/null", os.O_WRONLY), 77)
        is_parent = bool(os.fork())
        text[0] = 1 + is_parent
        os.write(77, text)
        for _ in range(200):
            os.write(pipes[is_parent][1], b"x")
            os.read(pipes[not is_parent][0], 1)
        os._exit(0)""")
    wrong, unreadable = map(int, trace.stop().split())
    assert wrong == 0 and unreadable >= 100


def test_stacks_of_the_dynamic_loader_and_of_clone_are_whole():
    script = ('probe kernel.function("do_mmap"), kernel.function("kernel_clone") '
              '{ if (execname() != "awkward") next\n'
              'printf("read %d\\n", pid()); print_ubacktrace() }')
    output = tracectl("attach", "-e", script, "-c", f"{FIXTURES}/awkward thread").stdout
    stacks = [stack for _, stack in readers.stacks(output) if stack]
    assert any(all("ld-linux" in path for _, _, path in stack) for stack in stacks)
    assert readers.own_names(stacks[-1]) == ["in_thread", "main", "_start"]
    assert {reason for reason in re.findall(r"^(?!read| 0x).+", output, re.MULTILINE)
            if "no-user-stack" not in reason} == set()
