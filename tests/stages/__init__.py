# SPDX-License-Identifier: GPL-2.0-or-later
"""The suite, and the stages of it that need more than one command."""
