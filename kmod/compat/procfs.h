/* SPDX-License-Identifier: GPL-2.0-or-later */
/* procfs, by its newest names. */
#pragma once

#include <linux/proc_fs.h>

#include "kmod/compat/features.h"

#if !HAVE_PDE_DATA
#define pde_data PDE_DATA
#endif
