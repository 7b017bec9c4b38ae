# SPDX-License-Identifier: GPL-2.0-or-later
"""In a guest under --icount: how reload, list and memory grow with the configured traces."""

import re
import time
from collections.abc import Callable
from pathlib import Path

from configs import READER, configure, counter, reload, traces
from helpers import run, tracectl
from readers import daemon_pid


def busy_ms() -> float:
    """The time that any task has been on the CPU; the clock itself leaps while the guest idles."""
    statistics = Path("/sys/fs/cgroup/system.slice/cpu.stat").read_text()
    return int(statistics.split()[1]) / 1000


def cost(action: Callable[[], object]) -> float:
    before = busy_ms()
    action()
    return busy_ms() - before


def kibibytes(path: str, field: str) -> int:
    return int(re.findall(rf"^{field}:\s+(\d+)", Path(path).read_text(), re.MULTILINE)[0])


def measure(first: int, count: int) -> None:
    for number in range(first, count):
        configure(f"t{number}", counter(f"count{number}"))
    arming = cost(reload) / (count - first)
    unchanged = cost(reload)
    before = traces()
    configure("t0", counter(f"edit{count}"))
    edited = cost(reload)
    listing = cost(lambda: tracectl("list"))
    idle = cost(lambda: time.sleep(10)) / 10

    run(READER)
    after = traces()
    assert len(after) == count and all(trace["Hits"] for trace in after.values())
    assert [name for name in after if after[name]["Slot"] != before[name]["Slot"]] == ["t0"]
    daemon = kibibytes(f"/proc/{daemon_pid()}/status", "RssAnon") / 1024
    module = sum(trace["MemoryBytes"] for trace in after.values()) / (1 << 20)
    print(f"| {count} | {arming:.0f} | {unchanged:.0f} | {edited:.0f} | {listing:.0f} | {idle:.1f} "
          f"| {daemon:.1f} | {module:.1f} |", flush=True)


def main() -> None:
    tracectl("attach", "-e", counter() + "probe begin { exit() }")  # fills the caches
    print("Millions of instructions, and MiB:\n"
          "| Traces | Arming, each | Reload, no change | Reload, one edit | `list` "
          "| An idle second | Daemon's heap | Module |\n" + "|---" * 8 + "|")
    for first, count in ((0, 1), (1, 10), (10, 100)):
        measure(first, count)


main()
