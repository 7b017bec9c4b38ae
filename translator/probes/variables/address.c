// SPDX-License-Identifier: GPL-2.0-or-later
/* Where something with a fixed address in its object lies at run time. */
#include "translator/object/elf/dynamic.h"
#include "translator/probes/variables/scope.h"

/* glibc's, for each library: a pointer to its thread-local block, and another to free. */
#define DTV_ENTRY_SIZE 16
#define ARM64_THREAD_HEADER_SIZE 16
#define LOWEST_HEAP_ADDRESS 0x400000

/* Not every linker flags a PIE. Some libraries can be run, and so name an interpreter too. */
static bool is_program(const struct binary *binary)
{
	const struct elf_file *file = binary->file;

	return file->type == ET_EXEC || (elf_dynamic_value(file, DT_FLAGS_1) & DF_1_PIE) ||
	       (elf_file_section(file, ".interp") && !strstr(basename(binary->path), ".so"));
}

static bool find_segment(const struct binary *binary, u32 type, u32 flags, GElf_Phdr *ret)
{
	for (int i = 0; gelf_getphdr(binary->file->elf, i, ret); i++) {
		if (ret->p_type == type && (ret->p_flags & flags) == flags)
			return true;
	}
	return false;
}

/* In the running process, by where the file's lowest executable segment lies. */
static const struct fetch *base_by_code(struct binary *binary)
{
	struct probes *probes = binary->probes;
	const struct fetch *start_code =
		is_program(binary) ? fetch_current(probes, "mm->start_code") : NULL;
	struct object_address code;
	GElf_Phdr header;

	if (!find_segment(binary, PT_LOAD, PF_X, &header) ||
	    !elf_file_relative(binary->file, LINK_ADDRESS(header.p_vaddr), &code))
		return NULL;
	if (start_code)
		return fetch_with(probes, FETCH_ADD, start_code, -(s64)code.value);
	return fetch_with(probes, FETCH_ADD,
			  fetch_call(probes, "file_bias",
				     fetch_constant(probes, (s64)binary_known_inode(binary)),
				     fetch_constant(probes, (s64)binary->file->size)),
			  (s64)(header.p_offset - code.value));
}

static Elf_Scn *module_section_at(const struct binary *module, struct object_address address)
{
	struct elf_file *file = module->file;
	u64 linked = address_to_link(file->link_base, address).value;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) &&
		    linked - elf_file_section_address(file, section).value < header.sh_size)
			return section;
	}
	return NULL;
}

/* Only the kernel knows where it has put each section. A symbol in the same one tells. */
static const struct symbol *find_anchor(struct binary *module, struct object_address address)
{
	Elf_Scn *section = module->file ? module_section_at(module, address) : NULL;
	const struct symbol *best = NULL;

	VEC_FOR_EACH(symbol, &module->symbols.all) {
		const char *name = symbol_name(&module->symbols, symbol);
		bool is_exact = symbol->address.value == address.value && symbol->size;

		if ((best && !is_exact) || symbols_named(&module->symbols, name).count != 1)
			continue;
		if (symbol->address.value == address.value ||
		    (section && module_section_at(module, symbol->address) == section))
			best = symbol;
	}
	return best;
}

static bool is_per_cpu(const struct binary *module, struct object_address address)
{
	Elf_Scn *section = module->file ? module_section_at(module, address) : NULL;
	GElf_Shdr header;

	return section && gelf_getshdr(section, &header) &&
	       !strcmp(elf_file_section_name(module->file, &header), ".data..percpu");
}

/* As the built-in module_address takes it: the build-id's first bytes, as they lie in memory. */
static u64 build_key(const struct binary *module)
{
	char digits[2 * sizeof(u64) + 1];

	snprintf(digits, sizeof(digits), "%s", module->target.build_id);
	return __builtin_bswap64(strtoull(digits, NULL, 16));
}

static const char *module_address(struct probe_scope *scope, struct binary *module,
				  struct object_address address, const struct fetch **ret)
{
	struct probes *probes = scope->probes;
	bool is_own = scope->binary == module;
	const struct symbol *anchor =
		binary_load_symbols(module, NULL) ? NULL : find_anchor(module, address);

	if (!anchor)
		return "the module has no symbol by which to find it";
	if (!is_own && !build_key(module))
		return "the module has no build-id, so only its own probes can find it";

