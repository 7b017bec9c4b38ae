# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel side of the tapset, against strace, /proc and workloads with known behaviour."""

import mmap
import os
import re
import resource
import signal
import socket
import subprocess
import termios
import tty
from pathlib import Path

import pytest
from helpers import FIXTURES, UNMOVED, Trace, run, tracectl

# The tapset must not need the kernel's debug info.
pytestmark = pytest.mark.no_debuginfo

STAP_NAMES = {"mmap": "mmap2", "pread64": "pread", "newfstatat": "fstatat",
              "getdents64": "getdents"}


def own_trace(script):
    """Handlers that start with MINE ignore other processes."""
    return Trace(script.replace("MINE", "if (pid() != target()) next;"), "-x", os.getpid())


def assert_has_lines(output, *expected):
    assert not set(expected) - set(output.splitlines()), output


def test_system_calls_agree_with_strace():
    command = ["/bin/mkdir", "-m", "700", "/nowhere/new"]
    run(*UNMOVED, "strace", "-o", "log", *command, status=1)
    log = re.findall(r"^(\w+)\((.*)\) += (.*)", Path("log").read_text(), re.MULTILINE)[1:]
    run(*UNMOVED, "tracectl", "attach", "-o", "out", "-c", " ".join(command), "-e", r"""
        @define mine %( if (pid() != target() || execname() != "mkdir") next %)
        probe syscall.* { @mine printf("call %s(%s)\n", name, argstr) }
        probe syscall.*.return { @mine if (retval < 0) println("error ", retstr) }
        probe syscall_any { @mine println("any ", name) }""", status=None)
    output = Path("out").read_text()

    assert re.findall(r"^any (\w+)", output, re.MULTILINE) == [name for name, _, _ in log]
    calls = re.findall(r"^call (\w+)\((.*)\)$", output, re.MULTILINE)
    assert [name for name, _ in calls] == [STAP_NAMES.get(name, name) for name, _, _ in log]
    assert re.findall(r"^error -\d+ \((\w+)", output, re.MULTILINE) == [
        result.split()[1] for _, _, result in log if result.startswith("-1 ")]
    for (name, ours), (_, theirs, _) in zip(calls, log):
        if name in ("mkdir", "close", "exit_group"):
            assert ours == theirs
        elif name in ("mmap2", "mprotect", "access"):
            assert ours.split(", ")[1:4] == theirs.split(", ")[1:4]
        elif name == "openat":
            assert set(ours.split(", ")[2].split("|")) == set(theirs.split(", ")[2].split("|"))


def test_tasks_and_files():
    Path("folder").mkdir()
    path = Path("folder/file").resolve()
    path.write_text("0123456789")
    trace = own_trace(r"""
        probe vfs.read.return {
            MINE
            if (bytes_to_read != 4321) next
            me = task_current()
            printf("read %s %d %d %d\n", pathname, ino, bytes_read, dev == usrdev2kerndev(DEVICE))
            println("names ", inode_name(@cast(file, "file")->f_inode), " ",
                    inode_path(@cast(file, "file")->f_inode))
            printf("task %d %d %s %d %d %d\n", task_pid(me), task_pid(task_parent(me)),
                   task_execname(me), task_nice(me), task_rlimit_nofile(me),
                   task_open_file_handles(me))
            println("command ", cmdline_arg(1), " ", cmdline_str())
            println("environment ", env_var("PATH"))
            println("program ", fullpath_struct_file(me, current_exe_file()))
            println("text ", proc_mem_txt(), " ", pid2execname(1))
        }""".replace("DEVICE", str(path.stat().st_dev)))
    descriptors = len(os.listdir("/proc/self/fd"))
    with open(path, "rb", buffering=0) as file:
        file.read(4321)
    words = Path("/proc/self/cmdline").read_text().split("\0")[:-1]
    environment = dict(entry.split("=", 1)
                       for entry in Path("/proc/self/environ").read_text().split("\0")[:-1])
    assert_has_lines(
        trace.stop(), f"read {path} {path.stat().st_ino} 10 1",
        f"names {path.relative_to(next(filter(os.path.ismount, path.parents)))} {path}",
        f"task {os.getpid()} {os.getppid()} {Path('/proc/self/comm').read_text().strip()} "
        f"{os.nice(0)} {resource.getrlimit(resource.RLIMIT_NOFILE)[0]} {descriptors}",
        f"command {words[1]} {' '.join(words)}", f"environment {environment['PATH']}",
        f"program {os.readlink('/proc/self/exe')}",
        f"text {Path('/proc/self/statm').read_text().split()[3]} systemd")


