/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <linux/fs.h>

/* May sleep. An unnamed, read-only file that holds a copy of data; or an error pointer. */
struct file *memory_file(const char *name, const void *data, size_t size);
