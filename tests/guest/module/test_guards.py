# SPDX-License-Identifier: GPL-2.0-or-later
"""The module believes nothing that it is sent, and survives the failure of any allocation.

Any complaint of the kernel's fails the run; the debug kernel has the most to say.
"""

import contextlib
import errno
import fcntl
import itertools
import mmap
import os
import pwd
import random
import re
import resource
import shutil
import struct
import time
from pathlib import Path

import pytest

import leftovers
import protocol
from helpers import ARCHITECTURE, FIXTURES, SLOWDOWN, UNPRIVILEGED_USER, run, tracectl, wait_for
from protocol import Attribute, Client, Command, Ioctl, Refusal, Site, State, build, pack, site
from readers import daemon_pid, on_read

# On the debug kernel, a short period would leave the CPU time for nothing else.
PERIOD_MS = 2 * SLOWDOWN**3
SCRIPT = f"global names, stacks probe timer.ms({PERIOD_MS})" + """ {
        stacks[backtrace(), ubacktrace()] <<< ++names[execname()]
        printf("%s %d\\n", execname(), @count(stacks[backtrace(), ubacktrace()]))
        print_backtrace()
    }"""
IDLE_FUNCTION = "ksys_setsid"
MILLISECOND = 1_000_000
RINGS_OFFSET = 64 << 10


@pytest.fixture(scope="module")
def image():
    yield protocol.stored_image(SCRIPT)
    leftovers.unload_and_find_nothing_left()


@pytest.fixture
def client(image):
    run("systemctl", "stop", "tracectld.service")
    with Client() as opened:
        yield opened


def refusal(action, *arguments, **values):
    with pytest.raises(Refusal) as caught:
        action(*arguments, **values)
    return caught.value


def add_timer(client, slot):
    return client.add_timer(slot, PERIOD_MS * MILLISECOND)


def start(client, slot):
    client.ask(Command.SLOT_START, slot=slot)
    wait_for(lambda: client.slot_info(slot)["state"] == State.RUNNING, "the start")


def kernel_address(name):
    """Object-relative."""
    lines = run("grep", "-wE", f"_stext|{name}", "/proc/kallsyms").stdout.splitlines()
    addresses = {words[2]: int(words[0], 16) for words in map(str.split, lines)}
    return addresses[name] - addresses["_stext"]


def every_kind_of_site(handler, program):
    """A sound spec for each kind that the header has."""
    names = run("eu-nm", "--portability", program.name).stdout
    offset = int(re.search(r"^middle \w (\w+)", names, re.MULTILINE)[1], 16)
    in_kernel = dict(address=kernel_address(IDLE_FUNCTION))
    in_program = dict(fd=program.fileno(), address=offset, file_offset=offset)
    absolute = int(run("grep", "-w", IDLE_FUNCTION, "/proc/kallsyms").stdout.split()[0], 16)
    software, page_faults, ipv4 = 1, 2, 2
    fields = {
        Site.BEGIN: {}, Site.END: {}, Site.ERROR: {}, Site.EXISTING_PROCESSES: {},
        Site.TIMER: dict(period_ns=1000 * MILLISECOND),
        Site.PROFILE: dict(period_ns=1000 * MILLISECOND),
        Site.KERNEL_ENTRY: in_kernel, Site.KERNEL_ADDRESS: in_kernel, Site.KERNEL_RETURN: in_kernel,
        Site.KERNEL_ABSOLUTE: dict(settings=build("tc_site_settings", absolute_address=absolute)),
        Site.TRACEPOINT: dict(name=b"sched_process_exec", count=3),
        Site.USER_ADDRESS: in_program, Site.USER_RETURN: in_program, Site.PROGRAM: in_program,
        Site.PROCFS: dict(settings=build("tc_procfs_settings", mode=0o400)),
        Site.PERF: dict(settings=build("tc_perf_settings", type=software, config=page_faults,
                                       period=1000)),
        Site.COUNTER: dict(settings=build("tc_counter_settings", type=software,
                                          config=page_faults)),
        Site.WATCH: dict(settings=build("tc_watch_settings", address=absolute, length=1)),
        Site.NETFILTER: dict(settings=build("tc_netfilter_settings", family=ipv4)),
    }
    return {kind: site(kind, handler, **fields[kind]) for kind in Site
            if kind != Site.WATCH or ARCHITECTURE == "x86_64"}


