// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the running kernel, its modules and their BTF. */
#include <sys/stat.h>

#include "base/files.h"
#include "translator/probes/binary/binary.h"
#include "translator/request/target_system.h"

#define MAX_BTF_SIZE (256U << 20)

struct binary *kernel_binary(struct probes *probes)
{
	if (!probes->kernel) {
		probes->kernel = binary_new(probes, TARGET_KERNEL, "kernel");
		/* Without an identity nothing is cached, and later steps say what they lack. */
		if (probes->host->system)
			probes->kernel_id = probes->host->system->kernel;
		else
			kernel_id_running(probes->host->opener, &probes->kernel_id, NULL);
		binary_set_build_id(probes->kernel, &probes->kernel_id.build_id);
	}
	return probes->kernel;
}

static const struct kernel_id *kernel_id(struct probes *probes)
{
	kernel_binary(probes);
	return &probes->kernel_id;
}

const char *module_name(struct probes *probes, const char *name_or_path)
{
	char *name = arena_strdup(&probes->arena, basename(name_or_path));
	char *suffix = strstr(name, ".ko");
	bool in_brackets = false;

	if (suffix)
		*suffix = '\0';
	for (char *at = name; *at; at++) {
		in_brackets = *at == '[' || (in_brackets && *at != ']');
		if (!in_brackets && (*at == '-' || *at == ','))
			*at = '_';
	}
	return name;
}

/* From a file each line of which starts with a module's name or path. */
static string_list modules_listed(struct probes *probes, const char *path, const char *pattern)
{
	AUTO(buffer_release) struct buffer text = { 0 };
	string_list names = { 0 };

	session_read_file(probes, path, &text);
	for (char *rest = text.data, *line; (line = next_line(&rest));) {
		const char *name = module_name(probes, strsep(&line, " :"));

		if (glob_matches(pattern, name))
			VEC_PUSH_IN(&probes->arena, &names, name);
	}
	return names;
}

string_list modules_loaded(struct probes *probes, const char *pattern)
{
	return modules_listed(probes, "/proc/modules", pattern);
}

string_list modules_installed(struct probes *probes, const char *pattern)
{
	AUTO(freep)
	char *path = xasprintf("/lib/modules/%s/modules.dep", kernel_id(probes)->release);

	return modules_listed(probes, path, pattern);
}

bool module_is_built_in(struct probes *probes, const char *pattern)
{
	AUTO(freep)
	char *path = xasprintf("/lib/modules/%s/modules.builtin", kernel_id(probes)->release);

	return modules_listed(probes, path, pattern).count;
}

/* A module that is still being loaded is not in sysfs yet, so it has none. */
static struct build_id loaded_build_id(struct probes *probes, const char *name)
{
	AUTO(freep) char *path = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", name);
	AUTO(buffer_release) struct buffer notes = { 0 };

	if (session_read_file(probes, path, &notes) || !notes.size)
		return (struct build_id){ 0 };
	return build_id_from_notes(notes.data, notes.size);
}

int kernel_open_file(struct binary *binary, struct error *error)
{
	struct probes *probes = binary->probes;
	const struct opener *opener = probes->host->opener;

	if (binary->target.kind == TARGET_KERNEL)
		return kernel_find_vmlinux(opener, kernel_id(probes), &binary->file, error);

	struct build_id id = loaded_build_id(probes, binary->path);
	binary_set_build_id(binary, &id);
	return kernel_find_module(opener, kernel_id(probes), binary->path, id.size ? &id : NULL,
				  &binary->file, error);
}

/* The kernel goes by the name inside the file, whatever the file is called. */
static void take_name_from_file(struct binary *module)
{
	static const char key[] = "name=";
	Elf_Scn *section = elf_file_section(module->file, ".modinfo");
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	for (size_t at = 0, length; data && data->d_buf && at < data->d_size; at += length + 1) {
		const char *entry = (const char *)data->d_buf + at;

		length = strnlen(entry, data->d_size - at);
		if (length > strlen(key) && !strncmp(entry, key, strlen(key))) {
			module->path = module->target.name = arena_strndup(
				&module->probes->arena, entry + strlen(key), length - strlen(key));
			return;
		}
	}
}

