// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/companion/companion.h"

#include <fcntl.h>
#include <ftw.h>
#include <paths.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/sha256.h"
#include "translator/files/cache.h"

#define CACHE_FORMAT 1
#define MAX_MODULE_SIZE (256U << 20)
#define MAX_LOG_SIZE (1U << 20)
#define HASH_DIGITS ((int)(TC_COMPANION_NAME_SIZE - sizeof(TC_COMPANION_PREFIX)))

/*
 * The files that are the same in every build folder are part of the program. The symbols are global
 * because link-time optimisation may move their users to another object.
 */
#define INCLUDE_TEXT(symbol, path)                                                       \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n" #symbol ": .incbin \"" path \
		"\"\n.byte 0\n.popsection");                                             \
	extern const char symbol[] __attribute__((visibility("hidden")))

INCLUDE_TEXT(companion_abi_text, "uapi/companion.h");
INCLUDE_TEXT(package_name_text, "kmod/package-name");
INCLUDE_TEXT(run_kbuild_text, "kmod/run-kbuild");
INCLUDE_TEXT(build_text, "translator/companion/kbuild/build");
INCLUDE_TEXT(embedded_text, "translator/companion/kbuild/embedded.h");
INCLUDE_TEXT(kbuild_text, "translator/companion/kbuild/Kbuild.in");
INCLUDE_TEXT(makefile_text, "translator/companion/kbuild/Makefile");

struct build {
	const struct companion_spec *order;
	struct companion *companion;
	struct buffer *diagnostics;
	struct arena arena;
	const char *headers;
	char *folder;
};

bool is_companion_name(const char *name)
{
	const size_t prefix = strlen(TC_COMPANION_PREFIX);

	return !strncmp(name, TC_COMPANION_PREFIX, prefix) &&
	       strspn(name + prefix, "0123456789abcdef") == HASH_DIGITS &&
	       !name[prefix + HASH_DIGITS];
}

/*
 * The compiler is no part of the name: the kernel chooses it, and a host that has lost its compiler
 * can still use its cache.
 */
static void choose_name(const struct companion_spec *order, struct companion *companion)
{
	const struct kernel_id *kernel = &order->system->kernel;
	AUTO(buffer_release) struct buffer inputs = {};

	buffer_printf(&inputs, "%s %s\n%s%s%s", kernel->release,
		      build_id_format(&kernel->build_id).text, companion_abi_text, embedded_text,
		      kbuild_text);
	VEC_FOR_EACH(variable, &order->options.variables)
		buffer_add(&inputs, *variable, strlen(*variable) + 1);
	embedded_c_write_source(&order->c, &order->defines, NULL, &inputs);

	struct sha256 hash = sha256(inputs.data, inputs.size);
	snprintf(companion->name, sizeof(companion->name), TC_COMPANION_PREFIX "%.*s", HASH_DIGITS,
		 sha256_format(&hash).text);
}

static void add_shell_word(struct buffer *to, const char *before, const char *word)
{
	buffer_printf(to, "%s'", before);
	for (; *word; word++)
		buffer_add(to, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
	buffer_add_text(to, "'");
}

static const char *settings_text(struct build *build)
{
	AUTO(buffer_release) struct buffer text = {};

	add_shell_word(&text, "root=", build->order->system->root ?: "");
	add_shell_word(&text, "\nkdir=", build->headers);
	buffer_add_text(&text, "\nset --");
	VEC_FOR_EACH(variable, &build->order->options.variables)
		add_shell_word(&text, " ", *variable);
	return arena_printf(&build->arena, "%s\n", text.data);
}

static int write_files(struct build *build, struct error *error)
{
	const char *name = build->companion->name;
	AUTO(buffer_release) struct buffer source = {};

	embedded_c_write_source(&build->order->c, &build->order->defines, name, &source);

	const char *const files[][2] = {
		{ "Kbuild", arena_printf(&build->arena, "name := %s\n%s", name, kbuild_text) },
		{ "Makefile", makefile_text },
		{ "build", build_text },
		{ "companion_abi.h", companion_abi_text },
		{ "embedded.h", embedded_text },
		{ "package-name", package_name_text },
		{ "run-kbuild", run_kbuild_text },
		{ "script.c", source.data },
		{ "settings", settings_text(build) },
	};
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		const char *path = arena_printf(&build->arena, "%s/%s", build->folder, files[i][0]);
		AUTO(fclosep) FILE *file = fopen(path, "wxe");

		if (!file || fputs(files[i][1], file) < 0 || fflush(file))
			return error_set(error, -errno, "cannot write %s: %m", path);
	}
	return 0;
}

