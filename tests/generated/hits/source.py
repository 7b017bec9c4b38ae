# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes a program of model.py in C, C++, Rust or Go, and says what to probe in it."""

from dataclasses import dataclass, replace
from string import Template

from .model import CASES, MASK, ROUNDS, SIMPLE, Function, Program, Statement


@dataclass(frozen=True)
class Form:
    """One way to declare a function. $f is its name, $x an argument and $place its FILE:LINE."""

    head: str
    tail: str = "}"
    call: str = "$f($x)"
    pattern: str = "$f"
    leave: str | None = None  # for a function with no result


@dataclass(frozen=True)
class Language:
    """In a statement, a line with a digit alone stands for that block."""

    prelude: str
    statements: dict[str, str]
    forms: dict[str, Form]
    main: str
    leave: str = "return $x;"
    has_twins: bool = True


def _cases(case: str) -> str:
    return "".join(case.replace("N", str(number)) for number in range(CASES))


_C = Language(
    prelude="""\
int printf(const char *format, ...);
volatile long total = 1, sink, spent[$numbers];
__attribute__((noinline)) void opaque(long x) { total = (total + x) & $mask; }
__attribute__((noinline, cold)) void rarely(long x) { sink = x; }""",
    statements={
        "mix": "total = (total * 5 + $x) & $mask;",
        "store": "sink = $x;",
        "opaque": "opaque($x);",
        "call": "$call;",
        "if": "if (total % 2 == 0) {\n0\n} else {\n1\n}",
        "if_argument": "if (($k) & 1) {\n0\n}",
        "if_call": "if ($call) {\n0\n}",
        "unrolled": "for (long i$n = 0; i$n < $trips; i$n++) {\n0\n}",
        "for": "for (long i$n = 0, end = total % 6; i$n < end; i$n++) {\n0\n}",
        "while": "while (++spent[$n] < $rounds) {\n0\n}\nspent[$n] = 0;",
        "do": "do {\n0\n} while (++spent[$n] < $rounds);\nspent[$n] = 0;",
        "early": "if (__builtin_expect(total % 3 != 0, 1))\n\t$leave\n0",
        "rare": "if (total % 3 == 0) {\n\trarely($x);\n0\n}",
        "switch": "switch (total % 5) {\n" + _cases("case N:\nN\n\tbreak;\n") + "}",
    },
    forms={
        "plain": Form("static long $f(long k) {"),
        "inline": Form("static inline long $f(long k) {"),
        "hinted": Form("static inline long $f(long k) {"),
        "always": Form("static inline __attribute__((always_inline)) long $f(long k) {"),
        "global": Form("long $f(long k) {"),
        "noinline": Form("static __attribute__((noinline)) long $f(long k) {"),
        "cloned": Form("static __attribute__((noinline)) long $f(long unused, long k) {",
                       call="$f(7, $x)"),
    },
    main='int main(void) { for (long k = 0; k < $rounds; k++) all(k); printf("%ld\\n", total); }')

_CXX = replace(
    _C,
    prelude="#include <coroutine>\n"
    + _C.prelude.replace("int printf", 'extern "C" int printf') + """
struct Pad { virtual void pad() {} long word; };
struct Face { virtual long call(long) { return 0; } virtual ~Face() {} };
__attribute__((noinline)) Face *hide(Face *face) { Face *volatile same = face; return same; }
struct Task {
    struct promise_type {
        Task get_return_object() { return { \
std::coroutine_handle<promise_type>::from_promise(*this) }; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<> handle;
};
static long finish(Task task) { if (!task.handle.done()) task.handle.resume(); \
task.handle.destroy(); return 1; }""",
    forms={
        "plain": _C.forms["plain"],
        "noinline": _C.forms["noinline"],
        "anonymous": Form("namespace outer { namespace { long $f(long k) {", "} } }",
                          "outer::$f($x)", "outer::$f"),
        "versioned": Form("namespace lib { inline namespace v2 { long $f(long k) {", "} } }",
                          "lib::$f($x)", "lib::$f"),
        "tagged": Form('struct Page { [[gnu::abi_tag("new")]] static long $f(long k) {', "} };",
                       "Page::$f($x)", "Page::$f(long)"),
        "template": Form("template <class T> struct Box { static long $f(T k) {", "} };",
                         "Box<long>::$f($x)", "Box::$f"),
        "operator": Form("struct Stream { long operator<<(long k) const {", "} };",
                         "(Stream() << ($x))", "Stream::operator<<"),
        "lambda": Form("static auto $f = [](long k) -> long {", "};",
                       pattern="operator()@$place"),
        "virtual": Form("struct Mixed : Pad, Face { long call(long k) override {",
                        "} } mixed;", "($n % 2 ? mixed.call($x) : hide(&mixed)->call($x))",
                        "Mixed::call"),
        "destructor": Form("struct Doomed : Pad, Face { long k; Doomed(long k) : k(k) {} "
                           "~Doomed() {", "} };",
                           "($n % 2 ? (void)Doomed($x) : delete hide(new Doomed($x)), 1)",
                           "Doomed::~Doomed", leave="return;"),
        "coroutine": Form("Task $f(long k) {", "co_await std::suspend_always(); sink = k; }",
                          "finish($f($x))", leave="co_return;"),
    })

