/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of a system's packages, for hints. kmod/package-name is the same for the build. */
#pragma once

#include "translator/files/opener.h"

enum distribution {
	DISTRIBUTION_OTHER,
	DISTRIBUTION_DEBIAN,
	DISTRIBUTION_UBUNTU,
	DISTRIBUTION_RED_HAT, /* Fedora too */
};

/* By ID, or else the first known word of ID_LIKE, in the opener's os-release. */
enum distribution distribution_of(const struct opener *opener);

/* What follows "install": a package's name, or a description where that is not known. */
struct package {
	char text[160];
};

struct package package_of_headers(enum distribution distribution, const char *release);
struct package package_of_debug_info(enum distribution distribution, const char *release);
const char *package_of_debuginfod(enum distribution distribution);
