/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A bundle file: one script, translated for one kernel or several. docs/bundles.md has the layout.
 * Every release reads the files of all earlier ones.
 */
#pragma once

#include "base/cleanup.h"
#include "translator/bundle/bundle.h"
#include "translator/object/locate/kernel_files.h"

#define BUNDLE_FILE_VERSION 1
#define BUNDLE_FILE_MAX_SIZE (1U << 30)

/* An object's tables. The host can do without them, so their own version may be another. */
struct bundle_tables {
	const char *name;
	const char *build_id; /* in hex */
	const void *blob;     /* for object_view_init() */
	size_t size;
};

/* All that one kernel needs. */
struct bundle_entry {
	const char *release, *architecture;
	const char *build_id; /* in hex; "" if the kernel's types and addresses were not known */
	const void *program;  /* for bundle_parse() */
	size_t program_size;
	u32 exit_handler;	    /* calls exit(); -T gives it a site */
	const char *companion_name; /* "" for none */
	const void *companion;
	size_t companion_size;
	VEC(struct bundle_tables) tables;
};

struct bundle_file {
	struct arena arena;
	const char *made_by; /* tracectl's version */
	const char *script_name, *script_hash;
	bool guru, suppress_handler_errors;
	VEC(struct bundle_entry) entries;
};

void bundle_file_free(struct bundle_file *file);
DEFINE_CLEANUP(struct bundle_file *, bundle_file_free)

/* Whether the bytes start as a bundle file does. */
bool bundle_file_has_magic(const void *data, size_t size);

/* Appends the file to an empty buffer. */
void bundle_file_serialize(const struct bundle_file *file, struct buffer *to);
/* Checks everything but the tables. The bytes may be anything. */
int bundle_file_parse(const void *data, size_t size, struct bundle_file **ret, struct error *error);
/* The same for what follows the header, which has the checksum. */
int bundle_file_parse_body(const void *data, size_t size, struct bundle_file **ret,
			   struct error *error);
int bundle_file_read(int fd, struct bundle_file **ret, struct error *error);

/*
 * The entry for that kernel: by build-id, or by release if either has none. Without one, the
 * message has the kernel's id and those of the entries.
 */
int bundle_file_select(const struct bundle_file *file, const struct kernel_id *kernel,
		       const char *architecture, const struct bundle_entry **ret,
		       struct error *error);
