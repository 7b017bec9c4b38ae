// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/locate/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>

#include "translator/object/elf/cursor.h"

char *debug_file_path(const struct build_id *id)
{
	struct build_id_text hex = build_id_format(id);

	return xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);
}

int debug_file_mismatch(const struct elf_file *found, const char *owner,
			const struct build_id *wanted, struct error *error)
{
	return error_set(
		error, -ESTALE,
		"%s (build-id %s) is not used: it is of another build than %s (build-id %s); replace it with the file of that build, or remove it",
		found->path, build_id_format(&found->build_id).text, owner,
		build_id_format(wanted).text);
}

/* With its slash; empty if path has no folder. */
static int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash + 1 - path) : 0;
}

struct search {
	struct elf_file *file;
	const struct opener *opener;
	const char *link; /* from .gnu_debuglink, or NULL */
	GElf_Word link_checksum;
};

/* A file without a build-id is tied to its debug file by the link's checksum alone. */
static int check_candidate(const struct search *search, const struct elf_file *candidate,
			   struct error *error)
{
	const struct elf_file *file = search->file;
	size_t size = 0;

	if (!build_id_equal(&file->build_id, &candidate->build_id) ||
	    candidate->machine != file->machine || candidate->type != file->type)
		return debug_file_mismatch(candidate, file->path, &file->build_id, error);
	if (candidate->warnings.count)
		return error_set(error, -ENOEXEC, "%s", candidate->warnings.items[0]);
	if (file->build_id.size)
		return 0;

	const char *contents = elf_rawfile(candidate->elf, &size);
	u32 checksum = lzma_crc32((const u8 *)contents, size, 0);
	if (checksum == search->link_checksum)
		return 0;
	return error_set(
		error, -ESTALE,
		"%s (checksum %08x) is not used: it is of another build than %s (which wants %08x); replace it with the file of that build, or remove it",
		candidate->path, checksum, file->path, search->link_checksum);
}

/* A link may name the stripped file itself. */
static bool adds_anything(const struct elf_file *candidate)
{
	return elf_file_section(candidate, ".symtab") ||
	       elf_file_section(candidate, ".debug_info") ||
	       elf_file_section(candidate, ".debug_frame");
}

/* Takes over path. */
static bool try_path(const struct search *search, char *path)
{
	AUTO(freep) char *owned = path;
	AUTO(elf_file_freep) struct elf_file *candidate = NULL;
	struct error error;

	if (!strcmp(owned, search->file->path))
		return false;

	AUTO(closep) int fd = opener_open(search->opener, owned);
	if (fd < 0)
		return false;
	if (elf_file_open(fd, owned, 0, &candidate, &error) ||
	    check_candidate(search, candidate, &error)) {
		elf_file_warn(search->file, "%s", error.message);
		return false;
	}
	if (!adds_anything(candidate))
		return false;
	search->file->debug = MOVE(candidate);
	return true;
}

static bool try_name(const struct search *search, const char *name)
{
	const char *path = search->file->path;
	int length = folder_length(path), usr = strlen("/usr");

	if (try_path(search, xasprintf("%.*s%s", length, path, name)) ||
	    try_path(search, xasprintf("%.*s.debug/%s", length, path, name)))
		return true;
	if (path[0] != '/')
		return false;
	if (try_path(search, xasprintf(DEBUG_ROOT "%.*s%s", length, path, name)))
		return true;

	/* Packages that predate the merging of /lib into /usr/lib keep their old folders here. */
	return !strncmp(path, "/usr/", usr + 1) &&
	       try_path(search, xasprintf(DEBUG_ROOT "%.*s%s", length - usr, path + usr, name));
}

