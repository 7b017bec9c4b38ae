/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a script does with a target variable: members, indexes, reading and writing. */
#pragma once

#include "translator/probes/probes.h"

/* An integer of the script's that is known to have a type, as in `p = $file; p->f_pos`. */
const struct probe_value *probe_typed(struct probes *probes, const struct fetch *integer,
				      const struct probe_type *type);

int probe_member(const struct probe_value *value, const char *name, const struct probe_value **ret,
		 struct error *error);
int probe_index(const struct probe_value *value, const struct fetch *index,
		const struct probe_value **ret, struct error *error);

/*
 * Whether the value comes from a parameter at a return site. Its trees are then for the entry
 * handler: treat the whole expression as if it stood in @entry().
 */
bool probe_value_is_from_entry(const struct probe_value *value);
struct probe_integer {
	const struct fetch *fetch;
	const struct probe_type *type; /* for probe_typed(), if it is a pointer; else NULL */
};

int probe_read(const struct probe_value *value, struct probe_integer *ret, struct error *error);
int probe_address(const struct probe_value *value, struct probe_integer *ret, struct error *error);

/* A call of the built-in, on whichever of the three are set. */
struct probe_store {
	const char *builtin;
	const struct fetch *address, *size, *word;
};

/* How to make the value `bits`. */
int probe_write(const struct probe_value *value, const struct fetch *bits, struct probe_store *ret,
		struct error *error);
