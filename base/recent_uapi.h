/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What we use of the kernel's ABI that the headers of Linux 5.10 and glibc 2.31 do not name. */
#pragma once

#include <linux/magic.h>
#include <linux/types.h>
#include <sys/random.h>
#include <sys/syscall.h>

#ifndef FUSE_SUPER_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#endif

#ifndef GRND_INSECURE
#define GRND_INSECURE 0x04
#endif

#if __has_include(<linux/landlock.h>)
#include <linux/landlock.h>
#else
#define __NR_landlock_create_ruleset 444 /* on every architecture */
#define __NR_landlock_restrict_self 446

#define LANDLOCK_ACCESS_FS_READ_FILE (1ULL << 2)
#define LANDLOCK_ACCESS_FS_READ_DIR (1ULL << 3)
#define LANDLOCK_ACCESS_FS_MAKE_SYM (1ULL << 12)

struct landlock_ruleset_attr {
	__u64 handled_access_fs;
};
#endif
