// SPDX-License-Identifier: GPL-2.0-or-later
/* procfs(): files that a script serves. */
#include <sys/stat.h>

#include "translator/probes/kinds/kind.h"

#define MAX_PATH_LENGTH 255

/* Only to be listed: the binder gives $value its meaning, since it is a string. */
static void load_value(struct probe_scope *scope)
{
	struct probe_type *type = type_new(type_source_new(scope->probes, false), TYPE_VOID);

	type->name = "string";
	scope_add(scope, (struct variable){ .name = "value", .role = ROLE_LOCAL, .type = type });
}

static bool is_plain_path(struct arena *arena, const char *path)
{
	char *rest = arena_strdup(arena, path);

	for (const char *part; (part = strsep(&rest, "/"));) {
		if (!*part || !strcmp(part, ".") || !strcmp(part, ".."))
			return false;
	}
	return strlen(path) <= MAX_PATH_LENGTH;
}

static const struct point_component *find_size(const struct query *query,
					       struct point_component *defined)
{
	static const char prefix[] = "STP_PROCFS_BUFSIZE=";
	const struct point_component *size = query_find(query, "maxsize");

	VEC_FOR_EACH(define, &query->probes->request->defines) {
		if (query_find(query, "maxsize") || strncmp(*define, prefix, strlen(prefix)) != 0)
			continue;
		defined->number = strtoll(*define + strlen(prefix), NULL, 0);
		size = defined;
	}
	return size;
}

static int resolve_procfs(struct query *query)
{
	struct probes *probes = query->probes;
	const char *path = query->components[0].string ?: "command";
	struct point_component defined;
	const struct point_component *size = find_size(query, &defined);
	const struct point_component *mask = query_find(query, "umask");
	bool is_write = query_find(query, "write");
	u32 everyone = is_write ? S_IWUSR | S_IWGRP | S_IWOTH : S_IRUSR | S_IRGRP | S_IROTH;

	if (!is_plain_path(&probes->arena, path))
		return error_set(
			query->error, -EINVAL,
			"a file's path is relative, has at most %d bytes, and no part of it is empty, '.' or '..'",
			MAX_PATH_LENGTH);
	if (size && (size->number < 1 || size->number > TC_MAX_PROCFS_SIZE))
		return error_set(query->error, -EINVAL, "a file's size is from 1 to %u bytes",
				 TC_MAX_PROCFS_SIZE);
	if (mask && (u64)mask->number > ACCESSPERMS)
		return error_set(query->error, -EINVAL, "umask() takes a number from 0 to 0777");

	query->guard = fetch_call(probes, "procfs_begin", NULL, NULL);
	struct probe_match *match = query_add(query, TC_SITE_PROCFS, query_text(query, NULL, NULL),
					      path, scope_new(probes, NULL, load_value));
	match->site.settings.procfs = (struct tc_procfs_settings){
		.is_write = is_write,
		.mode = everyone & (mask ? ~mask->number : S_IRWXU),
		.size = size ? size->number : 0,
	};
	return 0;
}

const struct point_shape procfs_shapes[] = {
	{ PREFIX_PROCFS, "read", resolve_procfs },
	{ PREFIX_PROCFS, "read.maxsize#", resolve_procfs },
	{ PREFIX_PROCFS, "write", resolve_procfs },
	{ 0 },
};
