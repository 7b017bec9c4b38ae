# SPDX-License-Identifier: GPL-2.0-or-later
"""Boot a guest with this tree installed, and run a command in it as root."""

import argparse
import os
import signal
import sys
from pathlib import Path

from . import secure_boot, systemtap
from .debian import RELEASES, SUITE
from .guest import run_guest
from .host import LabError, say
from .kernels import add_kernel_options, chosen_kernel
from .payload import Installation, write_payload
from .qemu import Machine
from .root import get_root

# As with env(1) and timeout(1), this status is ours and any other is the command's.
LAB_FAILED = 125


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/vm", description=__doc__,
        epilog=f"The exit status is COMMAND's, or {LAB_FAILED} after a time-out, a kernel warning "
        "or a failed build. The console log is kept in build/vm/last/console.log.")
    add = parser.add_argument
    add_kernel_options(parser)
    add("--cpus", type=int, metavar="N", help="default: 2, or 1 with --icount")
    add("--possible-cpus", type=int, default=0, metavar="N",
        help="leave room for this many CPUs, as a virtual machine that can grow does (x86-64)")
    add("--parallel", action="store_true",
        help="emulate each CPU in a thread of its own, with Debian 13's QEMU")
    add("--icount", action="store_true", help="advance the clock by 1 ns per instruction")
    add("--no-debuginfo", action="store_true", help="leave out the kernel's debug info")
    add("--bare", action="store_true", help="do not install this tree")
    add("--no-fixtures", action="store_true", help="leave out the programs that tests trace")
    add("--release", choices=RELEASES, default="12",
        help="of Debian's user space (default: %(default)s); the others have no fixtures")
    add("--secure-boot", action="store_true",
        help="boot through OVMF, shim and GRUB; with --reboots, `mokutil --import` with the "
        f"password {secure_boot.PASSWORD} is confirmed at the next boot")
    add("--append", default="", metavar="WORDS", help="add these to the kernel command line")
    add("--reboots", action="store_true",
        help="let the guest reboot, keeping its disks; COMMAND runs again in each boot")
    add("--share", type=Path, metavar="DIR", help="copy DIR to /share")
    add("--disk", type=Path, metavar="IMAGE", help="add this disk, as the last NVMe namespace")
    add("--staprun", action="store_true",
        help="add SystemTap's staprun, for the modules that tests/systemtap makes")
    add("--with", dest="packages", metavar="PKG,...", action="extend", default=[],
        type=lambda text: text.split(","), help="also install these Debian packages")
    add("--timeout", type=float, default=600, metavar="SECONDS",
        help="for boot and COMMAND together (default: %(default)s)")
    add("--print-kdir", action="store_true",
        help="boot nothing; print the folder of the kernel's headers, for make's KDIR")
    add("--prepare", action="store_true", help="boot nothing; fetch and build what a boot needs")
    add("command", nargs="?", metavar="COMMAND", help="run by bash; default: an interactive shell")

    options = parser.parse_args()
    if options.cpus is None:
        options.cpus = 1 if options.icount else 2
    if options.cpus < 1 or (options.icount and options.cpus > 1):
        parser.error("--cpus must be at least 1, and exactly 1 with --icount")
    if options.possible_cpus and (options.arch != "x86_64" or options.possible_cpus < options.cpus):
        parser.error("--possible-cpus is for x86-64, and must be at least --cpus")
    if options.arch != "x86_64" and (options.secure_boot or RELEASES[options.release] != SUITE):
        parser.error("--secure-boot and --release are for x86-64")
    if options.staprun and (options.disk or options.command is None):
        parser.error("--staprun needs a COMMAND, and takes the place of --disk")
    if options.share and not options.share.is_dir():
        parser.error(f"--share: {options.share} is not a folder")
    boots = not (options.print_kdir or options.prepare)
    if boots and options.command is None and not sys.stdin.isatty():
        parser.error("a shell needs a terminal; give a COMMAND")
    return options


def _run(options: argparse.Namespace) -> int:
    kernel = chosen_kernel(options, not options.no_debuginfo)
    if options.print_kdir:
        print(kernel.headers)
        return 0
    suite = RELEASES[options.release]
    root = get_root(options.packages, kernel.architecture, suite)
    has_fixtures = suite == SUITE and not (options.bare or options.no_fixtures)
    installation = Installation(suite, not options.bare, has_fixtures)
    if options.prepare:
        write_payload(Path(os.devnull), kernel, None, None, installation)
        return 0
    if options.staprun:
        options.disk = systemtap.get_disk()
        options.command = f"{systemtap.GUEST_SETUP} || exit {LAB_FAILED}\n{options.command}"
    machine = Machine(kernel, root, options.cpus, options.icount,
                      debuginfo=not options.no_debuginfo, parallel=options.parallel,
                      kernel_arguments=options.append, reboots=options.reboots,
                      extra_disk=options.disk, possible_cpus=options.possible_cpus,
                      secure_boot=options.secure_boot)
    timeout = None if options.command is None else options.timeout
    return run_guest(machine, options.command, options.share, timeout, installation)


def main() -> int:
    options = _parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(options)
    except LabError as error:
        say(str(error))
        return LAB_FAILED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
