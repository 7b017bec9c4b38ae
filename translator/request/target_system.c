// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/request/target_system.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "translator/request/architecture.h"

#define MAX_TEXT_SIZE (4U << 20)
#define RELEASE_HEADER "include/generated/utsrelease.h"

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* Where packages were only unpacked, nothing has linked /lib to /usr/lib. */
static int open_in_root(int root_fd, const char *path)
{
	int fd = root_fd < 0 ? opener_open(&direct_opener, path) : open_within(root_fd, path);

	if (fd == -ENOENT && root_fd >= 0 && after(path, "/lib/modules")) {
		AUTO(freep) char *merged = xasprintf("/usr%s", path);

		return open_within(root_fd, merged);
	}
	return fd;
}

/* Where packages were only unpacked, depmod has not run: modules.order then names the modules. */
static int open_among_modules(const struct target_system *system, const char *folder,
			      const char *name)
{
	static const char *const packings[] = { "", ".xz", ".zst", ".gz" };
	int fd = -ENOENT;

	if (system->build_tree && after(name, "build/")) {
		AUTO(freep) char *path = xasprintf("%s/%s", system->build_tree, strchr(name, '/'));

		return opener_open(&direct_opener, path);
	}
	for (size_t i = 0; i < ARRAY_SIZE(packings) && fd == -ENOENT; i++) {
		AUTO(freep) char *path = xasprintf("%s%s%s", folder, name, packings[i]);

		fd = open_in_root(system->root_fd, path);
	}
	if (fd == -ENOENT && !strcmp(name, "modules.dep"))
		return open_among_modules(system, folder, "modules.order");
	return fd;
}

static int open_file(void *arg, const char *path)
{
	const struct target_system *system = arg;
	AUTO(freep) char *modules = xasprintf("/lib/modules/%s/", system->kernel.release);

	if (!system->is_live && (after(path, "/proc/") || after(path, "/sys/")))
		return -ENOENT;
	if (after(path, modules))
		return open_among_modules(system, modules, after(path, modules));
	return open_in_root(system->root_fd, path);
}

