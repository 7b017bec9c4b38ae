# SPDX-License-Identifier: GPL-2.0-or-later
"""Each kind of probe point fires, and its variables hold the values that the workload passed."""

import ctypes
import os
import re
import signal
import socket
import threading
from pathlib import Path

import pytest
from helpers import (FIXTURES, IS_DEBUG_KERNEL, VMLINUX, Trace, by_architecture, run, tracectl,
                     wait_for)
from readers import Blocked, start_container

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
    function, file, size, position = "new_sync_write", "fs/read_write.c", "$len", "$ppos[0]"
    has_per_cpu_btf = b"\0runqueues\0" in Path("/sys/kernel/btf/vmlinux").read_bytes()
    queues = "runqueues" if has_per_cpu_btf else "runqueues@kernel/sched/core.c"
    if f" {function}\n" in Path("/proc/kallsyms").read_text():
        function, file = "call_write_iter", "include/linux/fs.h"
        size, position = "$iter->count", "$kio->ki_pos"
    trace = Trace(f"""
        probe kernel.function("{function}@{file}").inline {{
            if (pid() == target() && {size} == 13)
                println(ppfunc(), " ", {position}, " ", kernel_string(@var("init_task")->comm), " ",
                        @var("{queues}")->curr->pid == tid())
        }}""", "-x", os.getpid())
    write_known_bytes()
    assert trace.stop() == f"{function} 77 swapper/0 1\n"


def has_variable(module, point, variable):
    """Before Linux 5.11 modules have no BTF, and then it is refused without debug info."""
    run("modprobe", module)
    if VMLINUX.exists() or Path(f"/sys/kernel/btf/{module}").exists():
        return True
    script = f'probe module("{module}").{point} {{ println({variable}) }}'
    refusal = tracectl("attach", "-e", script, status=1).stderr
    assert f"cannot find {variable}: " in refusal and "has no debug information" in refusal
    return False


@pytest.mark.any_debuginfo
def test_module_that_is_loaded_later():
    point = 'function("dummy_dev_init")'
    device = ("$dev" if has_variable("dummy", point, "$dev")
              else '@cast(pointer_arg(1), "net_device", "kernel")')
    run("modprobe", "-r", "dummy")
    trace = Trace(f'probe module("dummy").{point} '
                  f'{{ println(probemod(), " ", {device}->name$) }}')
    run("modprobe", "dummy", "numdummies=1")
    output = trace.stop()
    run("modprobe", "-r", "dummy")
    assert output == 'dummy "dummy0"\n'


SMOKE = (pytest.mark.smoke, pytest.mark.any_debuginfo)


@pytest.mark.parametrize("build", ["O0", pytest.param("O2", marks=SMOKE), "moved"])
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


def test_lines_labels_and_the_rest_in_a_program():
    output = traced("""
        global copies
        probe process.statement("locals@variables.c+6-7") {
            println("range ", $seed, " ", $product)
        }
        probe process.statement("locals@variables.c+8").nearest { println("nearest ", $stored) }
        probe process.function("locals").label("d*") { println($$name, " ", $$locals) }
        probe process.function("*@variables.c").inline {
            if (!copies++) println(ppfunc(), $operand)
        }
        probe process.function("*e*").exported {
            if (ppfunc() =~ "cloned|markers") println(ppfunc())
        }
        probe process.function("walk").return {
            if ($node->id == 1)
                println(@entry($node->first + 1), " ", @choose_defined($absent, $return->high), " ",
                        @cast(&$node->pair, "struct pair")->low, " ", $node->grid[1][2])
        }""", FIXTURES / "variables-O0")
    assert output == ["2 8 7 6", "doubled21", "range 5 210", "nearest 17",
                      "done product=0xd2 stored=0x11", "markers"]


def test_every_timer_fires():
    timers = ["s(1)", "ms(20).randomize(5)", "us(20000)", "ns(20000000)", "hz(50)", "jiffies(5)",
              "profile", "profile.freq.hz(50)"]
    points = [f"timer.{timer}" for timer in timers] + ["perf.sw.cpu_clock.hz(50)"]
    output = tracectl("attach", "-e", f"""
        global seen, count
        probe {", ".join(points)} {{
            if (!seen[pp()]++) {{ println(pp()); if (++count == {len(points)}) exit() }}
        }}""").stdout
    assert sorted(output.split()) == sorted(points)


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


@pytest.mark.only_on("x86_64")
def test_inlined_copies_of_a_kernel_function():
    """ksys_pwrite64() has code of its own, but on x86-64 the system call has a copy."""
    trace = Trace("""
        probe kernel.function("ksys_pwrite64") { if (pid() == target()) println($count, " ", $pos) }
        probe kernel.function("ksys_pwrite64").call { if (pid() == target()) println("called") }
        """, "-x", os.getpid())
    write_known_bytes()
    assert trace.stop() == "13 77\n", trace.stderr


