// SPDX-License-Identifier: GPL-2.0-or-later
/* A profile as the folded stacks that flame graph tools read: "bash;main;read 12". */
#include "base/cleanup.h"
#include "lib/dump/formats.h"
#include "lib/dump/profile.h"

void dump_write_folded(struct dump *dump, struct buffer *to)
{
	AUTO(profile_release) struct profile profile;

	profile_from_dump(dump, &profile);
	VEC_FOR_EACH(path, &profile.paths) {
		profile_path_fold(path, to);
		buffer_printf(to, " %llu\n", path->weight);
	}
}
