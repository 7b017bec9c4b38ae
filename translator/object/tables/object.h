/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Everything about one object in one flat buffer: made by a worker, read in place by the daemon.
 *
 * The key stands for the tables' contents. It follows from the file (by build-id where root alone
 * could have written it, and else by a hash of all of it) and from the debug file that was found,
 * so installing a debug file gives a new key. It does not depend on which tables are asked for.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "runtime/tables/lines.h"
#include "runtime/tables/symbols.h"
#include "runtime/tables/unwind.h"
#include "translator/files/opener.h"
#include "translator/object/elf/address.h"
#include "translator/object/elf/build_id.h"
#include "uapi/tracectl.h"

struct object_key {
	u8 bytes[32];
};

struct address_list {
	const u32 *items;
	size_t count;
};

struct object_options {
	const struct opener *opener; /* for debug files, vmlinux and modules */
	int cache_fd;		     /* the disk cache's folder, or -1 */
	bool with_lines;	     /* reads all of the DWARF, which is slow */
	bool without_unwind;	     /* spares the time that the CFI of a kernel or module takes */
	const struct kernel_id *kernel; /* NULL for the running one */
	/*
	 * If set, the result has nothing but the lines of these object-relative addresses. That is
	 * much quicker than all lines, and is not cached.
	 */
	const struct address_list *only_lines_at;
};

/*
 * Each fills `serialized`, which must be empty, or gives the reason why nothing can be used.
 * Descriptors stay the caller's. A table that cannot be made is no failure: see
 * OBJECT_TEXT_MISSING.
 */

/* A program, a library or the vDSO. is_root_only is TC_MAPPED_OBJECT_ROOT_ONLY. */
int object_from_file(const struct object_options *options, int fd, const char *path,
		     bool is_root_only, struct buffer *serialized, struct error *error);
/*
 * The running kernel. kallsyms_fd is /proc/kallsyms, opened with CAP_SYSLOG; it is read only if
 * there is no vmlinux and nothing in the cache.
 */
int object_from_kernel(const struct object_options *options, int kallsyms_fd,
		       struct buffer *serialized, struct error *error);
/* A loaded module. symbols_fd comes from TC_IOC_OPEN_MAPPED_OBJECT. */
int object_from_module(const struct object_options *options, int symbols_fd, const char *name,
		       const struct build_id *build_id, struct buffer *serialized,
		       struct error *error);

/* Texts for the user; "" where there is nothing to say. They may hold foreign bytes. */
enum object_text {
	OBJECT_TEXT_CFI_SOURCE,	   /* ".eh_frame, .debug_frame of /usr/lib/debug/..." */
	OBJECT_TEXT_SYMBOL_SOURCE, /* ".dynsym, MiniDebugInfo", "kallsyms" */
	OBJECT_TEXT_LINE_SOURCE,
	OBJECT_TEXT_MISSING,  /* for `tracectl objects`: a line for each lack, with its remedy */
	OBJECT_TEXT_WARNINGS, /* to be shown once unasked: a line each */
	OBJECT_TEXT_COUNT
};

enum object_flag {
	OBJECT_WITH_LINES = 1 << 0,	  /* lines were asked for, whether or not there are any */
	OBJECT_WANTS_DEBUG_FILE = 1 << 1, /* debuginfod_fetch() could improve it */
	OBJECT_WITH_UNWIND = 1 << 2,	  /* an unwind table was asked for */
};

/* Points into a serialized object. */
struct object_view {
	struct object_key key;
	struct build_id build_id;
	u32 flags; /* enum object_flag */
	struct object_table {
		const void *data; /* NULL for none */
		size_t size;
	} tables[TC_TABLE_KIND_COUNT];
	const struct tc_unwind_table *unwind; /* the same three, typed */
	const struct tc_symbol_table *symbols;
	const struct tc_line_table *lines;
	const struct tc_segment
		*segments; /* a file's; for the kernel see below; a module has none */
	u32 segment_count;
	struct object_address anchor; /* the kernel's TC_ANCHOR_SYMBOL */
	const char *texts[OBJECT_TEXT_COUNT];
};

/* Checks all of it, tables included. data is aligned to 8 and must not change afterwards. */
int object_view_init(struct object_view *view, const void *data, size_t size, struct error *error);

/* The kernel's segments for TC_CMD_MAPPED_OBJECT_BIND, from tc_info.anchor_address. Returns how
 * many. */
u32 object_kernel_segments(const struct object_view *view, struct runtime_address anchor,
			   struct tc_segment segments[TC_MAX_SEGMENTS]);

/* Removes the entries used longest ago until the disk cache holds at most max_bytes. */
int object_cache_trim(int cache_fd, u64 max_bytes);
