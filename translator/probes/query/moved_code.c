// SPDX-License-Identifier: GPL-2.0-or-later
/* Uprobes are in files, so they miss code that a process has copied to huge pages or the like. */
#include "base/files.h"
#include "translator/probes/query/query.h"

struct file_range {
	u64 start, end;
};

typedef VEC(struct file_range) file_ranges;

/* Returns false if the process has mapped nothing of the file. */
static bool read_executable_ranges(const struct query *query, file_ranges *ret)
{
	struct probes *probes = query->probes;
	AUTO(buffer_release) struct buffer maps = { 0 };
	bool is_mapped = false;

	session_read_file(probes, arena_printf(&probes->arena, "/proc/%u/maps", query->pid), &maps);
	for (char *rest = maps.data, *line; (line = next_line(&rest));) {
		u64 start = strtoull(line, &line, 16), end = strtoull(line + !!*line, &line, 16);
		const char *name = strchr(line, '/');

		if (!name || strcmp(name, query->binary->path) != 0)
			continue;
		is_mapped = true;

		u64 offset = strtoull(line + strlen(" r-xp"), NULL, 16);
		if (line[strlen(" r-")] == 'x')
			VEC_PUSH_IN(&probes->arena, ret, { offset, offset + end - start });
	}
	return is_mapped;
}

static bool holds(const file_ranges *ranges, u64 offset)
{
	VEC_FOR_EACH(range, ranges) {
		if (offset >= range->start && offset < range->end)
			return true;
	}
	return false;
}

void warn_of_moved_code(const struct query *query, size_t first)
{
	struct probes *probes = query->probes;
	file_ranges ranges = { 0 };

	if (!query->pid || !binary_is_user(query->binary) ||
	    !read_executable_ranges(query, &ranges))
		return;
	for (size_t i = first; i < query->matches->found.count; i++) {
		const struct probe_match *match = &query->matches->found.items[i];

		if (match->target != &query->binary->target ||
		    holds(&ranges, match->site.file_offset))
			continue;
		VEC_PUSH_IN(
			&probes->arena, &probes->warnings,
			arena_printf(
				&probes->arena,
				"%s will not fire in process %u, which runs a copy of that code",
				match->site.texts[TC_TEXT_POINT], query->pid));
		return;
	}
}
