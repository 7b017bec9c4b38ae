# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernel stacks against the kernel's own, and traces of modules that come and go."""

import itertools
import re
import subprocess
import time
from pathlib import Path

import pytest

import kernel_stacks
from helpers import ARCHITECTURE, RELEASE, VMLINUX, Trace, by_architecture, run, tracectl, wait_for

PRINT = 'println("hit"); print_backtrace()'
BY_TABLES = ("--kernel-unwinder=dwarf", "--explain-unwind")
UNWINDERS = pytest.mark.parametrize("unwinder", ["native", "dwarf"])


def found_by_table(frame):
    return "found by table" in frame.remark


def assert_tables_found_all(stack):
    assert all(found_by_table(frame) for frame in stack[1:]), stack


def as_the_kernel_has_it(stack, references):
    """The addresses of its callers, less those that keep it from being one of the references.

    Without ORC, the kernel misses the caller of an interrupted function that has no frame.
    """
    doubtful = [index + 2 for index, frame in enumerate(stack)
                if re.fullmatch(r"el1h_64_(irq|sync)|asm_\w+", frame.function)
                and not kernel_stacks.HAS_ORC]
    for count in range(len(doubtful) + 1):
        for missed in itertools.combinations(doubtful, count):
            addresses = kernel_stacks.addresses(
                [frame for index, frame in enumerate(stack) if index not in missed])
            if addresses in references:
                return addresses
    return None


def load_address(module):
    return int(Path(f"/sys/module/{module}/sections/.text").read_text(), 16)


@pytest.fixture
def unload():
    """Modules to unload afterwards, if they are loaded then."""
    names = []
    yield names
    for name in names:
        run("rmmod", name, status=None)


@pytest.fixture
def subject(unload):
    run("modprobe", "subject_a")
    unload.append("subject_a")


def exercise_subject(how):
    run("tee", "/sys/module/subject_a/parameters/run", stdin=how)


@pytest.mark.smoke
@pytest.mark.any_debuginfo
def test_kernel_stack_of_a_write():
    script = f'probe kernel.function("vfs_write") {{ if (pid() == target()) {{ {PRINT} }} }}'
    with kernel_stacks.reference("vfs_write", comm="ls") as expected:
        output = tracectl("attach", "-e", script, "-c", "ls /").stdout
    [stack] = kernel_stacks.split(output)
    assert [kernel_stacks.addresses(stack)] == expected

    symbols = Path("/proc/kallsyms").read_text()
    for frame in stack:
        assert frame.object == "kernel"
        assert re.search(f"^{frame.address - frame.offset:x} . {frame.function}$", symbols, re.M)
    assert (stack[0].function, stack[0].offset) == ("vfs_write", 0)


def test_cached_steps_give_the_kernels_own_stacks():
    """Many different stacks that share most of their frames."""
    trace = Trace('probe kernel.function("kmem_cache_free").call'
                  f' {{ if (execname() == "ls") {{ {PRINT} }} }}')
    with kernel_stacks.reference("kmem_cache_free", comm="ls") as expected:
        run("ls", "-l", "/")
        time.sleep(0.3)  # A task frees some more after it has been reaped.
    stacks = []
    for stack in kernel_stacks.split(trace.stop()):
        functions = [frame.function for frame in stack]
        if addresses := as_the_kernel_has_it(stack, expected):
            stacks.append(addresses)
        else:
            # The reference misses a call from an interrupt that came within its own kprobe.
            assert "kprobe_ftrace_handler" in functions, functions
    assert sorted(stacks) == sorted(expected)
    assert len(stacks) > len(set(map(tuple, stacks))) > 5


@pytest.mark.any_debuginfo
def test_tables_are_used_where_there_is_debug_info_and_else_the_fallback_is_marked():
    script = f'probe kernel.function("vfs_write") {{ if (pid() == target()) {{ {PRINT} }} }}'
    with kernel_stacks.reference("vfs_write", comm="ls") as expected:
        output = tracectl("attach", *BY_TABLES, "-e", script, "-c", "ls /").stdout
    [stack] = kernel_stacks.split(output)
    assert [kernel_stacks.addresses(stack)] == expected
    if VMLINUX.exists():
        assert_tables_found_all(stack)
    else:
        assert all("kernel" in frame.remark for frame in stack[1:]), stack


@UNWINDERS
@pytest.mark.parametrize("how, function, crossed", [
    ("interrupt", "subject_a:subject_leaf",
     by_architecture(x86_64="asm_sysvec_irq_work", arm64="el1h_64_irq")),
    ("fault", "handle_mm_fault",
     by_architecture(x86_64="asm_exc_page_fault", arm64="el1h_64_sync"))])
