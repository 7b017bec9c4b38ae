/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An fsnotify group that may have several marks on one inode. */
#pragma once

#include <linux/fsnotify_backend.h>

/* Until Linux 5.19, that was asked for with each mark. */
#ifdef FSNOTIFY_GROUP_DUPS
#define fsnotify_alloc_group_with_dups(ops) fsnotify_alloc_group(ops, FSNOTIFY_GROUP_DUPS)
#define FSNOTIFY_ADD_DUPS 0
#else
#define fsnotify_alloc_group_with_dups(ops) fsnotify_alloc_group(ops)
#define FSNOTIFY_ADD_DUPS 1
#endif
