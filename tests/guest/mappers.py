# SPDX-License-Identifier: GPL-2.0-or-later
"""The mapper fixture, and the kernel's own account of its mappings."""

import re
import subprocess
from pathlib import Path

from helpers import FIXTURES, Trace, wait_for

PAGE = 4096
ARENA_PAGES = 8192


class Mapper:
    """The fixture, stopped in a step."""

    def __init__(self, *arguments):
        self.process = subprocess.Popen([FIXTURES / "mapper", *map(str, arguments)], bufsize=0,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.arena = int(self.process.stdout.readline(), 16)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def step(self):
        self.process.stdin.write(b".")
        assert self.process.stdout.readline()

    def code(self):
        """(start, end, offset, path) of each executable mapping, by the kernel's account."""
        maps = Path(f"/proc/{self.process.pid}/maps").read_text()
        return [(int(start, 16), int(end, 16), int(offset, 16), path) for start, end, offset, path
                in re.findall(r"^(\w+)-(\w+) ..x. (\w+) \S+ \d+ *(.*)", maps, re.MULTILINE)]


def files(count):
    paths = [Path(f"file{number}").absolute() for number in range(count)]
    for path in paths:
        path.write_bytes(b"no ELF file")
    return paths


def assert_agrees_with_proc_maps(seed, steps):
    trace = Trace(f"""probe kernel.syscall("getpgid") {{
        if (execname() != "mapper") next
        for (i = 0; i < 64; i++) printf("%s,", usymdata($arg1 + i * {PAGE}))
        println("")
    }}""")
    with Mapper("shuffle", seed, *files(3)) as mapper:
        for step in range(steps):
            expected = {}
            for start, end, offset, path in mapper.code():
                expected |= {address: f"{path}+{offset + address - start:#x}"
                             for address in range(start, end, PAGE) if path}
            lines = wait_for(lambda: (seen := trace.stdout.split("\n")[step * 128:])[128:] and seen,
                             "the survey")
            names = "".join(lines[:128]).split(",")
            for page in range(ARENA_PAGES):
                found = re.search(r"\[(.*)\]", names[page])
                assert (found and found[1]) == expected.get(mapper.arena + page * PAGE), page
            mapper.step()
