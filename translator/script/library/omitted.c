// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/library/omitted.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/files.h"

/* One name of the list. It and the alias are patterns. */
struct omission {
	const char *kind, *name, *reason;
	const char *alias; /* of a variable; else NULL */
};

struct omissions {
	VEC(struct omission) all;
};

static void add_names(struct translation *t, char *line, const char *reason)
{
	struct omission omission = { .kind = strtok_r(line, " \t", &line), .reason = reason };

	if (omission.kind && !strcmp(omission.kind, "variable"))
		omission.alias = strtok_r(NULL, " \t", &line);
	while ((omission.name = strtok_r(NULL, " \t", &line)))
		T_PUSH(t, &t->omissions->all, omission);
}

/* A tapset need not have the file. */
static void read_omissions(struct translation *t)
{
	AUTO(buffer_release) struct buffer text = {};
	const char *folder = t->host->tapset_folder, *reason = "";

	t->omissions = T_NEW(t, struct omissions);
	if (!folder)
		return;

	const char *path = arena_printf(&t->arena, "%s/omitted.txt", folder);
	AUTO(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || buffer_read_fd(&text, fd, MAX_SOURCE_SIZE) || !text.size)
		return;

	char *rest = arena_printf(&t->arena, "%.*s", (int)text.size, text.data);
	for (char *line; (line = strsep(&rest, "\n"));) {
		if (line[0] == '\t' || line[0] == ' ')
			add_names(t, line, reason);
		else if (line[0] && line[0] != '#')
			reason = line;
	}
}

static const char *find_reason(struct translation *t, const char *kind, const char *alias,
			       const char *name)
{
	if (!t->omissions)
		read_omissions(t);
	VEC_FOR_EACH(each, &t->omissions->all) {
		if (!strcmp(each->kind, kind) && point_name_matches(each->name, name) &&
		    (!alias || point_name_matches(each->alias, alias)))
			return each->reason;
	}
	return NULL;
}

static const char *message(struct translation *t, const char *what, const char *name,
			   const char *reason)
{
	if (!reason)
		return NULL;
	return arena_printf(&t->arena, "SystemTap's %s '%s' is left out: %s", what, name, reason);
}

const char *omitted_probe(struct translation *t, const char *point)
{
	return message(t, "probe point", point, find_reason(t, "probe", NULL, point));
}

const char *omitted_function(struct translation *t, const char *name, u32 arity)
{
	const char *form = arena_printf(&t->arena, "%s/%u", name, arity);

	return message(t, "function", name, find_reason(t, "function", NULL, name)) ?:
		       message(t, "function", form, find_reason(t, "function", NULL, form));
}

const char *omitted_macro(struct translation *t, const char *name)
{
	return message(t, "macro", name, find_reason(t, "macro", NULL, name));
}

const char *omitted_variable(struct translation *t, const struct handler_part *part,
			     const char *name)
{
	for (; part && part->outer; part = part->outer) {
		const struct definition *alias = part->definition;
		const char *reason = alias->name && alias->file->origin == SOURCE_TAPSET ?
					     find_reason(t, "variable", alias->name->text, name) :
					     NULL;

		if (reason)
			return message(t, "alias variable", name, reason);
	}
	return message(t, "global", name, find_reason(t, "global", NULL, name));
}
