// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/fuzz/support/elf.h"

#define FILE_CODE_SIZE 256

enum { TEXT = 1, SYMBOL_NAMES, SYMBOLS, FIRST_GIVEN };

struct writer {
	struct buffer *file;
	struct buffer headers, names;
};

static void add_section(struct writer *writer, const struct section *section, Elf64_Shdr header)
{
	struct buffer *file = writer->file;

	header.sh_name = writer->names.size;
	buffer_add(&writer->names, section->name, strlen(section->name) + 1);
	header.sh_type = section->type;
	header.sh_offset = file->size;
	header.sh_size = header.sh_size ?: section->size;
	buffer_add(&writer->headers, &header, sizeof(header));
	buffer_add(file, section->data, section->size);
	buffer_extend(file, -file->size % 8);
}

static void add_code_and_symbols(struct writer *writer)
{
	static const char names[] = "\0f\0counter";
	static const Elf64_Sym symbols[] = {
		{ 0 },
		{ 1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, TEXT, PROGRAM_CODE,
		  PROGRAM_FUNCTION_SIZE },
		{ 3, ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), 0, TEXT, PROGRAM_CODE + 128, 8 },
	};

	add_section(writer, &(struct section){ "", SHT_NULL, "", 0 }, (Elf64_Shdr){ 0 });
	add_section(writer, &(struct section){ ".text", SHT_NOBITS, "", 0 },
		    (Elf64_Shdr){ .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
				  .sh_addr = PROGRAM_CODE,
				  .sh_size = PROGRAM_CODE_SIZE });
	add_section(writer, &(struct section){ ".strtab", SHT_STRTAB, names, sizeof(names) },
		    (Elf64_Shdr){ 0 });
	add_section(writer, &(struct section){ ".symtab", SHT_SYMTAB, symbols, sizeof(symbols) },
		    (Elf64_Shdr){ .sh_link = SYMBOL_NAMES,
				  .sh_info = 1,
				  .sh_entsize = sizeof(symbols[0]) });
}

static void write_headers(struct buffer *file, u16 machine, u64 sections_at, u16 section_count)
{
	const struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
	} headers = {
		{ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			       EV_CURRENT },
		  .e_type = ET_EXEC,
		  .e_machine = machine,
		  .e_version = EV_CURRENT,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_shoff = sections_at,
		  .e_ehsize = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 1,
		  .e_shentsize = sizeof(Elf64_Shdr),
		  .e_shnum = section_count,
		  .e_shstrndx = section_count - 1 },
		{ .p_type = PT_LOAD,
		  .p_flags = PF_R | PF_X,
		  .p_filesz = PROGRAM_CODE + FILE_CODE_SIZE,
		  .p_memsz = PROGRAM_CODE + PROGRAM_CODE_SIZE },
	};

	memcpy(file->data, &headers, sizeof(headers));
}

void program_write(struct buffer *file, u8 choice, const struct section *sections, size_t count)
{
	static const char last_name[] = ".shstrtab";
	struct writer writer = { .file = file };
	AUTO(buffer_release) struct buffer names = { 0 };

	buffer_extend(file, PROGRAM_CODE + FILE_CODE_SIZE);
	add_code_and_symbols(&writer);
	for (size_t i = 0; i < count; i++)
		add_section(&writer, &sections[i],
			    (Elf64_Shdr){ .sh_addr = PROGRAM_SECTIONS, .sh_addralign = 4 });

	buffer_add(&names, writer.names.data, writer.names.size);
	buffer_add(&names, last_name, sizeof(last_name));
	add_section(&writer, &(struct section){ last_name, SHT_STRTAB, names.data, names.size },
		    (Elf64_Shdr){ 0 });

	write_headers(file, choice % 2 ? EM_AARCH64 : EM_X86_64, file->size,
		      FIRST_GIVEN + count + 1);
	buffer_add(file, writer.headers.data, writer.headers.size);
	buffer_release(&writer.headers);
	buffer_release(&writer.names);
}
