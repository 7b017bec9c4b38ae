# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's side of the benchmarks. The folder guest has what runs in a guest."""
