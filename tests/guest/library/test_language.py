# SPDX-License-Identifier: GPL-2.0-or-later
"""The language in the kernel: the script cases, and what needs a real program to look at."""

import re

import pytest

from helpers import FIXTURES, run, tracectl

SHAPES = FIXTURES / "shapes"


def trace(script, *options, command=SHAPES):
    done = tracectl("attach", *options, "-e", script, "-c", command)
    assert done.stderr == ""
    return done.stdout.splitlines()


@pytest.mark.timeout(600)
def test_script_cases():
    done = run("/opt/tests/scripts/run", "--kernel", "tracectl", status=None)
    assert done.returncode == 0, re.sub(r"(?m)^ok .*\n", "", done.stdout) + done.stderr


@pytest.mark.parametrize("options", [[], ["-u"]])
def test_values_from_entry(options):
    many = " + ".join(f"@entry($depth + {number})" for number in range(20))
    assert trace(f"""
        function name_then() {{ return @entry(user_string($shape->name)) }}
        probe process.function("rename_all").return {{
            printdln(" ", $depth, $return, name_then(), user_string(@entry($shape)->name), {many})
        }}""", *options) == ["11 11 inner Xnner 410", "10 11 outer Xuter 390"]


def test_each_site_has_its_own_variables():
    assert trace("""
        function size() { return @choose_defined($side, $shape->corners[1]->y) }
        probe process.function("measure_*") { println(ppfunc(), " ", size(), " ", probefunc()) }
        """) == ["measure_width 20 measure_width", "measure_square 3 measure_square"]


def test_pointers_keep_their_types():
    assert trace("""
        function second() { return $shape->next }
        probe process.function("measure_width") {
            shape = $shape; i = 0; corner = &shape->corners[i++]; plain = $shape + 0
            printdln(" ", corner->x, corner[1]->y, i, second()->corners[i]->x,
                     (i ? shape : second())->corners[0]$, @cast(plain, "shape")->next->next)
            printdln(" ", @offsetof("shape", next), @cast_sizeof("point"),
                     user_string(@container_of(corner, "shape", corners)->name))
        }""") == ["-5 20 1 4 {.x=-5, .y=0} 0", "24 8 outer"]


def test_user_memory():
    assert trace("""probe process.function("take_bytes") {
            printdln(" ", user_char($bytes), user_short($bytes), user_ushort($bytes),
                     user_int($bytes), user_uint32($bytes), user_long($bytes), @uderef(1, $bytes))
            printdln(" ", user_string_utf16($bytes + 8), user_buffer_quoted($bytes + 13, 2, 0))
            printf("%#.2M\\n", $bytes)
        }""") == ["-2 -2 65534 -2 4294967294 -2 254", 'hi "\\0\\n"', "feff"]


def test_stack_and_symbol_functions():
    names, place, *printed = trace("""probe process.function("rename_all") {
            if ($depth != 11) next
            printdln(" ", usymname(ustack(0)), usymname(ustack(1)), usymname(ustack(2)),
                     ucallers(1) == sprintf("%p %p", ustack(0), ustack(1)), umodname(uaddr()))
            println(usymfile(uaddr()), " ", isinstr(sprint_ubacktrace_fileline(), "shapes.c:"))
            print_usyms(ucallers(2))
            print(sprint_usyms(ucallers(0)))
        }""")
    assert names == f"rename_all rename_all main 1 {SHAPES}"
    assert place.endswith("shapes.c 1")
    assert [re.search(r"(\w+)\+0x", line)[1] for line in printed] == [
        "rename_all", "rename_all", "main", "rename_all"]


@pytest.mark.any_debuginfo
def test_callers_and_the_target_set():
    assert trace("""
        probe kernel.function("vfs_write") {
            if (target_set_pid(pid()) && execname() == "tee")
                printdln(" ", symname(addr()), symname(caller_addr()), modname(addr()),
                         task_current()->tgid == pid(), pid() != target())
        }""", command="sh -c 'echo | tee >/dev/null; true'") == ["vfs_write ksys_write kernel 1 1"]


def test_variables_named_like_an_alias_variable():
    command = "dd if=/dev/zero of=/dev/null bs=77 count=2 status=none"
    done = tracectl("attach", "-c", command, "-e", """
        global count, fd
        probe syscall.write { name = pid(); if (name == target()) count[fd] <<< $arg3 }
        probe end { println(@sum(count[1])) }""")
    assert done.stdout == "154\n"
    assert re.findall(r"warning: '(\w+)'", done.stderr) == ["fd"]


@pytest.mark.any_debuginfo
def test_kernel_memory_and_frames():
    memory, frames, caller, entered = trace("""
        probe kernel.function("vfs_write") {
            if (pid() != target()) next
            task = task_current()
            printdln(" ", kernel_string(task->comm), kernel_string_n(task->comm, 2),
                     kernel_buffer_quoted(task->comm, 5), kernel_char(task->comm),
                     kernel_int(&task->pid) == tid(), kernel_pointer(&task->mm) == task->mm)
            printdln(" ", symname(stack(0)), symname(stack(1)), symname(strtol(callers(0), 16)),
                     tokenize(substr(sprint_syms(callers(1)), 22, 99), "+"), probe_type())
            println(caller())
        }
        probe kernel.function("vfs_write").return {
            if (pid() == target())
                printdln(" ", probefunc(), ppfunc(), @entry(execname()), $count, $return)
        }""", command="sh -c 'exec /bin/echo abc >/dev/null'")
    assert memory == 'echo ec "echo\\0" 101 1 1'
    assert frames == "vfs_write ksys_write vfs_write vfs_write kprobe"
    assert re.fullmatch(r"ksys_write 0xffff[0-9a-f]{12}", caller)
    assert entered == "ksys_write vfs_write echo 4 4"
