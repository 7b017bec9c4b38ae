# SPDX-License-Identifier: GPL-2.0-or-later
"""Seeded generators of programs whose behaviour is known. tests/generate runs one."""
