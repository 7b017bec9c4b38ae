// SPDX-License-Identifier: GPL-2.0-or-later
/* A bundle file where a script is expected. */
#include "ctl/bundle/build.h"

#include "ctl/cli/message.h"

#define SUFFIX ".bundle"

/* The suffix counts too, so that a damaged one is not taken for a script. */
bool is_bundle_path(const char *path)
{
	AUTO(closep) int fd = opener_open(&direct_opener, path);
	const char *dot = strrchr(path, '.');
	char start[16];
	ssize_t size = fd < 0 ? -1 : pread(fd, start, sizeof(start), 0);

	return (dot && !strcmp(dot, SUFFIX)) || (size > 0 && bundle_file_has_magic(start, size));
}

static const char *find_fixed_option(const struct attach_options *options)
{
	const struct translate_request *request = &options->request;

	if (request->arguments.count)
		return "arguments";
	if (request->defines.count)
		return "-D";
	if (request->extra_scripts.count || request->include_folders.count || request->script)
		return "-e, -E and -I";
	if (request->last_pass || request->user_runtime)
		return "-p and --runtime=user";
	return NULL;
}

int use_bundle(struct attach_options *options, const char *path)
{
	const char *fixed = find_fixed_option(options);
	AUTO(freep) char *folder = *path == '/' ? xstrdup("") : getcwd(NULL, 0);
	struct error error;

	if (fixed)
		return fail("%s has been translated already, so %s cannot be given", path, fixed);
	if (!folder)
		return fail("cannot tell where %s lies: %m", path);

	const char *property =
		arena_printf(&options->arena, "Bundle=%s%s%s", folder, *folder ? "/" : "", path);
	if (trace_settings_assign(&options->settings, &options->arena, property, &error))
		return fail("%s", error.message);
	VEC_PUSH_IN(&options->arena, &options->trace.properties, property);
	options->request.script_name = path;
	options->request.script = "";
	return EXIT_SUCCESS;
}

PRINTF_LIKE(1, 2) static void print_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *line = xvasprintf(format, args);
	va_end(args);
	print_foreign(line, strlen(line), "");
	putchar('\n');
}

static void describe_entry(const struct bundle_entry *entry)
{
	struct bundle *bundle;

	print_line("kernel %s %s %s", entry->release, entry->architecture,
		   *entry->build_id ? entry->build_id : "(any build)");
	if (bundle_parse(entry->program, entry->program_size, &bundle, NULL))
		return;
	print_line("  sites %zu", bundle->sites.count);
	VEC_FOR_EACH(target, &bundle->targets)
		if (target->kind != TARGET_KERNEL)
			print_line("  %s %s %s", target->kind == TARGET_FILE ? "file" : "module",
				   target->name, target->build_id);
	VEC_FOR_EACH(tables, &entry->tables)
		print_line("  tables %s %s", tables->name, tables->build_id);
	if (entry->companion_size)
		print_line("  companion %s", entry->companion_name);
	bundle_free(bundle);
}

int describe_bundle(const char *path)
{
	AUTO(closep) int fd = opener_open(&direct_opener, path);
	AUTO(bundle_file_freep) struct bundle_file *file = NULL;
	struct error error;

	if (bundle_file_read(fd, &file, &error))
		return fail("cannot use %s: %s", path, error.message);
	print_line("script %s %s%s", file->script_name, file->script_hash,
		   file->guru ? " (-g)" : "");
	print_line("made by tracectl %s", file->made_by);
	VEC_FOR_EACH(entry, &file->entries)
		describe_entry(entry);
	return EXIT_SUCCESS;
}

int check_bundle_fits(const char *path, const struct target_system *system)
{
	AUTO(closep) int fd = opener_open(&system->opener, path);
	AUTO(bundle_file_freep) struct bundle_file *file = NULL;
	const struct bundle_entry *entry;
	struct error error;

	if (bundle_file_read(fd, &file, &error) ||
	    bundle_file_select(file, &system->kernel, system->architecture, &entry, &error))
		return fail("cannot use %s: %s", path, error.message);
	return EXIT_SUCCESS;
}
