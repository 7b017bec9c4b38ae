/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why a request failed, in words for the user. */
#pragma once

#include <linux/compiler.h>

struct reason {
	char text[256];
};

/* Returns err. */
__printf(3, 4) int refuse(struct reason *why, int err, const char *format, ...);
