/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The entries of one .eh_frame or .debug_frame: an FDE for each function, and the CIEs they share.
 */
#pragma once

#include "base/table.h"
#include "translator/object/elf/cursor.h"
#include "translator/object/elf/file.h"

struct cfi_section {
	const struct elf_file *file;
	struct cursor contents;
	struct link_address address;
	bool is_eh_frame;
	bool ends_at_empty_entry; /* its size is not known, so the contents run past its end */

	/* Zeroed at first. */
	struct table cies; /* by offset */
	struct cie *last_cie;
	u64 malformed; /* entries that were skipped */
};

struct cie {
	const struct cfi_section *section;
	u64 offset;
	bool is_sound;
	u64 code_alignment;
	s64 data_alignment;
	u64 return_column;
	u8 pointer_encoding, lsda_encoding;
	bool has_lsda, has_augmentation_data, is_signal_frame;
	struct cursor instructions;
};

struct fde {
	const struct cie *cie;
	struct link_address start;
	u64 size;
	struct link_address lsda; /* its table of exception handlers, or 0 */
	struct cursor instructions;
};

/*
 * The file's .eh_frame or .debug_frame; the former also if it has no section headers. -ENOENT, with
 * no message, if it has none.
 */
int cfi_section_open(struct elf_file *file, const char *name, struct cfi_section *ret,
		     struct error *error);
/* Reads the FDE at or after *rest, which starts as the contents. False at the end. */
bool cfi_next_fde(struct cfi_section *section, struct cursor *rest, struct fde *ret);
/*
 * A pointer in one of the DW_EH_PE_* encodings. Others than absolute and relative fail the cursor.
 */
struct link_address cfi_read_pointer(const struct cfi_section *section, struct cursor *cursor,
				     u8 encoding);
void cfi_section_release(struct cfi_section *section);