def test_every_kind_of_site_is_armed_and_is_refused_when_cut_short(client, image):
    slot = client.create(image)
    with open(FIXTURES / "reader-a") as program:
        specs = every_kind_of_site(add_timer(client, slot), program).values()
        for spec in specs:
            assert "malformed" in refusal(client.add_sites, slot, spec[:-8]).strerror
            client.add_sites(slot, spec)
    start(client, slot)
    assert client.slot_info(slot)["sites"] == 1 + len(specs)


def test_every_kind_of_site_takes_random_settings(client, image):
    chance, slot = random.Random(3), client.create(image)
    handler = add_timer(client, slot)
    words = (0, 1, 2, 3, 8, 4096, 1 << 31, (1 << 32) - 1)
    for kind, _ in itertools.product(Site, range(8)):
        settings = struct.pack("8I", *chance.choices(words, k=8))
        before = client.slot_info(slot)["sites"]
        try:
            client.add_sites(slot, site(kind, handler, settings=settings,
                                        address=chance.choice(words), count=chance.choice(words)))
        except Refusal as error:
            assert error.strerror and client.slot_info(slot)["sites"] == before, kind


def test_every_command_takes_random_attributes(client, image):
    """Each is answered or refused, and nothing is left when the client has gone."""
    chance = random.Random(4)
    with Client() as stranger:
        slot = stranger.create(image)
        values = (0, 1, slot, slot, 0xffffffff, b"", b"x\0", bytes(8))
        for command, _ in itertools.product(Command, range(20)):
            chosen = {name.name: chance.choice(values) for name in chance.sample([*Attribute], 2)}
            with contextlib.suppress(Refusal):
                stranger.ask(command, **{"slot": slot, "offset": 0, "name": b"x\0"} | chosen)
            if not client.info()["slots"]:
                slot = stranger.create(image)
    wait_for(lambda: not client.info()["slots"], "the slots' removal")


@pytest.mark.parametrize("request_", Ioctl, ids=lambda each: each.name)
def test_ioctls_refuse_what_does_not_exist(client, request_):
    with open(protocol.DEVICE, "r+b", buffering=0) as device:
        if request_ == Ioctl.WATCH:
            fcntl.ioctl(device, request_)
        for argument in (0, 1 << 27, -1):
            with pytest.raises(OSError) as caught:
                fcntl.ioctl(device, request_, argument)
            assert caught.value.errno != errno.ENOTTY


def test_truncated_requests_are_refused(client, image):
    slot = client.create(image)
    requests = {
        Command.UPLOAD_BEGIN: pack(size=8),
        Command.OBJECT_GET: pack(key=b"four"),
        Command.MAPPED_OBJECT_GET: pack(mapped_object=1),
        Command.SLOT_HOLD_MODULE: pack(slot=slot, name=b"abc\0"),
        Command.SLOT_METADATA: pack(slot=slot, offset=0),
        Command.STACK_GET: pack(slot=slot, serial=bytes(8)),
        Command.SLOT_CREATE: pack(name=b"abc\0", slot_config=protocol.slot_config(), upload=1),
    }
    for command, whole in requests.items():
        for size in range(len(whole)):
            assert refusal(client.ask_raw, command, whole[:size]).errno in (errno.EINVAL,
                                                                            errno.ERANGE)
    for size in (0, 7, 8, 64, 200):
        assert "image" in refusal(client.create, image[:size]).strerror

    spec = site(Site.TIMER, add_timer(client, slot), period_ns=MILLISECOND)
    for size in range(1, len(spec)):
        assert "malformed" in refusal(client.add_sites, slot, spec + spec[:size]).strerror
    table = protocol.symbol_table(40)
    for size, kind in itertools.product(range(len(table)), range(3)):
        assert refusal(client.ask, Command.OBJECT_SET_TABLE, key=b"cut", table_kind=kind,
                       upload=client.upload(table[:size])).strerror
    assert (client.info()["slots"], client.slot_info(slot)["sites"]) == (1, 1)