	u64 name = tc_symbol_key(symbol_name(&module->symbols, anchor));
	*ret = fetch_call(probes, "module_address",
			  fetch_constant(probes, is_own ? 0 : (s64)build_key(module)),
			  fetch_constant(probes, (s64)name));
	*ret = fetch_with(probes, FETCH_ADD, *ret, (s64)address.value - anchor->address.value);
	return is_per_cpu(module, address) ? scope_per_cpu_address(scope, *ret, ret) : NULL;
}

static const struct fetch *kernel_image_address(struct probes *probes, u64 offset)
{
	return fetch_with(probes, FETCH_ADD, fetch_call(probes, "kernel_base", NULL, NULL),
			  (s64)offset);
}

/* A per-CPU variable's symbol lies in a template, which is freed after booting. */
static const char *kernel_address(struct probe_scope *scope, struct binary *kernel,
				  struct object_address address, const struct fetch **ret)
{
	struct span template = kernel_per_cpu_template(kernel);

	*ret = kernel_image_address(scope->probes, address.value);
	if (address.value >= template.start && address.value < template.end)
		return scope_per_cpu_address(scope, *ret, ret);
	return NULL;
}

const char *scope_address(struct probe_scope *scope, struct binary *binary,
			  struct object_address address, const struct fetch **ret)
{
	struct probes *probes = scope->probes;
	const struct fetch *base;

	if (binary->target.kind == TARGET_MODULE)
		return module_address(scope, binary, address, ret);
	if (binary->target.kind == TARGET_KERNEL)
		return kernel_address(scope, binary, address, ret);
	if (binary->file->type == ET_EXEC)
		base = fetch_constant(probes, (s64)binary->file->link_base.value);
	else if (scope->binary == binary && scope->has_address)
		base = fetch_call(probes, "site_base", NULL, NULL);
	else
		base = base_by_code(binary);
	if (!base)
		return "its file has no code, by which to tell where that is mapped";
	*ret = fetch_with(probes, FETCH_ADD, base, address.value);
	return NULL;
}

const char *scope_per_cpu_address(struct probe_scope *scope, const struct fetch *offset,
				  const struct fetch **ret)
{
	struct probes *probes = scope->probes;
	struct binary *kernel = kernel_binary(probes);
	const struct fetch *table;

	if (binary_load_symbols(kernel, NULL))
		return "the kernel's symbols cannot be read";

	struct symbol_range offsets = symbols_named(&kernel->symbols, "__per_cpu_offset");
	if (!offsets.count || scope_address(scope, kernel, offsets.items->address, &table))
		return "the kernel does not list __per_cpu_offset";

	const struct fetch *index = fetch_with(probes, FETCH_MULTIPLY,
					       fetch_call(probes, "cpu", NULL, NULL), sizeof(u64));
	*ret = fetch_binary(probes, FETCH_ADD,
			    fetch_memory(probes, false,
					 fetch_binary(probes, FETCH_ADD, table, index),
					 sizeof(u64)),
			    offset);
	return NULL;
}

/* The program's block is next to the thread pointer: below it on x86, and above it on arm64. */
static const struct fetch *program_block(struct binary *program, const GElf_Phdr *block,
					 const struct fetch *thread)
{
	u64 mask = (block->p_align ?: 1) - 1;
	u64 offset = -(block->p_memsz + (-(block->p_vaddr + block->p_memsz) & mask));

	if (program->file->machine == TC_MACHINE_ARM64)
		offset = ARM64_THREAD_HEADER_SIZE +
			 ((block->p_vaddr - ARM64_THREAD_HEADER_SIZE) & mask);
	return fetch_with(program->probes, FETCH_ADD, thread, (s64)offset);
}

/*
 * A TLS descriptor's second word is an offset from the thread pointer, or else points into the
 * heap. The block is then put at 0, so that reading it is an error.
 */
static const struct fetch *
block_by_descriptor(struct probes *probes, const struct fetch *descriptor, const struct fetch *base)
{
	const struct fetch *word = fetch_memory(
		probes, true, fetch_with(probes, FETCH_ADD, descriptor, sizeof(u64)), sizeof(u64));

	return fetch_binary(probes, FETCH_MULTIPLY, fetch_binary(probes, FETCH_ADD, base, word),
			    fetch_with(probes, FETCH_LESS, word, LOWEST_HEAP_ADDRESS));
}