@pytest.mark.any_debuginfo
def test_absolute_addresses():
    address = next(line.split()[0] for line in open("/proc/kallsyms")
                   if line.split()[2] == "null_lseek")
    in_libc = ctypes.cast(ctypes.CDLL(None).getpgid, ctypes.c_void_p).value
    trace = Trace(f"""
        probe kernel.statement(0x{address}).absolute, kprobe.statement(0x{address}).absolute {{
            if (pid() == target() && long_arg(2) == 4321) println("kernel")
        }}
        probe process({os.getpid()}).statement({in_libc}).absolute {{
            println(uaddr() == {in_libc}, " ", int_arg(1))
        }}""", "-g", "-x", os.getpid())
    with open("/dev/zero", "rb", buffering=0) as zeros:
        zeros.seek(4321)
    os.getpgid(1)
    assert trace.stop() == "kernel\nkernel\n1 1\n"
    assert "has code there" in tracectl(
        "attach", "-g", "-e", "probe kernel.statement(4096).absolute {}", status=1).stderr


@pytest.mark.any_debuginfo
def test_tracepoint_of_a_stock_module():
    run("modprobe", "vsock_loopback")
    has_names = has_variable("vmw_vsock_virtio_transport_common", 'trace("*_recv_pkt")', "$len")
    trace = Trace("""
        probe kernel.trace("vsock:virtio_transport_alloc_pkt") { if ($len) println($len) }
        probe module("vmw_vsock*").trace("*_recv_pkt") { if ($len) println($len, " ", $dst_port) }
        """ if has_names else """
        probe kernel.trace("vsock:virtio_transport_alloc_pkt") { println("sent") }
        probe module("vmw_vsock*").trace("*_recv_pkt") { println("received") }""")
    with socket.socket(socket.AF_VSOCK) as listener, socket.socket(socket.AF_VSOCK) as sender:
        listener.bind((1, 4321))  # this machine itself
        listener.listen()
        sender.connect((1, 4321))
        sender.send(bytes(77))
        with listener.accept()[0] as receiver:
            assert len(receiver.recv(100)) == 77
    if has_names:
        assert trace.stop() == "77\n77 4321\n"
    else:
        # At least the request, its answer and the data.
        lines = trace.stop().split()
        assert lines.count("sent") >= 3 and lines.count("received") >= 3


def test_process_in_a_container_and_a_later_one():
    run("modprobe", "overlay")
    first = start_container("box", 9004)
    root = f"/proc/{first.pid}/root"
    trace = Trace(f"""
        probe process({first.pid}).library("libc.so*").function("exit") {{
            println("first ", pid())
        }}
        probe process("{root}/app/server").function("main") {{
            println("later ", pid(), " ", $argc)
        }}
        """)
    inside = Trace('probe process("/app/server").statement("main@*:*") { printf("%d\\n", pid()) }',
                   "-x", first.pid)
    later = Blocked("chroot", root, "/app/server", "1")
    later.release()
    first.release()
    assert trace.stop() == f"later {later.pid} 2\nfirst {first.pid}\n"
    assert set(inside.stop().split()) == {str(first.pid)}


def test_semaphore_returns_to_zero_however_the_trace_ends():
    program = FIXTURES / "variables-fixed"
    marked = Blocked(program, env={"LD_PRELOAD": str(FIXTURES / "reader-a.so")})
    address = re.search(r"fixture_guarded_semaphore \w (\w+)",
                        run("eu-nm", "--portability", program).stdout)[1]
    script = f"""probe process("{program}").mark("guarded") {{}}
                 probe procfs.write {{ if ($value == "exit") exit() else error($value) }}"""

    def semaphore():
        with open(f"/proc/{marked.pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), 1, int(address, 16))[0]

    command = Path("/proc/systemtap/marked/command")
    for end in (lambda trace: trace.process.send_signal(signal.SIGINT),
                lambda trace: trace.process.kill(),
                lambda trace: command.write_text("exit"),
                lambda trace: command.write_text("failure"),
                lambda trace: tracectl("detach", "--all", "--force")):
        trace = Trace(script, "--name", "marked")
        assert semaphore() == 1
        end(trace)
        trace.process.wait()
        wait_for(lambda: semaphore() == 0 and not command.exists(), "the semaphore's release")
    marked.release()


@pytest.mark.any_debuginfo
def test_unsafe_function_is_refused():
    function = by_architecture(x86_64="exc_page_fault", arm64="el0_da")
    refused = tracectl("attach", "-e", f'probe kernel.function("{function}") {{}}', status=1)
    assert "no ftrace site" in refused.stderr
    listed = tracectl("probes", 'kernel.function("*page_fault*")').stdout
    traceable = Path("/sys/kernel/tracing/available_filter_functions").read_text().split()
    blacklist = Path("/sys/kernel/debug/kprobes/blacklist").read_text().split()
    assert set(re.findall(r'"(\w+)', listed)) == {
        name.split(".")[0] for name in traceable
        if "page_fault" in name and name not in blacklist and not re.search(r"\.(part|cold)", name)}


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
    # lockdep brings tracepoints for disabling interrupts, which fire inside every hit.
    options = ["-DMAXSKIPPED=2000000000"] if IS_DEBUG_KERNEL and "trace" in point else []
    script = f"global n probe {point} {{ n <<< 1 }} probe end {{ println(@count(n) > 0) }}"
    assert tracectl("attach", *options, "-e", script, "-c", "cat /dev/null").stdout == "1\n"
