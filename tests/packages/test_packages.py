# SPDX-License-Identifier: GPL-2.0-or-later
"""The Debian packages and `make install`, from a clone of the last commit."""

import re
import shutil
from pathlib import Path

import pytest
from shipping import JOBS, PYTEST, TREE, WORK, assert_signed, in_fresh_root, in_guest, run

LAST_RELEASE = "c396e55"


@pytest.fixture(scope="module")
def debs(clone, kernel, certificate):
    """The folder of packages. The prebuilt module is signed."""
    run("make", "deb", f"KDIR={kernel.headers}", "MODULE_SIGN_KEY=../key.pem",
        "MODULE_SIGN_CERT=../certificate.der", cwd=clone)
    return Path(shutil.move(clone / "build/deb", WORK))


def package(debs, name):
    [path] = debs.glob(f"{name}_*.deb")
    return path


def repack_as_newer(deb, folder):
    unpacked = folder / "unpacked"
    run("dpkg-deb", "--raw-extract", deb, unpacked)
    control = unpacked / "DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>+1", control.read_text()))
    run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", unpacked, folder)
    shutil.rmtree(unpacked)


def test_build_dependencies_are_those_of_the_makefile():
    wanted = run("make", "--silent", "--eval=show:;@echo $(BUILD_PACKAGES)", "show", cwd=TREE)
    declared = re.findall(r"(?m)^ ([\w.+-]+)(?: \(.*)?,$", (TREE / "debian/control").read_text())
    assert set(wanted.split()) - set(declared) == {"gcc", "make", "libc6-dev"}


def test_lintian_finds_nothing(debs):
    [changes] = debs.glob("*.changes")
    assert run("lintian", "--fail-on", "error,warning", changes) == ""


def test_prebuilt_module_is_signed_and_for_its_kernel(debs, kernel, tmp_path):
    run("dpkg-deb", "--extract", package(debs, f"tracectl-modules-{kernel.release}"), tmp_path)
    module = tmp_path / "lib/modules" / kernel.release / "extra/tracectl.ko"
    assert run("modinfo", "--field=vermagic", module).split()[0] == kernel.release
    assert_signed(module, WORK / "certificate.der", tmp_path)


def test_dkms_builds_signs_and_removes_the_module(debs, tmp_path):
    hooks = [f"upload {package(debs, 'tracectl-dkms')} /tmp/dkms.deb",
             'chroot "$1" dpkg --install /tmp/dkms.deb'
             ' || { cat "$1"/var/lib/dkms/tracectl/*/build/make.log; false; }',
             'cp "$1"/lib/modules/*/updates/dkms/tracectl.ko "$1"/tmp/',
             f"copy-out /tmp/tracectl.ko /var/lib/dkms/mok.pub {tmp_path}",
             'chroot "$1" dpkg --purge tracectl-dkms',
             '! find "$1"/lib/modules "$1"/usr/src "$1"/var/lib/dkms -name "tracectl*" | grep .']
    in_fresh_root("dkms,openssl,linux-headers-cloud-amd64", *hooks)
    assert_signed(tmp_path / "tracectl.ko", tmp_path / "mok.pub", tmp_path)


@pytest.fixture(scope="module")
def installed(clone, kernel):
    """An archive of what `make install` writes."""
    root = WORK / "root"
    settings = (f"DESTDIR={root}", f"KDIR={kernel.headers}")
    run("make", JOBS, "install", *settings, cwd=clone)
    run("tar", "-C", root, "--owner=0", "--group=0", "-cf", WORK / "installed.tar", ".")
    run("make", "uninstall", *settings, cwd=clone)
    return WORK / "installed.tar"


def test_uninstall_leaves_no_file(installed):
    assert "./usr/local/bin/tracectl\n" in run("tar", "-tf", installed)
    assert run("find", WORK / "root", "!", "-type", "d") == ""


def test_life_in_a_clean_guest(debs, installed, kernel, tmp_path):
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
    for name in ("tracectl", "tracectl-stap", f"tracectl-modules-{kernel.release}"):
        shutil.copy(package(debs, name), tmp_path / "first")
        repack_as_newer(package(debs, name), tmp_path / "second")
    shutil.copy(installed, tmp_path)
    in_guest(tmp_path, f"{PYTEST} /share/guest.py", "--bare")


@pytest.fixture(scope="module")
def released_debs(kernel):
    folder = TREE / "build/releases" / LAST_RELEASE
    if not (folder / "build/deb").exists():
        shutil.rmtree(folder, ignore_errors=True)
        run("git", "clone", TREE.as_uri(), folder)
        run("git", "checkout", LAST_RELEASE, cwd=folder)
        run("make", "deb", f"KDIR={kernel.headers}", cwd=folder)
    return folder / "build/deb"


def test_upgrade_from_the_last_release(released_debs, debs, kernel, tmp_path):
    for folder, source in ("old", released_debs), ("new", debs):
        (tmp_path / folder).mkdir()
        for name in ("tracectl", f"tracectl-modules-{kernel.release}"):
            shutil.copy(package(source, name), tmp_path / folder)
    in_guest(tmp_path, f"{PYTEST} /share/upgrade.py", "--bare", "--timeout=1200")


def test_the_fleet_guide_in_a_clean_guest(debs, kernel, tmp_path):
    for name in ("tracectl", f"tracectl-modules-{kernel.release}"):
        shutil.copy(package(debs, name), tmp_path)
    shutil.copytree(TREE / "units/ansible", tmp_path / "roles")
    shutil.copy(TREE / "docs/fleet.md", tmp_path)
    in_guest(tmp_path, f"{PYTEST} -x /share/fleet.py", "--bare",
             "--with=ansible-core,python3-apt,systemd-journal-remote")
