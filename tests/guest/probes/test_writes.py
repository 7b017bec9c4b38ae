# SPDX-License-Identifier: GPL-2.0-or-later
"""What -g allows: the traced code itself shows that it was changed."""

import errno
import os
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import FIXTURES, Trace, run, tracectl


@pytest.mark.parametrize("build", ["O0", "O2"])
def test_variables_of_a_program(build):
    command = f"{FIXTURES}/targets-{build} writes"
    output = tracectl("attach", "-g", "-o", "log", "-c", command, "-e", """
        probe process.function("product") { $tiny = -5; println($medium++, " ", $large *= 10) }
        probe process.function("difference") { $pair->low = -1 }
        probe process.function("difference").return { $return += 100 }
        probe process.function("look") {
            $record->middle = -1000
            pointer = $record
            pointer->high ^= 0xff
            set_user_short(&$record->word, 300)
            set_user_string_n($record->name, 3, "second")
            $record->name[0] = 83
            $global = 1 << 20
        }""").stdout
    assert output == f"{-5 * 4 * 40} 110\n5 -1000 123456776 300 Sec {1 << 20}\n"
    assert Path("log").read_text() == "3 40\n"


@pytest.mark.any_debuginfo
def test_parameters_and_results_in_the_kernel():
    trace = Trace(f"""
        probe kernel.function("ksys_write").call {{
            if (pid() == target() && $count == 13) $count = 8
        }}
        probe kprobe.function("vfs_write") {{
            if (pid() == target() && ulong_arg(3) == 6) set_ulong_arg(3, 2)
        }}
        probe kernel.syscall("pwrite64") {{ if (pid() == target()) set_s64_arg(4, 6) }}
        probe kernel.syscall("lseek") {{ if (pid() == target() && $arg2 == 77) $arg2 = 3 }}
        probe kernel.syscall("fsync").return {{ if (pid() == target()) $return = -{errno.EDQUOT} }}
        """, "-g", "-x", os.getpid())
    descriptor = os.open("file", os.O_WRONLY | os.O_CREAT)
    assert os.write(descriptor, b"thirteen byte") == 8
    assert os.lseek(descriptor, 77, os.SEEK_SET) == 3
    assert os.pwrite(descriptor, b"ENDING", 100) == 2
    with pytest.raises(OSError, match="quota"):
        os.fsync(descriptor)
    os.close(descriptor)
    trace.stop()
    assert Path("file").read_text() == "thirteEN"


def test_kernel_memory():
    name, ratio = Path("/proc/sys/kernel/domainname"), Path("/proc/sys/vm/dirty_ratio")
    old_name, old_ratio = name.read_text(), ratio.read_text()
    output = tracectl("attach", "-g", "-e", """
        function fails(address) {
            try { set_kernel_long(address, 0) } catch (why) { return why =~ "cannot be written" }
        }
        probe oneshot {
            names = &@cast(&@var("init_uts_ns", "kallsyms"), "uts_namespace")->name
            set_kernel_string(names + 5 * 65, "written")
            set_kernel_int(&@var("vm_dirty_ratio", "kallsyms"), 31)
            println(fails(0), fails(0x400000), fails(&@var("linux_banner", "kallsyms")))
        }""").stdout
    written = name.read_text(), ratio.read_text()
    name.write_text(old_name)
    ratio.write_text(old_ratio)
    assert (output, *written) == ("111\n", "written\n", "31\n")


def test_signals_logs_and_delays():
    trace = Trace(r"""
        probe kernel.trace("sched_switch") {
            if (execname() != "sleep" || !(@choose_defined($prev_state, $prev->state) & 1)) next
            printk(5, "asleep 100%s")
            raise(10)
        }
        probe kernel.syscall("getpgid") {
            if ($arg1 != 123456) next
            began = gettimeofday_ms()
            mdelay(200)
            println(gettimeofday_ms() - began)
            try { mdelay(6000) } catch (message) { println(message) }
            ftrace("delayed\n")
            dump_stack()
        }""", "-g")
    assert subprocess.run(["sleep", "100"]).returncode == -signal.SIGUSR1
    with pytest.raises(ProcessLookupError):
        os.getpgid(123456)
    waited_ms, refusal = trace.stop().splitlines()
    assert int(waited_ms) >= 190 and refusal == "a delay is from 0 to 5 seconds"
    log = run("dmesg", "--raw").stdout.splitlines()
    assert any(line.startswith("<5>") and line.endswith("] asleep 100%s") for line in log)
    assert any("sys_getpgid+0x" in line for line in log[-10:])
    assert "delayed" in Path("/sys/kernel/tracing/trace").read_text()
