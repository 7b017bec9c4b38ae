// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/bundle/build.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/sha256.h"
#include "ctl/cli/message.h"
#include "ctl/local/cache.h"
#include "ctl/run/session.h"
#include "translator/object/tables/object.h"

/* Its site is taken out again, and -T puts one back. No script has a reason for this period. */
#define EXIT_PROBE "probe timer.ns(999999999999937) { exit() }"
/* Otherwise the library's global for --target-namespaces would be taken for a constant. */
#define NAMESPACES_PROBE "probe never { __target_namespaces(0) }"
#define EXIT_PERIOD_NS 999999999999937ULL

#define KERNEL_NEEDS (TC_NEED_KERNEL_STACKS | TC_NEED_KERNEL_NAMES)
#define USER_NEEDS (TC_NEED_USER_STACKS | TC_NEED_USER_NAMES)

DEFINE_CLEANUP(struct bundle *, bundle_free)

struct builder {
	const struct attach_options *options;
	struct target_system *system;
	struct arena *arena; /* the file's */
	struct bundle_entry entry;
};

static u32 take_exit_handler(struct bundle *bundle)
{
	u32 handler = TC_NO_HANDLER;
	size_t kept = 0;

	VEC_FOR_EACH(site, &bundle->sites) {
		if (site->kind == TC_SITE_TIMER && site->period_ns == EXIT_PERIOD_NS)
			handler = site->handler;
		else
			bundle->sites.items[kept++] = *site;
	}
	bundle->sites.count = kept;
	return handler;
}

static bool lacks_build_id(const struct bundle_target *target)
{
	return target->kind != TARGET_KERNEL &&
	       (!*target->build_id || !strcmp(target->build_id, "none"));
}

/* The probes that were added have kept the translator from asking whether the script has any. */
static int check_probes(const struct builder *b)
{
	struct attach_options alone = *b->options;

	alone.request.no_warnings = true;
	alone.request.verbose_passes = alone.request.last_pass = 0;
	return translate_for_system(&alone, b->system, NULL, NULL);
}

/* stap's -p4 is also how scripts are checked, so it takes whatever a run would. */
static int make_runnable(const struct builder *b, struct bundle *bundle)
{
	const struct attach_options *options = b->options;
	AUTO(freep) char *folder = options->sysroot ? xstrdup("") : getcwd(NULL, 0);

	VEC_FOR_EACH(target, &bundle->targets) {
		if (target->kind != TARGET_FILE)
			continue;
		if (*target->name != '/' && folder)
			target->name = arena_printf(&bundle->arena, "%s/%s", folder, target->name);
		if (lacks_build_id(target) && !options->request.no_warnings)
			warn_user("%s has no build-id, so staprun will refuse to probe it",
				  target->name);
	}
	return bundle->sites.count ? EXIT_SUCCESS : check_probes(b);
}

/* Whatever the host cannot check, or would not find, is refused here. */
static int check_portable(const struct bundle *bundle)
{
	if (!bundle->sites.count && !bundle->module_patterns.count)
		return fail("the script has no probes, or none with a match");
	VEC_FOR_EACH(site, &bundle->sites)
		if (site->pid)
			return fail(
				"%s: a bundle cannot name a process by its id; give -x to attach",
				site->texts[TC_TEXT_POINT]);
	VEC_FOR_EACH(target, &bundle->targets) {
		if (target->kind == TARGET_FILE && *target->name != '/')
			return fail("%s: a bundle names a file by its absolute path", target->name);
		if (lacks_build_id(target))
			return fail(
				"%s has no build-id for a host to check; link it with --build-id",
				target->name);
	}
	return EXIT_SUCCESS;
}

/* A host makes the tables of a file that has no debug info just as well by itself. */
static void add_tables(struct builder *b, const char *name, const struct buffer *blob)
{
	struct object_view view;

	if (object_view_init(&view, blob->data, blob->size, NULL) || !view.build_id.size ||
	    view.flags & OBJECT_WANTS_DEBUG_FILE)
		return;

	const char *id = arena_strdup(b->arena, build_id_format(&view.build_id).text);
	VEC_FOR_EACH(other, &b->entry.tables)
		if (!strcmp(other->build_id, id))
			return;
	VEC_PUSH_IN(b->arena, &b->entry.tables,
		    { arena_strdup(b->arena, name), id,
		      arena_memdup(b->arena, blob->data, blob->size), blob->size });
}

