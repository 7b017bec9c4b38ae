// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/verbs/check_config.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "ctl/bundle/build.h"
#include "ctl/cli/message.h"
#include "lib/config/definition.h"

static void say(const struct trace_definition *definition, const char *verdict, const char *detail)
{
	print_foreign(definition->path, strlen(definition->path), "");
	printf(": %s%s\n", verdict, detail);
	fflush(stdout);
}

static int check_script(const struct trace_definition *definition,
			const struct target_system *system)
{
	struct translate_request request = definition->request;
	u32 lacks = 0;

	request.architecture = system->architecture;
	if (definition->is_bundle && check_bundle_fits(request.script_name, system))
		return fail("%s: its bundle cannot be used", definition->path);
	if (!definition->is_bundle && translate_to_check(&request, system, &lacks) && !lacks)
		return fail("%s: its script has the errors above", definition->path);
	if (lacks)
		say(definition, "would wait for a ", lacks & LACKS_FILE ? "file" : "module");
	else
		say(definition, "ok", "");
	return EXIT_SUCCESS;
}

static int check(const struct trace_definition *definition, const struct target_system *system)
{
	if (definition->verdict == DEFINITION_WANTED)
		return check_script(definition, system);
	if (definition->verdict == DEFINITION_SKIPPED) {
		say(definition, "skipped: ", definition->reason);
		return EXIT_SUCCESS;
	}
	fprintf(stderr, "%s\n", definition->reason);
	return EXIT_FAILURE;
}

/* The file itself may be a link, whose name is the trace's. */
static const char *absolute_path(struct arena *arena, const char *path, bool is_in_root)
{
	const char *file = basename(path);
	AUTO(freep)
	char *folder =
		is_in_root ? NULL :
			     realpath(arena_printf(arena, "%.*s.", (int)(file - path), path), NULL);

	if (folder)
		return arena_printf(arena, "%s/%s", strcmp(folder, "/") != 0 ? folder : "", file);
	return *path == '/' ? path : arena_printf(arena, "/%s", path);
}

static int load_definitions(const struct attach_options *options,
			    const struct config_source *source, trace_definition_list *definitions,
			    struct error *error)
{
	string_list paths = { 0 };

	if (!options->script_path)
		return definitions_load(source, definitions, error);
	VEC_PUSH_IN(source->arena, &paths, options->script_path);
	VEC_FOR_EACH(path, &options->request.arguments)
		VEC_PUSH_IN(source->arena, &paths, *path);
	VEC_FOR_EACH(path, &paths)
		VEC_PUSH_IN(source->arena, definitions,
			    definition_load_file(
				    source, absolute_path(source->arena, *path, options->sysroot)));
	return 0;
}

int check_config(const struct attach_options *options)
{
	AUTO(target_system_freep) struct target_system *system = NULL;
	AUTO(arena_release) struct arena arena = { 0 };
	AUTO(closep) int root = open(options->sysroot ?: "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	const string_list *releases = &options->releases;
	trace_definition_list definitions = { 0 };
	int status = EXIT_SUCCESS;
	struct error error;

	if (root < 0)
		return fail("cannot open %s: %m", options->sysroot ?: "/");
	if (open_system(options, releases->count ? releases->items[0] : NULL, &system, &error))
		return fail("%s", error.message);

	struct config_source source = config_source_at(root, &arena);
	/* An image is often put together without privileges. */
	if (options->sysroot)
		source.trust.owner = geteuid();
	source.host.kernel_version = system->kernel.release;
	source.host.machine = system->architecture;
	if (load_definitions(options, &source, &definitions, &error))
		return fail("%s", error.message);
	if (!definitions.count)
		printf("No trace is configured.\n");
	VEC_FOR_EACH(definition, &definitions)
		status |= check(definition, system);
	return status;
}
