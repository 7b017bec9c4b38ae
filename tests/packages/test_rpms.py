# SPDX-License-Identifier: GPL-2.0-or-later
"""The RPM packages, from a clone of the last commit, with Debian's rpm, rpmlint and dnf."""

import re
import shutil
from pathlib import Path

import pytest
from shipping import PYTEST, TREE, WORK, assert_signed, in_fresh_root, in_guest, run

SPEC = TREE / "rpm/tracectl.spec"
# What a guest has from Debian's packages, of which rpm knows nothing.
BASE_SYSTEM = """Name: base-system
Version: 9
Release: 1
Summary: -
License: -
BuildArch: noarch
Provides: system-release, system-release(releasever) = 9, {provides}
%description
%files
"""


@pytest.fixture(scope="module")
def rpms(clone, kernel, certificate):
    """The folder of packages. The prebuilt module is signed."""
    run("make", "rpm", f"KDIR={kernel.headers}", "MODULE_SIGN_KEY=../key.pem",
        "MODULE_SIGN_CERT=../certificate.der", cwd=clone)
    return Path(shutil.move(clone / "build/rpm", WORK))


def package(rpms, name):
    [path] = (path for path in rpms.glob(f"{name}-[0-9]*.rpm") if ".src." not in path.name)
    return path


def query(*arguments):
    return run("rpm", "--query", "--package", *arguments).splitlines()


def build_requirements(*options):
    return set(run("rpmspec", "--load", TREE / "rpm/debian.macros", "--query", "--buildrequires",
                   *options, SPEC).splitlines())


def build_base_system(packages, folder):
    needed = {line.replace(">=", "=") for line in query("--requires", *packages)
              if not re.match("rpmlib|tracectl", line)}
    (folder / "base.spec").write_text(BASE_SYSTEM.format(provides=", ".join(needed)))
    run("rpmbuild", "-bb", f"--define=_topdir {folder}/work", f"--define=_rpmdir {folder}",
        "--define=_rpmfilename base-system.rpm", folder / "base.spec")


def test_build_requirements_are_those_of_the_makefile():
    modules = run("make", "--silent", "--eval=show:;@echo $(PACKAGES)", "show", cwd=TREE).split()
    on_fedora, on_el = build_requirements(), build_requirements("--define=rhel 9")
    assert set(re.findall(r"pkgconfig\((.*?)\)", " ".join(on_el))) == set(modules)
    assert on_fedora ^ on_el == {"zydis-devel >= 4"} < on_fedora


def test_rpmlint_finds_nothing(rpms):
    report = run("rpmlint", "--strict", "--config", TREE / "rpm/rpmlint.toml", *rpms.glob("*.rpm"))
    assert "0 errors, 0 warnings" in report, report


def test_prebuilt_module_is_signed_and_for_its_kernel(rpms, kernel, certificate, tmp_path):
    run("sh", "-c", 'rpm2cpio "$0" | cpio --extract --make-directories',
        package(rpms, f"kmod-tracectl-{kernel.release}"), cwd=tmp_path)
    module = tmp_path / "lib/modules" / kernel.release / "extra/tracectl.ko"
    assert run("modinfo", "--field=vermagic", module).split()[0] == kernel.release
    assert_signed(module, certificate, tmp_path)


def test_dkms_builds_signs_and_removes_the_module(rpms, tmp_path):
    modules = '"$1"/lib/modules/*/updates/dkms/tracectl.ko'
    in_fresh_root("dkms,openssl,linux-headers-cloud-amd64,rpm",
                  f"upload {package(rpms, 'tracectl-dkms')} /tmp/dkms.rpm",
                  'chroot "$1" rpm --install --nodeps /tmp/dkms.rpm',
                  f'cp {modules} "$1"/tmp/'
                  ' || { cat "$1"/var/lib/dkms/tracectl/*/build/make.log >&2; false; }',
                  f"copy-out /tmp/tracectl.ko /var/lib/dkms/mok.pub {tmp_path}",
                  'chroot "$1" rpm --erase tracectl-dkms',
                  '! find "$1"/lib/modules "$1"/usr/src "$1"/var/lib/dkms -name "tracectl*"'
                  ' | grep .')
    assert_signed(tmp_path / "tracectl.ko", tmp_path / "mok.pub", tmp_path)


def test_life_in_a_clean_guest(rpms, kernel, tmp_path):
    names = ("tracectl", "tracectl-stap", f"kmod-tracectl-{kernel.release}")
    (tmp_path / "rpms").mkdir()
    build_base_system([shutil.copy(package(rpms, name), tmp_path / "rpms") for name in names],
                      tmp_path)
    shutil.copytree(TREE / "units/ansible", tmp_path / "roles")
    in_guest(tmp_path, f"{PYTEST} -x /share/rpm_guest.py", "--bare", "--timeout=1200",
             "--with=ansible-core,dnf,rpm")
