/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the functions of a file, and their parts, begin and end. */
#pragma once

#include "translator/probes/code/code.h"

enum extent_source {
	EXTENT_FDE,
	EXTENT_SYMBOL,
	EXTENT_PLT,  /* one stub; it ends with its jump */
	EXTENT_GUESS /* from an address that is known to be code, up to the next function */
};

struct extent {
	u32 start, end;
	enum extent_source source;
	struct link_address lsda; /* or 0 */
};

struct extents {
	struct binary *binary;
	struct spans fdes; /* each value is an index of lsdas */
	VEC(struct link_address) lsdas;
	struct spans stubs; /* the sections of the PLT */
};

/* The binary's symbols have been loaded. */
void extents_init(struct extents *extents, struct binary *binary);
void extents_release(struct extents *extents);

/* False if the file has no code at address. */
bool extent_at(const struct extents *extents, u32 address, struct extent *ret);
/* Where the unwinder resumes the function. False if its table cannot be read. */
bool extent_landing_pads(const struct extents *extents, const struct extent *extent,
			 address_list *ret);
