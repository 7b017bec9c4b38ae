// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/code/extents.h"

#include <dwarf.h>

#include "translator/object/cfi/entries.h"

#define LONGEST_STUB 32

static void read_fdes(struct extents *extents)
{
	struct elf_file *file = extents->binary->file;
	struct cfi_section section;
	struct fde fde;

	if (cfi_section_open(file, ".eh_frame", &section, NULL))
		return;
	for (struct cursor rest = section.contents; cfi_next_fde(&section, &rest, &fde);) {
		struct span span = { .value = extents->lsdas.count };

		if (elf_file_code_span(file, fde.start, fde.size, &span)) {
			/* glibc's begins a byte early, in the instruction before. */
			span.start += fde.cie->is_signal_frame && file->machine != TC_MACHINE_ARM64;
			VEC_PUSH(&extents->fdes, span);
			VEC_PUSH(&extents->lsdas, fde.lsda);
		}
	}
	cfi_section_release(&section);
	spans_flatten(&extents->fdes);
}

void extents_init(struct extents *extents, struct binary *binary)
{
	static const char *const stub_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	*extents = (struct extents){ .binary = binary };
	read_fdes(extents);
	for (size_t i = 0; i < ARRAY_SIZE(stub_sections); i++) {
		Elf_Scn *section = elf_file_section(binary->file, stub_sections[i]);
		struct span span = { 0 };
		GElf_Shdr header;

		if (section && gelf_getshdr(section, &header) &&
		    elf_file_code_span(binary->file, LINK_ADDRESS(header.sh_addr), header.sh_size,
				       &span))
			VEC_PUSH(&extents->stubs, span);
	}
	spans_flatten(&extents->stubs);
}

void extents_release(struct extents *extents)
{
	spans_release(&extents->fdes);
	spans_release(&extents->stubs);
	VEC_FREE(&extents->lsdas);
}

bool extent_at(const struct extents *extents, u32 address, struct extent *ret)
{
	struct binary *binary = extents->binary;
	const struct span *stubs = spans_after(&extents->stubs, address);
	const struct span *fde = spans_after(&extents->fdes, address);
	struct link_address linked =
		address_to_link(binary->file->link_base, OBJECT_ADDRESS(address));
	struct span rest;

	if (!elf_file_code_span(binary->file, linked, U32_MAX, &rest))
		return false;
	if (stubs && stubs->start <= address) {
		*ret = (struct extent){ .start = address,
					.end = min_t(u64, stubs->end, (u64)address + LONGEST_STUB),
					.source = EXTENT_PLT };
		return true;
	}
	if (fde && fde->start <= address) {
		*ret = (struct extent){ fde->start, fde->end, EXTENT_FDE,
					extents->lsdas.items[fde->value] };
		return true;
	}

	/* A function whose CFI ends early has the rest of its code as an extent of its own. */
	const struct span *before = fde ?: extents->fdes.items + extents->fdes.count;
	const struct symbol *symbol =
		symbols_function_at(&binary->symbols, OBJECT_ADDRESS(address));
	*ret = (struct extent){ .start = address,
				.end = fde ? min_t(u32, fde->start, rest.end) : rest.end,
				.source = EXTENT_GUESS };
	if (symbol && symbol->size) {
		ret->start = max_t(u32, symbol->address.value,
				   before != extents->fdes.items ? before[-1].end : 0);
		ret->end = min_t(u64, ret->end, (u64)symbol->address.value + symbol->size);
		ret->source = EXTENT_SYMBOL;
	}
	return true;
}

/* The layout is that of the Itanium C++ ABI, which C's clean-ups and Rust share. */
bool extent_landing_pads(const struct extents *extents, const struct extent *extent,
			 address_list *ret)
{
	struct binary *binary = extents->binary;
	struct elf_file *file = binary->file;
	struct link_address base = address_to_link(file->link_base, OBJECT_ADDRESS(extent->start));
	struct object_address address;
	size_t size;

	if (!extent->lsda.value)
		return true;

	const u8 *contents = (const u8 *)elf_rawfile(file->elf, &size);
	const u8 *start = elf_file_relative(file, extent->lsda, &address) ?
				  binary_bytes_at(binary, address, 1) :
				  NULL;
	if (!start)
		return false;

	const struct cfi_section lsda = { .file = file,
					  .contents = cursor_over(start, contents + size - start),
					  .address = extent->lsda };
	struct cursor header = lsda.contents;
	u8 encoding = cursor_unsigned(&header, 1);

	if (encoding != DW_EH_PE_omit)
		base = cfi_read_pointer(&lsda, &header, encoding);
	if (cursor_unsigned(&header, 1) != DW_EH_PE_omit)
		cursor_uleb(&header); /* where the types are */
	encoding = cursor_unsigned(&header, 1);

	struct cursor calls = cursor_take(&header, cursor_uleb(&header));
	while (cursor_left(&calls)) {
		cfi_read_pointer(&lsda, &calls, encoding); /* the calls' start */
		cfi_read_pointer(&lsda, &calls, encoding); /* and length */

		u64 pad = cfi_read_pointer(&lsda, &calls, encoding).value;
		cursor_uleb(&calls); /* the action */
		if (pad && elf_file_relative(file, LINK_ADDRESS(base.value + pad), &address))
			VEC_PUSH_IN(&binary->probes->arena, ret, address);
	}
	return !header.has_failed && !calls.has_failed;
}