def test_processes_signals_and_scheduler():
    trace = own_trace(r"""
        global left
        probe kprocess.create { MINE println("create ", new_pid) }
        probe kprocess.exec { if (ppid() == target()) println("exec ", filename, " ", args) }
        probe kprocess.exit { if (ppid() == target()) println("exit ", code) }
        probe scheduler.process_exit { if (ppid() == target()) println("gone ", pid) }
        probe signal.send { MINE println("send ", sig_name, " ", sig_pid, " ", pid_name) }
        probe signal.syskill { MINE println("kill ", signal_str(sig), " ", sig_pid) }
        probe signal.handle { MINE if (sig == 10) println("handle ", sig_name) }
        probe scheduler.cpu_off { left[cpu()] = task_prev }
        probe scheduler.cpu_on { MINE if (cpu() in left) println("on ", left[cpu()] == task_prev) }
        """)
    with subprocess.Popen(["/bin/sleep", "600"]) as child:
        child.terminate()
    previous = signal.signal(signal.SIGUSR1, lambda *_: None)
    signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, previous)
    output = trace.stop()
    assert_has_lines(output, f"create {child.pid}", 'exec "/bin/sleep" ["/bin/sleep", "600"]',
                     "exit 15", f"gone {child.pid}", f"kill TERM {child.pid}", "handle SIGUSR1",
                     "on 1")
    assert re.search(f"^send SIGTERM {child.pid} ", output, re.MULTILINE)
    assert "on 0" not in output.splitlines()