def test_oversized_requests_are_refused(client, image):
    slot = client.create(image)
    handler = add_timer(client, slot)
    for command, values in (
            (Command.UPLOAD_CHUNK, dict(upload=1, offset=0, data=bytes(protocol.MAX_CHUNK + 1))),
            (Command.OBJECT_GET, dict(key=bytes(65))),
            (Command.SLOT_HOLD_MODULE, dict(slot=slot, name=b"n" * 64 + b"\0")),
            (Command.MAPPED_OBJECT_BIND, dict(mapped_object=1, segments=bytes(17 * 24))),
            (Command.OBJECT_SET_TABLE, dict(key=b"k", table_kind=99, upload=1))):
        assert refusal(client.ask, command, **values).errno in (errno.EINVAL, errno.ERANGE)
    assert refusal(client.ask_raw, 255, b"").errno == errno.EOPNOTSUPP
    assert refusal(client.ask_raw, Command.INFO, protocol.attribute(999, 0)).errno == errno.EINVAL
    assert "256 MiB" in refusal(client.ask, Command.UPLOAD_BEGIN, size=0xffffffff).strerror
    assert "power of two" in refusal(client.create, image, ring_size=1 << 31).strerror
    assert "MAXBACKTRACE" in refusal(client.create, image, max_backtrace=1 << 20).strerror

    for spec in (site(999, handler), site(Site.TIMER, 1 << 30, period_ns=MILLISECOND),
                 site(Site.TIMER, handler, period_ns=1),
                 site(Site.KERNEL_ADDRESS, handler, address=0xfffffff0),
                 site(Site.KERNEL_ENTRY, handler, mapped=1 << 27),
                 site(Site.TRACEPOINT, handler, name=b"sched_switch", count=1 << 20),
                 site(Site.USER_ADDRESS, handler, fd=1 << 20)):
        assert refusal(client.add_sites, slot, spec).strerror
    for _ in range(8):
        client.ask(Command.UPLOAD_BEGIN, size=1)
    assert "at most 8" in refusal(client.ask, Command.UPLOAD_BEGIN, size=1).strerror
    assert client.slot_info(slot)["sites"] == 1


def test_older_programs_are_turned_away_and_newer_ones_are_not(client):
    client.socket.send(client.message(Command.INFO, b"", protocol.VERSION - 1))
    assert "upgrade" in refusal(client.answer).strerror
    client.socket.send(client.message(Command.INFO, b"", protocol.VERSION + 1))
    assert Attribute.info in client.answer()


def test_uploads_out_of_order_are_refused(client, image):
    number = client.ask_number(Command.UPLOAD_BEGIN, Attribute.upload, size=16)
    client.ask(Command.UPLOAD_CHUNK, upload=number, offset=0, data=bytes(8))
    for offset, size in ((0, 8), (12, 4), (8, 9), (0xfffffffc, 8)):
        assert "do not continue" in refusal(client.ask, Command.UPLOAD_CHUNK, upload=number,
                                            offset=offset, data=bytes(size)).strerror
    commit = dict(key=b"k", table_kind=0, upload=number)
    with Client() as stranger:
        assert "no upload" in refusal(stranger.ask, Command.OBJECT_SET_TABLE, **commit).strerror
    assert "only 8 of" in refusal(client.ask, Command.OBJECT_SET_TABLE, **commit).strerror
    assert "no upload" in refusal(client.ask, Command.OBJECT_SET_TABLE, **commit).strerror


