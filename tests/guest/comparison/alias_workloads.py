# SPDX-License-Identifier: GPL-2.0-or-later
"""What is run beside each group of alias_events."""

from pathlib import Path

from helpers import run
from workloads import Running, aliases, mibs, network, nfs, system

WORKLOADS = {
    "files": (aliases.file_operations, aliases.cached_disk, system.disk,
              aliases.terminal_operations),
    "tasks": (aliases.signal_operations, system.signals, system.processes, system.memory,
              system.out_of_memory),
    "network": (aliases.socket_operations, network.device, network.bridge, mibs.snmp),
    "nfs": (nfs.nfs3, nfs.nfs4),
}
# The part that the recorded answers come from.
REPEATABLE = {"files": (aliases.file_operations, aliases.terminal_operations),
              "tasks": (aliases.signal_operations,), "network": (aliases.socket_operations,),
              "nfs": WORKLOADS["nfs"]}
MODULES = {"files": ("sd_mod", "virtio_scsi"), "nfs": ("nfsd", "nfsv2", "nfsv3", "nfsv4")}


def load_modules(group):
    if group in MODULES:
        run("modprobe", "--all", *MODULES[group])


def exercise(workloads):
    def renaming(workload):
        for facts in workload():
            yield facts
            Path("/proc/self/comm").write_text("workload")

    for workload in workloads:
        with Running(lambda each=workload: renaming(each)) as running:
            running.act()
