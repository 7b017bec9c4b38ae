# SPDX-License-Identifier: GPL-2.0-or-later
"""The compilers and flags that generated programs are built with."""

from dataclasses import dataclass
from pathlib import Path

from lab import foreign
from lab.architecture import Architecture
from lab.host import TREE, run

SUFFIXES = {"c": ".c", "c++": ".cc", "rust": ".rs", "go": ".go"}
ZSTD = "-Wl,--compress-debug-sections=zstd"


@dataclass(frozen=True)
class Toolchain:
    compiler: str  # gcc, clang, rustc or go
    variant: str
    flags: tuple[str, ...]
    packager: str | None = None  # the program that gathers the .dwo files into a .dwp

    @property
    def name(self) -> str:
        return f"{self.compiler}-{self.variant}"


def _c_family(compiler: str) -> list[Toolchain]:
    is_gcc = compiler == "gcc"
    variants = {
        **{f"O{level}": f"-O{level}" for level in "0123s"},
        "O0-dwarf4": "-O0 -gdwarf-4",
        "O2-dwarf4": "-O2 -gdwarf-4 -no-pie",
        "O2-hardened": "-O2 -fno-omit-frame-pointer -fstack-protector-all",
        "O2-lto": "-O2 -flto" + ("" if is_gcc else " -fuse-ld=lld"),
        "O0-split": "-O0 -gsplit-dwarf",
        "O2-split": "-O2 -gsplit-dwarf",
        "O2-split4": "-O2 -gsplit-dwarf -gdwarf-4",
        "O2-zlib": "-O2 -gz=zlib",
        "O2-zstd": f"-O2 {ZSTD}",
    }
    # The dwp of binutils knows only DWARF 4.
    package = ("-O2", "-gsplit-dwarf", "-gdwarf-4" if is_gcc else "-gdwarf-5")
    return [*(Toolchain(compiler, name, tuple(flags.split())) for name, flags in variants.items()),
            Toolchain(compiler, "O2-dwp", package, "dwp" if is_gcc else "llvm-dwp")]


_C_FAMILY = _c_family("gcc") + _c_family("clang")
TOOLCHAINS = {
    "c": _C_FAMILY,
    "c++": _C_FAMILY,
    "rust": [*(Toolchain("rustc", f"O{level}", (f"-Copt-level={level}",)) for level in "0123"),
             Toolchain("rustc", "O2-lto", ("-Copt-level=2", "-Clto"))],
    "go": [Toolchain("go", "O2", ()), Toolchain("go", "O0", ("-gcflags=-N -l",)),
           Toolchain("go", "O2-pie", ("-buildmode=pie",))],
}


def toolchain_named(language: str, name: str) -> Toolchain:
    return next(each for each in TOOLCHAINS[language] if each.name == name)


def _driver(compiler: str, is_cxx: bool, architecture: Architecture) -> list[str]:
    if compiler == "gcc":
        return [f"{architecture.triplet}-{'g++' if is_cxx else 'gcc'}"]
    return ["clang++" if is_cxx else "clang", f"--target={architecture.triplet}"]


def _build_c_family(toolchain: Toolchain, sources: list[Path], program: Path,
                    architecture: Architecture, flags: list[str]) -> None:
    """The .dwo files are named relative to the program, so that the folder can be moved."""
    folder = program.parent
    command = [*_driver(toolchain.compiler, sources[0].suffix == ".cc", architecture), "-g", "-w",
               f"-fdebug-prefix-map={folder}=.", *flags]
    objects = [f"{program.name}-{source.stem}.o" for source in sources]
    for source, name in zip(sources, objects):
        run(*command, "-c", source, "-o", name, cwd=folder)
    run(*command, *objects, "-o", program.name, cwd=folder)
    if toolchain.packager:
        parts = [name.removesuffix(".o") + ".dwo" for name in objects]
        run(toolchain.packager, *parts, "-o", f"{program.name}.dwp", cwd=folder)
        objects += parts
    for name in objects:
        (folder / name).unlink()


def _rustc(architecture: Architecture) -> list[str]:
    """Only Debian's compiler takes Debian's library."""
    if not architecture.is_foreign:
        return ["rustc"]
    return ["/usr/bin/rustc", "--target=aarch64-unknown-linux-gnu",
            f"--sysroot={foreign.get_sysroot(architecture)}/usr",
            f"-Clinker={architecture.triplet}-gcc"]


def build(toolchain: Toolchain, sources: list[Path], program: Path, architecture: Architecture,
          extra_flags: tuple[str, ...] = ()) -> None:
    """Build one program with debug info. The sources' suffix gives the language."""
    flags = [*toolchain.flags, *extra_flags]
    sources, program = [source.resolve() for source in sources], program.resolve()
    if toolchain.compiler == "rustc":
        run(*_rustc(architecture), "-g", "--edition=2021", "--crate-name=generated", "-Awarnings",
            *flags, "-o", program, sources[0])
    elif toolchain.compiler == "go":
        run("env", "CGO_ENABLED=0", f"GOARCH={architecture.debian}",
            f"GOCACHE={TREE / 'build/go-cache'}", "go", "build", *flags, "-o", program, *sources)
    else:
        _build_c_family(toolchain, sources, program, architecture, flags)