static int open_module_path(struct binary *module, const char *path, struct error *error)
{
	int err = elf_file_open_path(module->probes->host->opener, path, 0, &module->file, error);

	if (!err && module->file->type != ET_REL)
		return error_set(error, -ENOEXEC, "%s is not a kernel module", path);
	if (!err)
		take_name_from_file(module);
	return err;
}

int module_binary(struct probes *probes, const char *name, struct binary **ret, struct error *error)
{
	bool is_path = strchr(name, '/');
	const char *key = is_path ? name : module_name(probes, name);
	struct binary *module = table_get_name(&probes->modules, key);

	if (!module) {
		module = binary_new(probes, TARGET_MODULE, module_name(probes, name));

		int err = is_path ? open_module_path(module, name, error) : 0;
		if (err)
			return err;
		module->is_loaded = modules_loaded(probes, module->path).count;
		if (!binary_load_file(module, NULL))
			binary_set_build_id(module, &module->file->build_id);
		table_put_name(&probes->modules, key, module);
	}
	if (!module->file && !module->is_loaded)
		return error_set(error, -ENOENT, "module '%s' is neither loaded nor installed",
				 module->path);
	*ret = module;
	return 0;
}

/* The kernel has checked what sysfs shows for a module against its own types. */
static bool btf_from_sysfs(struct binary *binary, const struct btf_table *base, const char *cache)
{
	AUTO(freep) char *path = xasprintf("/sys/kernel/btf/%s", base ? binary->path : "vmlinux");
	AUTO(closep) int fd = opener_open(binary->probes->host->opener, path);
	AUTO(buffer_release) struct buffer raw = { 0 };

	return fd >= 0 && !buffer_read_fd(&raw, fd, MAX_BTF_SIZE) &&
	       btf_table_build(&binary->btf, raw.data, raw.size, base, cache);
}

/* With .BTF.base, a module's ids are not the kernel's until the loader has relocated them. */
static bool btf_from_file(struct binary *binary, const struct btf_table *base, const char *cache)
{
	if (binary_load_file(binary, NULL) || elf_file_section(binary->file, ".BTF.base"))
		return false;

	Elf_Scn *section = elf_file_section(binary->file, ".BTF");
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	return data && data->d_buf && data->d_size <= MAX_BTF_SIZE &&
	       btf_table_build(&binary->btf, data->d_buf, data->d_size, base, cache);
}

const char *kernel_cache_path(struct binary *binary, const char *suffix)
{
	struct probes *probes = binary->probes;
	struct binary *kernel = kernel_binary(probes);

	if (!probes->host->cache_folder || !*kernel->target.build_id || !*binary->target.build_id)
		return NULL;
	return arena_printf(&probes->arena, "%s/kernel-%s%s%s.%s", probes->host->cache_folder,
			    kernel->target.build_id, binary == kernel ? "" : "-",
			    binary == kernel ? "" : binary->target.build_id, suffix);
}

int kernel_read_btf(struct binary *binary, struct error *error)
{
	struct binary *kernel = kernel_binary(binary->probes);
	const struct btf_table *base = binary == kernel ? NULL : &kernel->btf;
	const char *cache = kernel_cache_path(binary, "btf");
	int err = base ? binary_load_btf(kernel, error) : 0;

	if (err || btf_table_load(&binary->btf, base, cache))
		return err;
	if (!btf_from_sysfs(binary, base, cache) && !btf_from_file(binary, base, cache))
		return error_set(error, -ENODATA, "%s %s has no usable BTF (CONFIG_DEBUG_INFO_BTF)",
				 base ? "module" : "the", binary->path);
	return 0;
}
