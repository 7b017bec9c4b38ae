// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/elf/file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "translator/object/elf/module_layout.h"
#include "translator/object/elf/split_dwarf.h"

#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define MAX_COPY_SIZE (2ULL << 30)
#define MIN_PAGE_SIZE 4096ULL

static int malformed(const struct elf_file *file, const char *what, struct error *error)
{
	return error_set(error, -ENOEXEC, "%s is truncated or malformed: %s", file->path, what);
}

static int read_machine(struct elf_file *file, const GElf_Ehdr *header, struct error *error)
{
	static const struct {
		u16 number;
		u8 class;
	} machines[TC_MACHINE_COUNT] = {
		[TC_MACHINE_X86_64] = { EM_X86_64, ELFCLASS64 },
		[TC_MACHINE_I386] = { EM_386, ELFCLASS32 },
		[TC_MACHINE_ARM64] = { EM_AARCH64, ELFCLASS64 },
	};

	for (file->machine = 0; file->machine < TC_MACHINE_COUNT; file->machine++)
		if (header->e_machine == machines[file->machine].number &&
		    header->e_ident[EI_CLASS] == machines[file->machine].class &&
		    header->e_ident[EI_DATA] == ELFDATA2LSB)
			return 0;
	return error_set(
		error, -ENOEXEC,
		"%s is for ELF machine %u, class %u; only x86-64, i386 and arm64 are supported",
		file->path, header->e_machine, header->e_ident[EI_CLASS]);
}

static bool find_kernel_base(struct elf_file *file)
{
	struct elf_symtab symtab;

	if (!elf_symtab_open(file, SHT_SYMTAB, &symtab))
		return false;
	for (size_t i = symtab.first_global; i < symtab.count; i++) {
		GElf_Sym symbol;
		size_t section;
		const char *name = elf_symtab_get(&symtab, i, &symbol, &section);

		if (name && !symbol.st_size && !strcmp(name, "_stext")) {
			file->link_base = LINK_ADDRESS(symbol.st_value);
			return true;
		}
	}
	return false;
}

static struct link_address lowest_load_address(const struct elf_file *file)
{
	u64 lowest = U64_MAX;
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(file->elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			lowest = min_t(u64, lowest, header.p_vaddr);
	return LINK_ADDRESS(lowest == U64_MAX ? 0 : lowest & ~(MIN_PAGE_SIZE - 1));
}

static void add_segments(struct elf_file *file, bool is_code)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(file->elf, i, &header); i++) {
		struct object_address address;
		/* arm64's vmlinux has its boot header in the same segment, before _stext. */
		u64 before_base = file->link_base.value - header.p_vaddr;

		if (before_base < header.p_filesz) {
			header.p_vaddr += before_base;
			header.p_offset += before_base;
			header.p_filesz -= before_base;
		}
		if (header.p_type != PT_LOAD || !header.p_filesz ||
		    !!(header.p_flags & PF_X) != is_code ||
		    !elf_file_relative(file, LINK_ADDRESS(header.p_vaddr), &address) ||
		    address.value == U32_MAX || file->segment_count == TC_MAX_SEGMENTS)
			continue;
		file->segments[file->segment_count++] = (struct tc_segment){
			.start = header.p_offset,
			.size = min_t(u64, header.p_filesz, U32_MAX - address.value),
			.address = address.value,
			.flags = is_code ? TC_SEGMENT_CODE : 0,
		};
	}
}

static int compare_segments(const void *a, const void *b)
{
	const struct tc_segment *first = a, *second = b;

	return (first->start > second->start) - (first->start < second->start);
}

static void add_code(struct elf_file *file, struct object_address start, u64 size)
{
	size = min_t(u64, size, U32_MAX - start.value);
	VEC_PUSH(&file->code, { .start = start.value, .end = start.value + size });
}

/* A kernel's .data may have the flag by accident. Only a kernel is linked in the upper half. */
bool elf_file_section_is_code(const struct elf_file *file, const GElf_Shdr *header)
{
	return (header->sh_flags & SHF_EXECINSTR) &&
	       ((s64)header->sh_addr >= 0 ||
		strcmp(elf_file_section_name(file, header), ".data") != 0);
}

/* Sections say it more exactly than segments, which may hold the ELF header at address 0. */
void elf_file_locate_code(struct elf_file *file)
{
	spans_release(&file->code);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		struct object_address start;
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && elf_file_section_is_code(file, &header) &&
		    elf_file_relative(file, elf_file_section_address(file, section), &start))
			add_code(file, start, header.sh_size);
	}
	for (u32 i = 0; !file->section_count && i < file->segment_count; i++)
		if (file->segments[i].flags & TC_SEGMENT_CODE)
			add_code(file, OBJECT_ADDRESS(file->segments[i].address),
				 file->segments[i].size);
	spans_flatten(&file->code);
}

