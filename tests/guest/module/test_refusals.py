# SPDX-License-Identifier: GPL-2.0-or-later
"""What may be probed in the kernel. The references are ftrace's list and the kprobes' blacklist."""

import contextlib
import errno
import re
from pathlib import Path

import pytest

import kretprobes
import leftovers
from helpers import FIXTURES, Trace, by_architecture, run, tracectl, wait_for
from protocol import Client, Command, Refusal, Site, State, build, site, stored_image
from readers import on_read

pytestmark = pytest.mark.no_debuginfo

NAMED = build("tc_site_settings", is_named=1)
IN_CODE = (Site.KERNEL_ENTRY, Site.KERNEL_RETURN, Site.KERNEL_ADDRESS)
UNTRACEABLE = by_architecture(x86_64="exc_page_fault", arm64="el0_da")
RETURN_MACHINERY = ("kretprobe_rethook_handler" if kretprobes.ARE_ON_RETHOOK
                    else "__kretprobe_trampoline_handler")
# Neither is on the blacklist. rethook does without them.
HOOK_CALLS = ("kprobe_busy_begin", "kprobe_busy_end")


class Kernel:
    def __init__(self):
        tracectl("list")
        lines = run("grep", "-E", r" [tT] (_stext|sentinel_for_hooks|ksys_setsid|"
                    f"{UNTRACEABLE}|{'|'.join(HOOK_CALLS)})(\\s|$)",
                    "/proc/kallsyms").stdout.splitlines()
        self.symbols = {words[2]: int(words[0], 16) for words in map(str.split, lines)}
        self.blacklist = {
            int(start, 16): name for start, name in re.findall(
                r"^(\w+)-\w+\t(\S+)$", (leftovers.DEBUG / "kprobes/blacklist").read_text(), re.M)}


@pytest.fixture(scope="module")
def kernel():
    return Kernel()


@pytest.fixture(scope="module")
def image():
    """The daemon says where the kernel's code is when a trace first needs that."""
    return stored_image('global n probe kernel.function("ksys_setsid") { n++ }')


class Slot:
    """One that takes hand-made sites."""

    def __init__(self, client, image, kernel):
        self.client, self.id, self.base = client, client.create(image), kernel.symbols["_stext"]
        self.handler = client.add_timer(self.id, 10**9)

    def spec(self, kind, address, **fields):
        if kind == Site.KERNEL_ABSOLUTE:
            return site(kind, self.handler,
                        settings=build("tc_site_settings", absolute_address=address))
        return site(kind, self.handler, address=address - self.base, **fields)

    def refusal(self, kind, address):
        with pytest.raises(Refusal) as caught:
            self.client.add_sites(self.id, self.spec(kind, address, settings=NAMED))
        assert caught.value.errno == errno.EPERM, caught.value
        return caught.value.strerror

    def count(self):
        return self.client.slot_info(self.id)["sites"] - 1


@pytest.fixture
def slot(image, kernel):
    with Client() as client:
        yield Slot(client, image, kernel)


@pytest.mark.smoke
def test_no_request_gets_a_site_on_the_blacklist(slot, kernel):
    assert RETURN_MACHINERY in kernel.blacklist.values()
    specs = b"".join(slot.spec(kind, address) for kind in IN_CODE
                     for address in [*kernel.blacklist, kernel.symbols["ksys_setsid"]])
    slot.client.add_sites(slot.id, specs)
    slot.client.ask(Command.SLOT_START, slot=slot.id)
    wait_for(lambda: slot.client.slot_info(slot.id)["state"] == State.RUNNING, "the start")
    assert slot.count() == len(IN_CODE)
    slot.client.add_sites(slot.id, specs)
    assert slot.count() == 2 * len(IN_CODE)
    [address] = [start for start, name in kernel.blacklist.items() if name == RETURN_MACHINERY]
    for kind in (*IN_CODE, Site.KERNEL_ABSOLUTE):
        assert "blacklist" in slot.refusal(kind, address)


@pytest.mark.smoke
def test_no_request_hooks_the_return_of_what_the_hook_calls(slot, kernel):
    names = [*HOOK_CALLS, "ksys_setsid"]
    slot.client.add_sites(slot.id, b"".join(
        slot.spec(Site.KERNEL_RETURN, kernel.symbols[name], settings=NAMED) for name in names))
    slot.client.ask(Command.SLOT_START, slot=slot.id)
    wait_for(lambda: slot.client.slot_info(slot.id)["state"] == State.RUNNING, "the start")
    run("setsid", "--wait", "true")
    assert slot.count() == (3 if kretprobes.ARE_ON_RETHOOK else 1)


def test_hand_made_sites_are_refused_with_the_reason(slot, kernel):
    for kind in (*IN_CODE, Site.KERNEL_ABSOLUTE):
        assert "no ftrace site" in slot.refusal(kind, kernel.symbols[UNTRACEABLE])
    for kind in (Site.KERNEL_ENTRY, Site.KERNEL_RETURN):
        for offset in (1, 4, 5, 8, 16):
            assert "not the start" in slot.refusal(kind, kernel.symbols["ksys_setsid"] + offset)
    for kind in (Site.KERNEL_ADDRESS, Site.KERNEL_ABSOLUTE):
        assert "that instruction" in slot.refusal(kind, kernel.symbols["ksys_setsid"] + 1)
    assert "part of tracectl" in slot.refusal(Site.KERNEL_ABSOLUTE,
                                              kernel.symbols["sentinel_for_hooks"])
    assert slot.count() == 0


