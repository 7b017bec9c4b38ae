// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/translation/prebuilt.h"

#include <sys/mman.h>

#include "daemon/host/roots.h"
#include "daemon/objects/bundled_tables.h"
#include "daemon/translation/companions.h"
#include "daemon/translation/job.h"
#include "translator/bundle/file.h"
#include "translator/bundle/options.h"
#include "translator/probes/returns/returns.h"
#include "translator/request/architecture.h"

/* What goes on to the daemon: this host's entry, whose tables have no bytes if they were kept. */
static int give_entry(const struct bundle_file *file, struct bundle_entry entry, int folder,
		      struct error *error)
{
	struct bundle_file part = *file;
	AUTO(buffer_release) struct buffer bytes = {};

	VEC_FOR_EACH(tables, &entry.tables)
		tables->size = !bundled_tables_keep(folder, tables);
	bundled_tables_trim(folder);
	part.entries.items = &entry;
	part.entries.count = 1;
	bundle_file_serialize(&part, &bytes);
	return worker_give_bytes(bytes.data, bytes.size, error);
}

int prebuilt_unpack(void *arg, struct worker *worker, struct error *error)
{
	const struct translation_job *job = arg;
	AUTO(closep) int fd = worker_open(worker, job->spec->settings.bundle);
	AUTO(bundle_file_freep) struct bundle_file *file = NULL;
	const struct bundle_entry *entry;
	struct kernel_id kernel;
	int err = bundle_file_read(fd, &file, error);

	err = err ?: kernel_id_running(&direct_opener, &kernel, error);
	err = err   ?:
		      bundle_file_select(file, &kernel, request_architecture(&job->spec->request),
					 &entry, error);
	if (err)
		return err;
	/* Whoever attached it by hand vouched only for what it held then. */
	if (!job->spec->origin.has_client && !file_is_root_only(fd))
		return error_set(error, -EPERM, "others than root can write it");
	if (file->guru && !job->spec->request.guru && !file_is_root_only(fd))
		return error_set(error, -EPERM,
				 "it was built with -g, and others than root can write it; make it "
				 "root's alone, or give -g");
	return give_entry(file, *entry, job->folders->fetched, error);
}

static void reload_if_supplied(void *value, void *arg)
{
	const struct bundle_tables *tables = arg;
	struct mapped_object *mapped = value;

	if (mapped->object && mapped_object_is_present(mapped) &&
	    mapped->object->view.flags & OBJECT_WANTS_DEBUG_FILE &&
	    !strcmp(mapped->object->id, tables->build_id))
		mapped_object_reload(mapped);
}

static void take_tables(struct trace *trace, const struct bundle_entry *entry)
{
	struct mapped_objects *mapped_objects = &trace->set->mapped_objects;

	VEC_FOR_EACH(tables, &entry->tables) {
		if (tables->size) {
			trace_log(trace, LOG_WARNING,
				  "the bundle's tables for %s are of another version or cannot be "
				  "stored, so this host's own files serve",
				  tables->name);
			continue;
		}
		table_release(&mapped_objects->keys_by_file, free);
		table_for_each(&mapped_objects->by_id, reload_if_supplied, tables);
	}
}

static int take_program(const struct trace_spec *spec, const struct bundle_entry *entry,
			struct bundle **ret, struct error *error)
{
	int err = bundle_parse(entry->program, entry->program_size, ret, error);

	if (err)
		return err;
	bundle_set_target(*ret, spec->request.target_pid);
	bundle_set_timeout(*ret, entry->exit_handler, spec->options.timeout_ms);
	return bundle_set_globals(*ret, &spec->request.globals, error);
}

/* The file records some of the options that it was built with. */
static int take_options(struct trace *trace, const struct bundle_file *file, struct error *error)
{
	struct trace_spec draft = *trace->spec;
	const struct trace_spec *spec;

	draft.request.guru |= file->guru;
	draft.request.suppress_handler_errors = file->suppress_handler_errors;
	draft.request.script_name = draft.settings.bundle;
	draft.script_hash = file->script_hash;

	int err = trace_spec_new(&draft, &spec, error);
	if (!err)
		trace_replace_spec(trace, spec);
	return err;
}

int prebuilt_take(struct trace *trace, const struct job_result *result, struct bundle **ret,
		  struct error *error)
{
	AUTO(bundle_file_freep) struct bundle_file *file = NULL;
	struct iovec bytes;

	if (result->code || job_map_result(result->fd, &bytes))
		return error_set(error, -EIO, "%s", result->code ? result->message : "no result");

	int err = bundle_file_parse(bytes.iov_base, bytes.iov_len, &file, error);
	munmap(bytes.iov_base, bytes.iov_len);
	if (err)
		return err;

	const struct bundle_entry *entry = file->entries.items;
	err = take_program(trace->spec, entry, ret, error) ?: take_options(trace, file, error);
	if (err)
		return err;
	companion_set_module(trace, entry->companion_name, entry->companion, entry->companion_size);
	take_tables(trace, entry);
	return 0;
}

static int check_file(const struct bundle_target *target, const struct opener *opener,
		      struct error *error)
{
	AUTO(elf_file_freep) struct elf_file *file = NULL;
	int err = elf_file_open_path(opener, target->name, 0, &file, error);

	if (err)
		return err;

	struct build_id_text id = build_id_format(&file->build_id);
	if (strcmp(id.text, target->build_id) != 0)
		return error_set(error, -ESTALE, "%s has build-id %s, but the bundle is for %s",
				 target->name, id.text, target->build_id);
	return 0;
}

/* Not one of this host's libraries, which tail calls lead to. */
static bool is_bundled_file(const struct bundle *bundle, const struct bundle_target *target)
{
	VEC_FOR_EACH(site, &bundle->sites)
		if (site->target == target - bundle->targets.items &&
		    !site_only_follows_calls(site))
			return target->kind == TARGET_FILE;
	return false;
}

int prebuilt_check(struct bundle *bundle, const struct opener *opener, struct translate_result *ret)
{
	struct error error;

	*ret = (struct translate_result){};
	VEC_FOR_EACH(target, &bundle->targets)
		if (is_bundled_file(bundle, target) && check_file(target, opener, &error))
			buffer_printf(&ret->diagnostics, "error: %s\n", error.message);
	if (ret->diagnostics.size)
		return -ESTALE;
	ret->bundle = bundle;
	return 0;
}
