# SPDX-License-Identifier: GPL-2.0-or-later
"""Each kind of probe point fires, and its variables hold the values that the workload passed."""

import ctypes
import os
import threading

import pytest
from helpers import FIXTURES, Trace, by_architecture, run, tracectl

SYS_FUTEX, SYS_PWRITE, SYS_EXIT_GROUP = by_architecture(x86_64=(202, 18, 231), arm64=(98, 68, 94))
FOURTH_ARGUMENT = by_architecture(x86_64="r10", arm64="regs[3]")
FUTEX_WAKE_BITSET = 10


def traced(script, command):
    return tracectl("attach", "-e", script, "-c", command).stdout.splitlines()


def write_known_bytes():
    descriptor = os.open("known", os.O_WRONLY | os.O_CREAT)
    os.pwrite(descriptor, b"thirteen byte", 77)
    os.close(descriptor)


@pytest.mark.smoke
@pytest.mark.any_debuginfo
def test_kernel_functions_and_tracepoints():
    trace = Trace(r"""
        probe kernel.function("vfs_write") {
            if (pid() == target() && $count == 13)
                println("entry ", user_string_n($buf, $count), " ", $pos[0], " ",
                        $file->f_path->dentry->d_name->name$, " ", ulong_arg(3))
        }
        probe kernel.function("vfs_write").return.maxactive(40) {
            if (pid() == target() && $count == 13) println("return ", $return, " ", $pos[0])
        }
        probe kernel.function("do_futex") {
            if (pid() == target() && $val3 == 0x5a5a) println("stack ", $op, " ", $val)
        }
        probe kprobe.function("do_futex") {
            if (pid() == target() && uint_arg(7) == 0x5a5a) println("position ", int_arg(2))
        }
        probe kernel.trace("raw_syscalls:sys_enter") {
            if (pid() == target() && $id == PWRITE) println("tracepoint ", $regs->FOURTH)
        }""".replace("FOURTH", FOURTH_ARGUMENT).replace("PWRITE", str(SYS_PWRITE)),
                  "-x", os.getpid())
    write_known_bytes()
    ctypes.CDLL(None).syscall(SYS_FUTEX, ctypes.byref(ctypes.c_int()), FUTEX_WAKE_BITSET, 3, 0, 0,
                              0x5a5a)
    assert sorted(trace.stop().splitlines()) == [
        'entry thirteen byte 77 "known" 13', "position 10", "return 13 77", "stack 10 3",
        "tracepoint 77"]


def test_inlined_kernel_function_and_globals():
    trace = Trace(r"""
        probe kernel.function("new_sync_write@fs/read_write.c").inline {
            if (pid() == target() && $len == 13)
                println(ppfunc(), " ", $ppos[0], " ", kernel_string(@var("init_task")->comm), " ",
                        @var("runqueues")->curr->pid == tid())
        }""", "-x", os.getpid())
    write_known_bytes()
    assert trace.stop() == "new_sync_write 77 swapper/0 1\n"


@pytest.mark.any_debuginfo
def test_module_that_is_loaded_later():
    run("modprobe", "-r", "dummy", status=None)
    trace = Trace('probe module("dummy").function("dummy_dev_init") '
                  '{ println(probemod(), " ", $dev->name$) }')
    run("modprobe", "dummy", "numdummies=1")
    output = trace.stop()
    run("modprobe", "-r", "dummy")
    assert output == 'dummy "dummy0"\n'


@pytest.mark.parametrize("build", ["O0", pytest.param("O2", marks=pytest.mark.smoke), "moved"])
def test_user_functions_and_markers(build):
    program = f"{FIXTURES}/variables-{build}"
    output = traced(r"""
        probe process.function("integers") { println($tiny, " ", $positive, " ", $eighth) }
        probe process.function("integers").return { println($return, " ", $seventh) }
        probe process.function("by_value") { println($pair$, " ", $large->words[2]) }
        probe process.function("walk") { println($node->name$, " ", $node->delta, " ", $table[1]) }
        probe process.function("loop_at_top") { println($$parms) }
        probe process.mark("many-kinds") { println($$name, " ", $arg1, " ", $arg3, " ", $arg4) }
        probe process.provider("fixture").mark("guarded") { println("guarded ", $arg1) }
        probe kernel.function("do_exit") {
            if (pid() == target()) println(@var("head", "PROGRAM")->wide)
        }""".replace("PROGRAM", program), program)
    assert output == ["-1 4000000000 8000000000", "-42 -7", "{.low=-1, .high=2} 6", '"head" -3 20',
                      "rounds=0x3 step=0x15", '"tail" 0 20', "many__kinds -9 30 40", "guarded 3",
                      str(0x123456789)]


def test_library_probe_fires_only_in_its_program():
    program = FIXTURES / "versioned-user"
    run("cp", program, ".")
    os.symlink(FIXTURES / "libversioned.so", "libversioned.so")
    trace = Trace(f"""
        probe process("{program}").library("libversioned.so").function("answer")
            {{ println("answer ", $question) }}
        probe process("{program}").library("libversioned.so").function("pick").return
            {{ println("pick ", $return) }}
        probe process("{program}").plt("pick") {{ println("plt ", $$name, " ", int_arg(1)) }}""")
    run("./versioned-user")
    run(program)
    assert trace.stop().splitlines() == ["answer 37", "plt pick 2", "pick 10"]


def test_process_events():
    trace = Trace(r"""
        probe process("/bin/sleep").begin, process("/bin/sleep").end { println(pp()) }
        probe process.thread.begin, process.thread.end { println(pp(), " ", tid()) }
        probe process("/bin/sleep").syscall { if ($syscall == EXIT) println("status ", $arg1) }
        """.replace("EXIT", str(SYS_EXIT_GROUP)), "-x", os.getpid())
    run("sleep", "bad", status=1)
    thread = threading.Thread(target=lambda: None)
    thread.start()
    thread.join()
    trace.wait_for_output("thread.end")
    assert trace.stop().splitlines() == [
        'process("/usr/bin/sleep").begin', "status 1", 'process("/usr/bin/sleep").end',
        f"process.thread.begin {thread.native_id}", f"process.thread.end {thread.native_id}"]


@pytest.mark.any_debuginfo
def test_unsafe_function_is_refused():
    function = by_architecture(x86_64="exc_page_fault", arm64="el0_da")
    refused = tracectl("attach", "-e", f'probe kernel.function("{function}") {{}}', status=1)
    assert "no ftrace site" in refused.stderr


@pytest.mark.full
@pytest.mark.timeout(600)
def test_every_statement_of_a_file_can_be_armed():
    assert traced('global n probe kernel.statement("*@fs/read_write.c:*") { n <<< 1 } '
                  'probe end { println(@count(n) > 0) }', "cat /dev/null") == ["1"]


@pytest.mark.full
@pytest.mark.timeout(600)
@pytest.mark.parametrize("point", ['kernel.function("*")', 'kernel.trace("*")',
                                   'process("/bin/cat").library("libc.so.6").function("*").call'])
def test_widest_wildcards_can_be_armed(point):
    assert traced(f"global n probe {point} {{ n <<< 1 }} probe end {{ println(@count(n) > 0) }}",
                  "cat /dev/null") == ["1"]
