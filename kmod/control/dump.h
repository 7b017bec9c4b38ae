/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <linux/fs.h>

#include "uapi/tracectl.h"

/* TC_IOC_DUMP. May sleep. Returns a read-only file, or an error pointer. */
struct file *dump_open(const struct tc_dump_request __user *argument);
