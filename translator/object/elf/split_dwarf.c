// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdw joins a skeleton to its split unit only if it can open the .dwo file itself, by the name in
 * the skeleton. That would go around the opener, and in elfutils 0.188 it knows neither .dwp files
 * nor zstd. So each unit is copied to a file in memory, and libdw is shown a copy of the skeleton
 * that names that file.
 */
#include "translator/object/elf/split_dwarf.h"

#include <dwarf.h>
#include <sys/mman.h>

#include "base/table.h"

struct split_unit {
	Dwarf_Die die;
	const char *problem; /* or NULL */

	/* The copy of the skeleton. */
	struct buffer info;
	Elf *elf;
	Dwarf *dwarf;
};

struct split_dwarf {
	struct table units; /* by the address of the skeleton's DIE */
	struct elf_file *package;
	bool is_incomplete;
};

struct skeleton {
	const struct elf_dwarf *dwarf;
	Dwarf_Die die;
	const char *name, *folder;
	uint64_t id;
	Dwarf_Half version;
	u8 address_size;
};

struct section {
	const char *name;
	const void *data;
	size_t size;
};

static void unit_close(struct split_unit *unit)
{
	dwarf_end(MOVE(unit->dwarf));
	elf_end(MOVE(unit->elf));
	buffer_release(&unit->info);
}

static void unit_free(void *unit)
{
	unit_close(unit);
	free(unit);
}

void split_dwarf_free(struct split_dwarf *split)
{
	if (!split)
		return;
	table_release(&split->units, unit_free);
	elf_file_free(split->package);
	free(split);
}

static bool add_section(Elf *elf, u32 type, size_t name, const void *contents, size_t size)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = section ? elf_newdata(section) : NULL;

	if (!data)
		return false;
	data->d_buf = (void *)contents;
	data->d_size = size;
	data->d_align = 1;
	return gelf_update_shdr(section, &(GElf_Shdr){ .sh_name = name, .sh_type = type });
}

/* It borrows the contents. With ELF_C_NULL nothing is written to fd. NULL if it fails. */
static Elf *make_elf(const struct skeleton *skeleton, int fd, Elf_Cmd command,
		     const struct section *sections, size_t count)
{
	AUTO(buffer_release) struct buffer names = { 0 };
	struct elf_file *holder = skeleton->dwarf->file;
	Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
	GElf_Ehdr header;
	bool is_sound =
		elf && gelf_newehdr(elf, gelf_getclass(holder->elf)) && gelf_getehdr(elf, &header);
	u32 added = 0;

	buffer_extend(&names, 1);
	for (size_t i = 0; is_sound && i < count; i++) {
		if (!sections[i].size)
			continue;
		is_sound = add_section(elf, SHT_PROGBITS, names.size, sections[i].data,
				       sections[i].size);
		buffer_add(&names, sections[i].name, strlen(sections[i].name) + 1);
		added++;
	}
	header.e_ident[EI_DATA] = ELFDATA2LSB;
	header.e_version = EV_CURRENT;
	header.e_shstrndx = added + 1;
	if (is_sound &&
	    add_section(elf, SHT_STRTAB, 0, arena_memdup(&holder->arena, names.data, names.size),
			names.size) &&
	    gelf_update_ehdr(elf, &header) && elf_update(elf, command) >= 0)
		return elf;
	elf_end(elf);
	return NULL;
}

static u64 number_of(struct skeleton *skeleton, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(&skeleton->die, name, &attribute), &number) ? 0 : number;
}

static void add_number(struct buffer *to, u64 number, size_t size)
{
	buffer_add(to, &number, size);
}

#define ULEB_2(number) (((number)&0x7f) | 0x80), ((number) >> 7)

/* libdw takes GNU's names for these attributes in DWARF 5 too. */
/* clang-format off */
static const u8 skeleton_abbreviation[] = {
	1, DW_TAG_compile_unit, DW_CHILDREN_no,
	ULEB_2(DW_AT_GNU_dwo_name), DW_FORM_string,
	DW_AT_comp_dir, DW_FORM_string,
	DW_AT_stmt_list, DW_FORM_sec_offset,
	DW_AT_low_pc, DW_FORM_addr,
	ULEB_2(DW_AT_GNU_addr_base), DW_FORM_data8,
	ULEB_2(DW_AT_GNU_ranges_base), DW_FORM_data8,
	ULEB_2(DW_AT_GNU_dwo_id), DW_FORM_data8,
	0, 0, 0
};
/* clang-format on */

