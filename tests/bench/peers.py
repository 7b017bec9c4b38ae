# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian 13, with the tracers that tracectl is compared with and the programs that are profiled."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from lab import cache, disk
from lab.debian import NEXT_SUITE, Archive
from lab.host import run
from lab.kernel import Kernel

PACKAGES = "bpftrace,linux-perf,systemtap,gcc,make,libc6-dev,python3,postgresql"

# SystemTap records the paths of programs, so it must see them where the guest will have them.
ENTER = """
root=$1 share=$2 kernel=$3 modules=$1/usr/lib/modules/$4; shift 4
mkdir -p "$root/share" "$root$kernel" "$root/usr/lib/debug" "$modules"
ln -sfn "$kernel/build" "$modules/build"
ln -sfn "$kernel"/usr/src/linux-headers-*-common "$modules/source"
mount --rbind /dev "$root/dev"
mount --rbind /proc "$root/proc"
mount --bind "$share" "$root/share"
mount --bind "$kernel" "$root$kernel"
mount --bind "$kernel/usr/lib/debug" "$root/usr/lib/debug"
exec env -i HOME=/root PATH=/usr/bin:/usr/sbin unshare --root="$root" --wd=/share "$@"
"""

# Its overload check would end a script that does nothing but hit.
STAP_OPTIONS: tuple[str, ...] = ("-p4", "-DSTP_NO_OVERLOAD", "-DMAXBACKTRACE=128")
# Linux 6.12 has no uprobe_unregister(), and a module that looks for it refuses to start.
STAP_OPTIONS += ("-DSTAPCONF_UPROBE_UNREGISTER_EXPORTED",)
# Its code for tracepoints redefines two of this kernel's macros.
DESPITE_WARNINGS = ("-B", "CFLAGS_MODULE=-Wno-error")
STAP_EXTRA_OPTIONS = {"ustack": ("-d", "/share/hit", "--ldd"), "kstack": ("-d", "kernel"),
                      "tracepoint": DESPITE_WARNINGS}


@dataclass(frozen=True)
class Peers:
    folder: Path

    @property
    def root(self) -> Path:
        return self.folder / "root"

    @property
    def disk(self) -> Path:
        return self.folder / "root.img"

    def compile_script(self, script: Path, kernel: Kernel) -> None:
        """Have SystemTap make a module beside a script, which lies with the workloads."""
        def fill(folder: Path) -> None:
            run("unshare", "--map-root-user", "--mount", "sh", "-ec", ENTER, "sh", self.root,
                script.parent, kernel.folder, kernel.release, "stap", "-r", kernel.release,
                *STAP_OPTIONS, *STAP_EXTRA_OPTIONS.get(script.stem, ()), "-m", module.stem,
                script.name, "-c", "/share/hit")
            shutil.move(module, folder)

        module = script.with_name(f"stap_{script.stem}.ko")
        recipe = (f"{kernel.release} {STAP_OPTIONS} {script.read_text()}"
                  + script.with_name("hit").read_bytes().hex())
        folder = cache.entry(f"peers/{self.folder.name}-modules/{script.stem}",
                             f"compiling {script.name} with SystemTap", fill, recipe)
        shutil.copy(folder / module.name, module)


def get_peers() -> Peers:
    def bootstrap(folder: Path) -> None:
        peers, tar = Peers(folder), folder / "root.tar"
        run("mmdebstrap", "--variant=apt", f"--include={PACKAGES}", NEXT_SUITE, tar,
            *Archive(suite=NEXT_SUITE).sources)
        disk.from_tar(tar, peers.disk)
        peers.root.mkdir()
        run("tar", "-xf", tar, "--no-same-owner", "--exclude=./dev/*", "-C", peers.root)
        tar.unlink()

    return Peers(cache.entry(f"peers/{cache.digest(PACKAGES)}",
                             "installing Debian 13 with bpftrace, perf and SystemTap", bootstrap))