_RUST = Language(
    prelude="""\
#![no_std]
#![no_main]
use core::{future::Future, pin::Pin, ptr::{null, read_volatile as get, write_volatile as set}, \
task::*};
#[link(name = "c")] #[link(name = "gcc_s")] extern "C" { fn printf(format: *const u8, ...) -> i32; }
#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
#[no_mangle] extern "C" fn rust_eh_personality() {}
static mut TOTAL: i64 = 1;
static mut SINK: i64 = 0;
static mut SPENT: [i64; $numbers] = [0; $numbers];
macro_rules! total { () => { get(&TOTAL) } }
macro_rules! goes_on { ($$n:expr) => {{ let n = get(&SPENT[$$n]) + 1; set(&mut SPENT[$$n], n); n \
< $rounds }} }
#[inline(never)] unsafe fn opaque(x: i64) { set(&mut TOTAL, (total!() + x) & $mask) }
#[inline(never)] #[cold] unsafe fn rarely(x: i64) { set(&mut SINK, x) }
unsafe fn hide<T: Copy>(value: T) -> T { get(&value) }
trait Face { unsafe fn call(&self, k: i64) -> i64; }
struct Thing;
static WAKER: RawWakerVTable = RawWakerVTable::new(|_| RawWaker::new(null(), &WAKER), |_| (), \
|_| (), |_| ());
unsafe fn finish(mut task: impl Future) -> i64 {
    Pin::new_unchecked(&mut task).poll(&mut \
Context::from_waker(&Waker::from_raw(RawWaker::new(null(), &WAKER))));
    1
}""",
    statements={
        "mix": "set(&mut TOTAL, (total!() * 5 + $x) & $mask);",
        "store": "set(&mut SINK, $x);",
        "opaque": "opaque($x);",
        "call": "$call;",
        "if": "if total!() % 2 == 0 {\n0\n} else {\n1\n}",
        "if_argument": "if ($k) & 1 != 0 {\n0\n}",
        "if_call": "if $call != 0 {\n0\n}",
        "unrolled": "for i$n in 0..$trips {\n0\n}",
        "for": "for i$n in 0..total!() % 6 {\n0\n}",
        "while": "while goes_on!($n) {\n0\n}\nset(&mut SPENT[$n], 0);",
        "do": "loop {\n0\n\tif !goes_on!($n) { break; }\n}\nset(&mut SPENT[$n], 0);",
        "early": "if total!() % 3 != 0 {\n\t$leave\n}\n0",
        "rare": "if total!() % 3 == 0 {\n\trarely($x);\n0\n}",
        "switch": "match total!() % 5 {\n" + _cases("N => {\nN\n}\n") + "_ => {}\n}",
    },
    forms={
        "plain": Form("unsafe fn $f(k: i64) -> i64 {"),
        "always": Form("#[inline(always)] unsafe fn $f(k: i64) -> i64 {"),
        "noinline": Form("#[inline(never)] unsafe fn $f(k: i64) -> i64 {",
                         pattern="generated::$f"),
        "generic": Form("#[inline] unsafe fn $f<T>(_: T, k: i64) -> i64 {", call="$f(0u8, $x)"),
        "trait": Form("impl Face for Thing { unsafe fn call(&self, k: i64) -> i64 {", "} }",
                      "hide(&Thing as &dyn Face).call($x)", "Thing::call"),
        "shimmed": Form("#[track_caller] unsafe fn $f(k: i64) -> i64 {",
                        call="hide($f as unsafe fn(i64) -> i64)($x)"),
        "async": Form("#[inline(never)] async unsafe fn $f(k: i64) {", call="finish($f($x))",
                      leave="return;"),
    },
    main="#[no_mangle] unsafe extern \"C\" fn main() -> i32 { for k in 0..$rounds { all(k); } "
         "printf(\"%ld\\n\\0\".as_ptr(), total!()); 0 }",
    # LLVM merges equal functions of Rust, and leaves no trace of one of them.
    has_twins=False)

