# SPDX-License-Identifier: GPL-2.0-or-later
"""What holds for every scenario: which guest it runs in, a time limit, and a clean start."""

import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("helpers", "mappers")

import helpers  # noqa: E402

DEFAULT_TIMEOUT = 180


def pytest_addoption(parser):
    parser.addoption("--stress-seconds", type=float, help="how long test_stress runs")


def pytest_configure():
    if not Path("/opt/lab/agent").exists():
        raise pytest.UsageError("scenarios load kernel modules: run them with tests/scenarios")


def belongs_in_this_guest(item):
    if item.get_closest_marker("debug_kernel") and not helpers.IS_DEBUG_KERNEL:
        return False
    if item.get_closest_marker("preempt_rt") and not helpers.IS_PREEMPT_RT:
        return False
    if (only := item.get_closest_marker("only_on")) and helpers.ARCHITECTURE not in only.args:
        return False
    if item.get_closest_marker("any_debuginfo"):
        return True
    return bool(item.get_closest_marker("no_debuginfo")) != helpers.VMLINUX.exists()


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not belongs_in_this_guest(item)])
    items[:] = filter(belongs_in_this_guest, items)
    items.sort(key=lambda item: (getattr(item.get_closest_marker("last"), "args", ()),
                                 item.path.name))


@pytest.fixture(autouse=True)
def scenario(request, tmp_path, monkeypatch):
    """Name the scenario in the kernel's log, run it in an empty folder, and remove its traces."""
    marker = request.node.get_closest_marker("timeout")
    limit = (marker.args[0] if marker else DEFAULT_TIMEOUT) * helpers.SLOWDOWN
    Path("/dev/kmsg").write_text(f"lab: {request.node.nodeid[:200]}\n")
    monkeypatch.chdir(tmp_path)
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {limit} s"))
    signal.alarm(limit)
    yield
    signal.alarm(0)
    helpers.remove_traces()


def pytest_runtest_logreport(report):
    """Say at once why a scenario failed: a later one may take the guest down before the summary."""
    if report.failed:
        print(f"\n{report.longreprtext}", flush=True)