def test_a_slot_takes_its_commands_in_any_order(client, image):
    chance = random.Random(1)
    first = client.create(image)
    timer = site(Site.TIMER, add_timer(client, first), period_ns=PERIOD_MS * MILLISECOND)
    steps = [lambda slot: client.add_sites(slot, timer),
             lambda slot: client.ask(Command.SLOT_STOP, slot=slot, force=b""),
             lambda slot: client.ask(Command.STACK_GET, slot=slot, serial=bytes(8)),
             *(lambda slot, command=command: client.ask(command, slot=slot) for command in
               (Command.SLOT_PREPARE, Command.SLOT_START, Command.SLOT_START, Command.SLOT_STOP,
                Command.SLOT_REMOVE))]
    for _ in range(25):
        slot = client.create(image)
        for step in chance.sample(steps, len(steps)):
            with contextlib.suppress(Refusal):
                step(slot)
            time.sleep(chance.choice([0, 0, 0.01]))
        assert "no such slot" in refusal(client.ask, Command.SLOT_START, slot=slot).strerror
    assert client.info()["slots"] == 1
    start(client, first)
    wait_for(lambda: client.slot_info(first)["hits"], "a hit")


@contextlib.contextmanager
def mapped_rings(client, slot, ring_size):
    with open(protocol.DEVICE, "r+b", buffering=0) as device:
        fcntl.ioctl(device, Ioctl.RINGS, slot)
        size = RINGS_OFFSET + client.info()["lanes"] * ring_size
        with pytest.raises(OSError):
            mmap.mmap(device.fileno(), size + 4096)
        with mmap.mmap(device.fileno(), size) as rings:
            yield rings


def scribble(rings, lanes, ring_size):
    """Over the positions, and over the newest records. No byte makes a record a system() call."""
    chance = random.Random(2)
    harmless = [byte for byte in range(256) if byte % 64 != 7]
    sizes = [struct.unpack_from("Q", rings, 128 * lane + 8)[0] for lane in range(lanes)]
    for round_ in range(150):
        for lane in range(lanes):
            [head] = struct.unpack_from("Q", rings, 128 * lane)
            for _ in range(8 * (sizes[lane] > 0)):
                at = (head - chance.randrange(1, 400)) % sizes[lane]
                rings[RINGS_OFFSET + lane * ring_size + at] = chance.choice(harmless)
            if round_ % 5 == 0:
                wrong = chance.choice([0, head + 8, head - 3, head + ring_size, -1, 1 << 63])
                struct.pack_into("Q", rings, 128 * lane + chance.choice([0, 8, 64, 72]),
                                 wrong % 2**64)
        time.sleep(0.01)


def test_the_module_outlives_a_scribbled_ring(client, image):
    slot, lanes = client.create(image), client.info()["lanes"]
    add_timer(client, slot)
    start(client, slot)
    with mapped_rings(client, slot, protocol.RING_SIZE) as rings:
        scribble(rings, lanes, protocol.RING_SIZE)
        hits = client.slot_info(slot)["hits"]
        wait_for(lambda: client.slot_info(slot)["hits"] > hits, "more hits")
        client.ask(Command.SLOT_REMOVE, slot=slot)
        rings[:] = bytes(len(rings))


@pytest.mark.full
def test_the_daemon_outlives_a_scribbled_ring(client):
    tracectl("attach", "--background", "--name", "victim", "--property=CPUBudget=infinity",
             "-s", 1, "-e", SCRIPT)
    before = daemon_pid()
    with mapped_rings(client, client.first_slot(), 1 << 20) as rings:
        scribble(rings, client.info()["lanes"], 1 << 20)
    tracectl("detach", "victim")
    assert tracectl("attach", "-e", on_read('println("read")'), "-c",
                    f"{FIXTURES}/reader-a 2").stdout == "read\nread\n"
    assert daemon_pid() == before


