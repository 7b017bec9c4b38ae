# SPDX-License-Identifier: GPL-2.0-or-later
"""What takes more than one boot to show. Runs on the host."""

import base64
import re
import subprocess
from pathlib import Path

import pytest

VM = Path(__file__).parent.parent / "vm"

ONE_BOOT = r"""set -e
if [ -f /share/cache.tar ]; then tar -C / -xf /share/cache.tar; fi
large() { find /var/cache/tracectl/objects -type f -size +1M -printf '%i %p\n' 2>/dev/null || :; }
before=$(large)
grep ' _stext$' /proc/kallsyms
tracectl attach --kernel-unwinder=dwarf --explain-unwind -c 'ls /proc/version' \
    -e 'probe kernel.function("vfs_write") { if (pid() == target()) print_backtrace() }'
systemctl stop tracectld.service 2>/dev/null
echo CACHE; if [ "$before" = "$(large)" ]; then echo reused; else echo compiled; fi
echo TAR; tar -C / -cz var/cache/tracectl | base64
"""


@pytest.mark.parametrize("guest, entry", [("--kernel=6.1", "entry_SYSCALL_64_after_hwframe"),
                                          ("--kernel=6.12", "entry_SYSCALL_64_after_hwframe"),
                                          ("--arch=arm64", "el0t_64_sync")])
def test_one_cache_serves_three_boots_with_different_kaslr_offsets(tmp_path, guest, entry):
    bases, stacks, caches = set(), set(), []
    for _ in range(3):
        output = subprocess.run([VM, guest, "--share", tmp_path, ONE_BOOT], check=True,
                                text=True, stdout=subprocess.PIPE).stdout
        trace, cache, tar = re.split(r"^(?:CACHE|TAR)\n", output, flags=re.MULTILINE)
        (tmp_path / "cache.tar").write_bytes(base64.b64decode(tar))

        base = int(trace.split()[0], 16)
        frames = re.findall(r"^ (0x\w+) : (\w+)\+.* \(found by (\w+)", trace, re.MULTILINE)
        names = [name for _, name, _ in frames]
        assert names[:2] == ["vfs_write", "ksys_write"] and names[-1] == entry
        assert [how for _, _, how in frames] == ["registers"] + ["table"] * (len(frames) - 1)
        bases.add(base)
        stacks.add(tuple(int(address, 16) - base for address, _, _ in frames))
        caches.append(cache.strip())

    assert len(bases) > 1
    assert len(stacks) == 1
    assert caches == ["compiled", "reused", "reused"]