static int read_layout(struct elf_file *file, unsigned int flags, struct error *error)
{
	if (file->type == ET_REL)
		module_layout_default(file);
	else if (!(flags & ELF_FILE_KERNEL))
		file->link_base = lowest_load_address(file);
	else if (!find_kernel_base(file))
		return error_set(error, -ENOEXEC, "%s is no kernel with symbols: it has no _stext",
				 file->path);

	/* Code first, in case there is no room for all. */
	add_segments(file, true);
	add_segments(file, false);
	qsort(file->segments, file->segment_count, sizeof(file->segments[0]), compare_segments);
	elf_file_locate_code(file);
	return 0;
}

static int read_headers(struct elf_file *file, unsigned int flags, struct error *error)
{
	const void *id = NULL;
	GElf_Ehdr header;

	if (!file->elf)
		return malformed(file, elf_errmsg(-1), error);
	if (elf_kind(file->elf) != ELF_K_ELF)
		return error_set(error, -ENOEXEC, "%s is not an ELF file", file->path);
	if (!gelf_getehdr(file->elf, &header) || elf_getshdrnum(file->elf, &file->section_count))
		return malformed(file, elf_errmsg(-1), error);

	int err = read_machine(file, &header, error);
	if (err)
		return err;

	file->type = header.e_type;
	if (file->type != ET_EXEC && file->type != ET_DYN && file->type != ET_REL)
		return error_set(error, -ENOEXEC, "%s is no program, library or module",
				 file->path);
	if (header.e_shoff &&
	    (!file->section_count || elf_getshdrstrndx(file->elf, &file->section_names)))
		elf_file_warn(
			file,
			"%s is truncated or malformed: its section headers cannot be read; reinstall it",
			file->path);

	ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
	file->build_id = build_id_from_bytes(id, id_size > 0 ? id_size : 0);
	return read_layout(file, flags, error);
}

static struct elf_file *elf_file_new(const char *path)
{
	struct elf_file *file = NEW(struct elf_file);

	elf_version(EV_CURRENT);
	file->path = arena_strdup(&file->arena, path);
	file->fd = -1;
	return file;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	split_dwarf_free(file->split);
	dwarf_end(file->dwarf);
	elf_file_free(file->shared);
	elf_file_free(file->minidebuginfo);
	elf_file_free(file->debug);
	elf_end(file->elf);
	closep(&file->fd);
	free(file->copy);
	VEC_FOR_EACH(contents, &file->unpacked)
		free(*contents);
	VEC_FREE(&file->unpacked);
	spans_release(&file->code);
	VEC_FREE(&file->symbols.all);
	arena_release(&file->arena);
	free(file);
}

static int read_whole(struct elf_file *file, int fd, struct error *error)
{
	if (file->size > MAX_COPY_SIZE)
		return error_set(
			error, -EFBIG,
			"%s is larger than 2 GiB, the limit for files that are not root's alone",
			file->path);

	file->copy = malloc(file->size + 1);
	if (!file->copy)
		return error_set(error, -ENOMEM, "there is no memory to read %s", file->path);

	for (u64 done = 0; done < file->size;) {
		ssize_t got = pread(fd, (char *)file->copy + done, file->size - done, (off_t)done);

		if (got < 0 && errno != EINTR)
			return error_set(error, -errno, "cannot read %s: %m", file->path);
		if (got == 0)
			return malformed(file, "it shrank while it was read", error);
		done += got > 0 ? got : 0;
	}
	return 0;
}

/* What is hashed is then what is parsed, and a writer cannot cut the file from under a mapping. */
static int begin_copied(struct elf_file *file, int fd, struct error *error)
{
	int err = read_whole(file, fd, error);

	if (!err)
		file->elf = elf_memory(file->copy, file->size);
	return err;
}

/*
 * The kernel puts the breakpoints of uprobes into every private mapping of a file, such as libelf
 * makes. So a shared one takes its place. Where a file cannot be mapped, libelf reads it.
 */
static void begin_shared(struct elf_file *file)
{
	void *shared = mmap(NULL, file->size, PROT_READ, MAP_SHARED, file->fd, 0);
	size_t size = 0;

	file->elf = elf_begin(file->fd, shared == MAP_FAILED ? ELF_C_READ : ELF_C_READ_MMAP, NULL);
	if (shared == MAP_FAILED)
		return;

	void *private = file->elf ? elf_rawfile(file->elf, &size) : NULL;
	if (size != file->size ||
	    mremap(shared, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, private) == MAP_FAILED)
		munmap(shared, file->size);
}

