# SPDX-License-Identifier: GPL-2.0-or-later
"""The payload: an archive of all that changes from run to run, unpacked over the guest's root."""

import io
import os
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

from . import build, cache
from .host import TREE, progress, run
from .kernel import Kernel

BOOT_FILES = Path(__file__).with_name("boot")

# Nothing in a guest needs these, and each costs time under emulation.
MASKED_UNITS = """
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer
    systemd-tmpfiles-clean.timer e2scrub_reap.service getty.target getty-static.service
    ldconfig.service kmod-static-nodes.service systemd-modules-load.service
    systemd-binfmt.service proc-sys-fs-binfmt_misc.automount dev-hugepages.mount dev-mqueue.mount
    sys-fs-fuse-connections.mount sys-kernel-config.mount systemd-firstboot.service
    systemd-journal-flush.service systemd-logind.service systemd-machine-id-commit.service
    systemd-pstore.service systemd-random-seed.service systemd-remount-fs.service
    systemd-sysctl.service systemd-tmpfiles-setup-dev.service systemd-update-done.service
    systemd-update-utmp.service systemd-update-utmp-runlevel.service systemd-user-sessions.service
    modprobe@configfs.service modprobe@dm_mod.service modprobe@drm.service
    modprobe@efi_pstore.service modprobe@fuse.service modprobe@loop.service
""".split()
MASKED_GENERATORS = """
    cryptsetup debug fstab getty gpt-auto hibernate-resume integritysetup rc-local run
    system-update sysv veritysetup
""".split()
ENABLED_UNITS = {"lab.service": "multi-user.target", "tracectld.socket": "sockets.target"}


@dataclass(frozen=True)
class Installation:
    """What a guest gets of this tree."""

    suite: str  # of the guest's user space
    has_product: bool
    has_fixtures: bool


def _install_tree(kernel: Kernel, installation: Installation, stage: Path) -> None:
    """Build what is stale and install it under stage."""
    with progress("building the tree for the guest", quiet_seconds=5):
        run(*build.make_for_programs(kernel.architecture, installation.suite), f"DESTDIR={stage}",
            "install-programs", "install-data",
            *(["fixtures"] if installation.has_fixtures else []), cwd=TREE)
        run(*build.make_for_modules(kernel), f"DESTDIR={stage}", "install-module",
            *(["install-fixture-modules"] if installation.has_fixtures else []), cwd=TREE)


def _index_modules(kernel: Kernel, stage: Path) -> None:
    """Write the index that modprobe reads."""
    modules = stage / "usr/lib/modules" / kernel.release
    modules.mkdir(parents=True, exist_ok=True)
    stock = [kernel.modules / name for name in
             ("kernel", "modules.order", "modules.builtin", "modules.builtin.modinfo")]
    for path in stock:
        (modules / path.name).symlink_to(path)
    run("depmod", "--basedir", stage / "usr", kernel.release)
    for path in stock:
        (modules / path.name).unlink()


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if os.path.basename(member.name) == "__pycache__":
        return None
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
    return member


def _add_text(tar: tarfile.TarFile, name: str, text: str) -> None:
    data = os.fsencode(text)
    member = tarfile.TarInfo(name)
    member.size = len(data)
    tar.addfile(member, io.BytesIO(data))


def _add_link(tar: tarfile.TarFile, name: str, target: str) -> None:
    member = tarfile.TarInfo(name)
    member.type = tarfile.SYMTYPE
    member.linkname = target
    tar.addfile(member)


def _add_systemd_setup(tar: tarfile.TarFile, bare: bool) -> None:
    tar.add(BOOT_FILES / "lab.service", "usr/lib/systemd/system/lab.service", filter=_owned_by_root)
    for unit, target in ENABLED_UNITS.items():
        if bare and unit.startswith("tracectl"):
            continue
        _add_link(tar, f"etc/systemd/system/{target}.wants/{unit}", f"/lib/systemd/system/{unit}")
    for unit in MASKED_UNITS:
        _add_link(tar, f"etc/systemd/system/{unit}", "/dev/null")
    # The bus still starts, on first use.
    _add_link(tar, "etc/systemd/system/multi-user.target.wants/dbus.service", "/dev/null")
    for name in MASKED_GENERATORS:
        _add_link(tar, f"etc/systemd/system-generators/systemd-{name}-generator", "/dev/null")


def _shell_command() -> str:
    size = shutil.get_terminal_size()
    return f"stty rows {size.lines} cols {size.columns}; TERM=xterm exec bash --login"


def write_payload(path: Path, kernel: Kernel, command: str | None, share: Path | None,
                  installation: Installation) -> None:
    """Write the payload for a guest that runs command, or a shell if that is None."""
    folder = TREE / build.guest_folder(kernel.architecture)
    stage = folder / "stage"
    with cache.locked(folder), tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as tar:
        shutil.rmtree(stage, ignore_errors=True)
        if installation.has_product:
            _install_tree(kernel, installation, stage)
        _index_modules(kernel, stage)
        contents = {"opt/lab/agent": BOOT_FILES / "agent",
                    "opt/tests/guest": TREE / "tests/guest",
                    "opt/tests/examples": TREE / "docs/examples",
                    "opt/tests/scripts": TREE / "tests/scripts",
                    "opt/tests/property": TREE / "tests/property"}
        if installation.has_fixtures:
            contents["opt/tests/fixtures"] = TREE / build.fixture_folder(kernel.architecture)
        contents[f"boot/config-{kernel.release}"] = (kernel.headers / ".config").resolve()
        contents |= {part.name: part for part in stage.iterdir()}
        if share:
            contents["share"] = share.resolve()
        for name, source in contents.items():
            tar.add(source, name, filter=_owned_by_root)

        _add_systemd_setup(tar, bare=not installation.has_product)
        _add_text(tar, "opt/lab/command", _shell_command() if command is None else command)
        if command is None:
            _add_text(tar, "opt/lab/interactive", "")
