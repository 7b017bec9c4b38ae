# SPDX-License-Identifier: GPL-2.0-or-later
"""`make demo` on a minimal Debian that has only make, and nothing in its cache."""

from shipping import in_fresh_root


def test_demo_installs_what_it_needs_and_says_little(clone, tmp_path):
    in_fresh_root("make", f"copy-in {clone} /root",
                  'chroot "$1" env --unset=XDG_CACHE_HOME HOME=/root make -C /root/clone demo'
                  ' >"$1"/tmp/output 2>&1 || { tail -60 "$1"/tmp/output >&2; false; }',
                  'chroot "$1" dpkg-query --show --showformat "\\${Package}\\n" >"$1"/tmp/packages',
                  f"copy-out /tmp/output /tmp/packages {tmp_path}")
    output = (tmp_path / "output").read_text()
    print(output)
    assert "ksys_write" in output and "__libc_start_main" in output
    assert "Unpacking" not in output and "  CC  " not in output
    installed = set((tmp_path / "packages").read_text().split())
    assert "qemu-system-x86" in installed
    assert not installed & {"clang", "g++", "rustc", "golang-go", "shellcheck", "qemu-system-arm"}
