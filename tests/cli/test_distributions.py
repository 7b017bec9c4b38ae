# SPDX-License-Identifier: GPL-2.0-or-later
"""Hints and files in made-up roots of other distributions, and kernels that are refused."""

import os
from pathlib import Path

import pytest

from commands import STAP, TREE, run

UBUNTU = "ID=ubuntu\nID_LIKE=debian"
ALMA = 'ID="almalinux"\nID_LIKE="rhel centos fedora"'
# os-release, the kernel's release, and the packages of its headers and of its debug info.
SYSTEMS = [
    ("ID=debian", "6.1.0-59-amd64", "linux-headers-6.1.0-59-amd64",
     "linux-image-6.1.0-59-amd64-dbg,"),
    (UBUNTU, "6.8.0-31-generic", "linux-headers-6.8.0-31-generic",
     "linux-image-6.8.0-31-generic-dbgsym "),
    ("ID_LIKE='ubuntu debian'\nID=linuxmint", "6.8.0", "linux-headers-6.8.0",
     "linux-image-6.8.0-dbgsym "),
    ("ID=fedora", "6.17.1-300.fc43.x86_64", "kernel-devel-6.17.1-300.fc43.x86_64",
     "kernel-debuginfo-6.17.1-300.fc43.x86_64 "),
    (ALMA, "5.14.0-570.el9_6.aarch64+rt_64k", "kernel-rt-64k-devel-5.14.0-570.el9_6.aarch64",
     "kernel-rt-64k-debuginfo-5.14.0-570.el9_6.aarch64 "),
    ("ID=rhel", "5.14.0-284.rt14.285.el9_2", "kernel-rt-devel-5.14.0-284.rt14.285.el9_2",
     "kernel-rt-debuginfo-5.14.0-284.rt14.285.el9_2 "),
    ("ID=ol\nID_LIKE=fedora", "5.15.0-3.el9uek.x86_64", "kernel-uek-devel-5.15.0-3.el9uek.x86_64",
     "kernel-uek-debuginfo-5.15.0-3.el9uek.x86_64 "),
    ("VERSION_ID=debian\nID=notdebian", "6.9", "the headers of kernel 6.9",
     "the kernel's debug package,"),
]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def stap(release, script, *options, status):
    return run(STAP, "-g", "--sysroot", "root", "-r", release, *options, "-e", script,
               status=status)


@pytest.mark.parametrize("os_release, release, headers, debug_info", SYSTEMS)
def test_hints_name_the_systems_own_packages(os_release, release, headers, debug_info):
    write("root/usr/lib/os-release", os_release + "\n")
    write(f"root/usr/lib/modules/{release}/config", "#\nCONFIG_X86_64=y\n")
    errors = stap(release, "probe begin { println(%{ 1 %}) }", "-p4", status=1).stderr
    assert f"install {headers} in " in errors
    errors = stap(release, 'probe kernel.statement("f@f.c:1") {}', "-p2", status=1).stderr
    assert f"install {debug_info}" in errors
    assert run("env", "OS_RELEASE=root/usr/lib/os-release", TREE / "kmod/package-name", "headers",
               release).stdout == headers + "\n"


def test_a_kernel_is_found_as_rpm_packages_lay_it_out(kdir):
    [vmlinux] = kdir.parent.glob("usr/lib/debug/boot/vmlinux-*")
    release = "5.14.0-570.el9.x86_64+rt"
    write("root/etc/os-release", ALMA)
    write(f"root/lib/modules/{release}/config", "#\nCONFIG_X86_64=y\nCONFIG_HZ=123\n")
    write(f"root/usr/src/kernels/{release}/include/generated/utsrelease.h", "")
    Path(f"root/lib/modules/{release}/build").symlink_to(f"/usr/src/kernels/{release}")
    folder = Path(f"root/usr/lib/debug/lib/modules/{release}")
    folder.mkdir(parents=True)
    (folder / "vmlinux").touch()

    script = '%( CONFIG_HZ == 123 %? probe kernel.function("vfs_read").call {} %)'
    assert "vfs_read" in run(
        "unshare", "--mount", "--map-root-user", "sh", "-c",
        'mount --bind "$0" "$1" && shift && "$@"', vmlinux, folder / "vmlinux",
        STAP, "-p2", "--sysroot", "root", "-r", release, "-e", script).stdout
    errors = stap(release, "probe begin { println(%{ 1 %}) }", "-p4", status=1).stderr
    assert f"/usr/src/kernels/{release} has no .config" in errors


def doctored_headers(kdir, *, add="", remove=None, exports=None):
    lines = (kdir / ".config").read_text().splitlines()
    write("headers/.config", "\n".join(line for line in lines if line != remove) + f"\n{add}\n")
    write("headers/include/generated/utsrelease.h", '#define UTS_RELEASE "9.9"\n')
    if exports:
        write("headers/Module.symvers", exports)
    return Path("headers").resolve()


def read_by_dkms(headers):
    """What dkms.conf says of a kernel: the pattern of those that it is built for, and why."""
    Path("source").mkdir()
    os.symlink(TREE / "debian/tracectl-dkms.dkms", "source/dkms.conf")
    for folder in ("kmod", "uapi"):
        os.symlink(TREE / folder, f"source/{folder}")
    return run("env", f"kernel_source_dir={headers}", "bash", "-c",
               '. source/dkms.conf; printf %s "$BUILD_EXCLUSIVE_KERNEL"')


@pytest.mark.parametrize("change, reason", [
    ({"add": "CONFIG_CFI_CLANG=y"}, "has CONFIG_CFI_CLANG: kCFI and FineIBT would panic"),
    ({"add": "CONFIG_CFI=y"}, "has CONFIG_CFI: kCFI"),
    ({"remove": "CONFIG_UPROBES=y"}, "lacks CONFIG_UPROBES: probes in programs"),
    ({"exports": "0x0\t__tracepoint_kfree\tvmlinux\tEXPORT_SYMBOL\t\n"}, "it is too old")])
def test_the_build_and_dkms_refuse_a_kernel_with_the_reason(kdir, change, reason):
    headers = doctored_headers(kdir, **change)
    assert reason in run("make", "-C", TREE, "module", f"KDIR={headers}",
                         f"MODULE_OUT={Path.cwd()}", status=2).stderr
    verdict = read_by_dkms(headers)
    assert verdict.stdout == "^$" and reason in verdict.stderr


def test_plain_kbuild_reads_the_list_too(kdir):
    run("cp", "-rs", TREE / "kmod", ".")
    Path("Kbuild").symlink_to("kmod/Kbuild")
    write("uapi/requirements.def", 'REFUSES_OPTION("CONFIG_SMP", "made up")\n')
    assert "has CONFIG_SMP: made up" in run("make", "-C", kdir, f"M={Path.cwd()}", status=2).stderr
    assert not list(Path().rglob("*.o"))


def test_hardening_that_checks_no_types_is_accepted(kdir):
    verdict = read_by_dkms(doctored_headers(kdir, add="\n".join(f"CONFIG_{name}=y" for name in (
        "X86_KERNEL_IBT", "ARCH_SUPPORTS_CFI", "MTD_CFI", "BPF_JIT_ALWAYS_ON",
        "LOCK_DOWN_KERNEL_FORCE_INTEGRITY"))))
    assert (verdict.stdout, verdict.stderr) == ("", "")