static void write_skeleton(struct skeleton *skeleton, int fd, struct buffer *to)
{
	Dwarf_Addr base = 0;

	add_number(to, 0, sizeof(u32));
	add_number(to, skeleton->version, sizeof(u16));
	if (skeleton->version >= 5) {
		add_number(to, DW_UT_skeleton, 1);
		add_number(to, skeleton->address_size, 1);
		add_number(to, 0, sizeof(u32));
		add_number(to, skeleton->id, sizeof(u64));
	} else {
		add_number(to, 0, sizeof(u32));
		add_number(to, skeleton->address_size, 1);
	}

	dwarf_lowpc(&skeleton->die, &base);
	add_number(to, skeleton_abbreviation[0], 1);
	buffer_printf(to, "/proc/self/fd/%d", fd);
	buffer_extend(to, 1);
	buffer_add(to, skeleton->folder, strlen(skeleton->folder) + 1);
	add_number(to, number_of(skeleton, DW_AT_stmt_list), sizeof(u32));
	add_number(to, base, skeleton->address_size == sizeof(u32) ? sizeof(u32) : sizeof(u64));
	add_number(to,
		   number_of(skeleton, DW_AT_addr_base) ?: number_of(skeleton, DW_AT_GNU_addr_base),
		   sizeof(u64));
	add_number(to, number_of(skeleton, DW_AT_GNU_ranges_base), sizeof(u64));
	add_number(to, skeleton->id, sizeof(u64));

	u32 length = to->size - sizeof(length);
	memcpy(to->data, &length, sizeof(length));
}

/* fd holds the split unit. False if libdw does not take it for the skeleton's. */
static bool join(struct skeleton *skeleton, int fd, struct split_unit *unit)
{
	struct elf_file *holder = skeleton->dwarf->file;
	Dwarf_CU *first;

	write_skeleton(skeleton, fd, &unit->info);

	struct section sections[] = {
		{ ".debug_info", unit->info.data, unit->info.size },
		{ ".debug_abbrev", skeleton_abbreviation, sizeof(skeleton_abbreviation) },
		{ .name = ".debug_addr" },
		{ .name = ".debug_line" },
		{ .name = ".debug_line_str" },
		{ .name = ".debug_ranges" },
		{ .name = ".debug_str" },
	};
	for (struct section *each = sections; each < sections + ARRAY_SIZE(sections); each++) {
		Elf_Scn *section = each->data ? NULL : elf_file_section(holder, each->name);
		Elf_Data *data;

		if (section && !elf_file_section_data(holder, section, &data, NULL))
			*each = (struct section){ each->name, data->d_buf, data->d_size };
	}
	unit->elf = make_elf(skeleton, fd, ELF_C_NULL, sections, ARRAY_SIZE(sections));
	unit->dwarf = unit->elf ? dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL) : NULL;
	if (unit->dwarf &&
	    !dwarf_get_units(unit->dwarf, NULL, &first, NULL, NULL, NULL, &unit->die) &&
	    unit->die.addr)
		return true;
	unit_close(unit);
	return false;
}

/* gcc gives each type unit a section of its own, and libdw would read only the first. */
static bool extract_all(struct elf_file *file, struct buffer to[DWO_SECTION_COUNT])
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) || !header.sh_size)
			continue;
		for (int i = 0; i < DWO_SECTION_COUNT; i++) {
			if (!elf_file_section_is(file, &header, dwo_section_names[i]))
				continue;
			if (elf_file_section_data(file, section, &data, NULL))
				return false;
			buffer_add(&to[i], data->d_buf, data->d_size);
		}
	}
	return true;
}

static bool take_from(struct skeleton *skeleton, struct elf_file *file, struct split_unit *unit)
{
	struct buffer contents[DWO_SECTION_COUNT] = { 0 };
	struct section sections[DWO_SECTION_COUNT];
	bool has_contents = elf_file_section(file, ".debug_cu_index") ?
				    dwarf_package_extract(file, skeleton->id, contents) :
				    extract_all(file, contents);
	AUTO(closep) int fd = memfd_create("dwo", MFD_CLOEXEC);

	transient_error_note(fd < 0 ? -errno : 0);
	for (int i = 0; i < DWO_SECTION_COUNT; i++)
		sections[i] = (struct section){ dwo_section_names[i], contents[i].data,
						contents[i].size };

	Elf *copy = has_contents && fd >= 0 ?
			    make_elf(skeleton, fd, ELF_C_WRITE, sections, DWO_SECTION_COUNT) :
			    NULL;
	bool is_written = copy;

	elf_end(copy);
	for (int i = 0; i < DWO_SECTION_COUNT; i++)
		buffer_release(&contents[i]);
	return is_written && join(skeleton, fd, unit);
}