/* Returns the build's exit status as waitpid() gives it, or a negative errno. */
static int run_build_script(struct build *build, struct buffer *log)
{
	char *words[] = { "sh", arena_printf(&build->arena, "%s/build", build->folder), NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], status;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, _PATH_DEVNULL, O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);

	int err = posix_spawn(&pid, _PATH_BSHELL, &actions, NULL, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	/* A build that prints more than this ends on the closed pipe. */
	buffer_read_fd(log, ends[0], MAX_LOG_SIZE);
	close(ends[0]);
	if (err)
		return -err;
	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return -errno;
	return status;
}

static int compile_in_folder(struct build *build, struct error *error)
{
	AUTO(buffer_release) struct buffer log = {};
	int status = run_build_script(build, &log);

	embedded_c_explain(&build->order->c, buffer_text(&log), build->diagnostics);
	if (status < 0)
		return error_set(error, status, "cannot run the build: %s", strerror(-status));
	if (status)
		return error_set(
			error, -EINVAL, "the embedded C could not be compiled%s",
			build->order->options.keep_folder ? "" : "; -k keeps the build directory");

	const char *path =
		arena_printf(&build->arena, "%s/%s.ko", build->folder, build->companion->name);
	AUTO(closep) int fd = opener_open(&direct_opener, path);
	int err = fd < 0 ? fd : buffer_read_fd(&build->companion->module, fd, MAX_MODULE_SIZE);
	return err ? error_set(error, err, "cannot read %s: %s", path, strerror(-err)) : 0;
}

/* Whoever can write the headers, or a folder above them, decides what is compiled. */
static int check_root_only(const char *headers, struct error *error)
{
	AUTO(freep) char *path = xstrdup(headers);
	struct stat status;

	for (char *end = strchr(path, '\0'); end > path; end = strrchr(path, '/')) {
		*end = '\0';
		if (stat(path, &status) || status.st_uid || status.st_mode & S_IWOTH ||
		    (status.st_gid && status.st_mode & S_IWGRP))
			return error_set(error, -EPERM,
					 "others than root can change %s, so the kernel's headers "
					 "are used only if they are named: -r %s",
					 path, headers);
	}
	return 0;
}

static int find_headers(struct build *build, struct error *error)
{
	struct target_system *system = build->order->system;

	build->headers = target_system_headers(system);
	if (!build->headers)
		return error_set(
			error, -ENOENT,
			"embedded C needs the kernel's headers and a compiler; install %s%s%s",
			package_of_headers(system->kernel.distribution, system->kernel.release)
				.text,
			system->root ? " in " : "",
			system->root ?: ", or make a bundle elsewhere with 'tracectl build'");
	return build->order->needs_root_only_headers ? check_root_only(build->headers, error) : 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
	remove(path);
	return 0;
}

static int compile(struct build *build, struct error *error)
{
	const char *parent = build->order->work_folder;
	int err = find_headers(build, error);

	if (err)
		return err;
	build->folder = arena_printf(&build->arena, "%s/tracectl-XXXXXX", parent);
	if (!mkdtemp(build->folder))
		return error_set(error, -errno, "cannot make a build directory in %s: %m", parent);

	err = write_files(build, error) ?: compile_in_folder(build, error);
	if (build->order->options.keep_folder)
		buffer_printf(build->diagnostics, "Keeping temporary directory \"%s\"\n",
			      build->folder);
	else
		nftw(build->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	return err;
}

/* NULL if nothing is cached. Without a build-id, one release may stand for many kernels. */
static const char *cache_path(struct build *build)
{
	const struct companion_spec *order = build->order;

	if (!order->cache_folder || order->options.disable_cache ||
	    !order->system->kernel.build_id.size)
		return NULL;
	return arena_printf(&build->arena, "%s/%s", order->cache_folder, build->companion->name);
}

int companion_build(const struct companion_spec *order, struct companion *ret,
		    struct buffer *diagnostics)
{
	struct build build = { .order = order, .companion = ret, .diagnostics = diagnostics };
	struct cache_entry cache_entry;
	struct error error;
	int err = 0;

	*ret = (struct companion){};
	choose_name(order, ret);

	const char *path = cache_path(&build);
	if (!order->options.poison_cache && !order->options.keep_folder &&
	    cache_entry_map(AT_FDCWD, path, CACHE_FORMAT, &cache_entry)) {
		buffer_add(&ret->module, cache_entry.data, cache_entry.size);
		cache_entry_unmap(&cache_entry);
	} else {
		err = compile(&build, &error);
		if (err)
			buffer_printf(diagnostics, "error: %s\n", error.message);
		else
			cache_entry_save(AT_FDCWD, path, CACHE_FORMAT, &ret->module);
	}
	arena_release(&build.arena);
	return err;
}
