# SPDX-License-Identifier: GPL-2.0-or-later
"""Variables that take more than a register or a fixed address to find, and callees."""

from pathlib import Path

import pytest
from helpers import FIXTURES, Trace, run, tracectl

PARAMETERS = Path("/sys/module/specimen/parameters")


def play(scene, script, *options, build="O2"):
    command = f"{FIXTURES}/targets-{build} {scene}"
    return tracectl("attach", *options, "-c", command, "-e", script).stdout.splitlines()


@pytest.fixture
def specimen():
    run("modprobe", "specimen")
    yield
    run("modprobe", "-r", "specimen")


@pytest.mark.parametrize("build", ["O0", "O2"])
def test_thread_local_variables(build):
    output = play("threads", f"""
        probe process.library("libtargets.so").function("library_step").return {{
            println(@var("library_total"), " ", @var("library_calls"))
        }}
        probe process.function("thread_step").return {{
            println(@var("own"), " ", @var("own_zero"), " ",
                    @var("library_total", "{FIXTURES}/libtargets.so"))
        }}""", build=build)
    assert output == ["5001 1", "101 -1 5001", "5020 1", "120 -1 5020", "5004 2", "104 -2 5004"]


def test_entry_values_under_recursion():
    assert play("entry-values", 'probe process.statement("descend@*+4") { println($$parms) }') == [
        "spent=0x7d7 depth=0x0", "spent=0x3ef depth=0x1", "spent=0x7 depth=0x2"]


def test_callees_of_a_program():
    """main() also calls leaf() and middle() itself."""
    assert play("callees", """
        probe process.function("outer").callee("leaf") { println("direct ", $value) }
        probe process.function("outer").callees(2).return {
            println(ppfunc(), " ", $value, " ", $return)
        }
        probe process.function("outer").callee("folded") { println("inlined ", $operand) }
        probe process.function("jumper").callees { println("jumped ", $value) }
        """) == ["leaf 101 101", "middle 100 102", "direct 102", "leaf 102 102", "inlined 204",
                 "direct 103", "leaf 103 103", "jumped 1005"]
    assert play("callees", 'probe process.function("middle").callee("leaf") { println($value) }',
                "-DSTAP_CALLEE_MATCHALL") == ["1", "11", "101", "102", "103", "1005"]


@pytest.mark.only_on("x86_64")
@pytest.mark.parametrize("build", ["O0", "O2"])
def test_variables_of_a_32_bit_program(build):
    output = tracectl("attach", "-c", FIXTURES / f"variables32-{build}", "-e", """
        probe process.function("integers") { println($tiny, " ", $positive, " ", $eighth) }
        probe process.function("integers").return { println($return, " ", $small) }
        probe process.function("by_value") { println($pair$, " ", $large->words[2], " ", $last) }
        probe process.function("by_value").return { println($return->words[1]) }
        probe process.function("walk") {
            println($node->name$, " ", $head->next->id, " ", $table[1])
        }
        probe process.mark("many-kinds") { println($arg1, " ", $arg3, " ", $arg4) }""").stdout
    assert output.splitlines() == [
        "-1 4000000000 8000000000", "-42 65535", "{.low=-1, .high=2} 6 7", "5", '"head" -2 20',
        '"tail" -2 20', "-9 30 40"]


@pytest.mark.any_debuginfo
def test_a_modules_callees_label_and_tracepoint(specimen):
    trace = Trace("""
        probe module("specimen").function("specimen_count") { println("count ", $step) }
        probe module("specimen").statement("specimen_outer@specimen.c+5") {
            println("spent ", $spent)
        }
        probe module("specimen").function("specimen_outer").callee("specimen_scale") {
            println("direct ", $factor)
        }
        probe module("specimen").function("specimen_middle").callees.return {
            println("returned ", $return)
        }
        probe module("specimen").trace("specimen_ran") { println("ran ", $input, " ", $used->high) }
        probe module("specimen").function("specimen_run").label("done") { println("done ", $input) }
        probe kprobe.module("specimen").function("specimen_run").return { println(returnval()) }
        """)
    (PARAMETERS / "run").write_text("7")
    assert trace.stop().splitlines() == ["returned 21", "count 10", "spent 7", "direct 0",
                                         "count 200", "ran 7 70000", "done 7", "0"]


def lists_variables_or_says_so():
    """Whether the kernel lists the module's variables. If not, reading one must be an error."""
    if " runs\t[specimen]" in Path("/proc/kallsyms").read_text():
        return True
    script = 'probe oneshot { println(@var("runs", "specimen")) }'
    assert "does not list it" in tracectl("attach", "-e", script, status=1).stderr
    return False


@pytest.mark.any_debuginfo
def test_a_modules_own_variables(specimen):
    if not lists_variables_or_says_so():
        return
    trace = Trace("""
        probe module("specimen").function("specimen_count") { println("count ", $runs) }
        probe module("specimen").statement("specimen_outer@specimen.c+5") {
            println("here ", $last_here, " ", $limits[1])
        }
        probe end {
            println("end ", @var("settings", "specimen")->middle, " ", @var("runs", "specimen"))
        }
        """)
    run("taskset", "1", "tee", PARAMETERS / "run", stdin="7")
    assert trace.stop().splitlines() == ["count 0", "here 7 22", "count 10", "end -9 210"]


def test_writing_a_modules_variables(specimen):
    if not lists_variables_or_says_so():
        return
    trace = Trace("""
        probe module("specimen").function("specimen_scale") { if ($factor) $factor = -2 }
        probe module("specimen").function("specimen_middle").return {
            $return += 1000
            $settings->middle = -1000
            $settings->low++
            set_kernel_string($settings->name, "second")
            try { $limits[0] = 1 } catch (why) { println(why =~ "cannot be written") }
        }""", "-g")
    (PARAMETERS / "run").write_text("7")
    assert trace.stop() == "1\n"
    assert (PARAMETERS / "result").read_text() == "987\n"
    assert (PARAMETERS / "run").read_text() == "6 -1000 70000 -2 second\n"


def test_positions_of_go_arguments():
    """main.many takes eighteen, which is more than the registers of either machine hold."""
    output = tracectl("attach", "-g", "-c", FIXTURES / "arguments-go", "-e", """
        probe process.function("main.many") {
            for (n = 1; n <= 18; n++) printf("%d ", long_arg(n))
            set_long_arg(2, 1002); set_long_arg(18, 2018)
        }
        probe process.function("main.many").return { println($return) }""").stdout
    assert output.split() == [str(n) for n in [*range(1, 19), sum(range(1, 19)) + 3000]]


def test_a_go_result_with_a_word_of_padding_is_in_registers():
    output = tracectl("attach", "-c", FIXTURES / "arguments-go", "-e", """
        probe process.function("main.pad").return {
            printdln(" ", $return->inner->first, $return->last) }""").stdout
    assert output == "21 22\n"
