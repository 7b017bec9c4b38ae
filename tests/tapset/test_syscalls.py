# SPDX-License-Identifier: GPL-2.0-or-later
"""The system calls' numbers and functions, against the tables that each kernel was built from."""

import re
import subprocess

import pytest
from built_kernel import translate
from lab.architecture import X86_64
from lab.host import TREE

from translator.syscalls.generate import call_numbers

pytestmark = pytest.mark.full


def table(kernel, bits):
    """The symbol of the function for each number, if the kernel implements the call."""
    headers = kernel.files.headers
    if kernel.files.architecture == X86_64:
        prefix = "__x64_" if bits == 64 else "__ia32_"
        text = (headers / f"arch/x86/include/generated/asm/syscalls_{bits}.h").read_text()
    else:
        prefix = "__arm64_"
        text = arm64_table(kernel, bits)
    # A row may have both widths' functions, and a later row replaces one for 32-bit kernels.
    named = {int(number): prefix + functions.split(",")[0 if bits == 64 else -1].strip()
             for number, functions in re.findall(r"(?m)^__SYSCALL(?!_X32)\w*\((\d+),(.*)\)", text)}
    return {number: name for number, name in named.items()
            if kernel.symbols.get(name, (0, "W"))[1] == "T" and "ni_syscall" not in name}


def arm64_table(kernel, bits):
    generated = kernel.files.headers / f"arch/arm64/include/generated/asm/syscall_table_{bits}.h"
    if generated.exists():
        return generated.read_text()
    common, = kernel.files.folder.glob("usr/src/*-common")
    header = "asm/unistd32.h" if bits == 32 else "uapi/asm/unistd.h"
    folders = [f"-I{tree}/{folder}" for tree in (common, kernel.files.headers)
               for folder in ("arch/arm64/include", "arch/arm64/include/uapi", "include",
                              "include/uapi")]
    text = subprocess.check_output(["cpp", "-P", "-nostdinc", "-DCONFIG_64BIT", *folders,
                                    "-D__SYSCALL(n,f)=__SYSCALL_ROW(n,f)",
                                    common / "arch/arm64/include" / header], text=True)
    return re.sub(r"\s*(__SYSCALL_ROW)", r"\n\1", text)


def is_traceable(kernel, call):
    """Older kernels compile all of perf without ftrace's instructions."""
    architecture = kernel.files.architecture
    start, _ = kernel.symbols[f"__{'x64' if architecture == X86_64 else 'arm64'}_sys_{call}"]
    code = subprocess.check_output([f"{architecture.triplet}-objdump", "-d", kernel.vmlinux,
                                    f"--start-address={start}", f"--stop-address={start + 12}"],
                                   text=True)
    return bool(re.search(r"<__fentry__>|\tnop", code))


@pytest.fixture(scope="module")
def probed(kernel, tmp_path_factory):
    """The addresses of the functions that a bundle of all the aliases names."""
    bundle = tmp_path_factory.mktemp("syscalls") / "all"
    subprocess.run([TREE / "build/tracectl", "build", "--sysroot", kernel.files.folder, "-r",
                    kernel.files.release, "-o", bundle, "-e", "probe syscall.* { println(1) }"],
                   check=True)
    return {kernel.symbols[name.decode()][0]
            for name in re.findall(rb"__(?:x64|ia32|arm64)_\w+", bundle.read_bytes())}


@pytest.mark.parametrize("bits", [64, 32])
def test_every_call_has_a_name_and_is_probed(kernel, probed, bits):
    functions = table(kernel, bits)
    numbers = call_numbers(kernel.files.architecture.name, bits)
    assert len(functions) > 250 and not functions.keys() - numbers.values()
    if not is_traceable(kernel, "perf_event_open"):
        del functions[numbers["perf_event_open"]]
        done = translate(kernel.files.folder, kernel.files.release, "-p2", "-e",
                         "probe syscall.perf_event_open {}")
        assert done.returncode and "only syscall_any sees 'perf_event_open'" in done.stderr
    assert not [name for name in functions.values() if kernel.symbols[name][0] not in probed]
