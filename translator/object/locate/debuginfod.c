// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/locate/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <sys/stat.h>

#include "translator/files/distribution.h"
#include "translator/object/locate/debug_file.h"

/* Loaded on demand: it brings curl and TLS with it, which would slow every start. */
struct library {
	void *handle;
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_find_debuginfo) *find;
	__typeof__(debuginfod_end) *end;
	debuginfod_client *client;
};

static void library_release(struct library *library)
{
	if (library->client)
		library->end(library->client);
}

static int library_load(struct library *library, struct error *error)
{
	library->handle = dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_NODELETE);
	if (library->handle) {
		library->begin = dlsym(library->handle, "debuginfod_begin");
		library->find = dlsym(library->handle, "debuginfod_find_debuginfo");
		library->end = dlsym(library->handle, "debuginfod_end");
	}
	if (!library->begin || !library->find || !library->end)
		return error_set(error, -ELIBACC, "cannot use a debuginfod server: %s; install %s",
				 dlerror(), package_of_debuginfod(distribution_of(&direct_opener)));

	library->client = library->begin();
	return library->client ? 0 : error_set(error, -ENOMEM, "cannot start a debuginfod client");
}

/* libdebuginfod would not ask again for ten minutes, and takes any HTTP error for "not found". */
static void forget_failure(const struct build_id *id)
{
	AUTO(freep)
	char *path = xasprintf("%s/%s/debuginfo", getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR),
			       build_id_format(id).text);
	struct stat status;

	if (!stat(path, &status) && !status.st_size)
		unlink(path);
}

static int fetch(const struct library *library, const char *urls, const struct build_id *id,
		 struct elf_file **ret, struct error *error)
{
	AUTO(elf_file_freep) struct elf_file *file = NULL;
	AUTO(freep) char *path = NULL;

	forget_failure(id);

	AUTO(closep) int fd = library->find(library->client, id->bytes, id->size, &path);

	if (fd < 0)
		return error_set(error, fd,
				 "cannot fetch the debug file of build-id %s from %s: %s",
				 build_id_format(id).text, urls,
				 fd == -ENOENT ? "no server has it" : strerror(-fd));

	int err = elf_file_open(fd, path, 0, &file, error);
	if (!err && !build_id_equal(&file->build_id, id))
		err = debug_file_mismatch(file, "the one asked for", id, error);
	if (err)
		unlink(path);
	else
		*ret = MOVE(file);
	return err;
}

int debuginfod_fetch(const char *urls, const char *folder, const struct build_id *id,
		     struct error *error)
{
	AUTO(library_release) struct library library = {};
	AUTO(elf_file_freep) struct elf_file *file = NULL;
	AUTO(elf_file_freep) struct elf_file *shared = NULL;
	struct build_id shared_id;
	const char *shared_name;

	if (!urls || !urls[strspn(urls, " ")])
		return error_set(error, -ENOSYS, "no debuginfod server is configured");
	if (!id->size)
		return error_set(error, -EINVAL, "a debuginfod server needs a build-id");
	if (setenv(DEBUGINFOD_URLS_ENV_VAR, urls, 1) ||
	    setenv(DEBUGINFOD_CACHE_PATH_ENV_VAR, folder, 1) ||
	    setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0))
		return error_set(error, -errno, "cannot set up a debuginfod client: %m");

	int err = library_load(&library, error) ?: fetch(&library, urls, id, &file, error);
	if (!err && debug_file_shared_link(file, &shared_name, &shared_id))
		err = fetch(&library, urls, &shared_id, &shared, error);
	return err;
}

/* libdebuginfod keeps FOLDER/BUILD-ID/debuginfo, and leaves it empty to remember a failure. */
static int open_with_fetched(void *arg, const char *path)
{
	const struct debuginfod_opener *self = arg;
	int fd = opener_open(self->inner, path);
	struct build_id_text head, tail;
	int end = 0;

	if (fd >= 0 ||
	    sscanf(path, DEBUG_ROOT "/.build-id/%2[0-9a-f]/%124[0-9a-f].debug%n", head.text,
		   tail.text, &end) != 2 ||
	    !end || path[end])
		return fd;

	AUTO(freep)
	char *fetched = xasprintf("%s/%s%s/debuginfo", self->folder, head.text, tail.text);
	AUTO(closep) int other = opener_open(&direct_opener, fetched);
	char byte;

	return other >= 0 && pread(other, &byte, 1, 0) == 1 ? MOVE_FD(other) : fd;
}

const struct opener *debuginfod_opener(struct debuginfod_opener *storage,
				       const struct opener *inner, const char *folder)
{
	*storage = (struct debuginfod_opener){
		.opener = { .open = open_with_fetched, .arg = storage },
		.inner = inner,
		.folder = folder,
	};
	return &storage->opener;
}
