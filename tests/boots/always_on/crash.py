# SPDX-License-Identifier: GPL-2.0-or-later
"""Four boots of one guest: an orderly reboot, a crash, and a power cut just after the next boot."""

import signal
from pathlib import Path

from configs import READER, configure, counter, is_probed, printed, reload, states, write
from helpers import run, tracectl, wait_for

UNITS = Path("/etc/systemd/system")
SHORT_GUARD = UNITS / "tracectld.service.d/guard.conf"
NEXT_BOOT = Path("/var/next-boot")
STATE = Path("/var/lib/tracectl")

# The guest's root has no journal, unlike a real host's, and would not survive the crash.
STATE_DISK = f"""[Unit]
Before=tracectld.service tracectl-probation.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=modprobe loop
ExecStart=mount -o loop,commit=1000 /var/state.img {STATE}
ExecStop=umount {STATE}
[Install]
WantedBy=multi-user.target
"""
EARLY_SERVICE = f"""[Unit]
After=tracectld.service
[Service]
Type=oneshot
ExecStart={READER} 3
[Install]
WantedBy=multi-user.target
"""


def cut_power(last_words):
    print(last_words)
    run("sleep", 0.5)
    Path("/proc/sysrq-trigger").write_text("b")


def first():
    STATE.mkdir(exist_ok=True)
    Path("/var/state.img").write_bytes(bytes(8 << 20))
    run("mkfs.ext4", "-q", "-E", "nodiscard,lazy_itable_init=0", "/var/state.img")
    write(UNITS / "state-disk.service", STATE_DISK)
    write(UNITS / "early.service", EARLY_SERVICE)
    run("systemctl", "enable", "tracectld", "state-disk", "early")
    run("systemctl", "start", "state-disk")
    configure("old", counter())
    reload()
    assert list(STATE.glob("armed/*/old"))
    write(SHORT_GUARD, "[Service]\nEnvironment=TRACECTL_PROBATION_SEC=1\n")
    NEXT_BOOT.write_text("second")
    print("rebooting")
    run("systemctl", "reboot")
    signal.pause()


def second():
    assert is_probed("vfs_read") and states() == {"old": "running"}
    wait_for(lambda: not list(STATE.glob("armed/*/old")), "the marker to go")
    SHORT_GUARD.unlink()
    run("sh", "-c", "systemctl daemon-reload && systemctl restart tracectld")
    configure("new", counter())
    NEXT_BOOT.write_text("third")
    run("sync")
    # From here on, only what the daemon has synced itself reaches the disk.
    assert reload()[0] == {"new": "started"}
    cut_power("crashing")


def third():
    held = {"new": "held", "old": "running"}
    assert states() == held, states()
    assert "tracectl release new" in reload()[1]
    run("systemctl", "restart", "tracectld")
    assert states() == held
    assert "held back" in tracectl("release", "old", status=1).stderr
    assert tracectl("release", "new").stdout == "new: started\n"
    run(READER, 2)
    tracectl("detach", "--all")
    # The first three calls were those of the service that started with the boot.
    assert (printed("old"), printed("new")) == (["count 5"], ["count 2"])
    reload()
    NEXT_BOOT.write_text("fourth")
    run("sync")
    cut_power("released")


def fourth():
    assert states() == {"new": "held", "old": "running"}, states()
    print("survived")


globals()[NEXT_BOOT.read_text() if NEXT_BOOT.exists() else "first"]()
