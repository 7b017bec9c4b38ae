// SPDX-License-Identifier: GPL-2.0-or-later
/* Whatever prometheus probes write, a collector takes the file, and each line is there or counted.
 */
#include "lib/dump/metrics.h"
#include "tests/fuzz/support/exposition.h"
#include "tests/fuzz/support/fuzz.h"

static size_t count_sample_lines(const char *text)
{
	size_t count = 0;

	for (; *text; text += *text == '\n') {
		text += strspn(text, " \t\r");
		count += *text && *text != '#' && *text != '\n';
		text = strchrnul(text, '\n');
	}
	return count;
}

/* A NUL ends the first trace's text, and starts the second's. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(metrics_release) struct metrics metrics = {};
	AUTO(buffer_release) struct buffer input = {}, output = {};

	buffer_add(&input, data, size);
	buffer_extend(&input, 1);

	const char *first = input.data, *second = first + strlen(first) + 1;
	size_t lines = count_sample_lines(first) + count_sample_lines(second);
	u64 left_out = metrics_add_exposition(&metrics, "first", first) +
		       metrics_add_exposition(&metrics, "second", second);

	metrics_write(&metrics, &output);

	size_t samples = require_valid_exposition(&output);
	require(samples <= lines && lines <= samples + left_out);
	return 0;
}
