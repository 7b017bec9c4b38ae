// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/config/definition.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/transient.h"
#include "lib/config/folders.h"
#include "lib/config/spec.h"
#include "translator/bundle/file.h"

#define MAX_CONFIG_SIZE (1U << 20)
#define MAX_SCRIPT_SIZE (16U << 20)
#define MAX_INCLUDED_ENTRIES 16384

/* One trace's files, as they are being read. */
struct loader {
	const struct config_source *source;
	string_list folders;
	const char *draft_folder; /* with its slash; or NULL */
	struct trace_config config;
	struct problems problems;
	struct buffer identity; /* what the fingerprint is made from */
	u32 included_entries;
};

static void loader_release(struct loader *loader)
{
	buffer_release(&loader->problems.text);
	buffer_release(&loader->identity);
}

static int read_and_close(int fd, size_t limit, struct buffer *to, struct error *error)
{
	if (fd < 0)
		return fd;

	int err = transient_error_note(buffer_read_fd(to, fd, limit));
	close(fd);
	if (err == -EFBIG)
		return error_set(error, err, "it is larger than %zu MiB", limit >> 20);
	return err ? error_set(error, err, "%s", strerror(-err)) : 0;
}

static const char *read_fact(int root, struct arena *arena, const char *path)
{
	const struct trust trust = { .root = root, .trusts_anyone = true };
	AUTO(buffer_release) struct buffer text = { 0 };

	if (read_and_close(trusted_open(&trust, path, NULL), MAX_CONFIG_SIZE, &text, NULL))
		return NULL;
	return arena_strdup(arena, buffer_text(&text));
}

struct config_source config_source_at(int root, struct arena *arena)
{
	const char *machine_id = read_fact(root, arena, "/etc/machine-id") ?: "";
	const char *os_release = read_fact(root, arena, "/etc/os-release") ?:
					 read_fact(root, arena, "/usr/lib/os-release");
	struct utsname system = { 0 };

	uname(&system);
	return (struct config_source){
		.trust.root = root,
		.host.hostname = arena_strdup(arena, system.nodename),
		.host.machine_id = arena_strndup(arena, machine_id, strcspn(machine_id, "\n")),
		.host.machine = arena_strdup(arena, system.machine),
		.host.kernel_version = arena_strdup(arena, system.release),
		.host.os_release = os_release ?: "",
		.arena = arena,
	};
}

static int open_file(const struct loader *loader, const char *path, struct error *error)
{
	struct trust trust = loader->source->trust;

	trust.trusts_anyone |= loader->draft_folder &&
			       !strncmp(path, loader->draft_folder, strlen(loader->draft_folder));
	return trusted_open(&trust, path, error);
}

/* Returns false if the file is a mask: empty, or a link to /dev/null. */
static bool apply_file(struct loader *loader, const char *path)
{
	AUTO(buffer_release) struct buffer text = { 0 };
	struct error error;
	int err = read_and_close(open_file(loader, path, &error), MAX_CONFIG_SIZE, &text, &error);

	if (err == TRUST_NULL_DEVICE || (!err && !text.size))
		return false;
	if (err)
		problems_add(&loader->problems, (struct config_location){ path, 0 }, "%s",
			     error.message);
	else
		trace_config_read(&loader->config, loader->source->arena, path, text.data,
				  text.size, &loader->problems);
	return true;
}

static void apply_drop_ins(struct loader *loader, const char *path)
{
	const struct config_source *source = loader->source;
	AUTO(freep) char *subfolder = xasprintf("%s.d", basename(path));
	string_list paths = { 0 };
	struct error error;

	if (config_list_files(source->trust.root, &loader->folders, subfolder, source->arena,
			      &paths, &error))
		problems_add(&loader->problems, (struct config_location){ path, 0 }, "%s",
			     error.message);
	VEC_FOR_EACH(drop_in, &paths)
		apply_file(loader, *drop_in);
}

/* Reads a file that a key names, and makes its contents part of the fingerprint. */
static void read_input(struct loader *loader, struct config_value input, size_t limit,
		       struct buffer *to)
{
	struct error error;

	if (read_and_close(open_file(loader, input.text, &error), limit, to, &error)) {
		problems_add(&loader->problems, input.location, "%s: %s", input.text,
			     error.message);
		return;
	}

	struct sha256 hash = sha256(buffer_text(to), to->size);
	buffer_printf(&loader->identity, "%s %s\n", sha256_format(&hash).text, input.text);
}

static void note_input(struct loader *loader, struct config_value input, size_t limit)
{
	AUTO(buffer_release) struct buffer contents = { 0 };

	read_input(loader, input, limit, &contents);
}

static bool is_folder(const struct loader *loader, const char *path)
{
	const struct trust trust = { .root = loader->source->trust.root, .trusts_anyone = true };
	AUTO(closep) int fd = trusted_open(&trust, path, NULL);
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && S_ISDIR(status.st_mode);
}

static void note_include_folder(struct loader *loader, const char *folder)
{
	const struct config_source *source = loader->source;
	struct config_location location = loader->config.include_location;
	string_list paths = { 0 };
	struct error error;
	AUTO(closep) int fd = open_file(loader, folder, &error);

	if (fd < 0 || config_list_folder(source->trust.root, folder, source->arena, &paths, &error))
		problems_add(&loader->problems, location, "%s: %s", folder, error.message);
	for (size_t i = 0; i < paths.count && !loader->problems.count; i++) {
		const char *path = paths.items[i];

		if (++loader->included_entries > MAX_INCLUDED_ENTRIES)
			problems_add(&loader->problems, location,
				     "Include covers more than %d files", MAX_INCLUDED_ENTRIES);
		else if (has_suffix(path, ".stp") || has_suffix(path, ".stpm"))
			note_input(loader, (struct config_value){ path, location },
				   MAX_SCRIPT_SIZE);
		else if (is_folder(loader, path))
			note_include_folder(loader, path);
	}
}

