# SPDX-License-Identifier: GPL-2.0-or-later
"""Which traces a crash holds back. The crashes are staged; tests/boots has real ones."""

import shutil
import uuid
from pathlib import Path

import pytest

from configs import UNIT_DROP_IN, configure, counter, reload, remove_configs, states, write
from helpers import run, tracectl, wait_for

STATE = Path("/var/lib/tracectl")
BOOT_ID = uuid.UUID(Path("/proc/sys/kernel/random/boot_id").read_text().strip())
THIS_BOOT = STATE / "armed" / BOOT_ID.hex


@pytest.fixture(autouse=True)
def nothing_held_afterwards():
    yield
    tracectl("release", "--all")
    remove_configs()


def set_guard_period(seconds):
    write(UNIT_DROP_IN, f"[Service]\nEnvironment=TRACECTL_PROBATION_SEC={seconds}\n")
    run("sh", "-c", "systemctl daemon-reload && systemctl restart tracectld")


def crash():
    """Leave what is on the disk now as an earlier boot's, and arm everything anew."""
    kept = shutil.copytree(THIS_BOOT, STATE / "kept")
    tracectl("detach", "--all")
    run("systemctl", "stop", "tracectld.service")
    shutil.rmtree(THIS_BOOT)
    kept.rename(STATE / "armed" / uuid.uuid4().hex)
    reload()


def test_a_hold_of_the_first_release_stays():
    """It wrote empty notes, and no proofs."""
    tracectl("status")
    run("systemctl", "stop", "tracectld.service")
    shutil.rmtree(STATE / "proven")
    write(STATE / "armed" / uuid.uuid4().hex / "suspect", "")
    configure("suspect", counter())
    reload()
    assert states() == {"suspect": "held"}
    assert tracectl("release", "suspect").stdout == "suspect: started\n"
    assert [path.parent for path in STATE.glob("armed/*/suspect")] == [THIS_BOOT]


@pytest.mark.full
@pytest.mark.timeout(400)
def test_a_proven_version_is_held_only_by_three_crashes_in_a_row():
    def prove():
        set_guard_period(1)
        wait_for(lambda: not list(STATE.glob("armed/*/veteran")), "the marker to go")
        set_guard_period(300)

    configure("veteran", counter())
    configure("edited", counter())
    reload()
    prove()
    configure("edited", counter("other"))
    tracectl("detach", "--all")
    reload()
    for _ in range(2):
        crash()
        assert states() == {"veteran": "running", "edited": "held"}

    prove()
    tracectl("detach", "veteran")
    reload()
    for expected in "running", "running", "held":
        crash()
        assert states()["veteran"] == expected