def test_stack_through_entry_code_and_a_module(subject, unwinder, how, function, crossed):
    point = ('module("subject_a").function("subject_leaf")' if how == "interrupt"
             else 'kernel.function("handle_mm_fault")')
    trace = Trace(f'probe {point} {{ if (execname() == "tee") {{ {PRINT} }} }}',
                  f"--kernel-unwinder={unwinder}")
    with kernel_stacks.reference(function, comm="tee") as expected:
        exercise_subject(how)
    stacks = kernel_stacks.split(trace.stop())

    for stack, reference in zip(stacks, expected, strict=True):
        assert as_the_kernel_has_it(stack, [reference]), (stack, reference)
    [stack] = [stack for stack in stacks if "subject_run" in [frame.function for frame in stack]]
    functions = [frame.function for frame in stack]
    assert functions.index(crossed) < functions.index("subject_run") < functions.index("vfs_write")


@UNWINDERS
def test_stack_at_every_statement_of_a_leaf_and_of_its_caller(subject, unwinder):
    with kernel_stacks.reference("subject_a:subject_leaf") as expected:
        exercise_subject("call")
    trace = Trace('probe module("subject_a").{statement("subject_leaf@*:*"), '
                  f'statement("middle_of_a@*:*")}} {{ {PRINT} }}', f"--kernel-unwinder={unwinder}")
    exercise_subject("call")
    stacks = kernel_stacks.split(trace.stop())

    assert {stack[0].function for stack in stacks if stack[0].offset} == {"subject_leaf",
                                                                          "middle_of_a"}
    for stack in stacks:
        assert kernel_stacks.addresses(stack) == expected[0][stack[0].function != "subject_leaf":]


# In the order of their calls' depth.
CHAIN = ["subject_leaf", "middle_of_a", "subject_recurse", "subject_run"]


def instructions_of(function):
    """The addresses of those that can run, by gdb."""
    [start] = run("sed", "-n", rf"s/ t {function}\t.*//p", "/proc/kallsyms").stdout.split()
    symbols = run("eu-readelf", "-s", f"/lib/modules/{RELEASE}/extra/subject_a.ko").stdout
    [size] = re.findall(rf"(\d+) FUNC .* {function}$", symbols, re.MULTILINE)
    listing = run("gdb", "-batch", "-c", "/proc/kcore",
                  "-ex", f"disassemble 0x{start},+{size}").stdout
    return [int(address, 16)
            for address in re.findall(r"(0x[0-9a-f]+):\t(?!int3|endbr)", listing)]


@pytest.mark.only_on("x86_64")
@pytest.mark.full
@UNWINDERS
def test_stack_at_every_instruction_of_prologues_and_epilogues(subject, unwinder):
    with kernel_stacks.reference("subject_a:subject_leaf") as expected:
        exercise_subject("call")
    addresses = instructions_of("subject_leaf") + instructions_of("middle_of_a")
    points = ", ".join(f"kernel.statement({address:#x}).absolute" for address in addresses)
    trace = Trace(f"probe {points} {{ {PRINT} }}", "-g", f"--kernel-unwinder={unwinder}")
    exercise_subject("call")
    stacks = kernel_stacks.split(trace.stop())

    # All but the call of __stack_chk_fail().
    assert len(addresses) - len({stack[0].address for stack in stacks}) <= 1
    for stack in stacks:
        assert kernel_stacks.addresses(stack) == expected[0][CHAIN.index(stack[0].function):]
        assert not any("frame pointer" in frame.remark for frame in stack), stack


@pytest.mark.only_on("x86_64")
@pytest.mark.parametrize("unwinder", ["native", pytest.param("dwarf", marks=pytest.mark.full)])
def test_samples_of_short_functions_lose_no_caller(subject, unwinder):
    with kernel_stacks.reference("subject_a:subject_leaf") as expected:
        exercise_subject("call")
    trace = Trace('probe timer.profile { if (execname() == "tee" && !user_mode() && '
                  f'modname(addr()) == "subject_a") {{ {PRINT} }} }}',
                  f"--kernel-unwinder={unwinder}")

    def leaf_was_sampled():
        exercise_subject("spin")
        return " : subject_leaf+" in trace.stdout

    wait_for(leaf_was_sampled, "a sample in the leaf")
    for stack in kernel_stacks.split(trace.stop()):
        assert kernel_stacks.addresses(stack) == expected[0][CHAIN.index(stack[0].function):]