def add_mapped_object(client, file):
    return client.ask_number(Command.MAPPED_OBJECT_ADD, Attribute.mapped_object, fd=file.fileno())


def test_a_user_fills_at_most_half_of_the_table_store(client):
    """The table fits beside those that are in use, and is more than half."""
    def bind(name, owner):
        with open(name, "w") as file:
            shutil.chown(name, owner)
            client.ask(Command.OBJECT_SET_TABLE, key=name.encode(),
                       table_kind=protocol.SYMBOL_TABLE,
                       upload=client.upload(protocol.symbol_table(in_use + (600 << 10))))
            client.ask(Command.MAPPED_OBJECT_BIND, key=name.encode(),
                       mapped_object=add_mapped_object(client, file))

    limit = Path("/sys/module/tracectl/parameters/table_bytes_max")
    usual = limit.read_text()
    limit.write_text(str(1 << 20))
    try:
        # One as large as the store evicts all that are not in use.
        with contextlib.suppress(Refusal):
            client.ask(Command.OBJECT_SET_TABLE, key=b"large", table_kind=protocol.SYMBOL_TABLE,
                       upload=client.upload(protocol.symbol_table(1 << 20)))
        in_use = client.info()["table_bytes"]
        limit.write_text(str(2 * in_use + (1 << 20)))
        assert "half" in refusal(bind, "theirs", UNPRIVILEGED_USER).strerror
        bind("roots", "root")
    finally:
        limit.write_text(usual)


@contextlib.contextmanager
def empty_files(count, owner):
    usual, uid = resource.getrlimit(resource.RLIMIT_NOFILE), pwd.getpwnam(owner).pw_uid
    resource.setrlimit(resource.RLIMIT_NOFILE, (count + 1024, usual[1]))
    descriptors = [os.memfd_create("empty") for _ in range(count)]
    try:
        for descriptor in descriptors:
            os.fchown(descriptor, uid, -1)
        yield descriptors
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)


@pytest.mark.full
def test_a_user_has_at_most_a_quarter_of_the_mapped_objects(client):
    """An unused one lasts a minute, too short for a slow guest to ask for each in turn."""
    with empty_files(16385, UNPRIVILEGED_USER) as theirs, Client() as deaf:
        messages = [deaf.message(Command.MAPPED_OBJECT_ADD, pack(fd=fd)) for fd in theirs[:-1]]
        for at in range(0, len(messages), 1024):
            deaf.socket.send(b"".join(messages[at:at + 1024]))
        assert "no room" in refusal(client.ask, Command.MAPPED_OBJECT_ADD, fd=theirs[-1]).strerror
        assert client.info()["mapped_objects"] >= 16384
        with open("roots", "w") as roots:
            add_mapped_object(client, roots)
        assert "no room" in refusal(client.ask, Command.MAPPED_OBJECT_ADD, fd=theirs[-1]).strerror


class Faults:
    """Makes one allocation fail, of those that the kernel makes while it serves one request."""

    def __init__(self):
        for kind, setting in (*itertools.product(("failslab", "fail_page_alloc"),
                                                 ("ignore-gfp-wait", "verbose")),
                              ("fail_page_alloc", "ignore-gfp-highmem"),
                              ("fail_page_alloc", "min-order"), ("fail_usercopy", "verbose")):
            (leftovers.DEBUG / kind / setting).write_text("0")
        self.countdown = os.open("/proc/thread-self/fail-nth", os.O_RDWR)

    def _is_spent(self):
        """These calls can take the fault themselves."""
        try:
            left = int(os.pread(self.countdown, 16, 0))
            os.write(self.countdown, b"0")
            return not left
        except OSError:
            return False

    def each(self, client, command, prepare, numbers=None):
        """Send prepare()'s request until nothing is left to fail. Yields whether it was refused."""
        for nth in numbers or itertools.count(1):
            message = client.message(command, prepare())
            Path("/dev/kmsg").write_text(f"lab: fault {nth} in {command.name}\n")
            os.write(self.countdown, b"%d" % nth)
            with contextlib.suppress(OSError):
                client.socket.send(message)
            if not self._is_spent():
                client.answer()
                return
            try:
                client.answer()
            except Refusal as error:
                assert error.errno in (errno.ENOMEM, errno.ENOSPC) or error.strerror, (nth, error)
                yield True
                continue
            except OSError:  # The fault hit netlink's own buffers.
                with contextlib.suppress(OSError):
                    client.answer()
            yield False