static int add_file_tables(struct builder *b, const struct object_options *options,
			   const char *path)
{
	AUTO(closep) int fd = opener_open(options->opener, path);
	AUTO(buffer_release) struct buffer blob = {};
	struct error error;

	if (fd < 0)
		return fail("cannot open %s: %s", path, strerror(-fd));
	if (object_from_file(options, fd, path, true, &blob, &error))
		return fail("%s", error.message);
	add_tables(b, path, &blob);
	return EXIT_SUCCESS;
}

static int add_all_tables(struct builder *b, const struct bundle *bundle)
{
	const struct object_options options = {
		.opener = &b->system->opener,
		.cache_fd = -1,
		.with_lines = bundle->prints_lines || bundle->needs & TC_NEED_LINES,
		.kernel = &b->system->kernel,
	};
	AUTO(buffer_release) struct buffer blob = {};
	int status = EXIT_SUCCESS;

	if (bundle->needs & KERNEL_NEEDS && !object_from_kernel(&options, -1, &blob, NULL))
		add_tables(b, "kernel", &blob);
	if (!(bundle->needs & USER_NEEDS))
		return status;
	VEC_FOR_EACH(target, &bundle->targets)
		if (target->kind == TARGET_FILE)
			status |= add_file_tables(b, &options, target->name);
	VEC_FOR_EACH(path, &b->options->trace.preloads)
		if (**path == '/')
			status |= add_file_tables(b, &options, *path);
	return status;
}

static int make_entry(struct builder *b)
{
	struct attach_options options = *b->options;
	const struct kernel_id *kernel = &b->system->kernel;
	AUTO(companion_release) struct companion companion = {};
	AUTO(bundle_freep) struct bundle *bundle = NULL;
	AUTO(buffer_release) struct buffer program = {};

	options.request.last_pass = 0;
	options.request.extra_scripts = (string_list){};
	VEC_FOR_EACH(text, &b->options->request.extra_scripts)
		VEC_PUSH_IN(b->arena, &options.request.extra_scripts, *text);
	VEC_PUSH_IN(b->arena, &options.request.extra_scripts, EXIT_PROBE);
	VEC_PUSH_IN(b->arena, &options.request.extra_scripts, NAMESPACES_PROBE);
	if (translate_for_system(&options, b->system, &bundle, &companion))
		return EXIT_FAILURE;

	b->entry.exit_handler = take_exit_handler(bundle);
	if (options.request.called_as_stap ? make_runnable(b, bundle) : check_portable(bundle))
		return EXIT_FAILURE;
	bundle_serialize(bundle, &program);
	b->entry.release = arena_strdup(b->arena, kernel->release);
	b->entry.architecture = b->system->architecture;
	b->entry.build_id = arena_strdup(
		b->arena, kernel->build_id.size ? build_id_format(&kernel->build_id).text : "");
	b->entry.program = arena_memdup(b->arena, program.data, program.size);
	b->entry.program_size = program.size;
	b->entry.companion_name = arena_strdup(b->arena, companion.name);
	b->entry.companion =
		arena_memdup(b->arena, buffer_text(&companion.module), companion.module.size);
	b->entry.companion_size = companion.module.size;
	/* They can take long to make, and without -m, -p4 is mostly a check. */
	return b->options->request.last_pass && !options.trace.name ? EXIT_SUCCESS :
								      add_all_tables(b, bundle);
}

/* Replaces the entry for the same kernel. */
static int add_entry(struct bundle_file *file, const struct attach_options *options,
		     struct target_system *system)
{
	struct builder b = { .options = options, .system = system, .arena = &file->arena };
	const struct bundle_entry *old;

	if (make_entry(&b))
		return EXIT_FAILURE;
	if (!bundle_file_select(file, &system->kernel, system->architecture, &old, NULL))
		file->entries.items[old - file->entries.items] = b.entry;
	else
		VEC_PUSH_IN(&file->arena, &file->entries, b.entry);
	return EXIT_SUCCESS;
}