_GO = Language(
    prelude="""\
package main
import "os"
var total, sink int64 = 1, 0
var spent [$numbers]int64
//go:noinline
func opaque(x int64) { total = (total + x) & $mask }
func goesOn(n int) bool { spent[n]++; return spent[n] < $rounds }
type Thing struct{ a, b int }
type Bound struct{ a int }
var face interface{ Call(int64) int64 } = &Thing{}
var bound func(int64) int64""",
    statements={
        "mix": "total = (total*5 + $x) & $mask",
        "store": "spent[$n] += $x",
        "opaque": "opaque($x)",
        "call": "$call",
        "if": "if total%2 == 0 {\n0\n} else {\n1\n}",
        "if_argument": "if ($k)&1 != 0 {\n0\n}",
        "if_call": "if $call != 0 {\n0\n}",
        "unrolled": "for i$n := int64(0); i$n < $trips; i$n++ {\n0\n}",
        "for": "for i$n, end := int64(0), total%6; i$n < end; i$n++ {\n0\n}",
        "while": "for goesOn($n) {\n0\n}\nspent[$n] = 0",
        "do": "for {\n0\n\tif !goesOn($n) { break }\n}\nspent[$n] = 0",
        "early": "if total%3 != 0 {\n\t$leave\n}\n0",
        "rare": "if total%3 == 0 {\n\tsink = $x\n0\n}",
        "switch": "switch total % 5 {\n" + _cases("case N:\nN\n") + "}",
    },
    forms={
        **{name: Form("func $f(k int64) int64 {", pattern="main.$f")
           for name in ("plain", "inline", "hinted")},
        "noinline": Form("//go:noinline\nfunc $f(k int64) int64 {", pattern="main.$f"),
        "growing": Form("//go:noinline\nfunc $f(k int64) int64 { var room [4096]int64; "
                        "room[k&4095] = k; sink = room[total&4095]", pattern="main.$f"),
        "generic": Form("func $f[T any](_ T, k int64) int64 {", call='$f("", $x)',
                        pattern="main.$f"),
        "method": Form("func (Thing) Call(k int64) int64 {", call="face.Call($x)",
                       pattern="main.*Thing*.Call"),
        "bound": Form("func init() { bound = Bound{}.Go }\nfunc (Bound) Go(k int64) int64 {",
                      call="bound($x)", pattern="main.Bound.Go*"),
    },
    main="func main() { for k := int64(0); k < $rounds; k++ { all(k) }\n"
         "text := \"\\n\"; for ; total > 0 || text == \"\\n\"; total /= 10 "
         "{ text = string(rune('0'+total%10)) + text }; os.Stdout.WriteString(text) }",
    leave="return $x",
    has_twins=False)

LANGUAGES = {"c": _C, "c++": _CXX, "rust": _RUST, "go": _GO}


@dataclass(frozen=True)
class Probe:
    point: str  # what follows process(...).
    count: int
    is_twin: bool


class Source:
    """text is the program, which prints `output`; each probe has to fire `count` times."""

    def __init__(self, language: str, seed: int, file_name: str) -> None:
        self._language = LANGUAGES[language]
        self._program = Program(seed, tuple(self._language.forms), self._language.has_twins)
        self._file_name = file_name
        self._lines: list[str] = []
        self.probes: list[Probe] = []
        self._add(self._fill(self._language.prelude))
        for function in self._program.functions:
            self._add_function(function)
        self._add(self._fill(self._language.main))
        self.text = "\n".join(self._lines) + "\n"
        self.output = f"{self._program.total}\n"

    def _fill(self, template: str, **values: object) -> str:
        return Template(template).substitute(values, mask=MASK, rounds=ROUNDS,
                                             numbers=self._program.numbers + 1)

    def _add(self, text: str, depth: int = 0) -> None:
        self._lines += ["\t" * depth + line for line in text.split("\n")]

    def _is_twin(self, function: Function) -> bool:
        return sum(other.body[0].number == function.body[0].number
                   for other in self._program.functions) > 1

    def _add_function(self, function: Function) -> None:
        form = self._language.forms[function.form]
        self._add(self._fill(form.head, f=function.name))
        pattern = self._fill(form.pattern, f=function.name,
                             place=f"{self._file_name}:{len(self._lines) + 1}")
        self.probes.append(Probe(f'function("{pattern}")', self._program.counts[function],
                                 self._is_twin(function)))
        self._add_block(function, function.body, "k", 1)
        if not form.leave:
            self._add(self._fill(self._language.leave, x=1), 1)
        self._add(form.tail)

    def _add_block(self, function: Function, block: list[Statement], k: str, depth: int) -> None:
        for statement in block:
            self._add_statement(function, statement, k, depth)
            if statement.kind in SIMPLE:
                self.probes.append(Probe(f'statement("*@{self._file_name}:{len(self._lines)}")',
                                         self._program.counts[statement], self._is_twin(function)))

    def _add_statement(self, function: Function, statement: Statement, k: str, depth: int) -> None:
        forms, number, call = self._language.forms, statement.number, ""
        if statement.callee:
            call = self._fill(forms[statement.callee.form].call, f=statement.callee.name, n=number,
                              x=number if statement.has_constant_argument else f"{k} + {number}")
        text = self._fill(self._language.statements[statement.kind], k=k, n=number, call=call,
                          x=f"{k} + {number}", trips=statement.trips,
                          leave=forms[function.form].leave or self._fill(self._language.leave, x=0))
        inner = f"{k} + i{number}" if statement.kind in ("unrolled", "for") else k
        for line in text.split("\n"):
            if line.isdigit():
                self._add_block(function, statement.blocks[int(line)], inner,
                                depth + (statement.kind != "early"))
            else:
                self._add(line, depth)
