// SPDX-License-Identifier: GPL-2.0-or-later
/* Fetch trees that look into the kernel's structures, mostly at the running task. */
#include "translator/probes/variables/scope.h"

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

/* Another host's copy has another inode, and may be stripped. */
static const struct fetch *runs_program_named(struct probes *probes, const char *name)
{
	const struct fetch *memory = fetch_current(probes, "mm");
	const struct fetch *file = fetch_current(probes, "mm->exe_file");
	const struct fetch *is_same =
		is_named(probes, "mm->exe_file->f_path->dentry->d_name->name", name);

	if (!memory || !file || !is_same)
		return NULL;
	return fetch_both(probes, fetch_both(probes, memory, file), is_same);
}

/* The key comes from the name, so the image stays the same when another file takes that name. */
const struct fetch *fetch_runs_program(struct binary *program, const char *name)
{
	struct probes *probes = program->probes;
	struct probe_program wanted = { &program->target, tc_symbol_key(name) };
	bool is_known = false;

	if (probes->host->is_portable)
		return runs_program_named(probes, basename(program->path));
	VEC_FOR_EACH(known, &probes->programs)
		is_known |= known->key == wanted.key && known->target == wanted.target;
	if (!is_known)
		VEC_PUSH_IN(&probes->arena, &probes->programs, wanted);
	return fetch_call(probes, "runs_program", fetch_constant(probes, (s64)wanted.key), NULL);
}

const struct fetch *fetch_is_traced(struct probes *probes)
{
	const struct fetch *is_member =
		fetch_call(probes, "target_set_has", fetch_call(probes, "pid", NULL, NULL), NULL);

	/* A bundle file is given its target when it is run. */
	if (probes->host->is_portable)
		return fetch_binary(probes, FETCH_OR, is_member,
				    fetch_with(probes, FETCH_EQUAL,
					       fetch_call(probes, "target", NULL, NULL), 0));
	return probes->request->target_pid ? is_member : NULL;
}
