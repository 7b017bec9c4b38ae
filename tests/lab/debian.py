# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's packages, from the mirrors that the host's apt uses. None is installed on the host."""

import re
import tempfile
from pathlib import Path

from .architecture import X86_64, Architecture
from .cache import CACHE, locked
from .host import LabError, run

OLD_SUITE = "bullseye"
SUITE = "bookworm"
NEXT_SUITE = "trixie"
BACKPORTS = f"{NEXT_SUITE}-backports"
RELEASES = {"11": OLD_SUITE, "12": SUITE, "13": NEXT_SUITE}

MERGE_USR = ('for name in bin sbin lib lib64; do '
             'mkdir -p "$1/usr/$name" && ln -s "usr/$name" "$1"; done')


def _host_sources() -> list[str]:
    targets = run("apt-get", "indextargets", "--no-release-info",
                  "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)", "Created-By: Packages")
    suites = (SUITE, f"{SUITE}-updates", f"{SUITE}-security")
    found = [line for line in targets.splitlines()
             if any(line.endswith(f" {suite} main") for suite in suites)]
    if not found:
        raise LabError(f"the host's apt has no source for Debian 12 ({SUITE})")
    return [f"deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {line}"
            for line in dict.fromkeys(found)]


def _sources(suite: str) -> list[str]:
    """The other releases lie on the same mirror as Debian 12."""
    if suite == SUITE:
        return _host_sources()
    main = next(line for line in _host_sources() if line.endswith(f" {SUITE} main"))
    return [main.removesuffix(f"{SUITE} main") + f"{name} main"
            for name in dict.fromkeys((suite.removesuffix("-backports"), suite))]


class Archive:
    """The archive as it is now. Its package lists are private, since the host's may be stale."""

    def __init__(self, architecture: Architecture = X86_64, suite: str = SUITE,
                 of_source_packages: bool = False) -> None:
        self.sources = _sources(suite)
        self._architecture = architecture
        self._suite = suite
        self._state = CACHE / architecture.qualify("apt" if suite == SUITE else f"apt-{suite}")
        if of_source_packages:
            self.sources = [line.replace("deb", "deb-src", 1) for line in self.sources]
            self._state = CACHE / f"apt-{suite}-source"
        with locked(self._state):
            for folder in ("lists/partial", "sources.list.d"):
                (self._state / folder).mkdir(parents=True, exist_ok=True)
            (self._state / "sources.list").write_text("\n".join(self.sources) + "\n")
        self._apt("apt-get", "update", "--error-on=any")

    def _apt(self, program: str, *arguments: str, cwd: Path | None = None) -> str:
        settings = {
            "APT::Architecture": self._architecture.debian,
            "APT::Architectures": self._architecture.debian,
            "APT::Default-Release": BACKPORTS if self._suite == BACKPORTS else "",
            "Dir::State::Status": "/dev/null",
            "Dir::State::Lists": self._state / "lists",
            "Dir::Cache": self._state,
            "Dir::Etc::SourceList": self._state / "sources.list",
            "Dir::Etc::SourceParts": self._state / "sources.list.d",
        }
        with locked(self._state):
            return run(program, *(f"-o{name}={value}" for name, value in settings.items()),
                       *arguments, cwd=cwd)

    def dependencies(self, package: str, *prefixes: str) -> list[str]:
        """The direct dependencies of package whose names start with one of the prefixes."""
        names = re.findall(r"Depends: (\S+)", self._apt("apt-cache", "depends", package))
        return [name for name in names if name.startswith(prefixes)]

    def unpack(self, packages: list[str], folder: Path, without: tuple[str, ...] = ()) -> None:
        """without has patterns, as for tar, of paths to leave out."""
        with tempfile.TemporaryDirectory(dir=folder) as downloads:
            self._apt("apt-get", "download", *packages, cwd=Path(downloads))
            for deb in Path(downloads).iterdir():
                run("bash", "-o", "pipefail", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -x "$@"',
                    deb, "-C", folder, "--keep-directory-symlink",
                    *(f"--exclude={pattern}" for pattern in without))

    def unpack_upstream(self, source_package: str, folder: Path) -> None:
        """Unpack a source package as its authors released it."""
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as downloads:
            self._apt("apt-get", "source", "--download-only", source_package, cwd=Path(downloads))
            [tar] = Path(downloads).glob("*.orig.tar.?z")
            run("tar", "-xf", tar, "-C", folder, "--strip-components=1", "--no-same-owner")

    def unpack_system(self, packages: list[str], target: Path) -> None:
        """Unpack packages and all that they need to a folder, running none of them."""
        run("mmdebstrap", "--variant=extract", f"--architectures={self._architecture.debian}",
            *(f"--include={package}" for package in packages), "--skip=check/qemu",
            f"--setup-hook={MERGE_USR}",
            self._suite.removesuffix("-backports"), target, *self.sources)
