/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a foreground script's output goes: stdout, or the file of -o, rotated as -S says. */
#pragma once

#include "ctl/cli/options.h"

struct destination {
	const struct attach_options *options;
	int fd;
	u64 written; /* to this file */
	u64 files_opened;
	u32 pieces;	  /* written under -b */
	VEC(char *) kept; /* the rotated files, oldest first */
};

/* Close it whether or not this succeeds. */
int destination_open(struct destination *to, const struct attach_options *options,
		     struct error *error);
int destination_write(struct destination *to, const char *data, size_t size, struct error *error);
/* Goes on to FILE.1, FILE.2 and so on. Does nothing for stdout. */
int destination_switch(struct destination *to, struct error *error);
void destination_close(struct destination *to);
