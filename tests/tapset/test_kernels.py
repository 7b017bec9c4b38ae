# SPDX-License-Identifier: GPL-2.0-or-later
"""The library and the shipped scripts translate for each kernel, with debug info and without."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from built_kernel import SCRIPTS, BuiltKernel, translate
from lab.host import TREE

from translator.reference.generate import Library

pytestmark = pytest.mark.full
LIBRARY = Library(TREE / "translator/tapset")
# The aliases and functions that need the types of each module.
NEEDS = {"nfs": r"nfs\..*|NFS_\w+", "nfsd": r"nfsd\..*",
         "scsi_mod": r"scsi\..*|get_devstate_from_req",
         "sunrpc": r"sunrpc\..*|\w+_from_(clnt|client|xprt|msg|prog|rqst\w*)|get_(ip|prot)"}


@dataclass
class System:
    kernel: BuiltKernel
    root: Path
    has_debuginfo: bool

    def translate(self, script, *arguments):
        return translate(self.root, self.kernel.files.release, "-u", "-p4", "-", *arguments,
                         script=script)

    def lacks(self, name):
        """Whether the kernel cannot have the alias."""
        symbols = self.kernel.symbols
        if name == "ioblock_trace.bounce":
            return "__tracepoint_block_bio_bounce" not in symbols
        if name == "scheduler.balance":
            return not self.has_debuginfo and not symbols.keys() & {"newidle_balance",
                                                                    "sched_balance_newidle"}
        return False

    def lacks_types_for(self, name):
        if self.has_debuginfo or self.kernel.is_set("CONFIG_DEBUG_INFO_BTF_MODULES"):
            return False
        return any(re.fullmatch(pattern, name) for module, pattern in NEEDS.items()
                   if module in self.kernel.modules)


@pytest.fixture(scope="session", params=["debuginfo", "btf"])
def system(request, kernel, tmp_path_factory):
    if request.param == "debuginfo":
        yield System(kernel, kernel.files.folder, True)
        return
    root = tmp_path_factory.mktemp("root")
    kernel.copy_without_debuginfo(root)
    yield System(kernel, root, False)
    shutil.rmtree(root)


def public(kind):
    return [each for found in LIBRARY.files.values() for each in found
            if each.kind == kind and each.names and not each.names[0].startswith("_")]


def naming_all_variables(name):
    """A variable is looked at only if a script names it. test_syscalls.py has the calls."""
    variables = LIBRARY.variables(name) - ({"tls"} if name == "syscall.clone" else set())  # arm64's
    return (f"probe {name} {'?' if name.startswith('syscall.') else ''} {{ "
            + "".join(f"if (0) {variable}; " for variable in variables) + "}\n")


def test_every_alias_translates_with_all_its_variables_or_is_refused_by_name(system):
    names = sorted({each.names[0] for each in public("probe")})
    done = system.translate("".join(naming_all_variables(name) for name in names
                                    if not system.lacks(name) and not system.lacks_types_for(name)))
    assert len(names) > 1000 and not done.returncode, done.stderr
    for name in filter(system.lacks, names):
        done = system.translate(naming_all_variables(name))
        assert done.returncode and f"probe point '{name}' has no match" in done.stderr, done.stderr
    for name in filter(system.lacks_types_for, ["nfs.fop.open", "nfsd.read", "scsi.ioentry"]):
        done = system.translate(naming_all_variables(name))
        assert done.returncode and re.search(f"(?s)debug package.*alias '{name}'", done.stderr)


def test_every_function_translates(system):
    heads = [re.sub(r"^(\w+):\w+", r"\1", each.signatures[0]) for each in public("function")
             if not system.lacks_types_for(each.names[0])]
    calls = [re.sub(r"\w+:string", '""', re.sub(r"\w+:long", "1", head)) for head in heads]
    done = system.translate("".join(f'probe kernel.function("vfs_read").call {{ {call} }}\n'
                                    for call in calls))
    assert len(calls) > 400 and not done.returncode, done.stderr


def test_every_shipped_script_translates(system):
    """leaks.stp probes nothing of the kernel's."""
    results = [system.translate(path.read_text(), *["1"] * ("$1" in path.read_text()))
               for path in SCRIPTS if path.stem != "leaks"]
    assert len(results) > 10 and not "".join(done.stderr for done in results if done.returncode)
