/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A module's layout. */
#pragma once

#include <linux/module.h>

#include "kmod/compat/features.h"

enum module_part {
	MODULE_PART_TEXT,
	MODULE_PART_CONSTANTS,
	MODULE_PART_SEALED_DATA, /* read-only once the module has started */
	MODULE_PART_DATA,
	MODULE_PART_INIT_TEXT,
};

struct module_span {
	unsigned long start;
	u32 size;
};

/* Each part may be an allocation of its own, at any distance from the others. */
static inline struct module_span module_part(const struct module *module, enum module_part part)
{
#if HAVE_MODULE_MEMORY
	static const u8 types[] = { MOD_TEXT, MOD_RODATA, MOD_RO_AFTER_INIT, MOD_DATA,
				    MOD_INIT_TEXT };
	const struct module_memory *memory = &module->mem[types[part]];

	return (struct module_span){ (unsigned long)memory->base, memory->size };
#else
	const struct module_layout *core = &module->core_layout, *init = &module->init_layout;
	const u32 bounds[] = { 0, core->text_size, core->ro_size, core->ro_after_init_size,
			       core->size };

	if (part == MODULE_PART_INIT_TEXT)
		return (struct module_span){ (unsigned long)init->base, init->text_size };
	return (struct module_span){ (unsigned long)core->base + bounds[part],
				     bounds[part + 1] - bounds[part] };
#endif
}
