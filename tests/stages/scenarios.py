# SPDX-License-Identifier: GPL-2.0-or-later
"""Run guest scenarios in one boot. Other arguments, such as -k WORD or a file, go to pytest."""

import argparse
import os
import shlex
import subprocess
import sys

from lab.architecture import ARCHITECTURES
from lab.host import TREE
from lab.kernels import add_kernel_options, kernel_arguments

# Each scenario has its own limit; this one only ends a guest that hangs.
TIMEOUTS = {"debug": 10800}
DEFAULT_TIMEOUT = 2400
PASSED_ON = {"--cpus": "N", "--possible-cpus": "N", "--append": "WORDS", "--timeout": "SECONDS"}
SERVER_PACKAGES = "nginx-light,postgresql,redis-server,wrk"
MONITORING_PACKAGES = "prometheus,prometheus-node-exporter,python3-prometheus-client"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/scenarios", description=__doc__,
                                     allow_abbrev=False)
    add_kernel_options(parser)
    parser.add_argument("--no-debuginfo", action="store_true",
                        help="run the scenarios marked no_debuginfo or any_debuginfo")
    parser.add_argument("--servers", action="store_true",
                        help="run the scenarios marked servers, in a guest that has them")
    parser.add_argument("--stress", type=int, default=0, metavar="SECONDS",
                        help="run the stress scenario for this long")
    parser.add_argument("--parallel", action="store_true", help="as for tests/vm")
    parser.add_argument("--icount", action="store_true",
                        help="run the scenarios marked icount, on a clock that counts instructions")
    for option, value in PASSED_ON.items():
        parser.add_argument(option, dest=option, metavar=value, help="as for tests/vm")
    parser.add_argument("--monitoring", action="store_true",
                        help="run the scenarios marked monitoring, in a guest with Prometheus")
    parser.add_argument("--generated", metavar="NAME",
                        help="trace the wide set of that generator's programs")
    options, rest = parser.parse_known_args()

    machine = ["--no-debuginfo"] if options.no_debuginfo else []
    if options.servers:
        machine += ["--with", SERVER_PACKAGES]
        rest += ["-m", "servers"]
    if options.monitoring:
        machine += ["--with", MONITORING_PACKAGES]
        rest += ["-m", "monitoring"]
    if options.generated:
        share = TREE / ARCHITECTURES[options.arch].qualify(f"build/generated-{options.generated}")
        if subprocess.call([TREE / "tests/generate", "--wide", f"--arch={options.arch}",
                            options.generated, share]):
            sys.exit(1)
        machine.append(f"--share={share}")
        rest.append(f"probes/test_generated_{options.generated}.py")
    if options.stress:
        rest += ["-m", "stress", f"--stress-seconds={options.stress}"]
    if options.icount:
        machine.append("--icount")
        rest += ["-m", "icount", "-s"]
    if options.parallel:
        machine.append("--parallel")
    machine += [f"{option}={value}" for option in PASSED_ON if (value := vars(options)[option])]

    pytest = ["pytest-3", *(word.removeprefix("tests/guest/") for word in rest)]
    command = f"cd /opt/tests/guest && PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.join(pytest)}"
    os.execl(sys.executable, sys.executable, str(TREE / "tests/vm"), *kernel_arguments(options),
             f"--timeout={TIMEOUTS.get(options.kernel, DEFAULT_TIMEOUT) + options.stress}",
             *machine, command)
