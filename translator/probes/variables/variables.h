/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Target variables. Start from a value, apply members and indexes, and end with probe_read(),
 * probe_address(), probe_write() or probe_print(). @defined is whether all those steps succeed.
 */
#pragma once

#include "translator/probes/values/access.h"

/* The scope of begin, end and error probes, and of functions: it has no variables. */
struct probe_scope *probes_empty_scope(struct probes *probes);

/* $name; the name comes without its `$`. At a return site, a global is read at the entry. */
int probe_variable(struct probe_scope *scope, const char *name, const struct probe_value **ret,
		   struct error *error);
/* The same, but a global is as it is when the handler runs. */
int probe_variable_now(struct probe_scope *scope, const char *name, const struct probe_value **ret,
		       struct error *error);
/* @enum("name"[, "module"]) */
int probe_enumerator(struct probe_scope *scope, const char *name, const char *module,
		     const struct probe_value **ret, struct error *error);
/* @var("name[@file]"[, "module"]); module may be NULL. */
int probe_global(struct probe_scope *scope, const char *name, const char *module,
		 const struct probe_value **ret, struct error *error);
/* @cast(pointer, "type"[, "module"]); module may be NULL, which means the scope's object. */
int probe_cast(struct probe_scope *scope, const struct fetch *pointer, const char *type,
	       const char *module, const struct probe_value **ret, struct error *error);
/* Whether plain char has a sign in the kernel. False if its types cannot be read. */
bool probe_kernel_char_is_signed(struct probes *probes);
/* The scope for what stands in @entry(); NULL if this is not a return site's. */
struct probe_scope *probe_entry_scope(struct probe_scope *scope);

/* Those of the value's type or, after probe_cast(), of the type that was named. */
int probe_enumerators_of(const struct probe_value *value, const struct probe_enumerators **ret,
			 struct error *error);

/*
 * A string is made of pieces: each is its text and then, unless format is NULL,
 * sprintf(format, fetch). With a string_reader the formatted part is instead that built-in's result
 * for (fetch, string_limit), quoted; or the address, if no string can be read there.
 */
struct probe_piece {
	const char *text;
	const char *format;
	const struct fetch *fetch;
	const char *string_reader;
	u32 string_limit;
	/*
	 * Unless 0, so many pieces from this one are one variable, and "ERROR" if reading any
	 * fails. Elsewhere "?" stands for the formatted part.
	 */
	u32 span;
};

struct probe_text {
	VEC(struct probe_piece) pieces;
	bool is_from_entry; /* as probe_value_is_from_entry() */
};

/* $x$ (depth 1) and $x$$ (depth 2). */
int probe_print(const struct probe_value *value, u32 depth, struct probe_text *ret,
		struct error *error);
/*
 * $$parms, $$locals, $$vars, $$return, $$name and $$provider. The name comes without any `$`;
 * depth counts those after it.
 */
int probe_print_group(struct probe_scope *scope, const char *name, u32 depth,
		      struct probe_text *ret, struct error *error);

/* For -L: appends " $name:type" for each variable that can be read. */
void probe_list_variables(struct probe_scope *scope, struct buffer *to);