/* Not every libdw has been built with zstd. */
static int begin_zstd(struct elf_file *file, struct error *error)
{
	AUTO(buffer_release) struct buffer contents = {};
	ZSTD_DCtx *context = ZSTD_createDCtx();
	size_t left = 1;
	int err = context ? read_whole(file, file->fd, error) :
			    error_set(error, -ENOMEM, "there is no memory to read %s", file->path);
	ZSTD_inBuffer in = { file->copy, file->size, 0 };

	while (!err && left) {
		size_t before = contents.size;
		ZSTD_outBuffer out = { buffer_extend(&contents, ZSTD_DStreamOutSize()),
				       ZSTD_DStreamOutSize(), 0 };

		left = ZSTD_decompressStream(context, &out, &in);
		buffer_truncate(&contents, before + out.pos);
		if (ZSTD_isError(left) || (left && in.pos == in.size && out.pos < out.size) ||
		    contents.size > MAX_COPY_SIZE)
			err = error_set(error, -ENOEXEC, "%s is not zstd data of at most 2 GiB",
					file->path);
	}
	ZSTD_freeDCtx(context);
	if (err)
		return err;
	free(file->copy);
	file->copy = MOVE(contents.data);
	file->elf = elf_memory(file->copy, contents.size);
	return 0;
}

static int begin_mapped(struct elf_file *file, int fd, const Elf32_Ehdr *start, struct error *error)
{
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	if (file->fd < 0)
		return error_set(error, -errno, "cannot keep %s open: %m", file->path);

	if (!memcmp(start->e_ident, ZSTD_MAGIC, strlen(ZSTD_MAGIC)))
		return begin_zstd(file, error);
	if (memcmp(start->e_ident, ELFMAG, SELFMAG) != 0)
		file->elf = dwelf_elf_begin(file->fd); /* unpacks .ko.xz and its kin */
	else if (start->e_type == ET_REL)
		file->elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	else
		begin_shared(file);
	return 0;
}

static bool is_root_only(const struct stat *status, unsigned int flags)
{
	if (flags & (ELF_FILE_TRUSTED | ELF_FILE_KERNEL))
		return true;
	return !(flags & ELF_FILE_FOREIGN) && status->st_uid == 0 &&
	       !(status->st_mode & (S_IWGRP | S_IWOTH));
}

int elf_file_open(int fd, const char *path, unsigned int flags, struct elf_file **ret,
		  struct error *error)
{
	AUTO(elf_file_freep) struct elf_file *file = elf_file_new(path);
	Elf32_Ehdr start = {}; /* both classes begin alike */
	struct stat status;

	if (fstat(fd, &status) < 0 || pread(fd, &start, sizeof(start), 0) < 0)
		return error_set(error, transient_error_note(-errno), "cannot read %s: %m", path);
	if (memcmp(start.e_ident, ELFMAG, SELFMAG) != 0 && !(flags & ELF_FILE_PACKED))
		return error_set(error, -ENOEXEC, "%s is not an ELF file", path);

	file->size = status.st_size;
	file->is_root_only = is_root_only(&status, flags);
	errno = 0;
	int err = file->is_root_only ? begin_mapped(file, fd, &start, error) :
				       begin_copied(file, fd, error);
	err = err ?: read_headers(file, flags, error);
	/* libelf has error codes of its own, and leaves the cause in errno. */
	transient_error_note(-errno);
	if (!err)
		*ret = MOVE(file);
	return err;
}

int elf_file_open_path(const struct opener *opener, const char *path, unsigned int flags,
		       struct elf_file **ret, struct error *error)
{
	AUTO(closep) int fd = opener_open(opener, path);

	if (fd < 0)
		return error_set(error, fd, "cannot open %s: %s", path, strerror(-fd));
	return elf_file_open(fd, path, flags, ret, error);
}

int elf_file_open_memory(void *contents, size_t size, const char *path, struct elf_file **ret,
			 struct error *error)
{
	AUTO(elf_file_freep) struct elf_file *file = elf_file_new(path);

	file->copy = contents;
	file->size = size;
	file->elf = elf_memory(contents, size);

	int err = read_headers(file, 0, error);
	if (!err)
		*ret = MOVE(file);
	return err;
}

void elf_file_warn(struct elf_file *file, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *text = xvasprintf(format, args);
	va_end(args);

	VEC_FOR_EACH(known, &file->warnings)
		if (!strcmp(*known, text))
			return;
	VEC_PUSH_IN(&file->arena, &file->warnings, arena_strdup(&file->arena, text));
}

bool elf_file_code_span(const struct elf_file *file, struct link_address start, u64 size,
			struct span *ret)
{
	struct object_address address;

	if (!size || !start.value || !elf_file_relative(file, start, &address))
		return false;

	const struct span *code = spans_after(&file->code, address.value);
	if (!code || code->start > address.value)
		return false;

	ret->start = address.value;
	ret->end = address.value + min_t(u64, size, code->end - address.value);
	return true;
}

bool elf_file_offset(const struct elf_file *file, struct object_address address, u64 *ret)
{
	for (u32 i = 0; i < file->segment_count; i++) {
		const struct tc_segment *segment = &file->segments[i];

		if (address.value - segment->address < segment->size) {
			*ret = segment->start + (address.value - segment->address);
			return true;
		}
	}
	return false;
}