/* PROGRAM.dwp, beside the program or its debug file; or NULL. */
static struct elf_file *open_package(const struct elf_dwarf *dwarf)
{
	const char *program = dwarf->program->path;
	int length = (int)(basename(dwarf->file->path) - dwarf->file->path);
	AUTO(freep) char *first = xasprintf("%s.dwp", program);
	AUTO(freep)
	char *second = xasprintf("%.*s%s.dwp", length, dwarf->file->path, basename(program));
	struct elf_file *package = NULL;

	if (elf_file_open_path(dwarf->opener, first, 0, &package, NULL) &&
	    strcmp(first, second) != 0)
		elf_file_open_path(dwarf->opener, second, 0, &package, NULL);
	return package;
}

/* Returns NULL, or why there is no unit. */
static const char *search(struct skeleton *skeleton, struct elf_file *package,
			  struct split_unit *unit)
{
	const struct elf_dwarf *dwarf = skeleton->dwarf;
	struct arena *arena = &dwarf->file->arena;
	const char *program = dwarf->program->path, *name = skeleton->name;
	const char *folder = skeleton->folder, *other = package ? package->path : NULL;
	int length = (int)(basename(program) - program);

	if (package && take_from(skeleton, package, unit))
		return NULL;

	/* Where the compiler wrote it, and where it is if it has moved with the program. */
	const char *paths[] = {
		name[0] == '/' ? name :
				 arena_printf(arena, "%.*s%s/%s", folder[0] == '/' ? 0 : length,
					      program, folder, name),
		arena_printf(arena, "%.*s%s", length, program, name),
		arena_printf(arena, "%.*s%s", length, program, basename(name)),
	};
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(elf_file_freep) struct elf_file *file = NULL;
		int err = elf_file_open_path(dwarf->opener, paths[i], 0, &file, NULL);

		if (!err && take_from(skeleton, file, unit))
			return NULL;
		if (!err || err == -ENOEXEC)
			other = paths[i];
	}
	if (other)
		return arena_printf(arena,
				    "%s has split DWARF, and %s is damaged or of another build",
				    program, other);
	return arena_printf(
		arena,
		"%s has split DWARF, and %s is missing; put it, or %s.dwp, beside the program",
		program, paths[0], basename(program));
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static bool read_skeleton(struct skeleton *skeleton)
{
	Dwarf_Die *die = &skeleton->die;

	skeleton->name = text_of(die, DW_AT_dwo_name) ?: text_of(die, DW_AT_GNU_dwo_name);
	/* A split unit may repeat the name. */
	if (!skeleton->name || dwarf_cu_getdwarf(die->cu) != skeleton->dwarf->dwarf)
		return false;
	skeleton->folder = text_of(die, DW_AT_comp_dir) ?: ".";
	return !dwarf_cu_info(die->cu, &skeleton->version, NULL, NULL, NULL, &skeleton->id,
			      &skeleton->address_size, NULL);
}

const char *split_dwarf_resolve(const struct elf_dwarf *dwarf, Dwarf_Die *die)
{
	struct skeleton skeleton = { .dwarf = dwarf, .die = *die };
	struct split_dwarf *split = dwarf->file->split;

	if (!read_skeleton(&skeleton))
		return NULL;
	if (!split) {
		split = dwarf->file->split = NEW(struct split_dwarf);
		split->package = open_package(dwarf);
	}

	struct split_unit *unit = table_get(&split->units, &die->addr, sizeof(die->addr));
	if (!unit) {
		unit = NEW(struct split_unit);
		table_put(&split->units, &die->addr, sizeof(die->addr), unit);
		unit->problem = search(&skeleton, split->package, unit);
	}
	if (!unit->problem)
		*die = unit->die;
	else if (!split->is_incomplete)
		elf_file_warn(dwarf->program, "inlined code and variables are not known: %s",
			      unit->problem);
	split->is_incomplete |= !!unit->problem;
	return unit->problem;
}

bool split_dwarf_is_incomplete(const struct elf_dwarf *dwarf)
{
	return dwarf->file->split && dwarf->file->split->is_incomplete;
}