@UNWINDERS
def test_stack_of_a_tracepoint(unwinder):
    script = f'probe kernel.trace("sched_process_exit") {{ if (pid() == target()) {{ {PRINT} }} }}'
    with kernel_stacks.reference("do_exit", comm="true") as expected:
        output = tracectl("attach", f"--kernel-unwinder={unwinder}", "-e", script,
                          "-c", "/bin/true").stdout
    [stack] = kernel_stacks.split(output)
    # Without static calls, the kernel goes through a function of the tracepoint's own.
    if ARCHITECTURE == "arm64":
        assert stack.pop(0).function == "__traceiter_sched_process_exit"
    assert stack[0].function == "do_exit"
    assert [kernel_stacks.addresses(stack)] == expected


@UNWINDERS
def test_return_probes_leave_kernel_stacks_as_they_were(subject, unwinder):
    with kernel_stacks.reference("subject_a:subject_leaf") as expected:
        exercise_subject("recurse")
    returns = ('probe module("subject_a").function("subject_recurse").return, '
               'kernel.function("vfs_write").return '
               '{ if (execname() == "tee") returned[ppfunc()]++ } global returned')
    other = Trace(returns)
    trace = Trace(f'probe module("subject_a").function("subject_leaf") {{ {PRINT} }} {returns}',
                  f"--kernel-unwinder={unwinder}")
    exercise_subject("recurse")
    output = trace.stop()

    assert [kernel_stacks.addresses(stack) for stack in kernel_stacks.split(output)] == expected
    for text in (output, other.stop()):
        assert re.search(r'returned\["subject_recurse"\]=(0x)?5$', text, re.MULTILINE), text


@UNWINDERS
@pytest.mark.parametrize("graph_is_first", [pytest.param(False, marks=pytest.mark.full), True])
def test_the_function_graph_tracer_leaves_kernel_stacks_as_they_were(subject, unwinder,
                                                                     graph_is_first):
    """ftrace calls the tracer that came last first. A return probe's hook may be either."""
    with kernel_stacks.reference("subject_a:subject_leaf") as expected:
        exercise_subject("recurse")
    script = f"""probe module("subject_a").function("subject_leaf").{{call,return}} {{ {PRINT} }}
        probe module("subject_a").function("subject_recurse").return {{ }}
        probe module("subject_a").function("subject_leaf").return {{
            printf("to %x\\n", caller_addr())
        }}"""
    files = {"set_ftrace_filter": "subject_* vfs_write", "current_tracer": "function_graph"}
    try:
        if not graph_is_first:
            run("sh", "-c", "systemctl stop tracectld.service; rmmod tracectl")
        trace = Trace(script, f"--kernel-unwinder={unwinder}") if graph_is_first else None
        for name, text in files.items():
            (kernel_stacks.TRACEFS / name).write_text(text)
        trace = trace or Trace(script, f"--kernel-unwinder={unwinder}")
        exercise_subject("recurse")
        output = trace.stop()
    finally:
        (kernel_stacks.TRACEFS / "current_tracer").write_text("nop")
        (kernel_stacks.TRACEFS / "set_ftrace_filter").write_text("")

    at_entry, at_return = kernel_stacks.split(output)
    assert [kernel_stacks.addresses(at_entry)] == expected
    assert [[frame.address for frame in at_return]] == expected
    assert f"to {expected[0][0]:x}\n" in output


@UNWINDERS
def test_stack_of_a_context_switch(unwinder):
    output = tracectl("attach", f"--kernel-unwinder={unwinder}", "-c", "sleep 0.1", "-e", f"""
        probe kernel.trace("sched_switch"), perf.sw.context_switches.sample(1) {{
            if (pid() == target()) {{ {PRINT} }}
        }}""").stdout
    stacks = [[frame.function for frame in stack] for stack in kernel_stacks.split(output)]
    by_tracepoint, by_perf = [stack for stack in stacks if "do_nanosleep" in stack][:2]
    assert by_perf == by_tracepoint[by_tracepoint.index("__schedule") + 1:]


def test_stack_of_another_task():
    with subprocess.Popen(["sleep", "1000"]) as sleeper:
        proc_stack = Path(f"/proc/{sleeper.pid}/stack")
        wait_for(lambda: "nanosleep" in proc_stack.read_text(), "the sleep")
        expected = re.findall(r"\] ([\w.]+)\+", proc_stack.read_text())
        output = tracectl("attach", "-e", "probe oneshot "
                          f"{{ print_syms(task_backtrace(pid2task({sleeper.pid}))) }}").stdout
        sleeper.kill()
    # The kernel leaves out the scheduler's own frames.
    functions = [frame.function for frame in kernel_stacks.parse(output)]
    assert "__schedule" in functions[:2]
    assert functions[-len(expected):] == expected


