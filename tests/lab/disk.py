# SPDX-License-Identifier: GPL-2.0-or-later
"""Disk images for the guest."""

from pathlib import Path

from .host import run

# The guest's writes are thrown away, so a journal would only slow it down.
MKFS = ("mkfs.ext4", "-q", "-b", "4096", "-O", "^has_journal", "-E", "root_owner=0:0")


def from_folder(folder: Path, image: Path, prepare: Path | str = "true") -> None:
    """Make a sparse image of folder. Its files belong to root, unless `prepare FOLDER` says not."""
    run("fakeroot", "sh", "-c", '"$1" "$2" && shift 2 && "$@"', "sh", prepare, folder,
        *MKFS, "-d", folder, image, "8G")


def from_tar(tar: Path, image: Path) -> None:
    """Make a sparse image of an archive, keeping its owners and device nodes."""
    script = 'tar=$1 image=$2; shift 2; mkdir "$image.d" && tar -xpf "$tar" -C "$image.d" ' \
        '--numeric-owner && "$@" -d "$image.d" "$image" 8G && rm -rf "$image.d"'
    run("fakeroot", "sh", "-c", script, "sh", tar, image, *MKFS)
