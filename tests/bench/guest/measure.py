# SPDX-License-Identifier: GPL-2.0-or-later
"""Run one part of the benchmarks in a guest: measure.py MODULE [WORD...]"""

import importlib
import os
import sys

import report

if __name__ == "__main__":
    os.chdir("/tmp")
    importlib.import_module(sys.argv[1]).main()
    sys.exit(1 if report.failures else 0)
