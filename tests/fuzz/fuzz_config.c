// SPDX-License-Identifier: GPL-2.0-or-later
/* Any bytes as a config give values, or problems that name the file. A final newline is optional.
 */
#include "lib/config/config.h"
#include "tests/fuzz/support/fuzz.h"

#define PATH "/traces.d/fuzzed.conf"

/* Returns the number of problems. */
static unsigned int describe(const char *data, size_t size, struct buffer *description)
{
	static const struct host_facts host = { .hostname = "web-1",
						.machine_id = "0123456789abcdef0123456789abcdef",
						.machine = "x86_64",
						.kernel_version = "6.1.0-59-cloud-amd64",
						.os_release = "ID=debian\nVERSION_ID=\"12\"\n" };
	AUTO(arena_release) struct arena arena = {};
	struct trace_config config = trace_config_default();
	struct problems problems = {};

	trace_config_read(&config, &arena, PATH, data, size, &problems);
	require(!problems.count || !strncmp(problems.text.data, PATH ":", strlen(PATH ":")), "%s",
		problems.text.data);
	buffer_release(&problems.text);

	trace_config_describe(&config, description);
	buffer_add_text(description, match_exclusion(&config.match, &host) ?: "");
	return problems.count;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(buffer_release) struct buffer ended = {};
	AUTO(buffer_release) struct buffer first = {};
	AUTO(buffer_release) struct buffer second = {};

	if (describe((const char *)data, size, &first))
		return 0;
	buffer_add(&ended, data, size);
	buffer_add_text(&ended, "\n");
	require(!describe(ended.data, ended.size, &second));
	require(first.size == second.size &&
		!memcmp(buffer_text(&first), buffer_text(&second), first.size));
	return 0;
}