def remove_slots(client):
    while client.info()["slots"]:
        client.ask(Command.SLOT_REMOVE, slot=client.first_slot())


def fresh_upload(client, data):
    """Also consumes the one before it, which a request that failed may have left open."""
    number = client.upload(data)
    with contextlib.suppress(Refusal):
        client.ask(Command.INFO, upload=number - 1)
    return number


@pytest.mark.debug_kernel
def test_each_allocation_fails_in_turn_while_a_slot_is_loaded(client, image):
    refusals = 0
    for was_refused in Faults().each(client, Command.SLOT_CREATE, lambda: pack(
            name=b"test\0", slot_config=protocol.slot_config(),
            upload=fresh_upload(client, image))):
        refusals += was_refused
        assert not (was_refused and client.info()["slots"])
        if not was_refused:
            remove_slots(client)
    assert refusals > 10 and client.info()["slots"] == 1


@pytest.mark.debug_kernel
def test_each_allocation_fails_in_turn_while_a_table_is_uploaded(client):
    faults, keys = Faults(), (b"key %d" % number for number in itertools.count())
    table = protocol.symbol_table(4096)
    refusals, before = 0, client.info()["table_bytes"]
    for was_refused in faults.each(client, Command.OBJECT_SET_TABLE, lambda: pack(
            key=next(keys), table_kind=protocol.SYMBOL_TABLE, upload=fresh_upload(client, table))):
        refusals += was_refused
        assert not was_refused or client.info()["table_bytes"] == before
        before = client.info()["table_bytes"]
    # Any request consumes the upload that it names.
    refusals += sum(faults.each(client, Command.UPLOAD_BEGIN,
                                lambda: pack(size=4096, upload=fresh_upload(client, b""))))
    assert refusals >= 3


@pytest.mark.debug_kernel
def test_each_allocation_fails_in_turn_while_sites_are_armed(client, image):
    def running_slot():
        remove_slots(client)
        slot = client.create(image)
        start(client, slot)
        wait_for(lambda: IDLE_FUNCTION not in leftovers.hooked_functions(), "disarming")
        return slot

    faults, handler = Faults(), add_timer(client, client.create(image))
    with open(FIXTURES / "reader-a") as program:
        for kind, spec in every_kind_of_site(handler, program).items():
            if kind in (Site.BEGIN, Site.END, Site.ERROR):
                continue  # A running slot takes none.
            slot, refusals = running_slot(), 0
            # Only a return site gets far: it has thousands of equal allocations, one for each call.
            numbers = itertools.chain(range(1, 64), (4**power for power in itertools.count(3)))
            for was_refused in faults.each(client, Command.SLOT_ADD_SITES, lambda: pack(
                    slot=slot, upload=fresh_upload(client, spec)), numbers):
                refusals += was_refused
                if was_refused:
                    assert client.slot_info(slot)["sites"] == 0
                    assert IDLE_FUNCTION not in leftovers.hooked_functions()
                elif client.slot_info(slot)["sites"]:
                    slot = running_slot()
            assert refusals and client.slot_info(slot)["sites"] == 1


@pytest.mark.last(1)
@pytest.mark.any_debuginfo
def test_the_module_unloads_after_all_the_others_and_leaves_nothing():
    tracectl("attach", "-e", "probe oneshot {}")
    leftovers.unload_and_find_nothing_left()
