# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's command line.

The disks are NVMe because Debian's cloud kernels have that driver built in, so their
initramfs needs no modules. The guest's writes to them are thrown away.
"""

from dataclasses import dataclass
from pathlib import Path

from . import secure_boot
from .architecture import ARM64, X86_64
from .foreign import emulator_prefix
from .initramfs import get_initramfs
from .kernel import Kernel

# What the guest's agent writes; each lands in a file of that name.
PORTS = ("stdout", "stderr", "status")
SYSTEM_PARTITION = "esp"

KERNEL_ARGUMENTS = (
    "loglevel=5 printk.devkmsg=on "
    "systemd.show_status=error systemd.unit=multi-user.target "
    # A busy host must not look like broken hardware.
    "nvme_core.io_timeout=86400 nvme_core.admin_timeout=86400 "
    "cryptomgr.notests "
    # As Debian's kernels have it by default.
    "sysctl.kernel.dmesg_restrict=1 "
    # Likewise; `mount -o loop` needs it.
    "bdev_allow_write_mounted=1 "
    # EL 9 has io_uring off by default.
    "sysctl.kernel.io_uring_disabled=0 "
    # An oops ends the run at once.
    "oops=panic panic=-1 panic_print=0x40"
)
# An NMI from the host shows where each CPU of a hung guest is. Another kernel would pass these on
# to init.
X86_64_ARGUMENTS = "no_timer_check tsc=reliable unknown_nmi_panic"

# Under -icount, the guest's clock leaps ahead whenever it waits for a disk.
ICOUNT_KERNEL_ARGUMENTS = ("sysctl.kernel.hung_task_timeout_secs=0 systemd.service_watchdogs=0 "
                           "systemd.default_timeout_start_sec=0")

# More CPUs need KVM's interrupt controller. Linux 6.1 takes possible_cpus= at its word, while
# later kernels count only those that the firmware lists.
MAX_SOCKETS = 255


@dataclass(frozen=True)
class Board:
    program: str
    machine: str
    cpu: str
    kernel_arguments: str


BOARDS = {
    # The default chipset routes interrupts in an ACPI loop that takes a minute under KASAN.
    # Without RDRAND a kernel gathers entropy from timers, and EL 9.6's crashes in doing so.
    X86_64: Board("qemu-system-x86_64", "q35,sata=off,smbus=off", "qemu64,+smap,+smep,+rdrand",
                  f"console=ttyS0 random.trust_cpu=on {X86_64_ARGUMENTS}"),
    # Pointer authentication by the cheap algorithm, and without what is slow to emulate.
    ARM64: Board("qemu-system-aarch64", "virt,gic-version=3",
                 "max,pauth-impdef=on,sve=off,sme=off,lpa2=off", "console=ttyAMA0"),
}


@dataclass(frozen=True)
class Machine:
    kernel: Kernel
    root_disk: Path
    cpus: int
    icount: bool
    debuginfo: bool
    parallel: bool
    kernel_arguments: str = ""
    reboots: bool = False
    extra_disk: Path | None = None
    possible_cpus: int = 0
    secure_boot: bool = False

    @property
    def board(self) -> Board:
        return BOARDS[self.kernel.architecture]


def _escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def _has_kvm() -> bool:
    """/dev/kvm alone proves nothing: some hosts have one that cannot boot a stock kernel."""
    try:
        open("/dev/kvm", "r+b").close()
    except OSError:
        return False
    return not {"vmx", "svm"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())


def _processor(machine: Machine) -> list[str]:
    if machine.icount:
        accelerator = ["-accel", "tcg", "-icount", "shift=0,sleep=off"]
    elif _has_kvm() and not machine.kernel.architecture.is_foreign:
        accelerator = ["-accel", "kvm"]
    else:
        accelerator = ["-accel", f"tcg,thread={'multi' if machine.parallel else 'single'}"]
    sockets = max(machine.cpus, min(machine.possible_cpus, MAX_SOCKETS))
    return [*accelerator, "-cpu", machine.board.cpu, "-smp", f"{machine.cpus},maxcpus={sockets}"]


def _disks(machine: Machine, payload: Path) -> list[str]:
    """In the order that boot/init expects."""
    images = [machine.root_disk, payload, machine.kernel.modules_disk]
    if machine.debuginfo:
        images.append(machine.kernel.debuginfo_disk)
    if machine.extra_disk:
        images.append(machine.extra_disk)
    options = ["-device", "nvme,serial=lab"]
    for number, image in enumerate(images, start=1):
        drive = f"if=none,id=disk{number},format=raw,snapshot=on,file={_escape(image)}"
        options += ["-drive", drive, "-device", f"nvme-ns,drive=disk{number},nsid={number}"]
    return options


def _scratch_disk() -> list[str]:
    """A SCSI disk that keeps nothing. The guest sees it only once it loads the drivers."""
    return ["-blockdev", "null-co,node-name=scratch,size=8388608,read-zeroes=on",
            "-device", "virtio-scsi-pci,num_queues=1", "-device", "scsi-hd,drive=scratch"]


def _channels(folder: Path, monitor_fd: int, interactive: bool) -> list[str]:
    options = ["-chardev", f"file,id=console,path={_escape(folder)}/console.log",
               "-serial", "chardev:console",
               "-chardev", f"socket,id=monitor,fd={monitor_fd}", "-mon", "monitor",
               "-device", "virtio-serial-pci,max_ports=8"]
    for port in PORTS:
        options += ["-chardev", f"file,id={port},path={_escape(folder)}/{port}",
                    "-device", f"virtserialport,chardev={port},name={port}"]
    if interactive:
        options += ["-chardev", "stdio,id=shell,signal=off", "-device", "virtconsole,chardev=shell"]
    return options


def _emulator(machine: Machine) -> list[str]:
    """With a thread for each CPU, Debian 12's QEMU now and then keeps its translation of the
    breakpoint through which the kernel patches live code, and the guest traps on it for ever."""
    prefix = emulator_prefix() if machine.parallel else []
    return [*prefix, "setpriv", "--pdeathsig", "TERM", machine.board.program]


def _loader(machine: Machine, folder: Path, arguments: str) -> list[str]:
    kernel, initramfs = machine.kernel.image, get_initramfs(machine.kernel)
    if not machine.secure_boot:
        return ["-kernel", str(kernel), "-initrd", str(initramfs), "-append", arguments]
    partition = folder / SYSTEM_PARTITION
    secure_boot.write_system_partition(partition, kernel, initramfs, arguments)
    code, variables = secure_boot.firmware()
    return ["-machine", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on",
            "-global", "ICH9-LPC.disable_s3=1",
            "-drive", f"if=pflash,format=raw,readonly=on,file={_escape(code)}",
            "-drive", f"if=pflash,format=raw,snapshot=on,file={_escape(variables)}",
            "-drive", f"if=none,id=esp,format=raw,readonly=on,file=fat:{_escape(partition)}",
            "-device", "virtio-blk-pci,drive=esp,bootindex=0"]


def command_line(machine: Machine, folder: Path, monitor_fd: int, interactive: bool) -> list[str]:
    """A guest with no network that takes folder/payload.tar and leaves its output in folder."""
    arguments = [machine.board.kernel_arguments, KERNEL_ARGUMENTS,
                 ICOUNT_KERNEL_ARGUMENTS if machine.icount else "", machine.kernel_arguments,
                 f"possible_cpus={machine.possible_cpus}" if machine.possible_cpus else "",
                 "--", "debuginfo" if machine.debuginfo else "no-debuginfo"]
    return [*_emulator(machine), "-nodefaults", "-no-user-config",
            *([] if machine.reboots else ["-no-reboot"]),
            "-machine", machine.board.machine,
            "-display", "none", "-nic", "none", "-m", "3G", *_processor(machine),
            *_loader(machine, folder, " ".join(arguments)),
            *_disks(machine, folder / "payload.tar"), *_scratch_disk(),
            *_channels(folder, monitor_fd, interactive)]