/* What the dynamic linker has told the library's own code; NULL unless this relocation does so. */
static const struct fetch *block_by_relocation(struct probe_scope *scope, struct binary *library,
					       const GElf_Rela *relocation, u64 symbol_value,
					       const struct fetch *thread)
{
	struct probes *probes = scope->probes;
	u32 type = GELF_R_TYPE(relocation->r_info);
	bool is_offset = type == R_X86_64_TPOFF64 || type == R_AARCH64_TLS_TPREL;
	bool is_index = type == R_X86_64_DTPMOD64 || type == R_AARCH64_TLS_DTPMOD;
	bool is_descriptor = type == R_X86_64_TLSDESC || type == R_AARCH64_TLSDESC;
	const struct fetch *base =
		fetch_with(probes, FETCH_ADD, thread, -(s64)(symbol_value + relocation->r_addend));
	struct object_address address;
	const struct fetch *told;

	if ((!is_offset && !is_index && !is_descriptor) ||
	    !elf_file_relative(library->file, LINK_ADDRESS(relocation->r_offset), &address) ||
	    scope_address(scope, library, address, &told))
		return NULL;
	if (is_descriptor)
		return block_by_descriptor(probes, told, base);
	told = fetch_memory(probes, true, told, sizeof(u64));
	if (is_offset)
		return fetch_binary(probes, FETCH_ADD, base, told);

	/* Only glibc's libraries have versioned symbols, and only its table is known here. */
	if (!elf_file_section(library->file, ".gnu.version_r"))
		return NULL;

	const struct fetch *table = fetch_memory(
		probes, true,
		fetch_with(probes, FETCH_ADD, thread, type == R_X86_64_DTPMOD64 ? sizeof(u64) : 0),
		sizeof(u64));
	return fetch_memory(probes, true,
			    fetch_binary(probes, FETCH_ADD, table,
					 fetch_with(probes, FETCH_MULTIPLY, told, DTV_ENTRY_SIZE)),
			    sizeof(u64));
}

static const struct fetch *library_block(struct probe_scope *scope, struct binary *library,
					 const char *section_name, const struct fetch *thread)
{
	Elf_Scn *section = elf_file_section(library->file, section_name);
	Elf_Data *relocations = section ? elf_getdata(section, NULL) : NULL;
	const struct fetch *block = NULL;
	struct elf_symtab symbols;
	GElf_Rela relocation;

	if (!relocations || !elf_symtab_open(library->file, SHT_DYNSYM, &symbols))
		return NULL;
	for (int i = 0; !block && gelf_getrela(relocations, i, &relocation); i++) {
		size_t index = GELF_R_SYM(relocation.r_info), defined_in = 0;
		GElf_Sym symbol = { 0 };

		if (!index || (elf_symtab_get(&symbols, index, &symbol, &defined_in) && defined_in))
			block = block_by_relocation(scope, library, &relocation, symbol.st_value,
						    thread);
	}
	return block;
}

const char *scope_thread_block(struct probe_scope *scope, struct binary *binary,
			       const struct fetch **ret)
{
	const struct fetch *thread = fetch_call(scope->probes, "thread_pointer", NULL, NULL);
	GElf_Phdr block;

	if (!binary_is_user(binary) || !find_segment(binary, PT_TLS, 0, &block))
		return "it is thread-local, and its file has no such data";
	if (binary->file->machine == TC_MACHINE_I386)
		return "the thread-local variables of 32-bit programs are not supported";
	if (is_program(binary))
		*ret = program_block(binary, &block, thread);
	else
		*ret = library_block(scope, binary, ".rela.dyn", thread) ?:
			       library_block(scope, binary, ".rela.plt", thread);
	return *ret ? NULL :
		      "it is thread-local, in a library that does not say where that data lies";
}

const char *kernel_per_cpu_address(struct probe_scope *scope, u64 offset, const struct fetch **ret)
{
	struct binary *kernel = kernel_binary(scope->probes);
	struct span template = kernel_per_cpu_template(kernel);
	const struct fetch *pointer = fetch_constant(scope->probes, (s64)offset);

	if (template.end)
		pointer = kernel_image_address(scope->probes, template.start + offset);
	return scope_per_cpu_address(scope, pointer, ret);
}

const char *scope_dwarf_address(struct probe_scope *scope, struct binary *binary, u64 address,
				const struct fetch **ret)
{
	struct object_address relative;

	if (binary->target.kind == TARGET_KERNEL && address <= U32_MAX)
		return kernel_per_cpu_address(scope, address, ret);
	if (!binary_from_dwarf(binary, address, &relative) || (!address && binary_is_user(binary)))
		return "the linker has discarded it";
	return scope_address(scope, binary, relative, ret);
}
