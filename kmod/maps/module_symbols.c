// SPDX-License-Identifier: GPL-2.0-or-later
/* What a loaded module says about itself, for the daemon: its file may be nowhere to be found. */
#include <linux/elf.h>
#include <linux/kallsyms.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "kmod/compat/modules.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/maps/memory_file.h"

#define NT_GNU_BUILD_ID 3

struct build_id_note {
	Elf32_Nhdr header;
	char name[4];
	u8 id[TC_MAX_BUILD_ID];
};

/* Distributions leave module->build_id out, and no symbol marks the note. */
void module_find_build_id(struct kernel_code *code)
{
	struct module_span data = module_part(code->module, MODULE_PART_CONSTANTS);

	lockdep_assert_held(&kernel_code_lock);
	for (u32 at = 0; at + sizeof(struct build_id_note) <= data.size; at += 4) {
		struct build_id_note note;

		/* The search passes over the red zones that KASAN puts between constants. */
		if (READ_ONCE_NOCHECK(*(const u64 *)(data.start + at)) !=
			    ((u64)sizeof(note.id) << 32 | sizeof(note.name)) ||
		    copy_from_kernel_nofault(&note, (const void *)(data.start + at), sizeof(note)))
			continue;
		if (note.header.n_type == NT_GNU_BUILD_ID && memcmp(note.name, "GNU", 4) == 0) {
			memcpy(code->build_id, note.id, sizeof(note.id));
			code->build_id_size = sizeof(note.id);
			return;
		}
	}
}

/* Like snprintf(): returns the length of the whole, whatever fits. */
static size_t list_symbols(const struct kernel_code *code, char *text, size_t size)
{
	/* The full table lies in init memory. */
	const struct mod_kallsyms *table = code->has_init ?
						   rcu_dereference_raw(code->module->kallsyms) :
						   &code->module->core_kallsyms;
	size_t length = 0;

	for (u32 i = 1; i < table->num_symtab; i++) {
		const Elf_Sym *symbol = &table->symtab[i];
		const char *name = table->strtab + symbol->st_name;
		const struct tc_segment *segment =
			tc_segment_find(code->segments, code->segment_count, symbol->st_value);

		cond_resched();
		if (!segment || !*name || symbol->st_shndx == SHN_UNDEF ||
		    symbol->st_shndx == SHN_ABS)
			continue;
		length += snprintf(text + min(length, size), size - min(length, size),
				   "%llx %llx %c %s\n",
				   symbol->st_value - segment->start + segment->address,
				   symbol->st_size, table->typetab[i], name);
	}
	return length;
}

struct file *module_symbols_file(const struct kernel_code *code)
{
	size_t length = list_symbols(code, NULL, 0);
	char *text = kvmalloc(length + 1, GFP_KERNEL);
	struct file *file;

	lockdep_assert_held(&kernel_code_lock);
	if (!text)
		return ERR_PTR(-ENOMEM);
	list_symbols(code, text, length + 1);
	file = memory_file("symbols", text, length);
	kvfree(text);
	return file;
}
