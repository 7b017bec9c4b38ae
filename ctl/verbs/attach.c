// SPDX-License-Identifier: GPL-2.0-or-later
/* The verbs that take a script. */
#include <signal.h>

#include "base/cleanup.h"
#include "ctl/bundle/build.h"
#include "ctl/cli/message.h"
#include "ctl/cli/stap.h"
#include "ctl/local/cache.h"
#include "ctl/run/session.h"
#include "ctl/verbs/check_config.h"
#include "ctl/verbs/verbs.h"
#include "translator/request/progress.h"
#include "translator/request/request.h"

/* Wrappers take the first N.N after the word "version" to be SystemTap's. */
void print_version(void)
{
	printf("tracectl " TRACECTL_VERSION
	       ", a Systemtap translator/driver (version " SYSTEMTAP_VERSION ")\n");
}

static int print_help(const char *verb)
{
	bool is_stap = strcmp(program_invocation_short_name, "stap") == 0;

	printf("Usage: %s%s [OPTION...] FILE|-|-e SCRIPT [ARGUMENT...]\n\n",
	       is_stap ? "" : "tracectl ", is_stap ? "stap" : verb);
	attach_options_print_help();
	printf("\nSee tracectl(1).\n");
	return EXIT_SUCCESS;
}

static void warn_of_oddities(const struct attach_options *options)
{
	pid_t target = (pid_t)options->request.target_pid;

	if (options->request.no_warnings)
		return;
	if (options->trace.timing && options->request.user_runtime)
		warn_user("-t: probes are not timed under --runtime=user");
	if (target && !options->request.user_runtime && kill(target, 0) && errno == ESRCH)
		warn_user("-x: there is no process %d", target);
}

static int take_script(struct attach_options *options)
{
	const char *path = options->script_path;
	struct error error;

	options->request.search_path = getenv("PATH");
	if (options->append)
		return fail("--append belongs to 'tracectl build'");
	if (options->settings.bundle)
		return fail("give a bundle in place of the script, not as a property");
	if (path && is_bundle_path(path))
		return use_bundle(options, path);
	if (path && load_script(options, path, &error))
		return fail("%s", error.message);
	return attach_options_run_script(options) && !options->request.user_runtime ?
		       build_for_run(options) :
		       EXIT_SUCCESS;
}

/* As stap, -p4 gives a file for staprun. */
static int stop_before_run(struct attach_options *options)
{
	const struct translate_request *request = &options->request;
	bool has_module = request->called_as_stap && request->last_pass == PASS_GENERATE &&
			  !request->listing && !request->user_runtime;

	return has_module ? build_module(options) : translate_only(options);
}

static int run_script(struct attach_options *options)
{
	struct session session;
	struct error error;
	int status;

	if (options->checks_config)
		return fail("--config is for 'tracectl check'; 'tracectl reload' arms configs");
	if (take_script(options))
		return EXIT_FAILURE;

	if (session_begin(&session, options, &error)) {
		status = fail("%s", error.message);
	} else if (!attach_options_run_script(options)) {
		status = stop_before_run(options);
	} else {
		warn_of_oddities(options);
		status = options->request.user_runtime ? run_in_process(&session) :
							 run_in_daemon(&session);
	}
	return session_finish(&session, status);
}

static int with_options(const struct invocation *call, int (*run)(struct attach_options *options))
{
	AUTO(attach_options_release) struct attach_options options = {};
	struct error error;

	options.request.called_as_stap = call->called_as_stap;
	if (attach_options_parse(&options, call->count, call->operands, &error))
		return fail("%s", error.message);
	options.request.is_timed = call->called_as_stap && options.trace.timing;
	options.request.has_terminal = options.request.is_timed && isatty(STDOUT_FILENO);
	if (options.wants_help)
		return print_help(call->operands[0]);
	if (options.wants_version) {
		(call->called_as_stap ? stap_print_version : print_version)();
		return EXIT_SUCCESS;
	}
	if (call->called_as_stap && options.request.verbosity > 1 &&
	    options.request.verbose_passes == U32_MAX) {
		stap_print_version();
		fflush(stdout);
	}
	if (options.cleans_cache) {
		cache_clean();
		return EXIT_SUCCESS;
	}
	if (options.is_example && stap_find_example(&options, &error))
		return fail("%s", error.message);
	return run(&options);
}

int verb_attach(const struct invocation *call)
{
	return with_options(call, run_script);
}

static int build_script(struct attach_options *options)
{
	struct error error;

	options->request.search_path = getenv("PATH");
	if (options->script_path && load_script(options, options->script_path, &error))
		return fail("%s", error.message);
	return build_bundle_file(options);
}

int verb_build(const struct invocation *call)
{
	return with_options(call, build_script);
}

static int check_file(struct attach_options *options, const char *path)
{
	struct error error;

	if (is_bundle_path(path))
		return describe_bundle(path);
	if (load_script(options, path, &error))
		return fail("%s", error.message);
	return translate_only(options);
}

/* Here every operand is a script, unless -e gave one. */
static int check_scripts(struct attach_options *options)
{
	string_list others = options->request.arguments;
	int status;

	if (options->checks_config)
		return check_config(options);
	options->request.search_path = getenv("PATH");
	describe_target(options);
	if (!options->script_path)
		return translate_only(options);

	options->request.arguments = (string_list){};
	status = check_file(options, options->script_path);
	VEC_FOR_EACH(path, &others)
		status |= check_file(options, *path);
	return status;
}

int verb_check(const struct invocation *call)
{
	return with_options(call, check_scripts);
}

int verb_probes(const struct invocation *call)
{
	const struct translate_request request = {
		.script_name = "<input>",
		.script = call->operands[0],
		.script_size = strlen(call->operands[0]),
		.listing = call->with_variables ? LIST_POINTS_AND_VARIABLES : LIST_POINTS,
		.search_path = getenv("PATH"),
	};

	return translate_locally(&request, NULL);
}