def test_stock_module_is_traced_again_at_another_address(unload):
    unload += ["dummy", "subject_a", "subject_b"]
    run("modprobe", "dummy", "numdummies=0")
    trace = Trace(f'probe module("dummy").function("dummy_setup") {{ {PRINT} }}', *BY_TABLES)
    loaded_at, expected = [], []
    for filler in ("subject_a", "subject_b", None):
        loaded_at.append(load_address("dummy"))
        with kernel_stacks.reference("dummy:dummy_setup") as stacks:
            run("ip", "link", "add", "traced", "type", "dummy")
        expected += stacks
        if filler:
            run("rmmod", "dummy")
            # Module memory is freed a little later, and another then takes its place.
            wait_for(lambda: f"{loaded_at[-1]:x}" not in Path("/proc/vmallocinfo").read_text(),
                     "its memory")
            run("modprobe", filler)
            run("modprobe", "dummy", "numdummies=0")
    stacks = kernel_stacks.split(trace.stop())

    assert len(set(loaded_at)) > 1
    assert [kernel_stacks.addresses(stack) for stack in stacks] == expected
    for stack, base in zip(stacks, loaded_at, strict=True):
        assert (stack[0].function, stack[0].object) == ("dummy_setup", "dummy")
        assert 0 <= stack[0].address - base < 0x10000
        assert_tables_found_all(stack)


@pytest.fixture
def subject_builds(unload):
    """Both builds under one name, in a folder where nothing would look for them."""
    unload.append("subject_a")
    for build in "ab":
        image = Path(f"/lib/modules/{RELEASE}/extra/subject_{build}.ko").read_bytes()
        Path(f"{build}.ko").write_bytes(image.replace(b"subject_b\0", b"subject_a\0"))
    return {build: Path(f"{build}.ko") for build in "ab"}


def test_module_named_by_a_path_that_is_not_its_name(subject_builds):
    path = subject_builds["b"].absolute()
    script = f'probe module("{path}").function("subject_leaf") {{ println("value ", $value) }}'
    assert tracectl("attach", "-e", script, "-c", f"insmod {path}").stdout == "value 0\n"


def test_init_function_of_a_stock_module(unload):
    unload.append("dummy")
    script = """probe module("dummy").function("dummy_init_module") { println("in") }
        probe module("dummy").function("dummy_init_module").return { println("out ", $return) }"""
    command = "sh -c 'modprobe dummy; rmmod dummy; modprobe dummy'"
    assert tracectl("attach", "-e", script, "-c", command).stdout == "in\nout 0\n" * 2


@pytest.mark.timeout(600)
@pytest.mark.parametrize("insertions", [6, pytest.param(100, marks=pytest.mark.full)])
def test_module_that_is_reinserted_in_two_builds(subject_builds, unload, insertions):
    unload.append("dummy")
    trace = Trace('global kept probe module("subject_a").function("subject_leaf") '
                  f'{{ {PRINT}; kept[hits++] = backtrace() }} global hits '
                  'probe end { foreach (i+ in kept) { println("hit"); print_syms(kept[i]) } }',
                  *BY_TABLES)
    order, loaded_at = ("ab" * insertions)[:insertions], set()
    for number, build in enumerate(order):
        if number % 3 == 2:
            run("modprobe", *(["-r"] if Path("/sys/module/dummy").exists() else []), "dummy")
        run("insmod", subject_builds[build])
        loaded_at.add(load_address("subject_a"))
        exercise_subject("call")
        run("rmmod", "subject_a")
    stacks = kernel_stacks.split(trace.stop())

    assert len(loaded_at) > 1
    assert trace.stderr == ""
    assert len(stacks) == 4 * insertions
    for number, stack in enumerate(stacks):
        functions = [frame.function for frame in stack]
        assert functions[:2] == ["subject_leaf", f"middle_of_{order[number // 2 % insertions]}"]
        if number % 2:
            assert functions[2:4] == ["subject_recurse", "subject_run"]
        else:
            assert functions[2] in ("subject_init", "init_module")
            assert functions[3] == "do_one_initcall"
        assert functions[-1].startswith(
            by_architecture(x86_64="entry_SYSCALL_64", arm64="el0t_64_sync"))
        assert_tables_found_all(stack)
