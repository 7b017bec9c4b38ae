// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>

#include "base/cleanup.h"
#include "ctl/cli/message.h"
#include "ctl/local/cache.h"
#include "ctl/local/headers.h"
#include "ctl/local/translate.h"
#include "translator/object/locate/debuginfod.h"
#include "translator/request/progress.h"

#define MAX_SCRIPT_SIZE (16U << 20)

int load_script(struct attach_options *options, const char *path, struct error *error)
{
	struct translate_request *request = &options->request;
	bool is_stdin = strcmp(path, "-") == 0;
	AUTO(closep) int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NOCTTY);
	AUTO(buffer_release) struct buffer text = {};
	int err = fd < 0 ? -errno : buffer_read_fd(&text, fd, MAX_SCRIPT_SIZE);

	request->script_name = is_stdin ? "<input>" : path;
	if (err == -EFBIG)
		return error_set(error, err, "%s: a script may have at most %u MiB",
				 request->script_name, MAX_SCRIPT_SIZE >> 20);
	if (err)
		return error_set(error, err, "cannot read %s: %s", request->script_name,
				 strerror(-err));

	request->script = arena_memdup(&options->arena, buffer_text(&text), text.size + 1);
	request->script_size = text.size;
	return 0;
}

/* A program that lies in a source tree's build folder uses that tree's tapset. */
static char *find_tapset_folder(void)
{
	AUTO(freep) char *path = realpath("/proc/self/exe", NULL);

	for (char *slash; path && (slash = strrchr(path, '/'));) {
		AUTO(freep) char *folder = NULL;

		*slash = '\0';
		if (strcmp(slash + 1, "build") != 0)
			continue;
		folder = xasprintf("%s/translator/tapset", path);
		if (!access(folder, X_OK))
			return MOVE(folder);
	}
	return xstrdup(TRACECTL_DATADIR "/tapset");
}

/* Returns whether any has come. The first that has not gives a warning. */
static bool fetch_debug_files(const char *urls, const char *folder, const struct buffer *wanted,
			      bool is_quiet)
{
	bool has_any = false;

	for (size_t i = 0; i < wanted->size / sizeof(struct build_id); i++) {
		struct error error;

		if (!debuginfod_fetch(urls, folder, (const struct build_id *)wanted->data + i,
				      &error))
			has_any = true;
		else if (!MOVE_OUT(is_quiet, true))
			fprintf(stderr, "WARNING: %s\n", error.message);
	}
	return has_any;
}

/* Where the user has named a debuginfod server, what the translator lacks is fetched for a second
 * try. */
static int translate_with_server(const struct translate_request *request,
				 struct translate_host host, struct translate_result *ret)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !*urls || !host.cache_folder)
		return translate(request, &host, ret);

	AUTO(freep) char *servers = xstrdup(urls);
	AUTO(freep) char *folder = xasprintf("%s/debuginfod", host.cache_folder);
	struct debuginfod_opener with_fetched;

	host.opener = debuginfod_opener(&with_fetched, host.opener, folder);

	int err = translate(request, &host, ret);
	if (!fetch_debug_files(servers, folder, &ret->wanted, request->no_warnings))
		return err;
	translate_result_release(ret);
	return translate(request, &host, ret);
}

/* host lacks the tapset. */
static int translate_and_print(const struct translate_request *request, struct translate_host host,
			       struct translate_result *ret)
{
	AUTO(freep) char *tapset_folder = find_tapset_folder();
	struct header_opener with_headers;

	host.opener = header_opener(&with_headers, host.opener, host.system);
	host.tapset_folder = tapset_folder;
	host.kallsyms_fd = -1;