void debug_file_find(struct elf_file *file, const struct opener *opener)
{
	struct search search = { .file = file, .opener = opener };

	if (file->has_searched)
		return;
	file->has_searched = true;
	if (elf_file_section(file, ".debug_info") && elf_file_section(file, ".symtab"))
		return;
	if (file->build_id.size && try_path(&search, debug_file_path(&file->build_id)))
		return;

	/* "[vdso]" and the like lie in no folder. */
	if (file->path[0] == '[')
		return;

	search.link = dwelf_elf_gnu_debuglink(file->elf, &search.link_checksum);
	if (search.link && !strchr(search.link, '/')) {
		try_name(&search, search.link);
	} else if (file->build_id.size) {
		AUTO(freep)
		char *name = xasprintf("%s.debug", file->path + folder_length(file->path));

		try_name(&search, name);
	}
}

bool debug_file_shared_link(struct elf_file *holder, const char **name, struct build_id *id)
{
	Elf_Scn *section = elf_file_section(holder, ".gnu_debugaltlink");
	Elf_Data *data;

	if (!section || elf_file_section_data(holder, section, &data, NULL))
		return false;

	struct cursor cursor = cursor_over(data->d_buf, data->d_size);
	*name = cursor_string(&cursor);
	*id = build_id_from_bytes(cursor.at, cursor_left(&cursor));
	return id->size;
}

int debug_file_find_shared(struct elf_file *holder, const struct opener *opener,
			   struct elf_file **ret, struct error *error)
{
	const char *name;
	struct build_id id;

	*ret = NULL;
	if (!elf_file_section(holder, ".gnu_debugaltlink"))
		return 0;
	if (!debug_file_shared_link(holder, &name, &id))
		return error_set(error, -ENOEXEC, "%s has a malformed .gnu_debugaltlink",
				 holder->path);

	AUTO(freep) char *by_id = debug_file_path(&id);
	AUTO(freep)
	char *by_name = xasprintf("%.*s%s", name[0] == '/' ? 0 : folder_length(holder->path),
				  holder->path, name);
	const char *paths[] = { by_name, by_id };
	int err = error_set(
		error, -ENODATA,
		"%s keeps part of its debug information in %s (build-id %s), which is missing; install the package that holds it",
		holder->path, by_name, build_id_format(&id).text);

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(elf_file_freep) struct elf_file *candidate = NULL;

		if (elf_file_open_path(opener, paths[i], 0, &candidate, NULL))
			continue;
		if (build_id_equal(&candidate->build_id, &id)) {
			*ret = MOVE(candidate);
			return 0;
		}

		AUTO(freep) char *owner = xasprintf("the common file of %s", holder->path);
		err = debug_file_mismatch(candidate, owner, &id, error);
	}
	return err;
}

/* Left to itself, libdw would open the common file by name and not check its build-id. */
static int begin_dwarf_with_shared(struct elf_file *file, const struct opener *opener,
				   struct error *error)
{
	AUTO(elf_file_freep) struct elf_file *shared = NULL;
	int err = debug_file_find_shared(file, opener, &shared, error);

	if (!err && shared)
		err = elf_file_begin_dwarf(shared, error);
	err = err ?: elf_file_begin_dwarf(file, error);
	if (!err && shared) {
		dwarf_setalt(file->dwarf, shared->dwarf);
		file->shared = MOVE(shared);
	}
	return err;
}

int elf_file_dwarf(struct elf_file *file, const struct opener *opener, struct elf_dwarf *ret,
		   struct error *error)
{
	struct elf_file *holder = file;

	if (!elf_file_section(file, ".debug_info")) {
		debug_file_find(file, opener);
		holder = file->debug;
	}
	if (!holder || !elf_file_section(holder, ".debug_info"))
		return error_set(error, -ENODATA,
				 "%s (build-id %s) has no debug information; " DEBUG_FILE_REMEDY,
				 file->path, build_id_format(&file->build_id).text);

	int err = holder->dwarf ? 0 : begin_dwarf_with_shared(holder, opener, error);
	if (!err)
		*ret = (struct elf_dwarf){ holder->dwarf, holder, file, opener };
	return err;
}
