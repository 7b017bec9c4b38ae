# SPDX-License-Identifier: GPL-2.0-or-later
"""Lowered code on the kernel's own JIT, where the host's tests have only an interpreter."""

import contextlib
from pathlib import Path

import pytest

from helpers import by_architecture, run, tracectl

WRITE = by_architecture(x86_64=1, arm64=64)  # the system call's number

# One jump spans more than BPF's 16 bits reach, and a call and a catch cross pieces.
LARGE = ("global n; function twice(x) { if (x < 0) error(\"no\"); return x ? 2 + twice(x - 1) : 0 }"
         " probe timer.ms(1) { if (n) next; exit(); for (i = 0; i < 3; i++) { try { " +
         "n += i; " * 12000 + "n += twice(5); twice(-1); " + "n = 0; " * 300 +
         "} catch { n++ } } println(n) }")


@contextlib.contextmanager
def jit_setting(name, value):
    path = Path("/proc/sys/net/core") / name
    before = path.read_text()
    try:
        path.write_text(value)
    except OSError:
        # With CONFIG_BPF_JIT_ALWAYS_ON there is no interpreter to turn to.
        assert (name, value) == ("bpf_jit_enable", "0")
        run("grep", "-w", "___bpf_prog_run", "/proc/kallsyms", status=1)
    try:
        yield
    finally:
        path.write_text(before)


@pytest.mark.parametrize("name, value, seed", [
    ("bpf_jit_enable", "1", 1), ("bpf_jit_harden", "2", 101), ("bpf_jit_enable", "0", 201)])
def test_scripts_mean_the_same_however_the_kernel_runs_bpf(name, value, seed):
    with jit_setting(name, value):
        run("/opt/tests/property/run", "--seed", seed, "--count", 3, "tracectl", "attach")
        assert tracectl("attach", "-", stdin=LARGE).stdout == f"{12000 * (0 + 1 + 2) + 3 * 11}\n"


def test_counts_are_exact_while_another_cpu_reads_and_deletes():
    script = """
        global plain, keyed, samples, total
        probe kernel.trace("sys_enter") {
            if (execname() != "dd" || $id != $1) next
            plain++; samples[plain % 500] <<< 1
        }
        probe kernel.trace("sys_enter") {
            if (execname() == "dd" && $id == $1) keyed[execname(), tid()] <<< 1
        }
        probe timer.ms(10), end {
            foreach (key in samples) total += @count(samples[key])
            foreach ([name, tid] in keyed) total += @sum(keyed[name, tid])
            delete samples; delete keyed
        }
        probe end(1) { println(plain, " ", total) }"""
    writer = "dd if=/dev/zero of=/dev/null bs=1 count=20000 status=none"
    done = tracectl("attach", "-e", script, WRITE,
                    "-c", f"sh -c '{writer} & {writer}; wait'")
    assert done.stdout == "40000 80000\n"


def test_a_burst_of_new_keys_does_not_drain_the_pool():
    script = """
        global seen, n
        probe kernel.trace("sys_enter") { if (pid() == target() && $id == $1) seen[n++] <<< 1 }
        probe end { foreach (key in seen) found++; println(found) }"""
    done = tracectl("attach", "-e", script, WRITE,
                    "-c", "dd if=/dev/zero of=/dev/null bs=1 count=60000 status=none")
    assert done.stdout == "60000\n"