	int err = translate_with_server(request, host, ret);
	fwrite(buffer_text(&ret->diagnostics), 1, ret->diagnostics.size, stderr);
	fwrite(buffer_text(&ret->output), 1, ret->output.size, stdout);
	fflush(stdout);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int translate_locally(const struct translate_request *request, struct bundle **ret)
{
	AUTO(freep)
	char *cache_folder = request->user_runtime ? NULL : cache_folder_named(CACHE_OBJECTS);
	AUTO(translate_result_release) struct translate_result result = {};
	const struct translate_host host = { .opener = &direct_opener,
					     .cache_folder = cache_folder };
	int status = translate_and_print(request, host, &result);

	if (ret)
		*ret = MOVE(result.bundle);
	return status;
}

int translate_to_check(const struct translate_request *request, const struct target_system *system,
		       u32 *ret_lacks)
{
	AUTO(freep) char *cache_folder = cache_folder_named(CACHE_OBJECTS);
	AUTO(translate_result_release) struct translate_result result = {};
	const struct translate_host host = { .opener = &system->opener,
					     .cache_folder = cache_folder,
					     .system = system };
	int status = translate_and_print(request, host, &result);

	*ret_lacks = result.lacks;
	return status;
}

int open_system(const struct attach_options *options, const char *release,
		struct target_system **ret, struct error *error)
{
	if (!release && options->releases.count > 1)
		return error_set(error, -EINVAL, "only 'tracectl build' takes -r more than once");
	if (!release)
		release = options->releases.count ? *options->releases.items :
						    getenv("SYSTEMTAP_RELEASE");
	return target_system_new(options->sysroot, release, options->request.architecture, ret,
				 error);
}

static int compile_embedded_c(struct companion_spec *order, const struct buffer *embedded_c,
			      const struct translate_request *request, struct companion *ret)
{
	AUTO(arena_release) struct arena arena = {};
	AUTO(buffer_release) struct buffer diagnostics = {};
	struct error error;

	if (embedded_c_parse(&arena, embedded_c->data, embedded_c->size, &order->c, &error))
		return fail("%s", error.message);

	int err = companion_build(order, ret, &diagnostics);
	if (err && request->called_as_stap)
		progress_add_failure(&diagnostics, PASS_GENERATE);
	if (err || !request->no_warnings || order->options.keep_folder)
		fputs(buffer_text(&diagnostics), stderr);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int translate_for_system(const struct attach_options *options, struct target_system *system,
			 struct bundle **ret_bundle, struct companion *ret_companion)
{
	struct translate_request request = options->request;
	bool has_cache = !request.user_runtime && !options->trace.kbuild.disable_cache;
	AUTO(freep) char *cache_folder = has_cache ? cache_folder_named(CACHE_OBJECTS) : NULL;
	AUTO(translate_result_release) struct translate_result result = {};
	AUTO(companion_release) struct companion unwanted = {};
	const struct translate_host host = {
		.opener = &system->opener,
		.cache_folder = cache_folder,
		.system = system,
		.is_portable = ret_bundle,
	};
	struct companion_spec order = {
		.defines = request.defines,
		.options = options->trace.kbuild,
		.system = system,
		.cache_folder = cache_folder,
		.work_folder = getenv("TMPDIR") ?: P_tmpdir,
	};

	request.architecture = system->architecture;
	if (system->root || options->system_path)
		request.search_path = options->system_path;
	if (cache_folder && options->trace.kbuild.poison_cache)
		cache_empty(cache_folder);
	if (translate_and_print(&request, host, &result))
		return EXIT_FAILURE;
	if (ret_bundle)
		*ret_bundle = MOVE(result.bundle);
	return result.embedded_c.size ? compile_embedded_c(&order, &result.embedded_c, &request,
							   ret_companion ?: &unwanted) :
					EXIT_SUCCESS;
}

int translate_only(const struct attach_options *options)
{
	AUTO(target_system_freep) struct target_system *system = NULL;
	struct error error;

	if (open_system(options, NULL, &system, &error))
		return fail("%s", error.message);
	return translate_for_system(options, system, NULL, NULL);
}
