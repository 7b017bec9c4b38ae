// SPDX-License-Identifier: GPL-2.0-or-later
/* .statement(ADDRESS).absolute: a run-time address, which is taken on trust. */
#include "translator/probes/place.h"

struct mapping {
	u64 start, end, offset;
};

static bool find_mapping(struct probes *probes, u32 pid, u64 address, struct mapping *ret)
{
	AUTO(buffer_release) struct buffer maps = { 0 };

	session_read_file(probes, arena_printf(&probes->arena, "/proc/%u/maps", pid), &maps);
	for (char *rest = maps.data, *line; (line = next_line(&rest));) {
		ret->start = strtoull(line, &line, 16);
		ret->end = strtoull(line + (*line == '-'), &line, 16);
		if (address < ret->start || address >= ret->end)
			continue;
		if (strncmp(line, " r-xp ", strlen(" r-xp ")) != 0 || !strchr(line, '/'))
			return false;
		ret->offset = strtoull(line + strlen(" r-xp "), NULL, 16);
		return true;
	}
	return false;
}

static int add_in_process(struct query *query, u64 address)
{
	struct probes *probes = query->probes;
	struct mapping mapping;

	if (!find_mapping(probes, query->pid, address, &mapping))
		return error_set(query->error, -ENOENT,
				 "process %u has no code of a file at address %#llx", query->pid,
				 address);

	int err = file_binary(probes,
			      arena_printf(&probes->arena, "/proc/%u/map_files/%llx-%llx",
					   query->pid, mapping.start, mapping.end),
			      &query->binary, query->error);
	if (err)
		return err;

	const struct elf_file *file = query->binary->file;
	u64 offset = address - mapping.start + mapping.offset;
	const struct tc_segment *segment =
		tc_segment_find(file->segments, file->segment_count, offset);
	struct object_address relative = { segment ? offset - segment->start + segment->address :
						     0 };
	const char *refusal =
		segment ? site_refusal(query->binary, TC_SITE_USER_ADDRESS, relative, NULL) :
			  "it lies in no segment of its file";
	if (refusal)
		return error_set(query->error, -ENOENT, "address %#llx cannot be probed: %s",
				 address, refusal);

	query_place(query,
		    query_add(query, TC_SITE_USER_ADDRESS, query_text(query, NULL, NULL), "",
			      scope_new(probes, query->binary, NULL)),
		    relative, NULL);
	return 0;
}

int resolve_absolute(struct query *query)
{
	u64 address = query_find(query, "statement")->number;

	if (!query->probes->request->guru)
		return error_set(
			query->error, -EINVAL,
			"nothing checks that an instruction starts at an absolute address, so it needs guru mode (-g)");
	if (binary_is_user(query->binary))
		return add_in_process(query, address);
	query_add(query, TC_SITE_KERNEL_ABSOLUTE, query_text(query, NULL, NULL), "",
		  probes_empty_scope(query->probes))
		->site.settings.absolute_address = address;
	return 0;
}
