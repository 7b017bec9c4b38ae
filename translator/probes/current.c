// SPDX-License-Identifier: GPL-2.0-or-later
/* Fetch trees that look into the kernel's structures, mostly at the running task. */
#include "translator/probes/scope.h"

#define MAX_ANCESTORS 8

const struct fetch *fetch_member(struct probes *probes, const struct fetch *pointer,
				 const char *type, const char *members)
{
	char *rest = arena_strdup(&probes->arena, members);
	const struct probe_value *value;
	struct probe_integer integer;

	if (probe_cast(probes_empty_scope(probes), pointer, type, "kernel", &value, NULL))
		return NULL;
	for (const char *name; (name = strsep(&rest, "->"));) {
		if (*name && probe_member(value, name, &value, NULL))
			return NULL;
	}
	return probe_read(value, &integer, NULL) ? NULL : integer.fetch;
}

const struct fetch *fetch_current(struct probes *probes, const char *members)
{
	return fetch_member(probes, fetch_call(probes, "task_current", NULL, NULL), "task_struct",
			    members);
}

/* A word at a time, which a dentry's name is padded for. */
static const struct fetch *is_named(struct probes *probes, const char *members, const char *wanted)
{
	const struct fetch *name = fetch_current(probes, members), *all = NULL;

	for (size_t at = 0; name && at <= strlen(wanted); at += sizeof(s64)) {
		size_t size = min_t(size_t, strlen(wanted) + 1 - at, sizeof(s64));
		const struct fetch *word = fetch_call(probes, "read_kernel",
						      fetch_with(probes, FETCH_ADD, name, (s64)at),
						      fetch_constant(probes, sizeof(s64)));
		s64 bytes = 0;

		memcpy(&bytes, wanted + at, size);
		word = fetch_with(probes, FETCH_AND, word, (s64)(U64_MAX >> (64 - 8 * size)));
		all = fetch_both(probes, all, fetch_with(probes, FETCH_EQUAL, word, bytes));
	}
	return all;
}

/* Size stands in for the device, whose number differs between stat(2) and an overlay or btrfs. */
static const struct fetch *is_same_file(struct binary *program)
{
	struct probes *probes = program->probes;
	const struct fetch *inode = fetch_current(probes, "mm->exe_file->f_inode->i_ino");
	const struct fetch *size = fetch_current(probes, "mm->exe_file->f_inode->i_size");

	/* Another host's copy has another inode, and may be stripped. */
	if (probes->host->is_portable)
		return is_named(probes, "mm->exe_file->f_path->dentry->d_name->name",
				basename(program->path));
	if (!inode || !size)
		return NULL;
	return fetch_both(probes, fetch_with(probes, FETCH_EQUAL, inode, (s64)program->inode),
			  fetch_with(probes, FETCH_EQUAL, size, (s64)program->file->size));
}

const struct fetch *fetch_runs_program(struct binary *program)
{
	struct probes *probes = program->probes;
	const struct fetch *memory = fetch_current(probes, "mm");
	const struct fetch *file = fetch_current(probes, "mm->exe_file");
	const struct fetch *is_same = is_same_file(program);

	if (!memory || !file || !is_same)
		return NULL;
	return fetch_both(probes, fetch_both(probes, memory, file), is_same);
}

const struct fetch *fetch_descends_from(struct probes *probes, u32 pid)
{
	const struct fetch *task = fetch_call(probes, "task_current", NULL, NULL);
	const struct fetch *none_is = NULL;

	for (int i = 0; i <= MAX_ANCESTORS; i++) {
		const struct fetch *id =
			task ? fetch_member(probes, task, "task_struct", "tgid") : NULL;

		if (!id)
			return NULL;
		none_is = fetch_both(probes, none_is, fetch_with(probes, FETCH_XOR, id, pid));
		task = fetch_member(probes, task, "task_struct", "real_parent");
	}
	return fetch_with(probes, FETCH_EQUAL, none_is, 0);
}
