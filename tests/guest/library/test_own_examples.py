# SPDX-License-Identifier: GPL-2.0-or-later
"""Each script of docs/examples, against a workload with known behaviour."""

from pathlib import Path

import pytest
from observers import Observer, observe
from workloads import network, system

pytestmark = pytest.mark.no_debuginfo

FOLDER = Path("/opt/tests/examples")
FRAMES = r"(\n0x.*)*"


def frame(name):
    return rf"\n0x\w+ : \w*{name}\+.*"


CASES = {
    system.calls: {
        "slow-syscalls": ("-x <pid> -G ms=100",
                          r"workload\[<pid>\] nanosleep = 0 after \d{3,} ms" + frame("syscall")),
        "off-cpu": ("-x <pid>", r"workload: \d{4,} us in 3 waits" + FRAMES + frame("futex_wait")
                    + FRAMES + frame("syscall")),
    },
    system.busy: {
        "on-cpu": ("-x <pid>", r"workload: \d+ samples" + FRAMES + frame("get_random_bytes_user")
                   + FRAMES + frame("read")),
    },
    system.processes: {
        "who-signalled": ("", r"SIGKILL to sleep\[<child>\] from workload\(<pid>\) .*"
                          + frame("kill")),
        "new-programs": ("", r"<child> starts from workload\[<pid>\]: /bin/sleep 600",
                         r"<child> ends after \d+ ms with SIGKILL"),
    },
    system.out_of_memory: {
        "who-ran-out": ("", r"workload\[<child>\] ran out of memory; killing workload\[<child>\], "
                        r"which has \d{5} KiB" + FRAMES + frame("mem_cgroup_out_of_memory")),
    },
    system.leaking: {
        "leaks": ("-x <pid>", "3000009 bytes in 3 blocks" + FRAMES + r"\n0x.*libffi.*"),
    },
    system.leaking_in_other_ways: {
        "leaks": ("-x <pid>", "127000000 bytes in 7 blocks"),
    },
    system.copies: {
        "busy-files": ("-G top=100", f"{31 + 512 + (1 << 20)} 0 <folder>/source",
                       "<size> 31 <folder>/target", "0 <size> <folder>/copy",
                       f"0 {1 << 20} <folder>/duplicate"),
    },
    system.disk: {"block-latency": ("", "<disk> R: 5 requests", "<disk> W: 1 requests")},
    system.files: {"busy-files": ("", f"{2097152 + 512} 3145728 <folder>/data")},
    system.proc_file: {
        "failed-opens": ("-x <pid>", r'workload\[<pid>\] "/proc/nothing": ENOENT',
                         r'workload\[<pid>\] "/proc/no-openat2": ENOENT',
                         r'\S+\[<pid>\] "/proc/no-uring": ENOENT'),
    },
    network.unusual_connections: {
        "connections": ("", r"workload\[<pid>\] connects to 127.0.0.4 port <fast_port>",
                        r"workload\[<pid>\] connects to 127.0.0.5 port <queued_port>"),
    },
    network.loopback: {
        "connections": ("", r"workload\[<pid>\] connects to 127.0.0.1 port <port>",
                        r"workload\[<pid>\] accepts 127.0.0.1 on port <port>"),
        "tcp-retransmits": ("", "127.0.0.1:<client_port> > 127.0.0.1:<port> TCP_ESTABLISHED, "
                            r"timeout \d+ ms"),
    },
}


def test_each_has_a_case():
    assert {path.stem for path in FOLDER.glob("*.stp")} == set().union(*CASES.values())


@pytest.mark.parametrize("workload", CASES, ids=lambda workload: "+".join(CASES[workload]))
def test_example(workload):
    problems = observe(workload, [Observer(FOLDER / f"{name}.stp", arguments, tuple(lines))
                                  for name, (arguments, *lines) in CASES[workload].items()])
    assert not any(problems), "\n".join(problems)
