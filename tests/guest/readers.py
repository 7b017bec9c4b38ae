# SPDX-License-Identifier: GPL-2.0-or-later
"""The reader fixtures, the probe that catches them, and eu-stack's view of the same stacks."""

import functools
import json
import re
import shutil
import subprocess
from pathlib import Path

from helpers import FIXTURES, LIBRARIES, as_in_system_call, run, tracectl, wait_for

MARKED_SIZE = 4242
OWN_FUNCTIONS = ["middle", "main", "_start"]


def on_read(statements):
    return ('probe kernel.function("vfs_read") '
            f'{{ if ($count == {MARKED_SIZE}) {{ {statements} }} }}')


PRINT_STACK = on_read('printf("read %d\\n", pid()); print_ubacktrace()')


def install(build, path):
    """Copy a build to where a new inode and a new path make it unknown to the daemon."""
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(FIXTURES / f"reader-{build}", path)
    return path


def build_id(path):
    return run("eu-readelf", "--notes", path).stdout.split("Build ID: ")[1].split()[0]


@functools.cache
def _image_and_id(fixture):
    return (FIXTURES / fixture).read_bytes(), bytes.fromhex(build_id(FIXTURES / fixture))


def variant(number, path, fixture="reader-a"):
    """Write a build that has never been seen: its own build-id, and leaf_NNNN for leaf_aaaa."""
    image, identity = _image_and_id(fixture)
    image = image.replace(identity, number.to_bytes(4, "big") + identity[4:])
    Path(path).write_bytes(image.replace(b"leaf_aaaa", b"leaf_%04d" % number))
    Path(path).chmod(0o755)
    return Path(path).absolute()


def eu_stack(pid):
    """The address, and the name or None, of each frame of the process's first thread."""
    text = run("eu-stack", "-1", "-n", 0, "--pid", pid, status=None).stdout
    found = re.findall(r"^#\d+ +(0x[0-9a-f]+)(.*)", text, re.MULTILINE)
    assert found, text
    return [(int(pc, 16), name.strip() or None) for pc, name in found]


class Blocked:
    """A reader that waits in its read until it is released."""

    def __init__(self, *command, **options):
        self.process = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                                        **options)
        self.pid = self.process.pid
        self.wait()

    def wait(self):
        call = Path(f"/proc/{self.pid}/syscall")
        wait_for(lambda: call.read_text().split()[3:4] == [hex(MARKED_SIZE)], "the read")

    def reference(self):
        """The addresses of its frames. The read is restarted, so a probe fires once more."""
        return as_in_system_call([pc for pc, _ in eu_stack(self.pid)])

    def release(self):
        self.process.stdin.close()
        assert self.process.wait() == 0


def frames(text):
    """(address, function or None, object) for each frame that tracectl printed."""
    pattern = r"^ (0x[0-9a-f]+)(?: : (\S+?)\+0x\S+)? \[(.*?)(?:\+0x[0-9a-f]+)?\]"
    return [(int(pc, 16), name or None, path)
            for pc, name, path in re.findall(pattern, text, re.MULTILINE)]


def stacks(output):
    """(pid, frames) for each hit of PRINT_STACK."""
    parts = re.split(r"^read (\d+)\n", output, flags=re.MULTILINE)
    return [(int(pid), frames(text)) for pid, text in zip(parts[1::2], parts[2::2])]


def addresses(stack):
    return [pc for pc, _, _ in stack]


def page_offsets(pcs):
    """What stays the same from one run of a program to the next."""
    return [pc % 4096 for pc in pcs]


def own_names(stack):
    return [name for _, name, path in stack if f"/lib/{LIBRARIES.name}/" not in path]


def objects(*options):
    return json.loads(tracectl("objects", "--json", *options).stdout)


def status(name):
    return json.loads(tracectl("status", "--json", name).stdout)


def daemon_pid():
    return int(run("systemctl", "show", "--value", "--property=MainPID", "tracectld").stdout)


def start_container(name, number):
    """A stripped /app/server on overlayfs, whose debug file exists in the container alone."""
    image = Path(name, "image").absolute()
    for folder in ("image/app", "image/usr", "upper", "work", "root"):
        Path(name, folder).mkdir(parents=True)
    for link in ("lib", "lib64"):
        (image / link).symlink_to(f"usr/{link}")
    server = variant(number, image / "app/server")
    run("eu-strip", "-f", image / "app/server.debug", server)
    return Blocked("unshare", "--mount", "sh", "-ec", f"""
        cd {name}
        mount -t overlay overlay -o lowerdir=image,upperdir=upper,workdir=work root
        mount --bind /usr root/usr
        exec chroot root /app/server""")
