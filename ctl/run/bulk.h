/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files of -b: pieces of output, each after this header. stap-merge orders them by sequence. */
#pragma once

#include "runtime/platform.h"

#define BULK_MAGIC 0xbaa99ff0

struct bulk_header {
	u32 magic;
	u32 sequence; /* from 1 */
	u32 size;
};
