# SPDX-License-Identifier: GPL-2.0-or-later
"""The seven scripts on a kernel for which SystemTap can build its modules."""

import hits


def main():
    hits.compare(("SystemTap",))
