# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's part of each comparison with SystemTap.

NAME.py has prepare(share), which fills a folder for tests/guest/stap/test_differential_NAME.py.
"""