def test_perf_events_give_no_way_round(slot):
    tracepoint, breakpoint_ = 2, 5
    for kind, tag in ((Site.PERF, "tc_perf_settings"), (Site.COUNTER, "tc_counter_settings")):
        for type_ in (tracepoint, breakpoint_):
            with pytest.raises(Refusal, match="probe points of their own"):
                slot.client.add_sites(slot.id, site(kind, slot.handler,
                                                    settings=build(tag, type=type_)))


@pytest.mark.smoke
def test_a_wildcard_over_the_return_hook_itself_counts_exactly():
    done = tracectl("attach", "-c", f"{FIXTURES}/reader-a 7", "-e", """
        global n, reads
        probe kernel.function("*_handler").return, kernel.function("vfs_read").return { n <<< 1 }
        probe end { println(reads, " ", @count(n) >= reads) }""" + on_read("reads++"))
    assert done.stdout == "7 1\n"
    assert "left out" not in done.stderr


def listed(point):
    return set(re.findall(r'"([\w.]+)', tracectl("probes", point).stdout))


def test_the_listing_has_what_is_armed(kernel):
    armed = Trace('probe kernel.function("*probe*").return {}')
    hooked = {line.split()[0].split(".")[0] for line in leftovers.hooked_functions().splitlines()}
    run("true")  # a fork calls uprobe_copy_process
    armed.stop()
    traceable = Path("/sys/kernel/tracing/available_filter_functions").read_text().splitlines()
    wanted = {name.split(".")[0] for name in traceable
              if "probe" in name and not re.search(r"\.(part|cold)| ", name)}
    assert wanted & set(kernel.blacklist.values())
    wanted -= {name.split(".")[0] for name in kernel.blacklist.values()}
    # Without rethook, the return hook calls these.
    wanted -= {"kprobe_busy_begin", "kprobe_busy_end", "arch_kretprobe_fixup_return"}
    assert {name for name in hooked if "probe" in name} - {"sentinel_for_kprobes"} == wanted
    assert listed('kernel.function("*probe*").return') >= wanted
    assert not listed('kernel.function("*probe*").return') & set(kernel.blacklist.values())
    assert armed.stderr == ""


@contextlib.contextmanager
def translator_without_the_blacklist():
    """As under lockdown, which closes debugfs, and with no debug info."""
    def restart():
        run("sh", "-c", "systemctl stop tracectld.service; "
            "find /var/cache/tracectl /root -name '*.functions' -delete")

    hidden = [leftovers.DEBUG / "kprobes", Path("/usr/lib/debug")]
    with contextlib.ExitStack() as stack:
        stack.callback(restart)
        for folder in filter(Path.exists, hidden):
            run("mount", "-t", "tmpfs", "none", folder)
            stack.callback(run, "umount", folder)
        restart()
        yield


def test_a_named_function_is_refused_with_the_reason():
    for suffix in ("", ".return"):
        refused = tracectl("attach", "-e",
                           f'probe kernel.function("{RETURN_MACHINERY}"){suffix} {{}}', status=1)
        assert re.search(f"{RETURN_MACHINERY}.* blacklist", refused.stderr)


@pytest.mark.full
@pytest.mark.any_debuginfo
def test_the_module_decides_where_the_translator_cannot():
    with translator_without_the_blacklist():
        assert RETURN_MACHINERY in listed('kernel.function("*_handler")')
        test_a_named_function_is_refused_with_the_reason()
        done = tracectl("attach", "-c", "true", "-e",
                        'probe kernel.function("*_handler").return {} probe end { println(1) }')
    assert done.stdout == "1\n" and re.search("left out.*blacklist", done.stderr)


def test_the_console_tracepoint_needs_guru_mode_where_it_warns():
    script = 'probe kernel.trace("console") {} probe oneshot { println("armed") }'
    assert tracectl("attach", "-g", "-e", script).stdout == "armed\n"
    done = tracectl("attach", "-e", script, status=None)
    if done.returncode:
        # A kernel that has objpools is well past the rework of the idle loop.
        assert done.returncode == 1 and "NMI" in done.stderr
        run("grep", "-qw", "objpool_init", "/proc/kallsyms", status=1)
    else:
        assert done.stdout == "armed\n"
        # The kernel's warning would fail the scenario.
        trace = Trace('probe kernel.trace("console") { println("printed") }')
        Path("/proc/sysrq-trigger").write_text("l")
        assert "printed" in trace.stop()


@pytest.mark.parametrize("script", [
    'probe kernel.function("ksys_setsid") { println("hit") }',
    'probe kernel.function("ksys_setsid").return { println("hit") }',
    'probe kernel.trace("sched_process_exec") { if (ubacktrace() != "") println("hit") }'])
def test_ftrace_is_switched_off_only_while_no_trace_needs_it(script):
    switch = Path("/proc/sys/kernel/ftrace_enabled")

    def switch_off():
        """0, or why not. Recent kernels never let anyone."""
        try:
            switch.write_text("0")
        except OSError as error:
            return error.errno
        return 0

    try:
        when_idle = switch_off()
        assert when_idle in (0, errno.EOPNOTSUPP)
        for _ in range(2):
            assert switch_off() == when_idle
            if not when_idle:
                assert "kernel.ftrace_enabled" in tracectl("attach", "-e", script, status=1).stderr
            switch.write_text("1")
            trace = Trace(script)
            assert switch_off() == (when_idle or errno.EBUSY)
            run("setsid", "--wait", "true")
            assert "hit\n" in trace.stop()
        assert switch_off() == when_idle
    finally:
        switch.write_text("1")