static struct bundle_file *file_for(const struct translate_request *request)
{
	struct bundle_file *file = NEW(struct bundle_file);
	struct sha256 hash = sha256(request->script, request->script_size);

	file->made_by = TRACECTL_VERSION;
	file->script_name = request->script_name;
	file->script_hash = arena_strdup(&file->arena, sha256_format(&hash).text);
	file->guru = request->guru;
	file->suppress_handler_errors = request->suppress_handler_errors;
	return file;
}

/* For --append. A file that does not exist yet is no failure. */
static int take_over_entries(struct bundle_file **file, const char *path)
{
	AUTO(closep) int fd = opener_open(&direct_opener, path);
	AUTO(bundle_file_freep) struct bundle_file *old = NULL;
	struct error error;

	if (fd == -ENOENT)
		return EXIT_SUCCESS;
	if (bundle_file_read(fd, &old, &error))
		return fail("cannot append to %s: %s", path, error.message);
	if (strcmp(old->script_hash, (*file)->script_hash) != 0)
		return fail("cannot append to %s: its script has the hash %s, and this one %s",
			    path, old->script_hash, (*file)->script_hash);
	if (old->guru != (*file)->guru ||
	    old->suppress_handler_errors != (*file)->suppress_handler_errors)
		return fail("cannot append to %s: it differs in -g or --suppress-handler-errors",
			    path);
	bundle_file_free(*file);
	*file = MOVE(old);
	(*file)->made_by = TRACECTL_VERSION;
	return EXIT_SUCCESS;
}

static int write_to(int fd, const struct bundle_file *file)
{
	AUTO(buffer_release) struct buffer bytes = {};

	bundle_file_serialize(file, &bytes);
	if (bytes.size > BUNDLE_FILE_MAX_SIZE)
		return -EFBIG;
	for (size_t done = 0; done < bytes.size;) {
		ssize_t written = write(fd, bytes.data + done, bytes.size - done);

		if (written < 0)
			return -errno;
		done += written;
	}
	return 0;
}

/* A file is replaced in one step, so that a failure leaves the old one. */
static int save(const struct bundle_file *file, const char *path)
{
	AUTO(freep) char *real = realpath(path, NULL);
	AUTO(freep) char *draft = xasprintf("%s.%d", real ?: path, getpid());
	struct stat status;
	bool is_special = !stat(path, &status) && !S_ISREG(status.st_mode);
	AUTO(closep)
	int fd = is_special ? open(path, O_WRONLY | O_CLOEXEC) :
			      open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	int err = fd < 0 ? -errno : write_to(fd, file);

	if (!err && !is_special && (fsync(fd) || rename(draft, real ?: path)))
		err = -errno;
	if (err && !is_special && fd >= 0)
		unlink(draft);
	return err ? fail("cannot write %s: %s", path, strerror(-err)) : EXIT_SUCCESS;
}

static const char *find_misuse(const struct attach_options *options)
{
	const struct translate_request *request = &options->request;

	if (!options->output_path)
		return "build needs -o FILE";
	if (!attach_options_run_script(options) || request->user_runtime)
		return "build takes neither -p, a listing nor --runtime=user";
	if (options->command || request->target_pid || options->trace.timeout_ms ||
	    options->trace.name || options->trace.properties.count)
		return "-c, -x, -T, --name and --property belong to attach, not to build";
	return NULL;
}

static int add_release(struct bundle_file *file, const struct attach_options *options,
		       const char *release)
{
	AUTO(target_system_freep) struct target_system *system = NULL;
	struct error error;

	if (open_system(options, release, &system, &error))
		return fail("%s", error.message);
	if (!add_entry(file, options, system))
		return EXIT_SUCCESS;
	return fail("no bundle was made: the build for %s failed", system->kernel.release);
}

int build_bundle_file(struct attach_options *options)
{
	AUTO(bundle_file_freep) struct bundle_file *file = file_for(&options->request);
	string_list releases = options->releases;
	const char *misuse = find_misuse(options);

	if (misuse)
		return fail("%s", misuse);
	if (options->append && take_over_entries(&file, options->output_path))
		return EXIT_FAILURE;

	if (!releases.count && options->sysroot && !getenv("SYSTEMTAP_RELEASE"))
		releases = target_system_releases(&options->arena, options->sysroot);
	if (!releases.count)
		VEC_PUSH_IN(&options->arena, &releases, NULL);
	VEC_FOR_EACH(release, &releases)
		if (add_release(file, options, *release))
			return EXIT_FAILURE;
	return save(file, options->output_path);
}