def read_disk(memory):
    """Fill memory from sector 8 of some disk, and return the disk's name."""
    disk = min(each.name for each in Path("/sys/block").iterdir() if (each / "device").exists())
    with open(os.open(f"/dev/{disk}", os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as device:
        os.preadv(device.fileno(), [memory], 4096)
    return disk


def test_memory_and_block_devices():
    trace = own_trace(r"""
        global area
        probe syscall.mmap2 { MINE if (length == 28672) area = -1 }
        probe syscall.mmap2.return { MINE if (area == -1) area = retval }
        probe vm.mmap { MINE println("mmap ", length) }
        probe vm.pagefault { MINE if (address == area + 8192) println("fault ", write_access) }
        probe ioblock.request { MINE println(devname, " ", bio_rw_str(rw), " ", sector, " ", size) }
        probe ioblock.end { if (bytes_done == 28672) println("end ", devname, " ", error) }
        probe softirq.entry { if (vec_nr == 1) println("softirq ", symname(action)) }""")
    memory = mmap.mmap(-1, 28672)
    memory[8192] = 1
    disk = read_disk(memory)
    # Debian's arm64 kernel does not list its variables, the table of actions among them.
    is_listed = "softirq_vec" in Path("/proc/kallsyms").read_text()
    trace.wait_for_output("softirq run_timer_softirq" if is_listed else "softirq 0x0")
    assert_has_lines(trace.stop(), "mmap 28672", "fault 1", f"{disk} R 8 28672", f"end {disk} 0")


def test_network():
    trace = own_trace(r"""
        probe syscall.connect {
            MINE println("connect ", uaddr_af, " ", uaddr_ip, " ", uaddr_ip_port)
        }
        probe socket.create {
            MINE println("create ", sock_fam_num2str(family), " ", sock_type_num2str(type))
        }
        probe socket.send { MINE println("send ", sock_prot_num2str(protocol), " ", size) }
        probe tcp.sendmsg { MINE println("tcp ", daddr, " ", sport, " ", dport, " ", size) }
        probe tcp.recvmsg.return { MINE println("received ", size) }
        probe tcp.receive { if (syn) println("syn ", saddr, " ", dport, " ", ack) }
        probe tcpmib.ActiveOpens { println("open ", tcpmib_remote_port(sk), " ", op) }
        probe udp.sendmsg { MINE println("udp ", dport, " ", size) }
        probe netdev.transmit { MINE println("transmit ", dev_name, " ", length) }
        probe netfilter.ip.local_in {
            if (protocol == ipproto_udp) println("in ", daddr, " ", dport, " ", length)
        }
        probe netfilter.ip.pre_routing {
            if (protocol == ipproto_udp) println("pre ", indev_name, " ", dport)
        }
        """)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with socket.create_connection(("127.0.0.1", port)) as client, server.accept()[0] as peer:
            client_port = client.getsockname()[1]
            client.send(b"hello")
            peer.recv(100)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", port))
        datagrams.connect(("127.0.0.1", port))
        datagrams.send(b"x" * 11)
    assert_has_lines(
        trace.stop(), f"connect AF_INET 127.0.0.1 {port}", "create INET STREAM", "send TCP 5",
        f"tcp 127.0.0.1 {client_port} {port} 5", "received 5", f"syn 127.0.0.1 {port} 0",
        f"syn 127.0.0.1 {client_port} 1", f"open {port} 1", f"udp {port} 11",
        f"transmit lo {14 + 20 + 8 + 11}", f"in 127.0.0.1 {port} {20 + 8 + 11}", f"pre lo {port}")


def test_terminals():
    trace = own_trace(r"""
        probe tty.open { MINE println("open ", file_name) }
        probe tty.resize { MINE println("resize ", name, " ", new_row, " ", new_col) }
        probe tty.write { MINE println("write ", file_name, " ", nr, " ", buffer) }
        probe tty.receive { if (cp == "typed") println("receive ", name, " ", count) }
        probe tty.read { MINE println("read ", file_name, " ", buffer) }""")
    master, slave = os.openpty()
    number = Path(os.ttyname(slave)).name
    tty.setraw(slave)
    termios.tcsetwinsize(master, (31, 97))
    os.write(master, b"typed")
    os.read(slave, 100)
    os.close(slave)
    os.close(master)
    assert_has_lines(trace.stop(), f"open {number}", f'resize "pts{number}" 31 97',
                     "write ptmx 5 typed", f'receive "pts{number}" 5', f"read {number} typed")


def exercise_network():
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        with socket.create_server((host, 0), family=family) as server:
            with socket.create_connection(server.getsockname()[:2]) as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                os.write(client.fileno(), b"hello")
                with server.accept()[0] as peer:
                    os.read(peer.fileno(), 1)
        with socket.socket(family, socket.SOCK_DGRAM) as datagrams:
            datagrams.bind((host, 0))
            datagrams.sendto(b"x", datagrams.getsockname())
            datagrams.recv(1)
    run("ip", "link", "add", "spare", "type", "dummy")
    run("ip", "link", "set", "spare", "mtu", "1400", "address", "02:00:00:00:00:07", "promisc",
        "on", "up")
    socket.if_nametoindex("spare")
    run("ip", "link", "delete", "spare")


def exercise_files_and_signals():
    with open("file", "w+b", buffering=0) as file:
        os.writev(file.fileno(), [b"some", b"bytes"])
        os.preadv(file.fileno(), [bytearray(4)], 0)
    os.remove("file")
    read_disk(mmap.mmap(-1, 4096))
    signal.sigpending()
    run("timeout", "0.1", "sleep", "600", status=124)


# The workload does not lead to these.
RARE = re.compile(r"oom_kill|bounce|requeue|elv_add|flush|tkill|tgkill|kthread_stop|"
                  r"wait_task|migrate|forward|disconnect|_node|Retrans|AttemptFails|"
                  r"ioblock_trace.end|plug|balance|abort|force_segv|workqueue.(create|destroy)|"
                  r"netfilter.(arp|bridge)|socket.(aio_|readv|writev)|ipv6.setsockopt|"
                  r"vfs.(block_sync|buffer_migrate|do_mpage|__set_page)")


@pytest.mark.parametrize("families", ["scheduler,kprocess,signal,irq_handler,softirq,workqueue",
                                      "vfs,vm,ioblock,ioblock_trace,ioscheduler,ioscheduler_trace",
                                      "socket,tcp,udp,netdev,netfilter,tcpmib"])
def test_every_alias_fires_and_reads_its_variables(families):
    listing = tracectl("probes", "-L", f"{{{families}}}.**").stdout
    aliases = {line.split()[0]: re.findall(r" (\w+):(?:long|string)\b", line)
               for line in listing.splitlines()}
    script = "global hits probe end { foreach (name in hits) println(name) }"
    for alias, variables in aliases.items():
        values = ", ".join(["0", *variables])
        script += f'\nprobe {alias} {{ hits["{alias}"] <<< strlen(sprint({values})) }}'
    trace = Trace(script)
    exercise_network()
    exercise_files_and_signals()
    silent = set(aliases) - set(trace.stop().split())
    assert len(aliases) > 20 and not [alias for alias in silent if not RARE.search(alias)]


def test_the_way_that_toolkits_run_scripts():
    """A wrapper checks the version, and pipes in a script with old names and private helpers."""
    stap, program = "/usr/lib/tracectl/compat/stap", FIXTURES / "variables-O2"
    assert re.search(r"version \d+\.\d+", run(stap, "--version").stdout)
    done = run(stap, "--skip-badvars", "-d", program, "--ldd", "-DSTP_NO_OVERLOAD",
               "-DMAXACTION=100000", "-c", program, "-", stdin="""
        global sizes
        probe process("PROGRAM").provider("fixture").mark("guarded") {
            node = @var("head@variables.c", "PROGRAM")->next
            println(user_string2(@cast(node, "struct node", "PROGRAM")->name, "?"), " ",
                    __short(user_uint16(node)), " ", node != NULL, " ", usymname(uaddr()), " ",
                    proc_mem_size_pid(pid()) == proc_mem_size(), " ", $absent)
            sizes <<< $arg1
            print_ustack(ubacktrace())
        }
        probe vfs.read { if (pid() == target()) println("read ", __file_filename(file)) }
        probe end { print(@hist_linear(sizes, 0, 5, 1)) }""".replace("PROGRAM", str(program)))
    assert_has_lines(done.stdout, "tail -2 1 markers 1 0", "read libc.so.6")
    assert re.search(r" : markers\+.*\n.* : main\+", done.stdout)
    assert re.search(r"^ +3 \|@+ +1$", done.stdout, re.MULTILINE)


def test_empty_arguments_are_shown_as_systemtap_shows_them():
    output = tracectl("attach", "-c", "/bin/true a 'b c' '' ''", "-e", """
        probe syscall.exit_group { if (pid() == target())
            printdln("|", cmdline_str(), cmdline_arg(3), cmdline_args(2, -1, ",")) }""").stdout
    assert output == '/bin/true a b c "" ""||b c,"",""\n'
