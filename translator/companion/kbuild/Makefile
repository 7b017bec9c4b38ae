# SPDX-License-Identifier: GPL-2.0-or-later
#
# Plain `make` builds the module again as tracectl did. kbuild reads Kbuild instead of this file.

.PHONY: all
all:
	sh ./build