static bool is_module_name(const char *name, size_t length)
{
	return length && strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				      "0123456789_-") == length;
}

/* Equal contents get one name, so that checking a script again adds nothing to the cache. */
static const char *unnamed_module_path(struct bundle_file *file, const char *folder)
{
	AUTO(buffer_release) struct buffer bytes = {};

	bundle_file_serialize(file, &bytes);

	struct sha256 hash = sha256(bytes.data, bytes.size);
	return arena_printf(&file->arena, "%s%sstap_%.32s" MODULE_SUFFIX, folder ?: "",
			    folder ? "/" : "", sha256_format(&hash).text);
}

int build_module(struct attach_options *options)
{
	AUTO(bundle_file_freep) struct bundle_file *file = file_for(&options->request);
	AUTO(target_system_freep) struct target_system *system = NULL;
	struct translate_request *request = &options->request;
	const char *name = options->trace.name ?: "stap";
	int length =
		(int)(strlen(name) - (has_suffix(name, MODULE_SUFFIX) ? strlen(MODULE_SUFFIX) : 0));
	struct error error;

	if (!is_module_name(name, length))
		return fail("-m takes letters, digits, '_' and '-', not '%s'", name);
	if (open_system(options, NULL, &system, &error))
		return fail("%s", error.message);

	/* These are staprun's to give. */
	request->target_pid = request->client_pid = 0;
	request->globals = (string_list){};
	if (options->trace.timeout_ms)
		VEC_PUSH_IN(&options->arena, &request->extra_scripts, timeout_probe(options));
	if (add_entry(file, options, system))
		return EXIT_FAILURE;

	bool is_cached = !options->trace.name && !options->trace.kbuild.disable_cache;
	AUTO(freep) char *folder = is_cached ? cache_folder_named(CACHE_MODULES) : NULL;
	const char *path = options->trace.name ? arena_printf(&options->arena, "%.*s" MODULE_SUFFIX,
							      length, name) :
						 unnamed_module_path(file, folder);
	if (save(file, path))
		return EXIT_FAILURE;
	if (folder)
		cache_prune(folder);
	puts(path);
	return EXIT_SUCCESS;
}

/* The descriptor stays open, for the daemon to ask for. */
static int run_as_bundle(struct attach_options *options, struct target_system *system)
{
	AUTO(bundle_file_freep) struct bundle_file *file = file_for(&options->request);
	struct translate_request *request = &options->request;
	u32 target_pid = request->target_pid;

	/* A bundle is given its target when it is run. */
	describe_target(options);
	request->target_pid = 0;
	if (add_entry(file, options, system))
		return EXIT_FAILURE;

	int fd = memfd_create("bundle", MFD_CLOEXEC);
	int err = fd < 0 ? -errno : write_to(fd, file);
	if (err)
		return fail("cannot hold the translation: %s", strerror(-err));
	*request = (struct translate_request){ .target_pid = target_pid,
					       .called_as_stap = request->called_as_stap,
					       .verbose_passes = request->verbose_passes,
					       .verbosity = request->verbosity,
					       .no_warnings = request->no_warnings,
					       .guru = request->guru };
	return use_bundle(options, arena_printf(&options->arena, "/proc/self/fd/%d", fd));
}

int build_for_run(struct attach_options *options)
{
	AUTO(target_system_freep) struct target_system *system = NULL;
	struct error error;

	if (!options->sysroot && !options->releases.count && !options->request.architecture &&
	    !getenv("SYSTEMTAP_RELEASE"))
		return EXIT_SUCCESS;
	if (open_system(options, NULL, &system, &error))
		return fail("%s", error.message);
	if (!target_system_is_running(system)) {
		warn_user("kernel %s is not the one that is running, so this stops after pass 4; "
			  "'tracectl build' makes a bundle for it",
			  system->kernel.release);
		options->request.last_pass = 4;
		return EXIT_SUCCESS;
	}
	return system->root || system->build_tree ? run_as_bundle(options, system) : EXIT_SUCCESS;
}
