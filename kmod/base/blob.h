/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <linux/types.h>

/* Bytes from kvmalloc(). */
struct blob {
	void *data;
	u32 size;
};