static int set_root(struct target_system *system, const char *root, struct error *error)
{
	AUTO(freep) char *real = realpath(root, NULL);

	system->root_fd = real ? open(real, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	if (system->root_fd < 0)
		return error_set(error, -errno, "--sysroot: cannot use %s: %m", root);
	if (strcmp(real, "/") != 0)
		system->root = arena_strdup(&system->arena, real);
	return 0;
}

static int set_release(struct target_system *system, const char *release, struct error *error)
{
	if (!*release || strlen(release) >= sizeof(system->kernel.release))
		return error_set(error, -EINVAL, "-r: '%s' is no kernel release", release);
	snprintf(system->kernel.release, sizeof(system->kernel.release), "%s", release);
	return 0;
}

static bool read_text(const struct opener *opener, const char *path, struct buffer *to)
{
	AUTO(closep) int fd = opener_open(opener, path);

	if (fd >= 0 && !buffer_read_fd(to, fd, MAX_TEXT_SIZE))
		return true;
	buffer_release(to);
	return false;
}

static int set_build_tree(struct target_system *system, const char *tree, struct error *error)
{
	AUTO(freep) char *real = realpath(tree, NULL);
	AUTO(freep) char *path = xasprintf("%s/" RELEASE_HEADER, tree);
	AUTO(buffer_release) struct buffer text = {};
	const char *quote =
		read_text(&direct_opener, path, &text) ? strchr(buffer_text(&text), '"') : NULL;

	if (!real || !quote)
		return error_set(error, -ENOENT,
				 "-r: %s is no kernel build tree: it has no " RELEASE_HEADER, tree);
	system->build_tree = arena_strdup(&system->arena, real);
	return set_release(
		system, arena_strndup(&system->arena, quote + 1, strcspn(quote + 1, "\"")), error);
}

static bool has_modules_folder(const struct target_system *system)
{
	AUTO(freep) char *path = xasprintf("/lib/modules/%s", system->kernel.release);
	AUTO(closep) int fd = open_in_root(system->root_fd, path);

	return fd >= 0;
}

static int refuse_release(struct target_system *system, struct error *error)
{
	string_list releases = target_system_releases(&system->arena, system->root ?: "/");
	AUTO(buffer_release) struct buffer others = {};

	VEC_FOR_EACH(release, &releases)
		buffer_printf(&others, "%s%s", others.size ? ", " : "; it has ", *release);
	return error_set(error, -ENOENT, "%s has no kernel %s%s", system->root ?: "this system",
			 system->kernel.release, buffer_text(&others));
}

bool target_system_read_config(const struct target_system *system, const char *release,
			       struct buffer *to)
{
	static const char *const around_release[][2] = {
		{ "/boot/config-", "" },
		{ "/lib/modules/", "/config" },
		{ "/lib/modules/", "/build/.config" },
		{ "/usr/src/linux-headers-", "/.config" },
		{ "/usr/src/kernels/", "/.config" },
	};
	const struct opener *opener = system ? &system->opener : &direct_opener;

	/* An installed kernel may have the same release as the tree that was named. */
	if (system && system->build_tree) {
		AUTO(freep) char *path = xasprintf("%s/.config", system->build_tree);

		if (read_text(&direct_opener, path, to))
			return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(around_release); i++) {
		AUTO(freep)
		char *path =
			xasprintf("%s%s%s", around_release[i][0], release, around_release[i][1]);

		if (read_text(opener, path, to))
			return true;
	}
	return false;
}

/* The kernel's own configuration says what it is for. NULL if there is none. */
static const char *configured_architecture(const struct target_system *system)
{
	AUTO(buffer_release) struct buffer text = {};

	if (!target_system_read_config(system, system->kernel.release, &text))
		return NULL;
	if (strstr(buffer_text(&text), "\nCONFIG_X86_64=y"))
		return "x86_64";
	return strstr(buffer_text(&text), "\nCONFIG_ARM64=y") ? "arm64" : "another architecture";
}

/* For a system that is known only by its files. */
static int identify_kernel(struct target_system *system, const char *architecture,
			   struct error *error)
{
	AUTO(elf_file_freep) struct elf_file *vmlinux = NULL;
	const char *found = configured_architecture(system);

	system->kernel.distribution = distribution_of(&system->opener);
	if (!kernel_find_vmlinux(&system->opener, &system->kernel, &vmlinux, NULL))
		system->kernel.build_id = vmlinux->build_id;
	else if (!found && !has_modules_folder(system))
		return refuse_release(system, error);

	if (found && (!architecture_named(found) || (architecture && strcmp(found, architecture))))
		return error_set(error, -EINVAL, "kernel %s is for %s, not for %s",
				 system->kernel.release, found, architecture ?: "x86_64 or arm64");
	system->architecture = found ?: system->architecture;
	return 0;
}

int target_system_new(const char *root, const char *release, const char *architecture,
		      struct target_system **ret, struct error *error)
{
	AUTO(target_system_freep) struct target_system *system = NEW(struct target_system);
	const char *own_architecture = request_architecture(&(struct translate_request){});
	struct utsname running = {};

	uname(&running);
	release = release ?: running.release;
	system->root_fd = -1;
	system->opener = (struct opener){ open_file, system };
	system->architecture = architecture ?: own_architecture;

	int err = root ? set_root(system, root, error) : 0;
	if (!err)
		err = strchr(release, '/') ? set_build_tree(system, release, error) :
					     set_release(system, release, error);
	if (err)
		return err;

	system->is_live = !system->root && !strcmp(system->kernel.release, running.release) &&
			  !strcmp(system->architecture, own_architecture);
	if (system->is_live)
		kernel_id_running(&system->opener, &system->kernel, NULL);
	else
		err = identify_kernel(system, architecture, error);
	if (!err)
		*ret = MOVE(system);
	return err;
}

void target_system_free(struct target_system *system)
{
	closep(&system->root_fd);
	arena_release(&system->arena);
	free(system);
}

static int compare_releases(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

string_list target_system_releases(struct arena *arena, const char *root)
{
	AUTO(closep) int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd = root_fd < 0 ? -1 : open_in_root(root_fd, "/lib/modules");
	AUTO(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	string_list releases = {};

	if (!folder)
		closep(&fd);
	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			VEC_PUSH_IN(arena, &releases, arena_strdup(arena, entry->d_name));
	if (releases.count)
		qsort(releases.items, releases.count, sizeof(*releases.items), compare_releases);
	return releases;
}

bool target_system_is_running(const struct target_system *system)
{
	const struct build_id *id = &system->kernel.build_id;
	struct kernel_id running;

	return system->is_live || (!kernel_id_running(&direct_opener, &running, NULL) &&
				   !strcmp(running.release, system->kernel.release) &&
				   (!id->size || build_id_equal(id, &running.build_id)));
}

const char *target_system_own_path(const struct target_system *system, const char *path)
{
	const char *rest = system && system->root ? after(path, system->root) : NULL;

	return rest && *rest == '/' ? rest : path;
}

const char *target_system_headers(struct target_system *system)
{
	const char *release = system->kernel.release;
	const char *candidates[] = {
		arena_printf(&system->arena, "/lib/modules/%s/build", release),
		arena_printf(&system->arena, "/usr/src/linux-headers-%s", release),
		arena_printf(&system->arena, "/usr/src/kernels/%s", release),
	};

	for (size_t i = 0; i < ARRAY_SIZE(candidates) && !system->build_tree; i++) {
		AUTO(closep) int fd = open_in_root(system->root_fd, candidates[i]);
		AUTO(freep) char *link = xasprintf("/proc/self/fd/%d", fd);
		AUTO(freep) char *real = fd < 0 ? NULL : realpath(link, NULL);

		if (real && !faccessat(fd, RELEASE_HEADER, R_OK, 0))
			return arena_strdup(&system->arena, real);
	}
	return system->build_tree;
}
