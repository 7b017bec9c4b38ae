// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/local/headers.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/sha256.h"
#include "ctl/local/cache.h"
#include "translator/request/architecture.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-"

/* False unless the name is one or more <HEADER>. */
static bool add_includes(const char *name, struct buffer *source)
{
	while (*name) {
		int length = (int)strspn(name + 1, NAME_CHARACTERS);

		if (*name != '<' || !length || name[length + 1] != '>')
			return false;
		buffer_printf(source, "#include %.*s\n", length + 2, name);
		name += length + 2;
	}
	return true;
}

static char *compiler_for(const struct target_system *system)
{
	const char *own = request_architecture(&(struct translate_request){});

	if (!system || !strcmp(system->architecture, own))
		return "cc";
	return strcmp(system->architecture, "arm64") ? "x86_64-linux-gnu-gcc" :
						       "aarch64-linux-gnu-gcc";
}

/* Its messages go to our stderr. */
static int run_compiler(char **words, const struct buffer *source)
{
	AUTO(closep) int input = memfd_create("headers", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	int status;
	pid_t pid;

	if (input < 0 || pwrite(input, source->data, source->size, 0) < 0)
		return -errno;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

	int err = posix_spawnp(&pid, words[0], &actions, NULL, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (err)
		return -ENOEXEC;
	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return -errno;
	return status ? -EINVAL : 0;
}

static int compile(struct arena *arena, const struct target_system *system,
		   const struct buffer *source, char *path)
{
	char *sysroot =
		system && system->root ? arena_printf(arena, "--sysroot=%s", system->root) : NULL;
	char *words[] = { compiler_for(system),
			  "-g",
			  "-fno-eliminate-unused-debug-types",
			  "-w",
			  "-D_GNU_SOURCE",
			  "-shared",
			  "-nostdlib",
			  "-o",
			  path,
			  "-xc",
			  "-",
			  sysroot,
			  NULL };

	return run_compiler(words, source);
}

/*
 * Headers may change, so they are always compiled. The object is kept all the same: the daemon
 * opens it again by its path when it translates for a new module or program.
 */
static int open_headers(const struct target_system *system, const char *name)
{
	AUTO(freep) char *folder = cache_folder_named(CACHE_OBJECTS);
	AUTO(arena_release) struct arena arena = {};
	AUTO(buffer_release) struct buffer source = {};

	if (!add_includes(name, &source))
		return -EINVAL;
	buffer_add_text(&source, "int tracectl_nonempty;\n");

	const char *key = arena_printf(&arena, "%s %s %s", compiler_for(system),
				       system && system->root ? system->root : "", name);
	struct sha256 hash = sha256(key, strlen(key));
	const char *path = arena_printf(&arena, "%s/headers-%.16s", folder ?: P_tmpdir,
					sha256_format(&hash).text);
	char *draft = arena_printf(&arena, "%s.XXXXXX", path);
	AUTO(closep) int reserved = mkostemp(draft, O_CLOEXEC);
	if (reserved < 0)
		return -errno;

	int fd = compile(&arena, system, &source, draft) ?: opener_open(&direct_opener, draft);
	if (fd < 0 || !folder || rename(draft, path))
		unlink(draft);
	return fd;
}

static int open_name(void *arg, const char *name)
{
	const struct header_opener *self = arg;

	return *name == '<' ? open_headers(self->system, name) : opener_open(self->inner, name);
}

const struct opener *header_opener(struct header_opener *self, const struct opener *inner,
				   const struct target_system *system)
{
	*self = (struct header_opener){ { open_name, self }, inner, system };
	return &self->opener;
}
