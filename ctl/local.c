// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "ctl/local.h"
#include "ctl/message.h"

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

/* Makes the folder if need be. Under sudo, HOME may be that of a user whom root must not trust. */
static bool make_own_folder(const char *path)
{
	struct stat status;

	mkdir(path, 0700);
	return !stat(path, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

static char *find_cache_folder(void)
{
	static const char *const steps[] = { "/.cache", "/tracectl", "/objects" };
	const char *caches = getenv("XDG_CACHE_HOME");
	bool has_caches = caches && *caches == '/';
	AUTO(buffer_release) struct buffer path = {};

	buffer_add_text(&path, has_caches ? caches : getenv("HOME") ?: "");
	if (*buffer_text(&path) != '/' || (!has_caches && access(path.data, F_OK)) ||
	    !make_own_folder(path.data))
		return NULL;
	for (size_t i = has_caches; i < ARRAY_SIZE(steps); i++) {
		buffer_add_text(&path, steps[i]);
		if (!make_own_folder(path.data))
			return NULL;
	}
	return xstrdup(path.data);
}

static int translate_here(const struct translate_request *request,
			  const struct target_system *system, struct bundle **ret, u32 *ret_lacks)
{
	AUTO(freep) char *tapset_folder = find_tapset_folder();
	AUTO(freep) char *cache_folder = request->user_runtime ? NULL : find_cache_folder();
	AUTO(translate_result_release) struct translate_result result = {};
	const struct translate_host host = {
		.opener = system ? &system->opener : &direct_opener,
		.tapset_folder = tapset_folder,
		.cache_folder = cache_folder,
		.kallsyms_fd = -1,
		.system = system,
		.is_portable = system && ret,
	};
	int err = translate(request, &host, &result);

	fwrite(buffer_text(&result.diagnostics), 1, result.diagnostics.size, stderr);
	fwrite(buffer_text(&result.output), 1, result.output.size, stdout);
	fflush(stdout);
	if (ret_lacks)
		*ret_lacks = result.lacks;
	if (ret)
		*ret = MOVE(result.bundle);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int translate_locally(const struct translate_request *request, struct bundle **ret)
{
	return translate_here(request, NULL, ret, NULL);
}

int translate_to_check(const struct translate_request *request, const struct target_system *system,
		       u32 *ret_lacks)
{
	return translate_here(request, system, NULL, ret_lacks);
}

int open_system(const struct attach_options *options, const char *release,
		struct target_system **ret, struct error *error)
{
	return target_system_new(options->sysroot, release ?: getenv("SYSTEMTAP_RELEASE"),
				 options->request.architecture, ret, error);
}

int translate_for_system(const struct attach_options *options, struct target_system *system,
			 struct bundle **ret)
{
	struct translate_request request = options->request;

	request.architecture = system->architecture;
	if (system->root || options->system_path)
		request.search_path = options->system_path;
	return translate_here(&request, system, ret, NULL);
}

int translate_only(const struct attach_options *options)
{
	AUTO(target_system_freep) struct target_system *system = NULL;
	const string_list *releases = &options->releases;
	struct error error;

	if (open_system(options, releases->count ? releases->items[0] : NULL, &system, &error))
		return fail("%s", error.message);
	return translate_for_system(options, system, NULL);
}
