// SPDX-License-Identifier: GPL-2.0-or-later
/* .statement(ADDRESS).absolute: a run-time address, which is taken on trust. */
#include "translator/probes/code/refusal.h"
#include "translator/probes/kinds/kind.h"
#include "translator/probes/query/code_search.h"

/* A uprobe is never put into a shared mapping. */
static const struct code_mapping *find_mapping(struct probes *probes, u32 pid, u64 address)
{
	code_mappings mappings = process_code_mappings(probes, pid);

	VEC_FOR_EACH(mapping, &mappings) {
		if (address >= mapping->start && address < mapping->end && !mapping->is_shared)
			return mapping;
	}
	return NULL;
}

static int add_in_process(struct query *query, u64 address)
{
	struct probes *probes = query->probes;
	const struct code_mapping *mapping = find_mapping(probes, query->pid, address);

	if (!mapping)
		return error_set(query->error, -ENOENT,
				 "process %u has no code of a file at address %#llx", query->pid,
				 address);

	int err = file_binary(probes, mapping->path, &query->binary, query->error);
	if (err)
		return err;

	const struct elf_file *file = query->binary->file;
	u64 offset = address - mapping->start + mapping->offset;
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

	query_set_address(query,
			  query_add(query, TC_SITE_USER_ADDRESS, query_text(query, NULL, NULL), "",
				    scope_new(probes, query->binary, NULL)),
			  relative, NULL);
	return 0;
}

static int resolve_absolute(struct query *query)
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

const struct point_shape absolute_shapes[] = {
	{ PREFIX_ABSOLUTE, "statement#.absolute", resolve_absolute },
	{ 0 },
};
