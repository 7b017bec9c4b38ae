// SPDX-License-Identifier: GPL-2.0-or-later
/* Any file that a user runs is refused with a reason, or gives tables that pass their checks. */
#include "tests/fuzz/support/fuzz.h"
#include "translator/object/tables/object.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct object_options options = { .opener = &empty_opener,
						.cache_fd = -1,
						.with_lines = true };
	AUTO(buffer_release) struct buffer blob = {};
	AUTO(closep) int fd = file_holding(data, size);
	struct error error = { "" };
	struct object_view view;

	if (object_from_file(&options, fd, "/program", false, &blob, &error))
		require(*error.message);
	else
		require(!object_view_init(&view, blob.data, blob.size, &error), "%s",
			error.message);
	return 0;
}