static void check_combination(struct loader *loader, const char *path)
{
	const struct trace_config *config = &loader->config;
	struct error error;

	if (trace_settings_check(&config->settings, &error))
		problems_add(&loader->problems, config->scope_location, "%s", error.message);
	if (!config->script.text && !config->settings.bundle)
		problems_add(&loader->problems, (struct config_location){ path, 0 },
			     "there is no Script= under [Trace]");
	if (config->settings.bundle && (config->script.text || config->arguments.count ||
					config->defines.count || config->include_folders.count))
		problems_add(&loader->problems, config->bundle_location,
			     "a bundle is translated already, so it takes no Script, Arguments, "
			     "Define or Include");
}

static void complete(struct loader *loader, struct trace_definition *definition)
{
	const struct trace_config *config = &loader->config;
	struct arena *arena = loader->source->arena;
	AUTO(buffer_release) struct buffer script = { 0 };

	trace_config_describe(config, &loader->identity);
	if (config->script.text)
		read_input(loader, config->script, MAX_SCRIPT_SIZE, &script);
	else
		note_input(
			loader,
			(struct config_value){ config->settings.bundle, config->bundle_location },
			BUNDLE_FILE_MAX_SIZE);
	VEC_FOR_EACH(folder, &config->include_folders)
		note_include_folder(loader, *folder);

	struct sha256 hash = sha256(loader->identity.data, loader->identity.size);
	definition->fingerprint = arena_strdup(arena, sha256_format(&hash).text);
	definition->options = config->options;
	definition->options.properties = config->settings.assignments;
	definition->is_bundle = config->settings.bundle;
	definition->request = (struct translate_request){
		.script_name = config->script.text ?: config->settings.bundle,
		.script = arena_memdup(arena, buffer_text(&script), script.size + 1),
		.script_size = script.size,
		.arguments = config->arguments,
		.include_folders = config->include_folders,
		.defines = config->defines,
		.globals = config->globals,
		.compatible = config->compatible,
		.guru = config->guru,
		.skip_bad_variables = config->skip_bad_variables,
	};
}

/* Returns why the trace is skipped, or NULL. */
static const char *read_all(struct loader *loader, struct trace_definition *definition)
{
	const struct config_source *source = loader->source;
	struct error error;

	if (!apply_file(loader, definition->path))
		return "it is masked";
	if (trace_name_check(definition->name, &error))
		problems_add(&loader->problems, (struct config_location){ definition->path, 0 },
			     "%s", error.message);
	apply_drop_ins(loader, definition->path);
	if (!loader->problems.count)
		check_combination(loader, definition->path);
	if (loader->problems.count)
		return NULL;

	const char *key = match_exclusion(&loader->config.match, &source->host);
	if (key)
		return arena_printf(source->arena, "%s= does not match this host", key);
	complete(loader, definition);
	return NULL;
}

static struct trace_definition load(const struct config_source *source, const char *path,
				    string_list folders, const char *draft_folder)
{
	AUTO(loader_release)
	struct loader loader = { .source = source,
				 .folders = folders,
				 .draft_folder = draft_folder,
				 .config = trace_config_default() };
	const char *file = basename(path);
	size_t length =
		strlen(file) - (has_suffix(file, CONFIG_SUFFIX) ? strlen(CONFIG_SUFFIX) : 0);
	struct trace_definition definition = {
		.name = arena_strndup(source->arena, file, length),
		.path = path,
	};

	definition.reason = read_all(&loader, &definition);
	if (definition.reason) {
		definition.verdict = DEFINITION_SKIPPED;
	} else if (loader.problems.count) {
		definition.verdict = DEFINITION_BROKEN;
		definition.reason = arena_strndup(source->arena, loader.problems.text.data,
						  loader.problems.text.size - 1);
	}
	return definition;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct trace_definition *)a)->name,
		      ((const struct trace_definition *)b)->name);
}

int definitions_load(const struct config_source *source, trace_definition_list *ret,
		     struct error *error)
{
	string_list folders = config_folders(source->arena), paths;
	trace_definition_list definitions = { 0 };
	int err = config_list_files(source->trust.root, &folders, "", source->arena, &paths, error);

	if (err)
		return err;
	VEC_FOR_EACH(path, &paths)
		VEC_PUSH_IN(source->arena, &definitions, load(source, *path, folders, NULL));
	if (definitions.count)
		qsort(definitions.items, definitions.count, sizeof(*definitions.items),
		      compare_names);
	*ret = definitions;
	return 0;
}

struct trace_definition definition_load_file(const struct config_source *source, const char *path)
{
	struct arena *arena = source->arena;
	const char *folder = arena_strndup(arena, path, basename(path) - path - 1);
	string_list folders = config_folders(arena), own = { 0 };

	VEC_FOR_EACH(known, &folders)
		if (!strcmp(*known, folder))
			return load(source, path, folders, NULL);
	VEC_PUSH_IN(arena, &own, folder);
	return load(source, path, own, arena_printf(arena, "%s/", folder));
}

void wire_definition(struct wire *wire, struct trace_definition *definition)
{
	wire_text(wire, &definition->name);
	wire_text(wire, &definition->path);
	wire_below(wire, &definition->verdict, DEFINITION_VERDICT_COUNT);
	wire_text(wire, &definition->reason);
	wire_text(wire, &definition->fingerprint);
	if (definition->verdict != DEFINITION_WANTED)
		return;
	wire_translate_request(wire, &definition->request);
	wire_trace_options(wire, &definition->options);
	wire_bool(wire, &definition->is_bundle);
}
